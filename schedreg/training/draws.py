"""From uniform numbers to levels and weights, with all that is fixed worked out beforehand."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from schedreg._config.base import blame
from schedreg._config.evaluation import restate_failure
from schedreg._config.roles import WeightingConfig
from schedreg._kinds import KINDS
from schedreg._kinds.kind import BLOCK
from schedreg._numbers.columns import TIMESTEPS, Column
from schedreg._numbers.distribution import LARGEST, LEAST_U, SMALLEST, Distribution
from schedreg._numbers.floats import quietly, require_within
from schedreg._numbers.forms import Float
from schedreg._numbers.targets import Target
from schedreg.errors import ConfigError
from schedreg.maths import Array, logistic, to_sigmas
from schedreg.schedule import Schedule

Picks = NDArray[Any]
"""Levels, or the numbers of a table's entries."""

RECORDED_U = logistic(np.linspace(-12, 12, 100))
"""Where a continuous distribution's numbers are taken, for comparing and locking."""

_EXTREME_U = np.array([LEAST_U, 1 - LEAST_U])
_NEAR_ZERO_SNR = np.array([1e-100, 1e-140])
_NEAR_AN_END = np.array([2.0**-17, 2.0**-26])  # any nearer, and a slope near 1 is blurred
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_FLOAT32_BELOW_ONE = np.array(1 - 2.0**-24, np.float32)


class Weigher:
    """The weight to apply to a target's squared error: scale W(r) / c(r)."""

    def __init__(self, weighting: WeightingConfig | None, target: Target) -> None:
        self._weighting, self._target = weighting, target
        self.is_flat = weighting is None
        self.per_log_snr = bool(weighting and weighting.per_log_snr)

    def at(self, snr: Array) -> Array:
        if (weighting := self._weighting) is None:
            return np.ones_like(snr)
        if weighting.snr_max is not None:
            snr = np.minimum(snr, weighting.snr_max)
        scale = self._target.error_scale(snr)  # 1.0 for the sample
        weights: Any = weighting.weight(snr.copy(), self._target)
        if type(scale) is not float or type(weights) is not np.ndarray:  # either may be a constant
            weights = np.divide(weights, scale, np.empty_like(snr))
        scaled: Array = weights if weighting.scale == 1 else weights * weighting.scale
        return scaled

    def on_table(self, snr: Array) -> "Weigher":
        if self._weighting is None:
            return self
        scale = self._weighting.scale * self._weighting.table_scale(snr.copy())
        return Weigher(self._weighting.model_copy(update={"scale": scale}), self._target)

    def with_limits(self, snr: Array) -> Array:
        """Like `at`, but checked, and right at zero and infinite SNR, where W / c may be 0 / 0."""
        if self._weighting is None:
            return self.at(snr)
        try:
            weights = np.array(self.at(snr), np.float64)
            for end, approach in ((0, _NEAR_ZERO_SNR), (np.inf, 1 / _NEAR_ZERO_SNR)):
                weights[snr == end] = _limit(self.at(approach), tolerance=1e-9)
        except (Exception, SystemExit) as error:
            restate_failure(self._weighting, "training", error)
        if (weights < 0).any():
            raise blame(type(self._weighting), f"gave the negative weight {weights.min():.6g}")
        return weights

    def not_finite(self, weight: float, where: str) -> ConfigError:
        assert self._weighting is not None
        fault = f"the {self._weighting.type} weight is {weight} for {self._target.name} at {where}"
        hint = "leave that out with the `truncate` transform, or use another `target`"
        return ConfigError(f"{fault}, which can be drawn; {hint}", "weighting")


class Drawer(Protocol):
    levels: str
    """What a drawn value is: `sigma`, `flow`, or `beta` for the sigma of a table of betas."""
    numbers: dict[str, Column]
    """The values and columns that stand for it, cleanest first."""

    def pick(self, u: Array) -> Picks:
        """For uniform numbers strictly between 0 and 1."""

    def member(self, name: str, picks: Picks, u: Array, dtype: Float) -> Column:
        """One member of a batch, as a new array."""

    def weights_at(self, x: Array) -> Array: ...


