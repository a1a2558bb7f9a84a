"""From a valid config to a `Schedule`: compute, transform, check, round."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NoReturn, cast

import numpy as np

from schedreg._config.base import Config, blame
from schedreg._config.messages import show
from schedreg._config.roles import MAX_STEPS, ScheduleConfig, TransformConfig
from schedreg._kinds import KINDS
from schedreg._kinds.kind import Kind, ScheduleKind
from schedreg._kinds.rounding import round_automatically, round_exactly, round_schedule
from schedreg._numbers.columns import STEP_WEIGHTS, TIMESTEP_PLACES, TIMESTEPS, Column, as_column
from schedreg._numbers.floats import quietly
from schedreg.errors import ConfigError, SchedregError, cause, warn
from schedreg.maths import Array, timesteps_of
from schedreg.schedule import Schedule

Columns = dict[str, Column]

TABLE_MARGIN = 1.01
"""How far outside a model's table a level may lie and still count as inside."""


@quietly
def evaluate(config: ScheduleConfig) -> Schedule:
    """Build the schedule that `config` describes."""
    kind = KINDS[config.kind]
    if not kind.has_steps:
        return cast(Schedule, config.compute())
    table, places = config._model_table(), config.decimals
    exact, margin = _run(config, kind, config.steps, config.compute)
    columns = _own_columns(config, kind, exact) if _adds_columns(type(config)) else {}
    if transforms := config.transforms:
        exact, margin, kind, columns = _transform(config, exact, margin, columns)
    if places == "auto":
        declared = config.auto_decimals if table is None and not transforms else None
        values, places = round_automatically(exact, kind, declared, margin)
    else:
        values = exact if places is None else _round_as_told(config, exact, kind, places, margin)
    caveat = None
    if TIMESTEPS in columns:
        _check_timesteps(columns[TIMESTEPS], table)
    elif table is not None and kind.has_timesteps:
        columns[TIMESTEPS] = timesteps_of(exact[:-1], table)
        caveat = timesteps_caveat(exact[:-1], table)
    if places is not None and (timesteps := columns.get(TIMESTEPS)) is not None:
        largest = timesteps.item(timesteps.argmax())
        columns[TIMESTEPS] = round_exactly(timesteps, TIMESTEP_PLACES, largest)
    if remark := config.remark():
        warn(remark)
    return Schedule(values, kind.name, places, config, columns=columns, caveat=caveat)


@cache
def _adds_columns(cls: Any) -> bool:
    """Most types and transforms do not, and asking them would slow every build by a twentieth."""
    hooks = [name for name in ("own_columns", "own_timesteps") if hasattr(cls, name)]
    base = ScheduleConfig if cls.role == "schedule" else TransformConfig
    return any(getattr(cls, name) is not getattr(base, name, None) for name in hooks)


def _own_columns(config: ScheduleConfig, kind: ScheduleKind, values: Array) -> Columns:
    columns = _columns_from(config, kind, values, config.own_columns)
    if kind.has_timesteps and (own := config.own_timesteps()) is not None:
        columns[TIMESTEPS] = as_column(TIMESTEPS, own, len(values) - 1)
    return columns


def _check_timesteps(timesteps: Array, table: Array | None) -> None:
    last = MAX_STEPS if table is None else len(table) - 1
    if timesteps.ndim != 1 or not ((timesteps >= 0) & (timesteps <= last)).all():
        raise ConfigError(f"must be {len(timesteps)} numbers from 0 to {last}", TIMESTEPS)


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
    config: ScheduleConfig, values: Array, margin: float, columns: Columns
) -> tuple[Array, float, ScheduleKind, Columns]:
    kind = KINDS[config.kind]
    implied = kind.implied_columns(len(kind.levels_of(values)))
    columns = implied | columns
    for index, transform in enumerate(config.transforms):
        levels, given_kind = kind.levels_of(values), kind.name
        kind = KINDS[transform.result_kind or given_kind]
        try:
            apply = partial(transform.apply, levels.copy(), given_kind)
            values, margin = _run(transform, kind, None, apply)
            added = {}
            if _adds_columns(type(transform)):
                own_columns = partial(transform.own_columns, levels, dict(columns))
                added = _columns_from(transform, kind, values, own_columns)
            if columns:
                keeps_count = len(kind.levels_of(values)) == len(levels)
                columns = _still_true(transform, columns, added, implied, keeps_count)
            columns |= added
        except ConfigError as error:
            raise error.under("transforms", index) from None
    stated = columns and {
        name: rows for name, rows in columns.items() if not _is_implied(name, rows, implied)
    }
    return values, margin, kind, stated


