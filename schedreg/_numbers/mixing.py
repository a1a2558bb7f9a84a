"""The quantile function of a mixture, which has no formula, as a table that is quick to read.

A table holds logit(u) and ln(level), in which most distributions are nearly straight lines.
"""

from collections.abc import Callable, Sequence

import numpy as np

from schedreg._numbers.distribution import LARGEST, LEAST_U, SMALLEST, Distribution
from schedreg.errors import ConfigError
from schedreg.maths import Array, SlopedQuantile, logistic, ramp

Table = tuple[Array, Array]

_ERROR = 1e-7  # of a level, where a table is tested; all errors together stay below 1e-6
_BLUR = 1e-12  # in u; finer detail may be a formula's rounding, or a jump that no halving ends
_WIDEST_BLUR = 1e-3  # in logit(u), which still follows a smooth tail
_WIDEST_JUMP = 1e-9
_MOST_POINTS = 2 * 10**6
_FIRST_U = np.unique([*logistic(np.linspace(-37, 37, 2001)), *ramp(4001)])
_THIRDS = np.array([[1 / 3], [2 / 3]])


def mix(parts: Sequence[Distribution], shares: Array) -> Distribution:
    """`shares` sum to 1."""
    tables = [_table_of(part) for part in parts]

    def logits_at(logs: Array) -> list[Array]:
        return [np.interp(logs, own, logits, -np.inf, np.inf) for logits, own in tables]

    def point(logs: Array) -> Table:
        below = above = np.zeros(len(logs))  # both, since 1 - below would lose the upper tail
        for share, logits in zip(shares, logits_at(logs), strict=True):
            below, above = below + share * logistic(logits), above + share * logistic(-logits)
        return np.log(below / above), logs

    def quantile(u: Array) -> Array:
        return np.exp(np.interp(np.log(u / (1 - u)), *table))

    def slope(u: Array) -> Array:
        logs, density = np.log(quantile(u)), np.zeros(len(u))
        around = logs + np.array([[-_ERROR], [0], [_ERROR]])
        for part, share, (before, at, after) in zip(parts, shares, logits_at(around), strict=True):
            own_slope = part.slope(logistic(at).clip(LEAST_U, 1 - LEAST_U))
            density += np.where(before < after, share / own_slope, 0)  # 0 in a gap
        return 1 / density

    table = _refined(point, np.unique(np.concatenate([logs for _, logs in tables])))
    low, high = min(part.low for part in parts), max(part.high for part in parts)
    return Distribution(SlopedQuantile(quantile, slope), parts[0].kind, low, high)


def _table_of(part: Distribution) -> Table:
    def point(u: Array) -> Table:
        return np.log(u / (1 - u)), np.log(part.quantile(u).clip(SMALLEST, LARGEST))

    return _refined(point, np.unique(_FIRST_U.clip(LEAST_U, 1 - LEAST_U)))


def _refined(point: Callable[[Array], Table], knots: Array) -> Table:
    """Add knots until straight lines between their points follow the curve."""
    found, starts, ends = [knots], knots[:-1], knots[1:]
    while len(starts):
        inner = starts + _THIRDS * (ends - starts)
        probes = np.vstack([starts, inner, ends])
        x, y = (each.reshape(probes.shape) for each in point(probes.ravel()))
        line = y[0] + (x[1:3] - x[0]) / (x[3] - x[0]) * (y[3] - y[0])
        is_bent = (np.abs(line - y[1:3]) > _ERROR).any(axis=0)
        can_split = (x[3] - x[0] > _blur(x[0])) & (np.diff(probes, axis=0) > 0).all(axis=0)
        probes = probes[:, is_bent & can_split]
        starts, ends = probes[:-1].ravel(), probes[1:].ravel()
        found.append(probes[1:3].ravel())
        if sum(map(len, found)) > _MOST_POINTS:
            raise ConfigError("have too much detail to mix; use fewer parts, or bins", "parts")
    logits, logs = point(np.sort(np.concatenate(found)))
    # A jump must be upright, or a u that falls on it would give a level in the gap.
    is_narrow = np.diff(logits) <= _blur(logits[:-1]).clip(max=_WIDEST_JUMP)
    logits[1:][is_narrow & (np.diff(logs) > _ERROR)] = -np.inf
    return np.maximum.accumulate(logits), np.maximum.accumulate(logs)


def _blur(logits: Array) -> Array:
    return np.minimum(_BLUR / logistic(-logits), _WIDEST_BLUR)