class Continuous:
    def __init__(self, noise: Distribution, weigher: Weigher) -> None:
        self.levels: str = noise.kind
        self._noise, self._weigher = noise, weigher
        top = 1 - LEAST_U if noise.kind == "flow" else LARGEST
        self._bounds = min(max(noise.low, SMALLEST), top), max(min(noise.high, top), SMALLEST)
        lowest, highest = noise.quantile(_EXTREME_U)
        # Most distributions stay well inside, and their draws can skip the clipping.
        self._may_stray = not self._bounds[0] * 1.001 < lowest < highest < self._bounds[1] / 1.001
        self._may_round_to_one = noise.kind == "flow" and highest > _FLOAT32_BELOW_ONE
        self.numbers, self._heaviest = self._record()

    @quietly
    def pick(self, u: Array) -> Array:
        levels = self._noise.quantile(u)
        if self._may_stray:
            return np.minimum(np.maximum(levels, self._bounds[0]), self._bounds[1])
        return levels

    def member(self, name: str, picks: Array, u: Array, dtype: Float) -> Column:
        if name == "weights":
            if self._weigher.is_flat:
                return np.ones(len(picks), dtype)
            require_room(self._heaviest, dtype)
            return self._weights(picks, u).astype(dtype)
        numbers = _view(name, picks, self.levels).astype(dtype)
        if self._may_round_to_one and name == "values" and dtype is np.float32:
            np.minimum(numbers, _FLOAT32_BELOW_ONE, out=numbers)
        return numbers

    @quietly
    def _weights(self, levels: Array, u: Array) -> Array:
        return self._per_log_snr(self._weigher.at(_snr(levels, self.levels)), levels, u)

    def weights_at(self, x: Array) -> Array:
        _require_levels(x, self.levels)
        snr = _snr(x, self.levels)
        weights = self._weigher.with_limits(snr)
        if not self._weigher.per_log_snr:
            return weights
        u = self._noise.locate(x)
        is_clean_end = (x == 0) & (self._noise.low == 0)
        is_noisy_end = (snr == 0) & (x <= self._noise.high)
        if (unknown := np.isnan(u) & ~is_clean_end & ~is_noisy_end).any():
            span = f"the draws run from {self._noise.low:.6g} to {self._noise.high:.6g}"
            fault = f"{x[unknown][0]:.6g} is never drawn, so per_log_snr gives it no weight"
            raise ConfigError(f"{fault}; {span}")
        weights = self._per_log_snr(weights, x, np.nan_to_num(u, nan=0.5))
        flow = self._noise.spelt("flow")
        if is_clean_end.any():
            weights[is_clean_end] = self._limit(np.maximum(flow.cdf(_NEAR_AN_END), _NEAR_AN_END))
        if is_noisy_end.any():
            near_one = 1 - _NEAR_AN_END
            weights[is_noisy_end] = self._limit(np.minimum(flow.cdf(near_one), near_one))
        return weights

    def _limit(self, u: Array) -> float:
        """At zero or infinite SNR the density is 0, and often the weight too."""
        return _limit(self._weights(self.pick(u), u), tolerance=1e-2)

    def _record(self) -> tuple[dict[str, Column], float]:
        """Its numbers, and the highest weight that can be drawn."""
        u = np.append(RECORDED_U, _EXTREME_U)
        levels = self.pick(u)
        weights = self._per_log_snr(self._weigher.with_limits(_snr(levels, self.levels)), levels, u)
        if not (finite := np.isfinite(weights)).all():
            where = f"the level {levels[~finite][0]:.6g}"
            raise self._weigher.not_finite(weights[~finite][0], where)
        count = len(RECORDED_U)
        return {"values": levels[:count], "weights": weights[:count]}, float(weights.max())

    def _per_log_snr(self, weights: Array, levels: Array, u: Array) -> Array:
        if not self._weigher.per_log_snr:
            return weights
        return weights / self._noise.log_snr_density(u, levels)


