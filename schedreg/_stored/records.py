"""A schedule as JSON data, as locks, results and saved pipelines hold it."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from schedreg._config.evaluation import timesteps_caveat
from schedreg._numbers.kinds import Kind
from schedreg._stored.disk import as_ascii
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

_RESULTS_START = re.compile(
    rb'\s*\{\s*"(?:[^"\\]|\\.)*":\s*\{\s*"(?:kind":\s*"\w+",\s*"decimals|config":(?s:.*)"fingerprint)"'
)


class Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    config: dict[str, Any]
    kind: Kind
    decimals: int | None
    fingerprint: str
    values: list[float] = Field(min_length=1)
    timesteps: list[float] | None
    # Only a training schedule has the rest. An infinite weight, which is never drawn, is null.
    weights: list[float | None] | None = None
    probabilities: list[float] | None = None
    levels: Literal["beta", "sigma", "flow"] | None = None
    draw: str | None = None
    target: str | None = None

    def restore(self, model: Schedule | None = None) -> Schedule:
        """The stored schedule, or a ValueError that says what is damaged."""
        values = np.array(self.values)
        if self.kind == "training":
            schedule = self._training()
        else:
            timesteps = None if self.timesteps is None else np.array(self.timesteps)
            is_derived = len(values) > 1 and not self.config.get("timesteps")
            caveat = timesteps_caveat(values[:-1], model.sigmas) if model and is_derived else None
            schedule = Schedule(values, self.kind, self.decimals, self.config, timesteps, caveat)
        if schedule.fingerprint != self.fingerprint:
            raise ValueError("its numbers do not match their fingerprint")
        if "type" not in self.config:
            raise ValueError("its config has no type")
        return schedule

    def _training(self) -> Schedule:
        from schedreg.training.noise import Training  # only locks with one pay for this

        weights = [math.inf if each is None else each for each in self.weights or ()]
        columns = {"values": self.values, "weights": weights, "probabilities": self.probabilities}
        numbers = {name: np.array(column) for name, column in columns.items() if column is not None}
        traits = {"levels": self.levels, "draw": self.draw, "target": self.target}
        return Training(numbers, traits, self.config)


def record_of(schedule: Schedule) -> dict[str, Any]:
    """A schedule as JSON data."""
    record = {
        "kind": schedule.kind,
        "decimals": schedule.decimals,
        "fingerprint": schedule.fingerprint,
        "config": schedule.config,
        "values": schedule.tolist(),
        "timesteps": schedule.timesteps.tolist() if schedule.has_timesteps else None,
    }
    for name, column in schedule._columns().items():
        if name not in record:
            record[name] = [each if each < math.inf else None for each in column.tolist()]
    return record | schedule._traits()


def schedule_of(record: Any) -> Schedule:
    """The inverse of `record_of`. A damaged record is a ValueError."""
    return Record.model_validate(record).restore()


def json_lines(records: Mapping[str, Mapping[str, Any]], indent: str = "") -> str:
    """A JSON object of records with one field a line, which keeps diffs short."""
    blocks = []
    for name, record in records.items():
        fields = (f'\n{indent}    "{key}": {json.dumps(value)}' for key, value in record.items())
        blocks.append(f"\n{indent}  {json.dumps(name)}: {{{','.join(fields)}\n{indent}  }}")
    return f"{{{','.join(blocks)}\n{indent}}}" if blocks else "{}"


def parse_results(content: bytes, source: str) -> dict[str, Schedule] | None:
    """The schedules of our JSON output; None for any other file."""
    if b"{" not in content[:1000] or not _RESULTS_START.match(as_ascii(content[:200_000])):
        return None
    try:
        return {name: schedule_of(record) for name, record in json.loads(content).items()}
    except (ValueError, RecursionError):
        mend = "write it again with `schedreg build`"
        raise ConfigError.at(source, f"these results are damaged or were edited; {mend}") from None
