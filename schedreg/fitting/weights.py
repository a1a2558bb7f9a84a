"""Step weights: the classical ones, and those that least squares finds along a known path."""

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from schedreg._kinds import KINDS
from schedreg.fitting.passes import Row
from schedreg.fitting.space import short
from schedreg.maths import Array
from schedreg.schedule import Schedule

_ORDER = 3
_REWEIGHTINGS = 2
_RIDGE = 1e-7


def adams_bashforth(levels: Array) -> list[Row]:
    """Each step integrates the polynomial through the latest slopes. The last one is Euler's."""
    rows: list[Row] = []
    for step, fall in enumerate(np.diff(levels)):
        powers = np.arange(min(step + 1, _ORDER) if levels[step + 1] else 1)
        nodes = (levels[step - powers] - levels[step]) / fall
        on_slopes = np.linalg.solve(nodes ** powers[:, None], fall / (powers + 1))
        rows.append([1.0, *on_slopes.tolist()])
    return rows


class Path:
    """Where each sample lies at any level, from one run of many steps."""

    def __init__(self, schedule: Schedule, samples: int) -> None:
        self._rows, self._samples = adams_bashforth(schedule.values), samples
        self._levels, self._is_flow = schedule.values, KINDS[schedule.kind].is_flow
        self._states: NDArray[np.float32] | None = None
        self._mix = CubicSpline(self._polar(self._levels)[0][::-1], np.eye(len(schedule))[::-1])

    def record(self, step: int, place: slice, terms: Array) -> Row:
        if self._states is None:
            self._states = np.empty((len(self._levels), self._samples, terms.shape[2]), np.float32)
        row = self._rows[step]
        self._states[step, place] = terms[:, 0]
        self._states[step + 1, place] = row @ terms[:, : len(row)]
        return row

    def at(self, level: float, place: slice) -> Array:
        """Divided by its size, x is a smooth function of the angle between data and noise."""
        assert self._states is not None
        angle, size = self._polar(np.array(level))
        shares = self._mix(angle) * size / self._polar(self._levels)[1]
        state: Array = np.einsum("l,lsn->sn", shares, self._states[:, place])
        return state

    def _polar(self, levels: Array) -> tuple[Array, Array]:
        signal = 1 - levels if self._is_flow else np.ones_like(levels)
        return np.arctan2(levels, signal), np.hypot(levels, signal)


class Regression:
    """One run's weights. Each step lands as near to the path as the samples so far allow.

    So later steps make up for earlier ones, and each chunk improves on the one before.
    """

    def __init__(self, path: Path, aims: Array, gains: Array, is_seen: NDArray[np.bool_]) -> None:
        self._path, self._aims, self._gains, self._is_seen = path, aims, gains, is_seen
        self._products: list[list[Array]] = [[] for _ in gains]
        self.rows: list[Row] = [[1.0, fall] for fall in short(np.diff(aims))]
        self.is_settled = True
        """Whether every chunk took the steps that `rows` now holds."""

    def solve(self, step: int, place: slice, terms: Array) -> Row:
        seen, euler = self._is_seen[place], np.zeros(terms.shape[1])
        euler[:2] = 1, self._aims[step + 1] - self._aims[step]
        if seen.any():
            miss = self._path.at(self._aims[step + 1], place) - euler @ terms
            table = np.concatenate([terms, miss[:, None]], 1)[seen]
            self._products[step].append(table @ table.transpose(0, 2, 1))
            correction = _least_distances(np.concatenate(self._products[step]))
            self.rows[step] = short((euler + correction) * self._gains[step])
            self.is_settled &= not place.start
        return self.rows[step]


def _least_distances(products: Array) -> Array:
    """The mix of the terms that is nearest to the last one, from each sample's inner products.

    Samples count by 1 / distance, so that one that flips to another mode does not rule.
    """
    mix = np.append(np.zeros(products.shape[1] - 1), -1.0)
    if not np.isfinite(products).all():
        return mix[:-1]
    shares = np.ones(len(products))
    for _ in range(_REWEIGHTINGS + 1):
        total = np.tensordot(shares, products, 1)
        sizes = np.sqrt(total.diagonal()[:-1]) + 1e-150
        scaled = total[:-1, :-1] / sizes / sizes[:, None] + _RIDGE * np.eye(len(sizes))
        mix[:-1] = np.linalg.solve(scaled, total[:-1, -1] / sizes) / sizes
        squares = (products @ mix @ mix).clip(0)
        shares = (squares + 0.01 * squares.mean() + 1e-100) ** -0.5
    return mix[:-1]