class Tabulated:
    """A drawn flow level is a position in a table, counted from its cleanest entry."""

    def __init__(self, noise: Distribution, weigher: Weigher, table: Schedule) -> None:
        self.levels: str = table.kind
        self._noise, self._table, self._size = noise, table, table.steps
        self._is_model = KINDS[table.kind].is_model
        if self._is_model:  # its sigma at zero SNR is a stand-in, so none of these uses it
            exact = {name: getattr(table, name) for name in ("alphas_cumprod", "log_snr")}
            values, snr = table.sigmas, np.exp(exact["log_snr"])
        else:
            values, exact = table.values[-2::-1].copy(), {}
            snr = _snr(values, table.kind)
        self._weigher = weigher.on_table(snr)
        self._entries = {"values": values, "weights": self._weigher.with_limits(snr), **exact}
        self._casts: dict[tuple[str, Float], Column] = {}
        # A bound on an entry's edge must not let in its neighbour, whichever way it was rounded.
        low, high = (round(self._size * min(end, 1), 6) for end in (noise.low, noise.high))
        first = min(math.floor(low), self._size - 1)
        last = max(math.ceil(high) - 1, first)
        self._limits = [np.array(float(n)) for n in (self._size, first, last)]  # faster than ints
        self.numbers, self._heaviest = self._record()

    @quietly
    def pick(self, u: Array) -> Picks:
        size, first, last = self._limits
        positions: Array = np.minimum(np.maximum(self._noise.quantile(u) * size, first), last)
        return positions.astype(np.int64)

    def member(self, name: str, picks: Picks, u: Array, dtype: Float) -> Column:
        if name == TIMESTEPS and self._is_model:
            return picks.copy()
        if (name, dtype) not in self._casts:
            self._casts[name, dtype] = self._cast(name, dtype)
        return self._casts[name, dtype].take(picks)

    @quietly
    def _cast(self, name: str, dtype: Float) -> Column:
        """A member for every entry."""
        if name == TIMESTEPS and self._table.has_timesteps:
            timesteps = self._table.timesteps[::-1]
            return timesteps.astype(dtype if (timesteps % 1).any() else np.int64)
        if name == "weights":
            require_room(self._heaviest, dtype)
        exact = self._entries.get(name)
        if exact is None:
            exact = _view(name, self._entries["values"], self.levels)
        numbers = exact.astype(dtype)
        if name == "values" and self.levels == "flow":
            numbers[(numbers == 1) & (exact < 1)] = _FLOAT32_BELOW_ONE
        return numbers

    def weights_at(self, x: Array) -> Array:
        if not self._is_model:
            _require_levels(x, self.levels)
            require_within(x, self._entries["values"], f"{self.levels} level")
            return self._weigher.with_limits(_snr(x, self.levels))
        if not (known := (x == np.floor(x)) & (x >= 0) & (x < self._size)).all():
            hint = f"give whole timesteps from 0 to {self._size - 1}"
            raise ConfigError(f"{x[~known][0]:.6g} is no timestep of the table; {hint}")
        weights: Array = self._entries["weights"][x.astype(np.int64)]
        return weights

    def _record(self) -> tuple[dict[str, Column], float]:
        """Its numbers, and the highest weight that can be drawn."""
        values, weights = self._entries["values"], self._entries["weights"]
        first, last = self.pick(_EXTREME_U)
        drawn = weights[first : last + 1]
        if not (finite := np.isfinite(drawn)).all():
            at = first + finite.argmin()
            where = f"timestep {at}" if self._is_model else f"the level {values[at]:.6g}"
            raise self._weigher.not_finite(weights[at], where)
        edges = np.zeros(self._size + 1)
        edges[last + 1 :] = 1
        for start in range(first + 1, last + 1, BLOCK):
            block = slice(start, min(start + BLOCK, last + 1))
            edges[block] = self._noise.cdf(np.arange(block.start, block.stop) / self._size)
        probabilities = np.diff(np.maximum.accumulate(edges))
        numbers = {"values": values, "weights": weights, "probabilities": probabilities}
        if self._table.has_timesteps:
            numbers[TIMESTEPS] = self._table.columns[TIMESTEPS][::-1].copy()
        return numbers, float(drawn.max())


def require_room(heaviest: float, dtype: Float) -> None:
    if heaviest > _FLOAT32_MAX and dtype is np.float32:
        hint = "cap them with `snr_max`, bound the levels with `truncate`, or use float64"
        raise ConfigError(f"weights reach {heaviest:.3g}, which float32 cannot hold; {hint}")


def _limit(approach: Array, tolerance: float) -> float:
    """Where weights are heading, from one near an end and one far nearer."""
    near, nearer = approach.tolist()
    if math.isclose(near, nearer, rel_tol=tolerance):
        return float(nearer)
    return 0 if nearer < near else math.inf


def _snr(levels: Array, kind: str) -> Array:
    amplitude = (1 - levels) / levels if kind == "flow" else np.reciprocal(levels)
    return amplitude * amplitude


def _view(name: str, levels: Array, kind: str) -> Array:
    if name == "values" or (name == "sigmas" and kind != "flow"):
        return levels
    if name == "sigmas":
        hint = "use `values` for the flow levels, which diffusers calls sigmas"
        raise ConfigError(f"this batch has flow levels, so `sigmas` could mean two things; {hint}")
    if name == "timesteps":
        hint = "add `table`: the training betas, or sigmas with a `model`"
        hint += "; a flow model's are usually 1000 * values"
        raise ConfigError(f"this batch has no timesteps; {hint}")
    sigmas = to_sigmas(levels) if kind == "flow" else levels
    view: Array = -2 * np.log(sigmas) if name == "log_snr" else 1 / (1 + sigmas * sigmas)
    return view


def _require_levels(x: Array, kind: str) -> None:
    if not (valid := (x >= 0) & (x <= (1 if kind == "flow" else np.inf))).all():
        span = "from 0 to 1" if kind == "flow" else "of 0 or more"
        raise ConfigError(f"{x[~valid][0]:.6g} is no {kind} level; give levels {span}")
