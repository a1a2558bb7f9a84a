"""Named schedules that are built when they are asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from schedreg.bases import BetaConfig, built_model
from schedreg.config import ScheduleConfig
from schedreg.errors import ConfigError, listing, suggest
from schedreg.evaluation import evaluate
from schedreg.schedule import Schedule

Source = ScheduleConfig | Schedule


class Experiment(Mapping[str, Schedule]):
    """A read-only mapping from name to `Schedule`: validated at once, and built on access."""

    def __init__(
        self,
        sources: Mapping[str, Source],
        locate: Callable[[str, ConfigError], ConfigError] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self._sources = dict(sources)
        self._built: dict[str, Schedule] = {}
        self._locate = locate
        self._notes = tuple(notes)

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
        try:
            return (
                built_model(source)
                if isinstance(source, BetaConfig | Schedule)
                else evaluate(source)
            )
        except ConfigError as error:
            raise (self._locate(name, error) if self._locate else error.under(name)) from None

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __reduce__(self) -> tuple[Any, ...]:
        return Experiment, (self._sources, None, self._notes)

    def __repr__(self) -> str:
        return f"Experiment({listing(self)})"


def source_of(experiment: Experiment, name: str) -> Source:
    """The validated config behind a name, or the stored schedule if it came from a lock."""
    return experiment._sources[name]
