"""SOURCE arguments and their overrides, as built schedules."""

import os
import sys
from collections.abc import Sequence
from glob import glob
from pathlib import Path
from typing import Any, NamedTuple

from schedreg._config.roles import DEFAULT_SCOPE
from schedreg._files.disk import read_file, read_stream
from schedreg._files.experiment import Experiment, each_of
from schedreg._files.loader import load_type
from schedreg._files.reading import STDIN_SOURCE, read_experiment
from schedreg._text.document import Document, MissingKeyError, read_value
from schedreg._text.spelling import canonical
from schedreg.cli.terminal import progress
from schedreg.errors import ConfigError, Problem, listing
from schedreg.schedule import Schedule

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
        location, name = _split_name(word)
        is_path = _is_file(location) or (not sources and location.lower().endswith(_FILE_ENDINGS))
        if is_path or "=" not in location:
            sources.append(Source(location, name, []))
        elif sources:
            sources[-1].overrides.append(word)
        else:
            raise ConfigError(f"{word}: an override follows its source, as in `karras {word}`")
    return sources


def _split_name(word: str) -> tuple[str, str | None]:
    """Split FILE:NAME where the part before is a file, or else looks like one."""
    ends = [len(word), *(at for at, character in enumerate(word) if character == ":")]
    files = [at for at in ends if _is_file(word[:at])]
    files += [at for at in sorted(ends) if word[:at].lower().endswith(_FILE_ENDINGS)]
    return (word[: files[0]], word[files[0] + 1 :] or None) if files else (word, None)


def expand_patterns(words: Sequence[str]) -> list[str]:
    """Windows shells leave `*` to the program. A pattern with no match stays, and is reported."""
    files = []
    for word in words:
        matches = [] if os.path.lexists(word) else sorted(glob(word, recursive=True))
        files += matches or [word]
    return files


def read_source(location: str) -> tuple[bytes, str]:
    """A file's or standard input's content, and its name for messages."""
    if location == "-":
        return read_stream(sys.stdin.buffer, STDIN_SOURCE), STDIN_SOURCE
    return read_file(Path(location)), location


def open_sources(sources: Sequence[Source], key: str | None, name: str | None) -> list[Experiment]:
    """A source that lacks `key` is read whole, so long as another one has it."""
    opened, lacking = [], []
    for source in sources:
        try:
            opened.append(_select(source, key, name))
        except MissingKeyError as error:
            lacking.append(error)
            try:
                opened.append(_select(source, None, name))
            except ConfigError:
                raise error from None
    if lacking and len(lacking) == sum(not _is_type(source.location) for source in sources):
        raise lacking[0]
    return opened


def build_all(experiment: Experiment) -> dict[str, Schedule]:
    return dict(each_of(progress(experiment, "building"), lambda name: (name, experiment[name])))


def _select(source: Source, key: str | None, name: str | None) -> Experiment:
    """A source's schedules: all, or those of one name, which may be a sweep's."""
    name = source.name or name
    experiment = _open(source, key, name)
    try:
        return experiment if name is None else experiment._select(name)
    except ConfigError as error:
        raise ConfigError.at(source.location, str(error)) from None


def _open(source: Source, key: str | None, name: str | None) -> Experiment:
    scope, overrides = DEFAULT_SCOPE, _read_overrides(source.overrides)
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
