"""One translation of a scheduler's settings, and the pieces that every family of class needs."""

from dataclasses import dataclass, field
from typing import Any

from schedreg._config.evaluation import evaluate
from schedreg._config.parsing import parse
from schedreg._config.roles import DEFAULT_SCOPE, ScheduleConfig
from schedreg.diffusers.classes import Rules
from schedreg.diffusers.settings import Settings
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

Data = dict[str, Any]


def build(data: Any) -> Schedule:
    return evaluate(parse(ScheduleConfig, data, DEFAULT_SCOPE))


@dataclass
class Job:
    settings: Settings
    rules: Rules
    steps: int
    seq_len: int | None
    train: Data | None
    notes: list[str] = field(default_factory=list)

    def build(self, sample: Data) -> Schedule:
        """Build a config whose `model`, if it has one, is `train`."""
        try:
            return build(sample | {"model": self.train} if "model" in sample else sample)
        except ConfigError as error:
            raise error.under("sample") from None

    def curve(self, name: str, low: float | None, high: float | None, **rest: Any) -> Data:
        """A curve between two bounds, of which the model supplies any that is None."""
        if self.steps == 1:  # every curve is then its upper bound alone, but karras refuses
            name = "exponential"
            low = low if high is None else min(low or high, high / 2)
        given = {"type": name, "steps": self.steps, "sigma_min": low, "sigma_max": high, **rest}
        curve = {key: value for key, value in given.items() if value is not None}
        if name == "karras" and not rest:  # it would be cut to its traditional 4 places
            curve["decimals"] = None
        return curve

    def ends(self, grid: Data, low: float | None, high: float | None) -> tuple[float, float]:
        """The bounds of a conversion: as given, or else the ends of the grid that it replaces."""
        if low and high:
            return low, high
        levels = self.build(grid)
        self.notes.append(f"The bounds are the ends of a {self.steps}-step grid, and move with it.")
        return low or levels[-2], high or levels[0]
