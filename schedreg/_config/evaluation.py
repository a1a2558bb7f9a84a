"""From a valid config to a `Schedule`: compute, transform, check, round."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np

from schedreg._config.base import Config, blame
from schedreg._config.messages import show
from schedreg._config.roles import MAX_STEPS, ScheduleConfig
from schedreg._kinds.rounding import round_automatically, round_exactly, round_schedule
from schedreg._numbers.floats import quietly
from schedreg._numbers.kinds import (
    FEWEST_STEPS,
    RULES,
    Kind,
    close,
    find_damage,
    find_fault,
    levels_of,
    margin,
)
from schedreg.errors import ConfigError, SchedregError, cause, warn
from schedreg.maths import Array, timesteps_of
from schedreg.schedule import Schedule

TIMESTEP_PLACES = 6
TABLE_MARGIN = 1.01
"""How far outside a model's table a level may lie and still count as inside."""


@quietly
def evaluate(config: ScheduleConfig) -> Schedule:
    """Build the schedule that `config` describes."""
    if (kind := config.kind) == "training":  # a distribution has no steps, and is never rounded
        return cast(Schedule, config.compute())
    table, places, lengths = config._model_table(), config.decimals, None
    exact, room = _run(config, kind, config.steps, config.compute)
    if transforms := config.transforms:
        exact, room, kind, lengths = _transform(config, exact, room)
    if places == "auto":
        declared = config.auto_decimals if table is None and not transforms else None
        values, places = round_automatically(exact, kind, declared, room)
    else:
        values = exact if places is None else _round_as_told(config, exact, kind, places, room)
    own = config.own_timesteps()
    if kind != "sigma" or (table is None and own is None):
        return Schedule(values, kind, places, config, None, None, lengths)
    levels, caveat = exact[:-1], None
    if own is None and table is not None:
        timesteps, caveat = timesteps_of(levels, table), timesteps_caveat(levels, table)
    else:
        timesteps = _checked_timesteps(np.array(own, np.float64), len(levels), table)
    if places is not None:
        timesteps = round_exactly(timesteps, TIMESTEP_PLACES, timesteps.item(timesteps.argmax()))
    return Schedule(values, kind, places, config, timesteps, caveat)


def _checked_timesteps(timesteps: Array, count: int, table: Array | None) -> Array:
    last = MAX_STEPS if table is None else len(table) - 1
    if timesteps.shape != (count,) or not ((timesteps >= 0) & (timesteps <= last)).all():
        raise ConfigError(f"must be {count} numbers from 0 to {last}", "timesteps")
    return timesteps


def timesteps_caveat(levels: Array, table: Array) -> str | None:
    stray = outside_table(levels, table)
    return stray and f"{stray}, so timesteps are clamped; keep sigma_min and sigma_max within it"


def outside_table(levels: Array, table: Array) -> str | None:
    """A complaint if falling `levels` reach outside a model's rising `table`."""
    first, last, top, bottom = levels.item(0), levels.item(-1), table.item(-1), table.item(0)
    if first <= top * TABLE_MARGIN and last * TABLE_MARGIN >= bottom:
        return None
    return (
        f"the levels run from {first:.6g} to {last:.6g}, outside the model's table "
        f"of {top:.6g} to {bottom:.6g}"
    )


def _transform(
    config: ScheduleConfig, values: Array, room: float
) -> tuple[Array, float, Kind, list[int]]:
    kind, lengths = config.kind, []
    for index, transform in enumerate(config.transforms):
        apply = partial(transform.apply, levels_of(values, kind), kind)
        kind = transform.result_kind or kind
        try:
            values, room = _run(transform, kind, None, apply)
        except ConfigError as error:
            raise error.under("transforms", index) from None
        lengths.append(len(values))
    return values, room, kind, lengths


def _run(
    config: Config, kind: Kind, count: int | None, method: Callable[[], Any]
) -> tuple[Array, float]:
    """Call a plugin's method and check its answer. Return the whole schedule and its margin."""
    if count is not None and count > MAX_STEPS:  # a plugin's own `steps` may lack the bound
        raise ConfigError(f"must be at most {MAX_STEPS}, got {show(count)}", "steps")
    try:
        levels = np.asarray(method())
    except (Exception, SystemExit) as error:
        restate_failure(config, kind, error)
    if levels.ndim != 1 or levels.dtype.kind not in "fiu":
        found = f"{levels.ndim}-dimensional {levels.dtype} data"
        raise blame(type(config), f"returned {found}; return a flat list or array of real numbers")
    if count is not None and len(levels) != count:
        fault = f"returned {len(levels)} values for {count} steps"
        raise blame(type(config), f"{fault}; return one a step, and no final 0")
    if len(levels) < FEWEST_STEPS[kind]:
        raise unsound(config, kind, f"{len(levels)} values are too few")
    values = close(levels, kind)
    room = margin(values, kind)
    if not room > 0:
        raise unsound(config, kind, find_fault(values, kind).message)
    return values, room


def restate_failure(config: Config, kind: Kind, error: BaseException) -> NoReturn:
    """Raise what a plugin's method raised, as one of our errors."""
    if isinstance(error, SchedregError | MemoryError):
        raise error
    if isinstance(error, ArithmeticError):
        raise unsound(config, kind, f"the formula fails ({cause(error)})") from error
    raise blame(type(config), f"raised {cause(error)}") from error


def unsound(config: Config, kind: Kind, fault: str) -> SchedregError:
    if config.advice is None:
        return blame(type(config), f"gave an unusable schedule: {fault}; {RULES[kind]}")
    return ConfigError(f"{config.type} gives an unusable schedule: {fault}; {config.advice}")


def _round_as_told(
    config: ScheduleConfig, exact: Array, kind: Kind, places: int, room: float
) -> Array:
    values, sound = round_schedule(exact, kind, places, room)
    if not sound:
        fault = find_damage(exact, values, kind)
        warn(f"{config.type} at {places} decimals: {fault}; `decimals: auto` avoids this")
    return values
