"""A distribution of noise levels, known by its quantile function. All else is derived."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from schedreg.maths import Array, logistic, to_flow, to_sigmas

Levels = Literal["sigma", "flow"]

LEAST_U = 2.0**-53
"""Uniform numbers are kept this far from 0 and 1, where a quantile may be infinite."""

_ONE_AS_BITS = np.array(1.0).view(np.int64).item()
_GUESS_ERROR = 32  # floats
_STEP = 1e-4
_LEAST_RISE = 1e-8  # of the level, so that a difference keeps half of its digits


class Distribution(NamedTuple):
    quantile: Callable[[Array], Array]
    """The level below which a share u of the draws lie."""
    kind: Levels
    low: float
    high: float
    """The ends of the support, which may be 0 and infinity."""

    def mapped(
        self, function: Callable[[Array], Array], kind: Levels | None = None
    ) -> "Distribution":
        """The distribution of a rising function of the level."""
        quantile, (low, high) = self.quantile, function(np.array([self.low, self.high]))
        return Distribution(lambda u: function(quantile(u)), kind or self.kind, low, high)

    def spelt(self, kind: Levels) -> "Distribution":
        """The same noise as sigmas, or as flow levels."""
        return (
            self
            if kind == self.kind
            else self.mapped(to_flow if kind == "flow" else to_sigmas, kind)
        )

    def cdf(self, levels: Array) -> Array:
        """The share of draws below each level."""
        # Positive floats are ordered like their bits, so halving those is exact in both tails.
        below, above = np.zeros(len(levels), np.int64), np.full(len(levels), _ONE_AS_BITS)

        def narrow(at: Any, bits: Any) -> None:
            is_below = (
                self.quantile(bits.view(np.float64).clip(LEAST_U**2, 1 - LEAST_U)) < levels[at]
            )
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
        known = self.quantile(grid.copy())
        u = wanted = np.interp(levels, known, grid)
        for _ in range(6):
            u = (u + (wanted - np.interp(self.quantile(u.copy()), known, grid))).clip(
                *grid[[0, -1]]
            )
        shares: Array = np.nan_to_num(u, nan=0.5)
        return shares

    def log_snr_density(self, u: Array, levels: Array) -> Array:
        """The density over log-SNR at `levels`, which are the quantiles of `u`."""
        spread = levels if self.kind == "sigma" else levels * (1 - levels)  # d level / d ln sigma
        return spread / (2 * self._slope(u, _STEP * u * (1 - u)))

    def _slope(self, u: Array, step: Array) -> Array:
        points = np.array([u - step, u, u + step]).clip(LEAST_U**2, 1 - LEAST_U)
        levels = self.quantile(points.ravel()).reshape(points.shape)
        widths = np.diff(points, axis=0)
        left, right = np.diff(levels, axis=0) / widths
        across = (levels[2] - levels[0]) / (points[2] - points[0])
        # Beside a jump, as between a histogram's bins, only the gentler side tells the slope.
        has_jump = (np.abs(left - right) > 0.01 * across) & (widths.min(axis=0) > step / 2)
        slopes: Array = np.where(has_jump, np.minimum(left, right), across)
        blurred = ~(levels[2] - levels[0] > _LEAST_RISE * levels[1]) & (step < 1e-3)
        if blurred.any():
            slopes[blurred] = self._slope(u[blurred], 10 * step[blurred])
        return slopes
