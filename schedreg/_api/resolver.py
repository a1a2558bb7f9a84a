"""The one resolver: from anything that names or holds schedules to an `Experiment`."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from numbers import Real
from os import PathLike, fspath
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Protocol, cast

from schedreg._api.loader import Loader, OtherFile, folder_of
from schedreg._comparison.drift import compare_with_lock
from schedreg._comparison.pairs import Comparison
from schedreg._config.base import Config, Scope
from schedreg._config.overrides import split_key
from schedreg._config.parsing import parse, parse_overridden, sort_of_word, unknown_word
from schedreg._config.roles import ScheduleConfig
from schedreg._experiments.config_file import is_config
from schedreg._experiments.experiment import Experiment, Watch, names_in_entry, source_of
from schedreg._importers.toolkit import Imported, Request
from schedreg._kinds import KINDS
from schedreg._stored.arrays import (
    NUMPY_MARKS,
    Numbers,
    as_numbers,
    explicit_config,
    holds_arrays,
    read_arrays,
    read_kind,
)
from schedreg._stored.disk import read_file
from schedreg._stored.lock_files import read_lock
from schedreg._stored.lock_format import SUFFIX, is_lock, parse_lock
from schedreg._stored.records import is_results, parse_results
from schedreg._text.addresses import HUB, is_path, pick_entry, split_entry
from schedreg._text.document import Document, MissingKeyError
from schedreg._text.spelling import canonical, read_number, spelt_in
from schedreg.errors import ConfigError, listing
from schedreg.schedule import Schedule, type_of


class _Tensor(Protocol):
    def tolist(self) -> Any: ...


Source = Mapping[Any, Any] | ScheduleConfig | str | PathLike[str] | Sequence[float] | _Tensor
Sources = Source | Sequence[Source]

UNNAMED = "schedule"
_IMPORT_KEYS = ("steps", "seq_len", "pipeline", "scheduler")


class Text(NamedTuple):
    """A file's content with no file behind it, so it may use no other."""

    content: bytes
    source: str


class Place(NamedTuple):
    """Where a string or path leads."""

    sort: str
    """`type`, `preset` or `path`."""
    location: str
    entry: str | None

    @property
    def is_file(self) -> bool:
        return self.sort == "path" and os.path.isfile(self.location)


