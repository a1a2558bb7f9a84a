"""NumPy without its floating-point warnings."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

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
