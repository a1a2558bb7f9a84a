"""What a file is. The first of `READERS` that recognises it reads it."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from numbers import Real
from pathlib import PurePath
from typing import Any, NamedTuple

from schedreg._discovery.catalogue import Catalogue
from schedreg._experiments.config_file import is_config
from schedreg._experiments.experiment import Experiment, Source, source_of
from schedreg._kinds import KINDS
from schedreg._stored.arrays import NUMPY_MARKS, Numbers, as_numbers, read_arrays, read_kind
from schedreg._stored.disk import read_file
from schedreg._stored.lock_format import SUFFIX, is_lock, parse_lock
from schedreg._stored.records import is_results, parse_results
from schedreg._text.addresses import HUB
from schedreg._text.document import Document, MissingKeyError
from schedreg._text.spelling import read_number
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

IMPORT_OPTIONS = ("steps", "seq_len", "pipeline", "scheduler")
KIND_OPTION = ("kind",)


class File:
    """A file, a model's folder, or text with no file behind it. It is parsed at most once."""

    def __init__(self, source: str, content: bytes | None = None, stem: str | None = None) -> None:
        self.source = source
        self.stem = stem or os.path.splitext(os.path.basename(source))[0]
        self.is_model = content is None and source.startswith(HUB)
        self.content = content or b""
        if content is None and not self.is_model:
            try:
                self.content = read_file(source)
            except ConfigError:
                self.is_model = os.path.isdir(source)
                if not self.is_model:
                    raise

    @cached_property
    def document(self) -> Document:
        return Document(self.content, self.source)


class Query(NamedTuple):
    key: str | None
    entry: str | None
    options: Mapping[str, Any]
    """Overrides, of which a reader takes those that say how to read the file."""


class Reader(NamedTuple):
    read: Callable[[File, Query], Experiment | Document | None]
    """A config of ours stays a document, for the loader."""
    options: tuple[str, ...] = ()
    refusal: str | None = None
    """Why it takes no other overrides. Beside `use`, it does."""


def read(file: File, query: Query, catalogue: Catalogue) -> tuple[Experiment | Document, Reader]:
    found, reader = next((f, r) for r in READERS if (f := r.read(file, query)) is not None)
    for source in () if isinstance(found, Document) else (source_of(found, n) for n in found):
        if isinstance(source, Schedule) and not KINDS[source.kind].has_steps:
            vars(source)["catalogue"] = catalogue  # where a stored one will look for its formulas
    return found, reader


def _model(file: File, query: Query) -> Experiment | None:
    return _imported(file, query) if file.is_model else None


def _lock(file: File, query: Query) -> Experiment | None:
    if not is_lock(file.content, file.source):
        return None
    lock = parse_lock(file.content, file.source)
    if query.key not in (None, lock.key):
        raise MissingKeyError(f"{file.source} is a lock, and was not made for that key")
    stem = PurePath(file.source).name.removesuffix(SUFFIX)
    is_lone = all(name.partition("[")[0] == stem for name in lock.schedules)
    return Experiment(lock.schedules, is_lone=is_lone)


def _results(file: File, query: Query) -> Experiment | None:
    if not is_results(file.content):
        return None
    if query.key is not None:
        raise MissingKeyError(f"{file.source} is a result, and was not made for that key")
    return Experiment(parse_results(file.content, file.source))


def _arrays(file: File, query: Query) -> Experiment | None:
    if query.key is None:
        arrays = read_arrays(file.content, file.source, file.stem, query.entry)
        return numbers_as_told(arrays, query, list(arrays) == [file.stem]) if arrays else None
    if file.content.startswith(NUMPY_MARKS):
        raise MissingKeyError(f"{file.source} holds arrays, and has no key {query.key}")
    return None


def _config(file: File, query: Query) -> Document | None:
    return file.document if is_config(file.document, query.key) else None


def _yaml_list(file: File, query: Query) -> Experiment | None:
    node, path = file.document.select(query.key)
    members = [read_number(each.text or "") for each in node.children]
    if not (members and all(isinstance(each, Real) for each in members)):
        return None
    values = file.document.read(node, path)
    if file.document.problems:
        raise file.document.error([])
    return numbers_as_told({file.stem: as_numbers(values, file.source)}, query, is_lone=True)


def _imported(file: File, query: Query) -> Experiment | None:
    from schedreg._importers import detection, toolkit  # only other tools' files pay for these

    options = {name: query.options.get(name) for name in IMPORT_OPTIONS}
    request = toolkit.Request(**options, key=query.key)
    if file.is_model:
        return detection.import_location(file.source, request).experiment()
    imported = detection.import_document(file.document, request)
    return None if imported is None else imported.experiment()


def numbers_as_told(found: Mapping[str, Source], query: Query, is_lone: bool) -> Experiment:
    """Bare numbers stay `Numbers`, with the kind that was given, if any."""
    kind = read_kind(query.options.get("kind"))
    sources = {
        name: each._replace(kind=kind) if kind and isinstance(each, Numbers) else each
        for name, each in found.items()
    }
    return Experiment(sources, is_lone=is_lone)


_FIXED = "whose numbers are fixed; use overrides on the config that it was made from"
_CONVERT = (
    f"is another tool's config, which takes only {'=, '.join(IMPORT_OPTIONS)}=; "
    "to change anything else, convert it with `schedreg import`"
)
READERS = (
    Reader(_model, IMPORT_OPTIONS, _CONVERT),
    Reader(_lock, refusal=f"is a lock, {_FIXED}"),
    Reader(_results, refusal=f"is a result, {_FIXED}"),
    Reader(_arrays, KIND_OPTION),
    Reader(_config),
    Reader(_yaml_list, KIND_OPTION),
    Reader(_imported, IMPORT_OPTIONS, _CONVERT),
    Reader(lambda file, query: file.document),  # the loader says what it lacks as a config
)


def refuse_overrides(reader: Reader, file: File) -> None:
    if reader.refusal:
        raise ConfigError(f"{file.source} {reader.refusal}")