class Resolver:
    """Opens sources. Files that several of them use are read once, so keep it for one job only."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._loader = Loader(scope, self._open_used)

    def place(self, source: str | PathLike[str]) -> Place:
        if not isinstance(source, str):
            return Place("path", fspath(source), None)
        location, entry = split_entry(source)
        if is_path(location):
            return Place("path", location, entry)
        sort = sort_of_word(location, self._scope.catalogue)
        if sort is None and not os.path.lexists(location):
            raise ConfigError(unknown_word(location, self._scope.catalogue))
        return Place(sort or "path", location, entry)

    def open(
        self,
        source: Any,
        key: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        entry: str | None = None,
        *,
        keep_numbers: bool = False,
    ) -> Experiment:
        """With `keep_numbers`, bare numbers stay `Numbers`, for a comparison to interpret."""
        given = dict(overrides or {})
        if isinstance(source, str | PathLike):
            source = self.place(source)
        if isinstance(source, Place):
            entry = source.entry or entry
            found, label = self._open_place(source, key, given, entry), source.location
        elif isinstance(source, Text):
            found, label = self._read(*source, UNNAMED, None, key, given, entry), source.source
        else:
            found, label = self._open_object(source, given), ""
        try:
            found = found if entry is None else found.sweep(entry)
        except KeyError as error:
            raise ConfigError.at(label, error.args[0]) from None
        if any(isinstance(each, Numbers) for each in found._sources.values()):
            return self._interpret(found, given, keep_numbers)
        return found

    def open_locked(
        self,
        place: Place,
        key: str | None,
        overrides: Mapping[str, Any] | None = None,
        watch: Watch = iter,
    ) -> tuple[Experiment, Comparison | None]:
        """A source, and how it compares with its lock if it has one. A lock agrees with itself."""
        lock = read_lock(Path(place.location), key) if place.is_file else None
        experiment = self.open(place, lock.key if lock else key, overrides)
        if lock is None:
            return experiment, Comparison(()) if place.location.endswith(SUFFIX) else None
        if place.entry is not None:
            names = names_in_entry(lock.schedules, place.entry)
            lock = lock._replace(schedules={name: lock.schedules[name] for name in names})
        return experiment, compare_with_lock(lock, experiment, watch)

    def _open_place(
        self, place: Place, key: str | None, given: dict[str, Any], entry: str | None
    ) -> Experiment:
        location = place.location
        if place.sort == "type":
            document = Document(json.dumps({"type": location}).encode(), source="")
            return self._loader.load(document, location, "", None, given)
        if place.sort == "preset":
            preset = self._scope.catalogue.find_preset(location)
            return self._loader.load(preset.document(), preset.name, "", None, given, _focus(entry))
        if location.startswith(HUB) or os.path.isdir(location):
            return cast(Experiment, _import(location, location, key, given))
        stem, content = os.path.splitext(os.path.basename(location))[0], read_file(location)
        return self._read(content, location, stem, folder_of(location), key, given, entry)

    def _read(
        self,
        content: bytes,
        source: str,
        stem: str,
        folder: str | None,
        key: str | None,
        given: dict[str, Any],
        entry: str | None,
    ) -> Experiment:
        found = _read_other(content, source, stem, key, given, entry)
        if isinstance(found, Experiment):
            for stored in found._sources.values():
                if isinstance(stored, Schedule) and stored.kind == "training":
                    cast(Any, stored).scope = self._scope  # where it will look for its formulas
            return found
        return self._loader.load(found, stem, folder, key, given, _focus(entry))

    def _open_object(self, source: Any, given: dict[str, Any]) -> Experiment:
        if isinstance(source, Experiment | Schedule) and not given:
            return source if isinstance(source, Experiment) else _single(source)
        if is_numbers(source):
            return _single(as_numbers(source, "the numbers"))
        return _single(config_of(source, given, self._scope))

    def _interpret(self, found: Experiment, given: dict[str, Any], keep: bool) -> Experiment:
        kind = read_kind(given.pop(spelt_in(given, "kind"), None))
        for name, numbers in found._sources.items():
            if not isinstance(numbers, Numbers):
                continue
            numbers = numbers._replace(kind=kind or numbers.kind)
            if keep and not given:
                found._sources[name] = numbers
                continue
            data = numbers.config()
            try:
                found._sources[name] = config_of(data, given, self._scope)
            except ConfigError as error:
                raise ConfigError.at(numbers.source, str(error)) from None
        return found

    def _open_used(self, path: str) -> Document | OtherFile:
        """What `use` finds at a path."""
        options: Sequence[str] = _IMPORT_KEYS
        content = b"" if os.path.isdir(path) else read_file(path)
        if is_lock(content, path) or is_results(content):
            options = ()
        elif holds_arrays(content, path):
            options = ("kind",)
        elif not os.path.isdir(path):
            document = Document(content, path)
            if is_config(document, None) or not _is_importable(document):
                return document

        @cache
        def read(entry: str | None, given: str) -> ScheduleConfig:
            # A resolver of its own, since ours is in the middle of a load.
            found = Resolver(self._scope).open(Place("path", path, entry), None, json.loads(given))
            source: Any = source_of(found, pick_entry(list(found), None, path))
            data = explicit_config(source) if isinstance(source, Schedule) else source
            return parse(ScheduleConfig, data, self._scope)

        def config(entry: str | None, keys: dict[Any, Any]) -> ScheduleConfig:
            own = options if entry in (None, "sample") or "kind" in options else ("scheduler",)
            given = {name: keys.pop(name) for name in own if name in keys}
            return read(entry, json.dumps(given, default=str))

        return OtherFile(len(content) // 8, config)


def _read_other(
    content: bytes,
    source: str,
    stem: str,
    key: str | None,
    given: dict[str, Any],
    entry: str | None,
) -> Experiment | Document:
    """The schedules of any file but one of our configs, for which it is the document."""
    if is_lock(content, source):
        lock = parse_lock(content, source)
        stem = PurePath(source).name.removesuffix(SUFFIX)
        is_lone = all(name.partition("[")[0] == stem for name in lock.schedules)
        return _fixed(
            lock.schedules, f"{source} is a lock", key in (None, lock.key), given, is_lone
        )
    if is_results(content):
        results = parse_results(content, source)
        return _fixed(results, f"{source} is a result", key is None, given, False)
    if key is None and (arrays := read_arrays(content, source, stem, entry)):
        return Experiment(arrays, is_lone=list(arrays) == [stem])
    if content.startswith(NUMPY_MARKS):
        raise MissingKeyError(f"{source} holds arrays, and has no key {key}")
    document = Document(content, source)
    if is_config(document, key):
        return document
    node, path = document.select(key)
    if node.children and all(
        isinstance(read_number(each.text or ""), Real) for each in node.children
    ):
        values = document.read(node, path)
        if document.problems:
            raise document.error([])
        return Experiment({stem: as_numbers(values, source)}, is_lone=True)
    return _import(document, source, key, given) or document


def _fixed(
    schedules: dict[str, Schedule], what: str, has_key: bool, given: dict[str, Any], is_lone: bool
) -> Experiment:
    if not has_key:
        raise MissingKeyError(f"{what}, and was not made for that key")
    if given:
        mend = "use overrides on the config that it was made from"
        raise ConfigError(f"{what}, whose numbers are fixed; {mend}")
    return Experiment(schedules, is_lone=is_lone)


def _import(
    what: str | Document, source: str, key: str | None, given: dict[str, Any]
) -> Experiment | None:
    from schedreg._importers import detection  # only other tools' files pay for these

    request = Request(**{name: given.get(name) for name in _IMPORT_KEYS}, key=key)
    if isinstance(what, str):
        imported: Imported | None = detection.import_location(what, request)
    else:
        imported = detection.import_document(what, request)
    if imported is None:
        return None
    if others := sorted(given.keys() - set(_IMPORT_KEYS)):
        takes = f"another tool's config takes only {'=, '.join(_IMPORT_KEYS)}="
        mend = f"to change {listing(others)}, convert it with `schedreg import`"
        raise ConfigError.at(source, f"{takes}; {mend}")
    return imported.experiment()


def _is_importable(document: Document) -> bool:
    try:
        return _import(document, document.source, None, {}) is not None
    except ConfigError:  # it is another tool's, and may only lack `steps`
        return True


def config_of(source: Any, given: Mapping[str, Any], scope: Scope) -> ScheduleConfig:
    """A mapping, a typed config or a built schedule, with overrides."""
    data = source._config if isinstance(source, Schedule) else source
    overrides = [(split_key(key), value) for key, value in given.items()]
    return parse_overridden(ScheduleConfig, data, overrides, scope)


def only_schedule(experiment: Experiment, source: object) -> Schedule:
    if len(experiment) != 1:
        raise ConfigError(
            f"{source} holds {len(experiment)} schedules ({listing(experiment)}); "
            f"pick one, as in {source}:{next(iter(experiment))}, or use schedreg.load"
        )
    return experiment[next(iter(experiment))]


def _focus(entry: str | None) -> str | None:
    return entry and entry.partition("[")[0]


def _single(source: ScheduleConfig | Schedule | Numbers) -> Experiment:
    return Experiment({UNNAMED: source}, lambda name, error: error, is_lone=True)


def is_numbers(source: Any) -> bool:
    if isinstance(source, list | tuple):
        return bool(source) and isinstance(source[0], Real)
    return hasattr(source, "shape")


def labelled(resolver: Resolver, source: Any) -> Iterator[tuple[str, Schedule]]:
    """Every schedule of a source, of a list of sources, or of a dict from label to source."""
    if isinstance(source, list | tuple) and not is_numbers(source):
        for each in source:
            yield from labelled(resolver, each)
    elif isinstance(source, dict) and source and all(map(_is_labelled, source.items())):
        for label, each in source.items():
            found = resolver.open(each)
            yield from ((f"{label}:{n}" if len(found) > 1 else str(label), found[n]) for n in found)
    elif isinstance(source, str | PathLike | Experiment):
        yield from resolver.open(source).items()
    else:
        (schedule,) = resolver.open(source).values()
        count = f", {schedule.steps} steps" if KINDS[schedule.kind].has_steps else ""
        yield type_of(schedule) + count, schedule


def _is_labelled(item: tuple[Any, Any]) -> bool:
    label, value = item
    is_source = isinstance(value, Schedule | Config | Mapping | str | PathLike)
    return is_source and (isinstance(value, Schedule) or canonical(label) not in ("type", "use"))
