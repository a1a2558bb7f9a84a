"""A distribution of noise levels, known by its quantile function. All else is derived."""

from collections.abc import Callable
from types import EllipsisType
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schedreg.maths import Array, SlopedQuantile, logistic, to_flow, to_sigmas

Levels = Literal["sigma", "flow"]
Function = Callable[[Array], Array]

LEAST_U = 2.0**-53
"""Uniform numbers are kept this far from 0 and 1, where a quantile may be infinite."""

SMALLEST, LARGEST = 1e-37, 1e37
"""A level between these stays positive and finite in float32 too."""

_ONE_AS_BITS = np.array(1.0).view(np.int64).item()
_GUESS_ERROR = 32  # floats
_STEP, _WIDEST_STEP = 1e-4, 1e-3
_LEAST_RISE = 1e-8  # of the level, so that a difference keeps half of its digits
_MISS = 1e-6  # of the level, which allows for a cast to float32
_ROUNDING = 1e-14  # of the level, after a formula of a few operations
_SPREADS: dict[Levels, Function] = {"sigma": lambda sigma: sigma, "flow": lambda s: s * (1 - s)}
"""d level / d ln sigma."""


class Distribution(NamedTuple):
    quantile: Function
    """The level below which a share u of the draws lie."""
    kind: Levels
    low: float
    high: float
    """The ends of the support, which may be 0 and infinity."""

    def mapped(
        self, function: Function, kind: Levels | None = None, slope: Function | None = None
    ) -> "Distribution":
        """The distribution of a rising function of the level, whose `slope` may be given."""
        quantile = self.quantile.at if isinstance(self.quantile, SlopedQuantile) else self.quantile

        def difference(levels: Array) -> Array:
            levels = levels.clip(SMALLEST, LARGEST)
            step = _STEP * np.maximum(_SPREADS[self.kind](levels), LEAST_U * levels)
            return _difference(function, levels, step, self.low, self.high)

        def chain_rule(u: Array) -> Array:
            return (slope or difference)(quantile(u)) * self.slope(u)

        low, high = function(np.array([self.low, self.high]))
        curve = SlopedQuantile(lambda u: function(quantile(u)), chain_rule)
        return Distribution(curve, kind or self.kind, low, high)

    def spelt(self, kind: Levels) -> "Distribution":
        """The same noise as sigmas, or as flow levels."""
        if kind == self.kind:
            return self
        return {"flow": self._as_flow, "sigma": self._as_sigmas}[kind]()

    def _as_flow(self) -> "Distribution":
        return self.mapped(to_flow, "flow", lambda sigmas: (1 + sigmas) ** -2)

    def _as_sigmas(self) -> "Distribution":
        below_one = self.mapped(lambda s: np.minimum(s, 1 - LEAST_U), slope=np.ones_like)
        sigmas = below_one.mapped(to_sigmas, "sigma", lambda s: (1 - s) ** -2)
        return sigmas._replace(high=np.inf) if self.high >= 1 else sigmas

    def cdf(self, levels: Array) -> Array:
        """The share of draws below each level."""
        # Positive floats are ordered like their bits, so halving those is exact in both tails.
        below, above = np.zeros(len(levels), np.int64), np.full(len(levels), _ONE_AS_BITS)

        def narrow(at: NDArray[np.intp] | EllipsisType, bits: NDArray[np.int64]) -> None:
            u = bits.view(np.float64).clip(LEAST_U**2, 1 - LEAST_U)
            is_below = self.quantile(u) < levels[at]
            below[at] = np.where(is_below, bits, below[at])
            above[at] = np.where(is_below, above[at], bits)

        guess = self._rough_cdf(levels).view(np.int64)
        for bits in (guess - _GUESS_ERROR, guess + _GUESS_ERROR):
            narrow(..., bits.clip(below, above))
        while len(unsettled := np.flatnonzero(above - below > 1)):
            narrow(unsettled, (below[unsettled] + above[unsettled] + 1) >> 1)
        shares = np.where(levels >= self.high, 1.0, above.view(np.float64))
        return np.where((levels <= self.low) | (shares < LEAST_U**2), 0.0, shares)

    def _rough_cdf(self, levels: Array) -> Array:
        """An interpolated inverse, corrected by its own error. It spares most of the halving."""
        grid = logistic(np.linspace(-16, 16, len(levels) + 500))
        known = self.quantile(grid)
        u = wanted = np.interp(levels, known, grid)
        for _ in range(6):
            error = wanted - np.interp(self.quantile(u), known, grid)
            u = (u + error).clip(grid[0], grid[-1])
        shares: Array = np.nan_to_num(u, nan=0.5)
        return shares

    def slope(self, u: Array) -> Array:
        """The quantile function's derivative."""
        if isinstance(self.quantile, SlopedQuantile):
            return self.quantile.slope(u)
        return _difference(self.quantile, u, _STEP * u * (1 - u), LEAST_U**2, 1 - LEAST_U)

    def locate(self, levels: Array) -> Array:
        """The u that gives each level, or NaN if none does."""
        u = self.cdf(levels).clip(LEAST_U**2, 1 - LEAST_U)
        return np.where(np.isclose(self.quantile(u), levels, _MISS, 0), u, np.nan)

    def log_snr_density(self, u: Array, levels: Array) -> Array:
        """The density over log-SNR at `levels`, which are the quantiles of `u`."""
        return _SPREADS[self.kind](levels) / (2 * self.slope(u))


def _difference(function: Function, x: Array, step: Array, low: float, high: float) -> Array:
    """The slope of a rising function that is defined from `low` to `high`."""
    points = np.array([x - step, x, x + step]).clip(low, high)
    widths = np.diff(points, axis=0)
    levels = function(points.flatten()).reshape(points.shape)
    left, right = np.diff(levels, axis=0) / widths
    rise, run = levels[2] - levels[0], points[2] - points[0]
    across = rise / run
    # Beside a jump, as between a histogram's bins, only the gentler side tells the slope.
    has_jump = (np.abs(left - right) > 0.01 * across) & (widths.min(axis=0) > step / 2)
    slopes: Array = np.where(has_jump, np.minimum(left, right), across)
    blurred = ~(rise > _LEAST_RISE * levels[1]) & (step < _WIDEST_STEP)
    if blurred.any():
        # A wider step has less rounding error. If it changes more than that, the curve bends.
        narrow = slopes[blurred]
        wide = _difference(function, x[blurred], 10 * step[blurred], low, high)
        bends = np.abs(wide - narrow) > (_ROUNDING * levels[1] / run)[blurred]
        slopes[blurred] = np.where(bends, narrow, wide)
    return np.maximum(slopes, 0)
