"""Columns, which have a row for each step, and the hash of a schedule's numbers."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schedreg.errors import ConfigError

Column = NDArray[Any]
"""float64 or int64, with one or two dimensions."""
Traits = Mapping[str, str | float | None]
"""Single facts that belong to a schedule's numbers, such as a training schedule's target."""

TIMESTEPS, TIMESTEP_MAP, STEP_WEIGHTS = "timesteps", "timestep_map", "step_weights"
TIMESTEP_PLACES = 6
FIRST_FIELDS = ("values", TIMESTEPS, "weights", "probabilities", "levels", "draw", "target")
"""The columns and traits of lock format 2, in their order. Any others follow by name."""

_MOST_WEIGHTS = 10**7
# Records, CSV headings and views use these for something else.
_TAKEN = re.compile(
    r"alphas?_cumprod|config|decimals|draw|fingerprint|index|kind|levels|log_snr|model|name"
    r"|packages|probability|record|sigmas?|target|timestep|values?|weight"
)


def as_column(name: str, rows: Any, steps: int) -> Column:
    """A new array of `rows`. Mistakes are reported under the column's name."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name) or _TAKEN.fullmatch(name):
        hint = "choose one of lower-case letters, digits and _, that no member of a Schedule has"
        raise ConfigError(f"cannot be a column's name; {hint}", name)
    try:
        column = np.array(_padded(rows) if name == STEP_WEIGHTS else rows)
    except ConfigError:
        raise
    except (TypeError, ValueError):  # rows of unequal lengths, or no rows at all
        column = np.array(None)
    if column.dtype.kind not in "fiu" or column.ndim not in (1, 2) or not column.size:
        raise ConfigError("must list numbers, or rows of equally many numbers", name)
    if len(column) != steps:
        raise ConfigError(f"lists {len(column)}; list one for each of the {steps} steps", name)
    if not np.isfinite(column).all():
        raise ConfigError("must hold only finite numbers", name)
    is_whole = column.dtype.kind != "f" and name != TIMESTEPS
    if name == TIMESTEP_MAP and not (is_whole and _rises_from_zero(column)):
        raise ConfigError("must list rising whole timesteps, from 0 up", name)
    return column.astype(np.int64) if is_whole else column.astype(np.float64) + 0.0  # no -0.0


def _rises_from_zero(column: Column) -> bool:
    return column.ndim == 1 and bool((np.diff(column, prepend=-1) > 0).all())


def _padded(rows: Any) -> Column:
    """Step weights as a table, as wide as its longest row without trailing zeros."""
    trimmed = [np.trim_zeros(np.array(row, np.float64).reshape(len(row)), "b") for row in rows]
    for step, row in enumerate(trimmed):
        if len(row) > step + 2:
            most = f"one for x and {step + 1} for the slopes so far"
            raise ConfigError(f"has {len(row)} weights; give at most {most}", STEP_WEIGHTS, step)
    width = max([1, *map(len, trimmed)])
    if len(trimmed) * width > _MOST_WEIGHTS:
        raise ConfigError(f"would pass the limit of {_MOST_WEIGHTS:,} numbers", STEP_WEIGHTS)
    table = np.zeros((len(trimmed), width))
    for step, row in enumerate(trimmed):
        table[step, : len(row)] = row
    return table


def in_order(fields: Mapping[str, Any]) -> dict[str, Any]:
    if len(fields) < 2:
        return dict(fields)
    names = [name for name in FIRST_FIELDS if name in fields]
    return {name: fields[name] for name in (*names, *sorted(fields.keys() - names))}


def fingerprint_of(kind: str, numbers: Mapping[str, Column], traits: Traits) -> str:
    """`numbers` are the values and the columns. Fields of format 2 go in without their names."""
    from hashlib import sha256  # slow to import

    heading = [kind, str(len(numbers["values"]))]
    for name, trait in in_order(traits).items():
        heading.append(str(trait or "-") if name in FIRST_FIELDS else f"{name}={trait}")
    digest = sha256(f"{' '.join(heading)}\n".encode())
    for name, column in in_order(numbers).items():
        if name not in FIRST_FIELDS:
            digest.update(f"{name} {column.size}\n".encode())
        digest.update(np.ascontiguousarray(column, "<f8").data)
    return digest.hexdigest()[:16]