def _still_true(
    transform: TransformConfig, old: Columns, added: Columns, implied: Columns, keeps_count: bool
) -> Columns:
    """The columns that outlive a transform. It is an error for one to be lost."""
    kept = {}
    for name, rows in old.items():
        if name in implied and keeps_count:
            kept[name] = rows
        elif name not in added and not _is_implied(name, rows, implied):
            hint = "move it before whatever adds that column, or remove it"
            if name in (STEP_WEIGHTS, TIMESTEPS):
                hint = f"remove it, or build the levels alone with {name}=null"
            raise ConfigError(f"{transform.type} would make the column {name} untrue; {hint}")
    return kept


def _is_implied(name: str, rows: Column, implied: Columns) -> bool:
    return name in implied and (rows is implied[name] or np.array_equal(rows, implied[name]))


def _columns_from(
    config: Config, kind: ScheduleKind, values: Array, method: Callable[[], Mapping[str, Any]]
) -> Columns:
    """Call a plugin's `own_columns`, and check its answer."""
    try:
        given = method()
    except (Exception, SystemExit) as error:
        restate_failure(config, kind.name, error)
    if not given:
        return {}
    try:
        steps = len(kind.levels_of(values))
        return {name: as_column(name, rows, steps) for name, rows in given.items()}
    except (ConfigError, AttributeError, TypeError) as error:
        raise blame(type(config), f"gave unusable columns ({error})") from error


def _run(
    config: Config, kind: ScheduleKind, count: int | None, method: Callable[[], Any]
) -> tuple[Array, float]:
    """Call a plugin's method and check its answer. Return the whole schedule and its margin."""
    if count is not None and count > MAX_STEPS:  # a plugin's own `steps` may lack the bound
        raise ConfigError(f"must be at most {MAX_STEPS}, got {show(count)}", "steps")
    try:
        levels = np.asarray(method())
    except (Exception, SystemExit) as error:
        restate_failure(config, kind.name, error)
    if levels.ndim != 1 or levels.dtype.kind not in "fiu":
        found = f"{levels.ndim}-dimensional {levels.dtype} data"
        raise blame(type(config), f"returned {found}; return a flat list or array of real numbers")
    if count is not None and len(levels) != count:
        fault = f"returned {len(levels)} values for {count} steps"
        raise blame(type(config), f"{fault}; return one a step, and no final 0")
    if len(levels) < kind.fewest_steps:
        raise unsound(config, kind.name, f"{len(levels)} values are too few")
    values = kind.close(levels)
    margin = kind.margin(values)
    if not margin > 0:
        raise unsound(config, kind.name, kind.find_fault(values).message)
    return values, margin


def restate_failure(config: Config, kind: Kind, error: BaseException) -> NoReturn:
    """Raise what a plugin's method raised, as one of our errors."""
    if isinstance(error, SchedregError | MemoryError):
        raise error
    if isinstance(error, ArithmeticError):
        raise unsound(config, kind, f"the formula fails ({cause(error)})") from error
    raise blame(type(config), f"raised {cause(error)}") from error


def unsound(config: Config, kind: Kind, fault: str) -> SchedregError:
    if config.advice is None:
        return blame(type(config), f"gave an unusable schedule: {fault}; {KINDS[kind].rule}")
    return ConfigError(f"{config.type} gives an unusable schedule: {fault}; {config.advice}")


def _round_as_told(
    config: ScheduleConfig, exact: Array, kind: ScheduleKind, places: int, margin: float
) -> Array:
    values, sound = round_schedule(exact, kind, places, margin)
    if not sound:
        fault = kind.find_damage(exact, values)
        warn(f"{config.type} at {places} decimals: {fault}; `decimals: auto` avoids this")
    return values
