"""Where a scheduler's config lies: in a file, in a model's folder or on the Hub."""

import os
import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from schedreg._importers.diffusers.conversion import (
    CLASS_KEYS,
    KEYS,
    Surroundings,
    class_name,
    import_config,
)
from schedreg._importers.diffusers.pipelines import (
    CALLED_WITH_LEVELS,
    PIPELINES,
    Pipeline,
    PipelineSettings,
)
from schedreg._importers.toolkit import Block, Imported, Request
from schedreg._stored.disk import read_file
from schedreg._text.addresses import HUB
from schedreg._text.document import Document
from schedreg.errors import ConfigError, shorten

_INDEXES = ("model_index.json", "modular_model_index.json")
_CONFIG = "scheduler_config.json"
_CONFIGS = (f"scheduler/{_CONFIG}", _CONFIG)
_ADDRESS = re.compile(r"(?P<model>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\w[\w./-]*))?")
_LONGEST_REASON = 500


def is_model(location: str) -> bool:
    return location.startswith(HUB) or os.path.isdir(location)


def import_path(location: str, request: Request) -> Imported:
    if location.startswith(HUB):
        return _import_hub(location, request)
    if os.path.isdir(location):
        return _import_folder(location, request, _open_first(location, _INDEXES))
    return import_block(_open(location), request)


def is_index(block: Block) -> bool:
    is_named_so = os.path.basename(block.document.source) in _INDEXES
    return not block.path and (is_named_so or block.text("_class_name").endswith("Pipeline"))


def import_block(block: Block, request: Request, named: str | None = None) -> Imported:
    """`named` is a class that the file gives in a way of its own."""
    source = block.document.source
    if is_index(block):
        if not os.path.isfile(source):
            raise ConfigError.at(source, "lists a model's parts; import the model's folder")
        return _import_folder(os.path.dirname(source), request, block)
    index = None
    folder, file = os.path.split(source)
    if file == _CONFIG:
        if os.path.basename(os.path.abspath(folder)) == "scheduler":
            folder = os.path.normpath(os.path.join(folder, os.pardir))
        index = _open_first(folder, _INDEXES)
    return _import_file(block, request, index, named)


def _open(path: str, source: str | None = None) -> Block:
    return Block.at(Document(read_file(path), source or path))


def _open_first(folder: str, names: tuple[str, ...]) -> Block | None:
    paths = (os.path.join(folder, name) for name in names)
    return next((_open(path) for path in paths if os.path.lexists(path)), None)


def _import_folder(folder: str, request: Request, index: Block | None) -> Imported:
    if (config := _open_first(folder, _CONFIGS)) is None:
        message = f"has no {' or '.join(_CONFIGS)}; name a model's folder, or a file in this one"
        raise ConfigError.at(folder or os.curdir, message)
    return _import_file(config, request, index) if index else import_block(config, request)


def _import_hub(location: str, request: Request) -> Imported:
    if not (address := _ADDRESS.fullmatch(location.removeprefix(HUB).rstrip("/"))):
        hint = "write it as hf://ORG/MODEL or hf://ORG/MODEL@REVISION"
        raise ConfigError.at(shorten(location), hint)
    config, failure = _download_first(address, _CONFIGS)
    if config is None:
        missing = f"has no {' or '.join(_CONFIGS)}; is it a diffusers model?"
        raise ConfigError.at(location, failure or missing)
    index, failure = _download_first(address, _INDEXES)
    imported = _import_file(config, request, index)
    if failure and not request.pipeline:
        imported.notes.append(f"{_INDEXES[0]} could not be fetched, so the pipeline is not known.")
    return imported


def _download_first(address: re.Match[str], names: tuple[str, ...]) -> tuple[Block | None, str]:
    """The first of the files that can be had, or else why some could not be looked for."""
    location, failure = HUB + address[0], ""
    try:
        from huggingface_hub import hf_hub_download, utils
    except ImportError:
        raise ConfigError.at(location, "run `pip install huggingface_hub` first") from None
    for name in names:
        try:
            path = hf_hub_download(address["model"], name, revision=address["revision"])
        except utils.LocalEntryNotFoundError as error:  # offline, or a mirror's plain 404
            response = getattr(error.__cause__, "response", None)
            if getattr(response, "status_code", None) != HTTPStatus.NOT_FOUND:
                failure = _cannot_fetch(error.__cause__ or error)
        except utils.EntryNotFoundError:
            continue
        except Exception as error:  # its errors share no base across its releases
            raise ConfigError.at(location, _cannot_fetch(error)) from None
        else:
            return _open(path, f"{location}/{name}"), ""
    return None, failure


def _cannot_fetch(error: BaseException) -> str:
    reason = shorten(" ".join(str(error).split()), _LONGEST_REASON)
    hint = "check the name, your connection and, for a gated model, `hf auth login`"
    return f"cannot fetch it ({reason}); {hint}"


def _import_file(
    block: Block, request: Request, index: Block | None, named: str | None = None
) -> Imported:
    around = Surroundings()
    if index:
        names = index.read(("_class_name", "_blocks_class_name", "scheduler"))
        with index.locating():
            settings = PipelineSettings.of(index.read(PipelineSettings.model_fields), "a pipeline")
        entry = names.get("scheduler")
        is_native = isinstance(entry, list) and entry[:1] == ["diffusers"]
        around = Surroundings(Pipeline(pipeline_name(names), settings), is_native)
    with block.locating():
        if not block.node.is_mapping:
            raise ConfigError("expected a scheduler's config, which is a mapping")
        # The other keys are only looked at, since a block may lie amid a file's own.
        config = dict.fromkeys(block.members) | dict.fromkeys(block.unknown_keys(KEYS), True)
        config |= block.read(KEYS.union(CLASS_KEYS))
        config.pop("_use_default_values", None)  # written out, a value counts
        name = class_name(config, request._replace(scheduler=request.scheduler or named))
        return import_config(config, name, request, around)


def pipeline_name(config: Mapping[str, Any]) -> str | None:
    """A modular pipeline runs whatever its blocks do, so those name it."""
    if isinstance(blocks := config.get("_blocks_class_name"), str):
        name = re.sub(r"(Auto)?Blocks$", "ModularPipeline", blocks)
        return name if name in (*PIPELINES, *CALLED_WITH_LEVELS) else blocks
    return str(config["_class_name"]) if config.get("_class_name") else None
