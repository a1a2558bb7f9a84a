"""Checks across a config's parameters, for use in a Pydantic `model_validator`."""

from pydantic import BaseModel

from schedreg._kinds import KINDS
from schedreg._kinds.kind import Kind
from schedreg._numbers.columns import Column, as_column
from schedreg.errors import ConfigError
from schedreg.maths import Array


def require_order(config: BaseModel, low: str, high: str, *, or_equal: bool = False) -> None:
    """The parameter named `low` must lie below the one named `high`."""
    lower, higher = getattr(config, low), getattr(config, high)
    if lower > higher or (lower == higher and not or_equal):
        relation = "at most" if or_equal else "below"
        message = f"{low} ({lower}) must be {relation} {high} ({higher}); swap or change them"
        raise ConfigError(message, low)


def require_one(config: BaseModel, *names: str) -> None:
    """Exactly one of the named parameters must be given."""
    given = given_among(config, *names)
    if len(given) != 1:
        raise ConfigError(f"give exactly one of {', '.join(names)}", *given[1:2])


def require_rule(levels: Array, kind: Kind, name: str) -> None:
    """Levels that users list under `name`, without a final 0, must obey their kind's rule."""
    own = KINDS[kind]
    if len(levels) < own.fewest_steps:
        raise ConfigError(f"list at least {own.fewest_steps}, not counting a final 0", name)
    values = own.close(levels)
    if not own.obeys_rule(values):
        fault = own.find_fault(values)
        raise ConfigError(f"{fault.message}; {own.rule}", name, fault.position)


def require_column(rows: object, steps: int, name: str) -> Column:
    """Rows that users list under `name` must make a column of that name. It is returned."""
    return as_column(name, rows, steps)


def refuse(config: BaseModel, *names: str, because: str) -> None:
    """None of the named parameters may be given."""
    if given := given_among(config, *names):
        raise ConfigError(f"{because}; remove {given[0]}", given[0])


def given_among(config: BaseModel, *names: str) -> list[str]:
    """Those of the named parameters that are not null."""
    return [name for name in names if getattr(config, name) is not None]
