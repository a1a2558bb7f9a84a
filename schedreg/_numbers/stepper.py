"""The steps of one pass over one batch, for NumPy, torch and JAX alike."""

import operator
from collections.abc import Sequence
from typing import Any, TypeVar

from schedreg.errors import ConfigError

Samples = TypeVar("Samples")

_FLOAT32_BYTES = 4
_ONE_PASS = "make a new stepper for each batch, and take the steps in order from 0"


class Stepper:
    """`step(i, x, slope)` gives the next x. Get one from `Schedule.stepper`.

    Row i of `rows` weights x, this slope, the slope before, and so on.
    """

    def __init__(self, rows: Sequence[Sequence[float]]) -> None:
        self._rows = rows
        self._next = 0
        self._slopes: list[Any] = []  # the latest first

    def __call__(self, i: int, x: Samples, slope: Samples) -> Samples:
        self._check(i, x, slope)
        on_x, *on_slopes = self.weights_for(x, slope)
        self._next += 1
        slopes = [_widened(slope), *self._slopes]
        total = on_x * _widened(x)
        for weight, each in zip(on_slopes, slopes, strict=False):
            if weight:
                total += weight * each
        needed = len(on_slopes) - 1 if self._next < len(self._rows) else 0
        # The product is a copy, since a network may write its next output over this one.
        self._slopes = [1.0 * slopes[0], *slopes[1:needed]] if needed > 0 else []
        following: Samples = _cast_like(total, x)
        return following

    def weights_for(self, x: Any, slope: Any) -> Sequence[float]:
        """The next step's row. A fit overrides this, to choose it from the samples."""
        return self._rows[self._next]

    def _check(self, i: Any, x: Any, slope: Any) -> None:
        try:
            step = i if type(i) is int else operator.index(i)
        except TypeError:
            hint = 'unroll the loop, or in lax.scan use the rows of columns["step_weights"]'
            raise ConfigError(
                f"must be a plain whole number, and not traced; {hint}", "i"
            ) from None
        if step != self._next:
            raise ConfigError(f"is {step}, but step {self._next} comes next; {_ONE_PASS}", "i")
        if step >= len(self._rows):
            raise ConfigError(f"the schedule has only {len(self._rows)} steps; {_ONE_PASS}", "i")
        shape = getattr(x, "shape", ())
        for other in (slope, *self._slopes[:1]):
            if getattr(other, "shape", ()) != shape:
                found = f"{tuple(shape)}, and a slope {tuple(getattr(other, 'shape', ()))}"
                raise ConfigError(f"has the shape {found}; they must be alike at every step", "x")
        if "float" not in str(getattr(x, "dtype", type(x).__name__)):
            raise ConfigError("must be an array or a tensor of floats", "x")
        if self._slopes and _jit_trace(self._slopes[0]) is not _jit_trace(slope):
            hint = "make it inside the compiled function, and take all its steps there"
            raise ConfigError(f"jit would freeze the slopes that this stepper remembers; {hint}")


def _jit_trace(array: object) -> object:
    """The run of `jax.jit` that an array stands in for, if any."""
    is_traced = type(array).__name__ == "DynamicJaxprTracer"
    return getattr(array, "_trace", None) if is_traced else None


def _widened(array: Any) -> Any:
    if hasattr(array, "element_size"):  # torch
        return array.float() if array.element_size() < _FLOAT32_BYTES else array
    is_narrow = hasattr(array, "dtype") and array.dtype.itemsize < _FLOAT32_BYTES
    return array.astype("float32") if is_narrow else array


def _cast_like(array: Any, x: Any) -> Any:
    if not hasattr(x, "dtype") or array.dtype == x.dtype:
        return array
    return array.to(x.dtype) if hasattr(array, "element_size") else array.astype(x.dtype)
