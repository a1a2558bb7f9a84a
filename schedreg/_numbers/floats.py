"""Arrays of floats: getting one, and computing without NumPy's warnings."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from schedreg.errors import ConfigError
from schedreg.maths import Array

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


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
    if hasattr(data, "detach"):
        data = data.detach().cpu().double().numpy()
    try:
        array = np.asarray(data)
        if array.dtype.kind not in "bcOSU":
            return array.astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise ConfigError(f"{what} must be real numbers in a list, an array or a tensor")
