"""Arrays of floats: getting one, and computing without NumPy's warnings."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from schedreg._numbers.forms import is_traced
from schedreg.errors import ConfigError
from schedreg.maths import Array

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_FLOAT32_SLACK = 1e-6  # an end of a table still counts as inside after rounding or a cast


def quietly(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For code whose result is checked, which names a parameter where NumPy would name a ufunc."""
    if not np.__version__.startswith("1."):  # twice as fast as `with`, but NumPy 1's cannot nest
        return np.errstate(all="ignore")(function)

    @wraps(function)
    def quiet(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with np.errstate(all="ignore"):
            return function(*arguments, **keywords)

    return quiet


def as_floats(data: Any, what: str) -> Array:
    """A new float64 array from numbers, or from an array or tensor of any type on any device."""
    if is_traced(data):
        raise ConfigError(f"{what} cannot be traced by JAX; call this outside jit, vmap and grad")
    if hasattr(data, "detach"):
        data = data.detach().cpu().double().numpy()
    try:
        array = np.asarray(data)
        if array.dtype.kind not in "bcOSU":
            return array.astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise ConfigError(f"{what} must be real numbers in a list, an array or a tensor")


def require_within(numbers: Array, table: Array, noun: str, hint: str = "") -> None:
    """They must lie between the ends of a rising table."""
    low, high = table.item(0), table.item(-1)
    is_inside = (numbers >= low * (1 - _FLOAT32_SLACK)) & (numbers <= high * (1 + _FLOAT32_SLACK))
    if not is_inside.all():
        fault = f"the {noun} {numbers[~is_inside][0]:.9g} is outside the table"
        raise ConfigError(f"{fault}, {low:.9g} to {high:.9g}; {hint or f'give {noun}s within it'}")
