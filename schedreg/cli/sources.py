"""SOURCE arguments and their overrides, as built schedules."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from schedreg.cli.terminal import progress
from schedreg.errors import ConfigError, Problem, listing, shorten, suggest
from schedreg.files.disk import read_file, read_stream
from schedreg.files.document import Document, read_value
from schedreg.files.experiment import Experiment
from schedreg.files.loading import load_type
from schedreg.files.reading import STDIN_SOURCE, read_experiment
from schedreg.registry import DEFAULT_REGISTRY
from schedreg.schedule import Schedule
from schedreg.spelling import canonical

_FILE_ENDINGS = (".yaml", ".yml", ".json")


class Source(NamedTuple):
    location: str
    name: str | None
    """The NAME of FILE:NAME."""
    overrides: list[str]

    @property
    def label(self) -> str:
        return " ".join([self.location + (f":{self.name}" if self.name else ""), *self.overrides])


def split_sources(words: Sequence[str]) -> list[Source]:
    sources: list[Source] = []
    for word in words:
        head, _, name = word.partition(":")
        if _is_file(word):
            sources.append(Source(word, None, []))
        elif _is_file(head) or ("=" not in head and head.lower().endswith(_FILE_ENDINGS)):
            sources.append(Source(head, name or None, []))
        elif "=" not in word or (not sources and word.lower().endswith(_FILE_ENDINGS)):
            sources.append(Source(word, None, []))
        elif sources:
            sources[-1].overrides.append(word)
        else:
            raise ConfigError(f"{word}: an override follows its source, as in `karras {word}`")
    return sources


def read_source(location: str) -> tuple[bytes, str]:
    """A file's or standard input's content, and its name for messages."""
    if location == "-":
        return read_stream(sys.stdin.buffer, STDIN_SOURCE), STDIN_SOURCE
    return read_file(Path(location)), location


def build_source(source: Source, key: str | None, name: str | None) -> dict[str, Schedule]:
    """A source's schedules: all, or those of one name, which may be a sweep's."""
    name = source.name or name
    experiment = _open(source, key, name)
    names = list(experiment)
    if name is not None:
        names = [name] if name in experiment else [n for n in names if n.startswith(f"{name}[")]
        if not names:
            mend = suggest(name, experiment)
            raise ConfigError(f"{source.location}: no schedule is named {shorten(name)!r}; {mend}")
    return build_all(experiment, names)


def build_all(experiment: Experiment, names: Sequence[str]) -> dict[str, Schedule]:
    """Build every name before giving up, so that all mistakes are reported together."""
    built = {}
    problems: list[Problem] = []
    for name in progress(names, "building"):
        try:
            built[name] = experiment[name]
        except ConfigError as error:
            problems += error.problems
    if problems:
        raise ConfigError.of(problems)
    return built


def _open(source: Source, key: str | None, name: str | None) -> Experiment:
    scope, overrides = DEFAULT_REGISTRY.catalogue.scope, _read_overrides(source.overrides)
    if _is_type(source.location):
        return load_type(source.location, scope, overrides)
    content, place = read_source(source.location)
    if b'"_class_name"' in content and (experiment := _import(content, place, key, overrides)):
        return experiment
    return read_experiment(content, place, scope, key, overrides, name and name.partition("[")[0])


def _import(
    content: bytes, place: str, key: str | None, overrides: dict[str, Any]
) -> Experiment | None:
    from schedreg.diffusers.importing import import_document

    document = Document(content, place)
    node, path = document.select(key)
    if not (node.is_mapping and "_class_name" in document.members(node, path)):
        return None
    if others := overrides.keys() - {"steps", "seq_len"}:
        mend = f"to change {listing(sorted(others))}, convert it with `schedreg import`"
        raise ConfigError(f"{place}: a diffusers config takes only steps= and seq_len=; {mend}")
    imported = import_document(document, overrides.get("steps"), overrides.get("seq_len"), key)
    return imported.experiment()


def _read_overrides(words: Sequence[str]) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    problems: list[Problem] = []
    for word in words:
        key, _, text = word.partition("=")
        try:
            value = read_value(text, "override")
        except ConfigError as error:
            problems += error.under(key).problems
        else:
            overrides.pop(key, None)  # the last one wins, in its own place in the order
            overrides[key] = value
    if problems:
        raise ConfigError.of(problems)
    return overrides


def _is_file(word: str) -> bool:
    return word == "-" or (os.path.exists(word) and not os.path.isdir(word))


def _is_type(word: str) -> bool:
    looks_like_a_name = canonical(word).replace(".", "_").isidentifier()
    return looks_like_a_name and not _is_file(word) and not word.lower().endswith(_FILE_ENDINGS)
