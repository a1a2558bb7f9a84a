"""The one resolver: from anything that names or holds schedules to an `Experiment`."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from schedreg._api.loader import Loader, Shelf, folder_of
from schedreg._api.readers import KIND_OPTION, File, Query, numbers_as_told, read, refuse_overrides
from schedreg._comparison.drift import compare_with_lock
from schedreg._comparison.pairs import Comparison
from schedreg._config.base import Config
from schedreg._config.overrides import draft_of, overrides_in
from schedreg._config.parsing import parse
from schedreg._config.roles import ScheduleConfig
from schedreg._discovery.catalogue import Catalogue
from schedreg._discovery.presets import Preset
from schedreg._experiments.config_file import ConfigFile
from schedreg._experiments.experiment import Experiment, Watch, names_in_entry, without_numbers
from schedreg._experiments.links import OpenConfig
from schedreg._kinds import KINDS
from schedreg._stored.arrays import Numbers, as_numbers
from schedreg._stored.lock_files import read_lock
from schedreg._stored.lock_format import SUFFIX
from schedreg._text.addresses import is_path, split_entry
from schedreg._text.document import Document
from schedreg._text.spelling import canonical
from schedreg.errors import ConfigError, listing, warn
from schedreg.schedule import Schedule, type_of


class _Tensor(Protocol):
    def tolist(self) -> Any: ...


Source = Mapping[Any, Any] | ScheduleConfig | str | PathLike[str] | Sequence[float] | _Tensor
Sources = Source | Sequence[Source]

UNNAMED = "schedule"


class Place(NamedTuple):
    """Where a string or path leads."""

    location: str
    entry: str | None = None
    named: Preset | type[ScheduleConfig] | None = None
    """None for a path."""

    @property
    def is_file(self) -> bool:
        return self.named is None and os.path.isfile(self.location)


class Resolver:
    """Opens sources. Files that several of them use are read once, so keep it for one job only."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._shelf: Shelf = {}

    def place(self, source: str | PathLike[str]) -> Place:
        if not isinstance(source, str):
            return Place(fspath(source))
        location, entry = split_entry(source)
        if is_path(location):
            return Place(location, entry)
        named = self._catalogue.named(location)
        if named is None and not os.path.lexists(location):
            raise ConfigError(self._catalogue.unknown_word(location))
        return Place(location, entry, named)

    def open(
        self,
        source: Any,
        key: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        entry: str | None = None,
        *,
        keep_numbers: bool = False,
    ) -> Experiment:
        """A `File` is text with no folder. With `keep_numbers`, bare numbers stay `Numbers`."""
        if isinstance(source, str | PathLike):
            source = self.place(source)
        if isinstance(source, Place):
            entry = source.entry or entry
        query = Query(key, entry, _with_kind_respelt(overrides or {}))
        if isinstance(source, Place):
            found, label = self._open_place(source, query), source.location
        elif isinstance(source, File):
            found, label = self._open_file(source, None, query), source.source
        else:
            found, label = self._open_object(source, query), ""
        try:
            found = found if entry is None else found.sweep(entry)
        except KeyError as error:
            raise ConfigError.at(label, error.args[0]) from None
        others = {name: v for name, v in query.options.items() if name not in KIND_OPTION}
        if keep_numbers and not others:
            return found
        return without_numbers(found, lambda each: self._explicit(each, others))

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

    def _open_place(self, place: Place, query: Query) -> Experiment:
        if isinstance(preset := place.named, Preset):
            written = ConfigFile(preset.document(), preset.name)
            return self._load(OpenConfig(written, "", preset), query)
        if place.named:
            document = Document(json.dumps({"type": place.location}).encode(), source="")
            return self._load(OpenConfig(ConfigFile(document, place.location), ""), query)
        return self._open_file(File(place.location), folder_of(place.location), query)

    def _open_file(self, file: File, folder: str | None, query: Query) -> Experiment:
        found, reader = read(file, query, self._catalogue)
        if isinstance(found, Document):
            written = ConfigFile(found, file.stem, query.key, is_file=folder is not None)
            return self._load(OpenConfig(written, folder), query)
        if query.options.keys() - set(reader.options):
            refuse_overrides(reader, file)
        return found

    def _load(self, root: OpenConfig, query: Query) -> Experiment:
        root.written.override(query.options, query.entry)
        return Loader(root, self._catalogue, self._shelf).experiment()

    def _open_object(self, source: Any, query: Query) -> Experiment:
        if isinstance(source, Experiment) and not query.options:
            return source
        if is_numbers(source):
            return numbers_as_told({UNNAMED: as_numbers(source, "the numbers")}, query, True)
        if query.options or not isinstance(source, Schedule):
            source = overridden(source, query.options, self._catalogue)
        return Experiment({UNNAMED: source}, lambda name, error: error, is_lone=True)

    def _explicit(self, numbers: Numbers, overrides: Mapping[str, Any]) -> ScheduleConfig:
        data = numbers.config()
        try:
            return overridden(data, overrides, self._catalogue)
        except ConfigError as error:
            raise ConfigError.at(numbers.source, str(error)) from None


def _with_kind_respelt(overrides: Mapping[str, Any]) -> dict[str, Any]:
    return {("kind" if canonical(key) == "kind" else key): v for key, v in overrides.items()}


def overridden(source: Any, overrides: Mapping[str, Any], catalogue: Catalogue) -> ScheduleConfig:
    """The config of a mapping, a typed config or a built schedule, with overrides."""
    if overrides or isinstance(source, Schedule):
        source = draft_of({} if source is None else source, overrides_in(overrides))
    return parse(ScheduleConfig, source, catalogue)


def with_notes_as_warnings(experiment: Experiment) -> Experiment:
    """For callers that do not hand the experiment on, so that nobody could read its `notes`."""
    for note in experiment.notes:
        warn(note)
    return experiment


def only_schedule(experiment: Experiment, source: object) -> Schedule:
    if len(experiment) != 1:
        raise ConfigError(
            f"{source} holds {len(experiment)} schedules ({listing(experiment)}); "
            f"pick one, as in {source}:{next(iter(experiment))}, or use schedreg.load"
        )
    return experiment[next(iter(experiment))]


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
            found = with_notes_as_warnings(resolver.open(each))
            yield from ((f"{label}:{n}" if len(found) > 1 else str(label), found[n]) for n in found)
    elif isinstance(source, str | PathLike | Experiment):
        yield from with_notes_as_warnings(resolver.open(source)).items()
    else:
        (schedule,) = resolver.open(source).values()
        count = f", {schedule.steps} steps" if KINDS[schedule.kind].has_steps else ""
        yield type_of(schedule) + count, schedule


def _is_labelled(item: tuple[Any, Any]) -> bool:
    label, value = item
    is_source = isinstance(value, Schedule | Config | Mapping | str | PathLike) or is_numbers(value)
    return is_source and (isinstance(value, Schedule) or canonical(label) not in ("type", "use"))
