"""From a valid config to a `Schedule`: compute, transform, check, round."""

from collections.abc import Callable
from typing import Any

import numpy as np

from schedreg.config import Config, ScheduleConfig, blame
from schedreg.errors import ConfigError, SchedregError, cause, warn
from schedreg.kinds import FEWEST_STEPS, RULES, Kind, close, find_fault, levels_of, obeys_rule
from schedreg.maths import Array, timesteps_of
from schedreg.rounding import round_automatically, round_exactly, round_schedule
from schedreg.schedule import Schedule

TIMESTEP_PLACES = 6
TABLE_MARGIN = 1.01
"""How far outside a model's table a level may lie and still count as inside."""


def evaluate(config: ScheduleConfig) -> Schedule:
    """Build the schedule that `config` describes."""
    # Every result is checked instead, which names the parameter where NumPy would name a ufunc.
    with np.errstate(all="ignore"):
        table = config._model_table()
        exact, kind = _compute(config)
        values, places = _round(config, exact, kind, has_model=table is not None)
        if table is None or kind != "sigma":
            return Schedule(values, kind, places, config)
        timesteps = timesteps_of(exact[:-1], table)
        if places is not None:
            timesteps = round_exactly(timesteps, TIMESTEP_PLACES, len(table))
        caveat = None
        if stray := outside_table(exact[:-1], table):
            caveat = f"{stray}, so timesteps are clamped; keep sigma_min and sigma_max within it"
        return Schedule(values, kind, places, config, timesteps, caveat)


def outside_table(levels: Array, table: Array) -> str | None:
    """A complaint if falling `levels` reach outside a model's rising `table`."""
    if levels[0] <= table[-1] * TABLE_MARGIN and levels[-1] * TABLE_MARGIN >= table[0]:
        return None
    return (
        f"the levels run from {levels[0]:.6g} to {levels[-1]:.6g}, outside the model's table "
        f"of {table[-1]:.6g} to {table[0]:.6g}"
    )


def _compute(config: ScheduleConfig) -> tuple[Array, Kind]:
    kind = config.kind
    values = _run(config, kind, config.steps, config.compute)
    for index, transform in enumerate(config.transforms):
        levels, given = levels_of(values, kind), kind
        kind = transform.result_kind or kind
        try:
            values = _run(transform, kind, None, transform.apply, levels, given)
        except ConfigError as error:
            raise error.under("transforms", index) from None
    return values, kind


def _run(
    config: Config, kind: Kind, count: int | None, method: Callable[..., Any], *arguments: Any
) -> Array:
    """Call a plugin's method and check its answer. The result is our own array, final 0 and all."""
    try:
        levels = np.asarray(method(*arguments))
    except SchedregError:
        raise
    except ArithmeticError as error:
        raise _unsound(config, kind, f"the formula fails ({cause(error)})") from error
    except (Exception, SystemExit) as error:
        raise blame(type(config), f"raised {cause(error)}") from error
    if levels.ndim != 1 or levels.dtype.kind not in "fiu":
        found = f"{levels.ndim}-dimensional {levels.dtype} data"
        raise blame(type(config), f"returned {found}; return a flat list or array of real numbers")
    if count is not None and len(levels) != count:
        fault = f"returned {len(levels)} values for {count} steps"
        raise blame(type(config), f"{fault}; return one a step, and no final 0")
    if len(levels) < FEWEST_STEPS[kind]:
        raise _unsound(config, kind, f"{len(levels)} values are too few")
    values = close(levels, kind)
    if not obeys_rule(values, kind):
        raise _unsound(config, kind, find_fault(values, kind).message)
    return values


def _unsound(config: Config, kind: Kind, fault: str) -> SchedregError:
    if config.advice is None:
        return blame(type(config), f"gave an unusable schedule: {fault}; {RULES[kind]}")
    return ConfigError(f"{config.type} gives an unusable schedule: {fault}; {config.advice}")


def _round(
    config: ScheduleConfig, exact: Array, kind: Kind, has_model: bool
) -> tuple[Array, int | None]:
    places = config.decimals
    if places == "auto":
        declared = None if has_model or config.transforms else config.auto_decimals
        return round_automatically(exact, kind, declared)
    if places is None:
        return exact, None
    values, sound = round_schedule(exact, kind, places)
    if not sound:
        fault = "the last beta becomes 1"
        if not obeys_rule(values, kind):
            fault = find_fault(values, kind).message
        warn(f"{config.type} at {places} decimals: {fault}; `decimals: auto` avoids this")
    return values, places
