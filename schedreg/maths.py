"""Mathematics that schedules share. Plugins may use all of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Rounding = Literal["none", "nearest", "floor", "ceil"]

_LOG_ALPHA_BAR_FLOOR = -24 * np.log(2)
_SHORT = 4096


@dataclass(frozen=True)
class SlopedQuantile:
    """A quantile function that knows its slope, which rounding can hide from a difference."""

    at: Callable[[Array], Array]
    slope: Callable[[Array], Array]

    def __call__(self, u: Array) -> Array:
        return self.at(u)


def indices(count: int) -> Array:
    """0, 1, ..., count - 1."""
    return np.arange(count, dtype=np.float64)


def ramp(count: int, endpoint: bool = True) -> Array:
    """i / (count - 1), from 0 to 1; or i / count, which stops short of 1. One point is 0."""
    return _short_ramp(count, endpoint).copy() if count <= _SHORT else _ramp(count, endpoint)


def _ramp(count: int, endpoint: bool) -> Array:
    points = indices(count)
    points /= float(count - 1 if endpoint and count > 1 else count)
    return points


_short_ramp = lru_cache(maxsize=32)(_ramp)  # a copy takes a quarter of the time


def with_ends(values: Array, first: float, last: float) -> Array:
    """Set both ends exactly, in place. A single value becomes `first`."""
    values[-1] = last
    values[0] = first
    return values


def whole(values: Array, rounding: Rounding) -> Array:
    """Round to whole numbers; `nearest` takes halves to the even one.

    Pass a quotient of exact integers, such as `999 * j / 30` and not `999 / 30 * j`. A single
    division cannot cross a whole number or a half, so the grid equals that of exact fractions.
    """
    if rounding == "none":
        return values
    rounded: Array = {"nearest": np.rint, "floor": np.floor, "ceil": np.ceil}[rounding](values)
    return rounded


def logistic(x: Array) -> Array:
    """S(x) = 1 / (1 + e^-x)."""
    s: Array = 1 / (1 + np.exp(-x))
    return s


def time_shift(levels: Array, factor: float) -> Array:
    """W_k(s) = k s / (1 + (k - 1) s), in a form that keeps 1 at exactly 1."""
    scaled = factor * levels
    return scaled / (scaled + (1 - levels))


def beta_quantile(alpha: float, beta: float, probabilities: Array) -> Array:
    """The quantile function of the Beta(alpha, beta) distribution."""
    quantiles: Array = _special().betaincinv(alpha, beta, probabilities)
    return quantiles


def beta_quantile_indices(alpha: float, beta: float, steps: int, size: int) -> Array:
    """nearest((size - 1) Q(1 - i / steps)): falling indices into a table of `size` entries."""
    positions = (size - 1) * beta_quantile(alpha, beta, 1 - ramp(steps, endpoint=False))
    # Q(1/2) is often exactly 1/2, and the quantile routine's last bit must not settle that tie.
    return whole(positions.round(8), "nearest")


def laplace_quantile(x: Array, mu: float, scale: float, epsilon: float) -> Array:
    """mu - scale sgn(1/2 - x) ln(1 - 2 |1/2 - x| + epsilon), with sgn(0) = 1. It falls in x."""
    sign = np.where(x <= 0.5, 1.0, -1.0)
    quantiles: Array = mu - scale * sign * np.log(1 - 2 * np.abs(0.5 - x) + epsilon)
    return quantiles


def log_interpolate(table: Array, positions: Array) -> Array:
    """Read `table` at fractional indices, linearly in its logarithm. Whole indices are exact."""
    below = positions.astype(np.intp)
    low, high = table[below], table[np.minimum(below + 1, len(table) - 1)]
    values: Array = low * (high / low) ** (positions - below)
    return values


def resample(levels: Array, steps: int, endpoint: bool) -> Array:
    """`steps` levels along the same log-linear curve; without `endpoint`, short of its end."""
    intervals = max(steps - 1, 1) if endpoint else steps
    return log_interpolate(levels, indices(steps) * (len(levels) - 1) / intervals)


def log_alpha_bar(betas: Array) -> Array:
    """ln of the running product of 1 - beta. As a sum it cannot underflow; beta 1 gives -inf."""
    with np.errstate(divide="ignore"):
        return np.log1p(-betas).cumsum()


def betas_from(log_alpha_bars: Array) -> Array:
    """The inverse of `log_alpha_bar`."""
    betas: Array = -np.expm1(np.diff(log_alpha_bars, prepend=0.0))
    return betas


def log_snr(log_alpha_bars: Array) -> Array:
    """ln(alpha_bar / (1 - alpha_bar))."""
    ratios: Array = log_alpha_bars - np.log(-np.expm1(log_alpha_bars))
    return ratios


def with_snr_floor(log_alpha_bars: Array) -> Array:
    """Give a final zero SNR a finite sigma, in place.

    Its alpha-bar becomes 2^-24, as in diffusers; where that would not lie below the one before,
    a quarter of that one.
    """
    if log_alpha_bars[-1] == -np.inf:
        before = log_alpha_bars[-2]
        fits = before > _LOG_ALPHA_BAR_FLOOR
        log_alpha_bars[-1] = _LOG_ALPHA_BAR_FLOOR if fits else before - np.log(4)
    return log_alpha_bars


def timesteps_of(levels: Array, table: Array) -> Array:
    """Where sigmas lie in a model's rising table: linear in ln sigma, clamped to its ends."""
    timesteps: Array = np.interp(np.log(levels), np.log(table), indices(len(table)))
    return timesteps


def normal_quantile(probabilities: Array) -> Array:
    """z(p), the quantile function of the standard normal distribution."""
    quantiles: Array = _special().ndtri(probabilities)
    return quantiles


def to_flow(sigmas: Array) -> Array:
    """s = sigma / (1 + sigma), in a form that takes infinity to 1."""
    return 1 / (1 + 1 / sigmas)


def to_sigmas(levels: Array) -> Array:
    """sigma = s / (1 - s), for flow levels s."""
    return levels / (1 - levels)


def kept_timesteps(size: int, counts: Sequence[int], spacing: str) -> NDArray[np.int64]:
    """Which of `size` timesteps `respace` keeps, given a count for each of its equal blocks."""
    if spacing == "ddim":
        return np.arange(0, size, math.ceil(size / counts[0]), dtype=np.int64)
    kept, start = [], 0
    for block, count in enumerate(counts):
        length = size // len(counts) + (block < size % len(counts))
        if spacing == "adm":  # its running sum errs, and so settles some ties the other way
            strides = np.full(count - 1, (length - 1) / max(count - 1, 1))
            positions = np.append(0.0, strides.cumsum())
        else:
            positions = indices(count) * (length - 1) / max(count - 1, 1)
        kept.append(start + whole(positions, "nearest"))
        start += length
    return np.concatenate(kept).astype(np.int64)


@cache
def _special() -> Any:
    from scipy import special  # slow to import, and few types need it

    return special
