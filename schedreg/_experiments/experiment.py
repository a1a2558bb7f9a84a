"""Named schedules that are built when they are asked for."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from schedreg._config.evaluation import evaluate
from schedreg._config.kind_bases import BetaConfig, built_model, forget_model, kind_of, model_of
from schedreg._config.roles import ScheduleConfig
from schedreg._kinds.kind import Kind
from schedreg._stored.arrays import Numbers
from schedreg.errors import ConfigError, Problem, listing, shorten, suggest
from schedreg.schedule import Schedule

Source = ScheduleConfig | Schedule | Numbers
Item = TypeVar("Item")
Result = TypeVar("Result")
Watch = Callable[[Collection[Any]], Iterable[Any]]
"""Passes items on, and may show the progress through them."""


class Experiment(Mapping[str, Schedule]):
    """A read-only mapping from name to `Schedule`: validated at once, and built on access."""

    def __init__(
        self,
        sources: Mapping[str, Source],
        locate: Callable[[str, ConfigError], ConfigError] | None = None,
        notes: Sequence[str] = (),
        is_lone: bool = False,
    ) -> None:
        self._sources = dict(sources)
        self._built: dict[str, Schedule] = {}
        self._locate = locate
        self._notes = tuple(notes)
        self._is_lone = is_lone
        self._is_swept = any(name.endswith("]") for name in sources)
        self._models_in_use: list[ScheduleConfig] = []

    @property
    def notes(self) -> tuple[str, ...]:
        """For an import: what the original scheduler does beyond, or unlike, these schedules."""
        return self._notes

    def __getitem__(self, name: str) -> Schedule:
        if name not in self._sources:
            raise KeyError(f"no schedule is named {name!r}; {suggest(str(name), self)}")
        if name not in self._built:
            self._built[name] = self._build(name)
        return self._built[name]

    def _build(self, name: str) -> Schedule:
        source = self._sources[name]
        assert not isinstance(source, Numbers)  # only a comparison is handed those
        try:
            return (
                built_model(source)
                if isinstance(source, BetaConfig | Schedule)
                else evaluate(source)
            )
        except ConfigError as error:
            raise (self._locate(name, error) if self._locate else error.under(name)) from None

    def sweep(self, name: str) -> "Experiment":
        """All the combinations of one entry's sweep, or the entry itself if it has none."""
        names = names_in_entry(self, name)
        if not names:
            entries = dict.fromkeys(each.partition("[")[0] for each in self)
            raise KeyError(f"no entry is named {shorten(name)!r}; {suggest(name, entries)}")
        part = Experiment({n: self._sources[n] for n in names}, self._locate, self._notes, True)
        part._is_swept = name not in self
        return part

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __reduce__(self) -> tuple[Any, ...]:
        return Experiment, (self._sources, None, self._notes, self._is_lone)

    def __repr__(self) -> str:
        return f"Experiment({listing(self)})"


def names_in_entry(names: Collection[str], entry: str) -> list[str]:
    return [entry] if entry in names else [name for name in names if name.startswith(f"{entry}[")]


# What the rest of the package asks of an experiment, and users do not.


def build_in_passing(experiment: Experiment, name: str) -> Schedule:
    """Build a schedule and keep only its model, so that a sweep needs the memory of one."""
    source: Source | None = experiment._sources[name]
    needed = []
    while isinstance(source, ScheduleConfig):
        needed.append(source)
        source = model_of(source)
    for model in experiment._models_in_use:
        if not any(model is each for each in needed):
            forget_model(model)
    experiment._models_in_use = needed
    return experiment._built[name] if name in experiment._built else experiment._build(name)


def without_numbers(
    experiment: Experiment, explicit: Callable[[Numbers], ScheduleConfig]
) -> Experiment:
    for name, source in experiment._sources.items():
        if isinstance(source, Numbers):
            experiment._sources[name] = explicit(source)
    return experiment


def kind_in(experiment: Experiment, name: str) -> Kind | None:
    source = experiment._sources[name]
    return source.kind if isinstance(source, Numbers) else kind_of(source)


def is_lone(experiment: Experiment) -> bool:
    """Whether it is one schedule, or one sweep, whose name its author did not choose."""
    return experiment._is_lone


def is_single(experiment: Experiment) -> bool:
    return experiment._is_lone and len(experiment) == 1 and not experiment._is_swept


def source_of(experiment: Experiment, name: str) -> Source:
    """The validated config behind a name, or the stored schedule if it came from a lock."""
    return experiment._sources[name]


def each_of(items: Iterable[Item], work: Callable[[Item], Result]) -> Iterator[Result]:
    """Do the work on every item before giving up, so that all mistakes are reported together."""
    problems: list[Problem] = []
    for item in items:
        try:
            yield work(item)
        except ConfigError as error:
            problems += error.problems
    if problems:
        raise ConfigError.of(problems)
