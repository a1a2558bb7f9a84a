"""What a fit returns, and its file."""

import os
from dataclasses import dataclass, field
from typing import Any

from schedreg._api.registry import build
from schedreg._stored.arrays import explicit_config
from schedreg._stored.destination import write_file
from schedreg._text.writing import write_yaml
from schedreg.schedule import Schedule

_HEADING = "Written by schedreg's fit, for one model and sampler."


@dataclass(frozen=True)
class Fit:
    """A fitted schedule. Its errors are those of samples that the search never saw."""

    schedule: Schedule
    error: float
    start_error: float
    equivalent_steps: float | None
    """How many steps of the start's type match `error`. None if no run was left to measure it."""
    runs: int
    _compared_with: str = field(repr=False)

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
        return f"{text} To match that, {self._compared_with} needs {self.equivalent_steps:g} steps."

    def to_yaml(self) -> str:
        config = _brief(self.schedule)
        if build(config).fingerprint != self.schedule.fingerprint:  # a start from an old lock
            config = explicit_config(self.schedule)
        return write_yaml([_HEADING, str(self)], config)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the schedule as a YAML config. It replaces an earlier fit, and nothing else."""
        write_file(os.fspath(path), [self.to_yaml().encode()], unless_fit)


def unless_fit(path: str, content: bytes) -> str | None:
    if not path.lower().endswith((".yaml", ".yml")):
        return "a fit is saved as YAML; end the name in .yaml"
    is_fit = content.startswith(f"# {_HEADING}".encode()) and b"\nschedules:" not in content
    if content.strip() and not is_fit:
        return "this would overwrite a file that is no fit; choose another name, or delete it first"
    return None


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
