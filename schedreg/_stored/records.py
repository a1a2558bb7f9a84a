"""A schedule as JSON data, as locks, results and saved pipelines hold it.

A record has five fixed fields. Each further one is a column if it is a list, and else a trait.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from schedreg._config.evaluation import timesteps_caveat
from schedreg._kinds import KINDS
from schedreg._kinds.kind import Kind
from schedreg._numbers.columns import TIMESTEPS, Column, fingerprint_of
from schedreg._stored.disk import as_ascii
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule, numbers_of, traits_of

_OBJECT_OF_OBJECTS = re.compile(rb'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\{\s*"')
_TELLING_FIELDS = ("kind", "decimals", "fingerprint")
_LONGEST_START = 200_000


class Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow", allow_inf_nan=False, defer_build=True)

    config: dict[str, Any]
    kind: Kind
    decimals: int | None
    fingerprint: str
    values: list[float] = Field(min_length=1)

    def restore(self, model: Schedule | None = None) -> Schedule:
        """The stored schedule, or a ValueError that says what is damaged."""
        kind, values, rest = KINDS[self.kind], np.array(self.values), self.model_extra or {}
        columns = {name: _column(rows) for name, rows in rest.items() if isinstance(rows, list)}
        traits = {k: v for k, v in rest.items() if k not in columns and k != TIMESTEPS}
        numbers = {"values": values, **columns}
        if fingerprint_of(self.kind, numbers, traits) != self.fingerprint:
            raise ValueError("its numbers do not match their fingerprint")
        if "type" not in self.config:
            raise ValueError("its config has no type")
        try:
            if not kind.has_steps:
                from schedreg.training.noise import Training  # only files with one pay for this

                return Training(numbers, traits, self.config)
            columns = kind.from_config(self.config, len(values))[0] | columns
        except (LookupError, TypeError):
            raise ValueError("its config is incomplete") from None
        is_derived = len(values) > 1 and not self.config.get(TIMESTEPS)
        caveat = timesteps_caveat(values[:-1], model.sigmas) if model and is_derived else None
        return Schedule(
            values, self.kind, self.decimals, self.config, columns=columns, caveat=caveat
        )


def record_of(schedule: Schedule) -> dict[str, Any]:
    """A schedule as JSON data."""
    record = {
        "kind": schedule.kind,
        "decimals": schedule.decimals,
        "fingerprint": schedule.fingerprint,
        "config": schedule.config,
        "values": None,
        TIMESTEPS: schedule.timesteps if schedule.has_timesteps else None,  # for its warning
    }
    numbers = {name: json_rows(column) for name, column in numbers_of(schedule).items()}
    return {**record, **numbers, **traits_of(schedule)}


def schedule_of(record: object) -> Schedule:
    """The inverse of `record_of`. A damaged record is a ValueError."""
    return Record.model_validate(record).restore()


def json_rows(column: Column) -> list[Any]:
    """An infinite number, such as the weight of a level that is never drawn, is null."""
    is_infinite = np.isinf(column)
    if is_infinite.any():
        column = np.where(is_infinite, np.array(None), column)
    rows: list[Any] = column.tolist()
    return rows


def _column(rows: list[Any]) -> Column:
    column = np.array([np.inf if each is None else each for each in rows])
    if column.dtype.kind not in "fi":
        raise ValueError("a column holds other things than numbers")
    return column


def json_lines(records: Mapping[str, Mapping[str, Any]], indent: str = "") -> str:
    """A JSON object of records with one field a line, which keeps diffs short."""
    blocks = []
    for name, record in records.items():
        fields = (f'\n{indent}    "{key}": {json.dumps(value)}' for key, value in record.items())
        blocks.append(f"\n{indent}  {json.dumps(name)}: {{{','.join(fields)}\n{indent}  }}")
    return f"{{{','.join(blocks)}\n{indent}}}" if blocks else "{}"


def is_results(content: bytes) -> bool:
    """Whether it is our JSON output, with its fields in any order."""
    if b"{" not in content[:100] or not _OBJECT_OF_OBJECTS.match(
        as_ascii(content[:_LONGEST_START])
    ):
        return False
    text = as_ascii(content)
    if not all(f'"{field}"'.encode() in text for field in _TELLING_FIELDS):
        return False
    try:
        return "fingerprint" in next(iter(json.loads(content).values()))
    except (ValueError, RecursionError):  # cut short, which `parse_results` will say
        return True


def parse_results(content: bytes, source: str) -> dict[str, Schedule]:
    try:
        return {name: schedule_of(record) for name, record in json.loads(content).items()}
    except (ValueError, RecursionError):
        hint = "write it again with `schedreg build`"
        raise ConfigError.at(source, f"these results are damaged or were edited; {hint}") from None
