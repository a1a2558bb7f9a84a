"""Entries that name each other across files, and whose fault a failed build is."""

from dataclasses import dataclass, field
from typing import NamedTuple, cast

from schedreg._config.evaluation import evaluate
from schedreg._config.roles import ScheduleConfig
from schedreg._discovery.presets import Preset
from schedreg._experiments.config_file import ConfigFile
from schedreg._experiments.entries import Choice, Entry
from schedreg.errors import ConfigError, Problem

Outcome = ScheduleConfig | list[Problem]


@dataclass(eq=False)
class OpenConfig:
    """A config file, and what has come of its entries so far."""

    written: ConfigFile
    folder: str | None
    """Where its paths start; None if it may use no files."""
    preset: Preset | None = None
    outcomes: dict[tuple[Entry, Choice], Outcome] = field(default_factory=dict)
    uses: dict[Entry, dict["Link", None]] = field(default_factory=dict)


class Link(NamedTuple):
    file: OpenConfig
    entry: Entry

    def __str__(self) -> str:
        written = self.file.written
        return written.document.source + ("" if written.is_lone else f":{self.entry.name}")


def locate_by_name(
    file: OpenConfig, homes: dict[str, tuple[Entry, Choice]], name: str, error: ConfigError
) -> ConfigError:
    entry, choice = homes[name]
    return _locate(Link(file, entry), choice, error)


def _locate(link: Link, choice: Choice, error: ConfigError) -> ConfigError:
    """A failed build is the fault of a used entry, if that one fails by itself."""
    file, entry = link
    for used in file.uses.get(entry, ()):
        try:
            evaluate(cast(ScheduleConfig, used.file.outcomes[used.entry, ()]))
        except ConfigError as own:
            return _locate(used, (), own)
    variant = f" (in {entry.name_of(choice)})" if choice else ""
    problems = (each._replace(message=each.message + variant) for each in error.problems)
    return file.written.document.error(entry.trace(each, choice) for each in problems)
