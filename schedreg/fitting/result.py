"""What a fit returns, and its file."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

from schedreg._api.registry import build
from schedreg._stored.arrays import explicit_config
from schedreg._stored.destination import write_file
from schedreg._text.writing import write_yaml
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

_HEADING = b"Written by schedreg's fit, for one model and sampler."


@dataclass(frozen=True)
class Fit:
    """A fitted schedule. Its errors are those of samples that the search never saw."""

    schedule: Schedule
    error: float
    start_error: float
    equivalent_steps: float | None
    """How many steps of the start match `error`. None if that could not be measured."""
    runs: int
    _compared_with: str = field(repr=False)
    _is_lower_bound: bool = field(default=False, repr=False)

    @property
    def improved(self) -> bool:
        """If not, `schedule` is the start."""
        return self.error < self.start_error

    def __str__(self) -> str:
        steps, runs = self.schedule.steps, f"{self.runs} runs"
        if not self.improved:
            return f"No better schedule in {runs}, so this is the start (error {self.error:.3g})."
        fell = f"the error fell from {self.start_error:.3g} to {self.error:.3g}"
        text = f"Fitted {steps} steps in {runs}: {fell}."
        if self.equivalent_steps is None:
            return text
        count = "over " * self._is_lower_bound + f"{self.equivalent_steps:g}"
        return f"{text} To match that, {self._compared_with} needs {count} steps."

    def to_yaml(self) -> str:
        text = write_yaml([str(self)], _portable(self.schedule))
        return _heading(text.encode()).decode() + text

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the schedule as a YAML config. It replaces only an unedited earlier fit."""
        write_file(os.fspath(path), [self.to_yaml().encode()], unless_fit)


def unless_fit(path: str, content: bytes) -> str | None:
    if not path.lower().endswith((".yaml", ".yml")):
        return "a fit is saved as YAML; end the name in .yaml"
    heading, _, rest = content.replace(b"\r\n", b"\n").partition(b"\n")
    if not content.strip() or heading + b"\n" == _heading(rest):
        return None
    what = "a fit that may have been edited" if _HEADING in heading else "a file that is no fit"
    return f"this would overwrite {what}; choose another name, or delete it first"


def _heading(rest: bytes) -> bytes:
    """Its checksum shows whether the rest of the file is still as it was written."""
    return b"# %s Checksum: %08x\n" % (_HEADING, crc32(rest))


def _portable(schedule: Schedule) -> dict[str, Any]:
    with suppress(ConfigError):
        if build(config := _brief(schedule)).fingerprint == schedule.fingerprint:
            return config
    return explicit_config(schedule)  # a start from an old lock, or from a separate registry


def _brief(schedule: Schedule) -> dict[str, Any]:
    """Its config, without the keys that say nothing."""

    def brief(config: dict[str, Any]) -> dict[str, Any]:
        idle: dict[str, Any] = {
            "decimals": "auto",
            "transforms": [],
            "steps": None,
            "model": None,
            "at_timesteps": None,
        }
        kept = {k: v for k, v in config.items() if k not in idle or v != idle[k]}
        model = kept.pop("model", None)
        return kept | {"model": brief(model)} if isinstance(model, dict) else kept

    return brief(schedule.config)
