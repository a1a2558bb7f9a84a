"""`fit`: from a scan of plain shapes, through the search, to the verdict."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from schedreg._api.registry import build
from schedreg._api.resolver import Source
from schedreg._config.messages import show
from schedreg.errors import ConfigError
from schedreg.fitting.reference import MOST_CALLS, Reference
from schedreg.fitting.result import Fit
from schedreg.fitting.runs import Run, Runner, distance, distances, part_of
from schedreg.fitting.search import Search
from schedreg.fitting.space import Space
from schedreg.maths import Array, ramp
from schedreg.schedule import Schedule

LEAST_BUDGET = MOST_CALLS + 4
MOST_STEPS = 250

_HELD_OUT = 4  # every fourth sample
_LEVEL_WAVES, _OFFSET_WAVES = 5, 6
_LEVEL_FADE, _OFFSET_FADE = 0.7, 0.5  # shorter waves are smaller, so changes tend to be smooth
_OFFSET_UNIT = 3.6  # over the step count, since offsets make up for long steps
_SEARCHED = 2**10, 2**15  # samples and numbers
_MATCHING_RUNS = 3


def fit(
    run: Run, start: Source, *, reference: Any = None, budget: int = 100, **overrides: Any
) -> Fit:
    """Find the levels at which the user's own sampler comes nearest to its many-step samples.

    `run` takes a `Schedule` and returns a batch of samples, a row each, from the same seeds every
    time. `start` is a sigma or flow source, which `overrides` change; it gives the kind, the step
    count, the range and any `model`. `reference` is another schedule to measure from, or ready
    samples. `budget` is the most calls of `run`, all included.
    """
    if callable(start) and not callable(run):
        raise ConfigError("the function comes first, as in fit(run, start)")
    is_built = isinstance(start, Schedule) and not overrides
    schedule: Any = start if is_built else build(start, **overrides)
    return Fitter(schedule, reference, budget).fit(run)


class Trial(NamedTuple):
    schedule: Schedule
    seen_error: float
    held_out_error: float
    gaps: Array
    """The part of its difference from the reference that the search models."""
    x: Array
    """Its levels, as positions in the `Space`."""
    offsets: Array | None = None


class Fitter:
    """One fit. It checks its input before it needs `run`, and keeps its best if it is stopped."""

    def __init__(self, start: Schedule, reference: Any, budget: int) -> None:
        if start.kind not in ("sigma", "flow"):
            mend = "start from sampling levels, such as karras with these betas as its `model`"
            mend = mend if start.kind == "beta" else "start from sampling levels"
            raise ConfigError(f"is a {start.kind} schedule; {mend}", "start")
        if start.steps > MOST_STEPS:
            raise ConfigError(f"has {start.steps} steps; a fit takes at most {MOST_STEPS}", "start")
        if not isinstance(budget, Integral) or budget < LEAST_BUDGET:
            message = f"must be a whole number of runs from {LEAST_BUDGET} up, got {show(budget)}"
            raise ConfigError(message, "budget")
        self._start: Schedule = start
        self._budget: int = int(budget)
        self._space: Space = Space(start)
        self._reference: Reference = Reference(reference, self._space)
        self._first: Trial | None = None
        self._equivalent: tuple[float | None, str] = None, ""

    def fit(self, run: Run) -> Fit:
        self._run = Runner(run, fewest_samples=_HELD_OUT)
        with self._run.progress("fitting", self._budget):
            self._goal, samples = self._reference.measure(self._run, self._start)
            self._is_seen = np.arange(len(samples)) % _HELD_OUT != _HELD_OUT - 1
            self._part = part_of(self._is_seen.sum(), samples.shape[1], *_SEARCHED)
            self._best = self._first = self._judge(self._start, samples)
            self._search(self._tell(self._scan(self._first)))
            if self._best.held_out_error < self._first.held_out_error:
                self._equivalent = self._match(self._first.held_out_error)
        result = self.so_far()
        assert result is not None
        return result

    def so_far(self) -> Fit | None:
        """None until the start has been measured."""
        if (first := self._first) is None:
            return None
        best = min(first, self._best, key=lambda trial: trial.held_out_error)
        steps, name = (self._start.steps, "") if best is first else self._equivalent
        return Fit(
            best.schedule, best.held_out_error, first.held_out_error, steps, self._run.calls, name
        )

    @property
    def _runs_left(self) -> int:
        return self._budget - self._run.calls - min(_MATCHING_RUNS, self._budget // LEAST_BUDGET)

    def _judge(self, schedule: Schedule, samples: Array) -> Trial:
        errors, seen = distances(samples, self._goal), self._is_seen
        gaps = (samples - self._goal)[seen][self._part]
        x = self._space.legal(self._space.positions(schedule))
        return Trial(schedule, float(errors[seen].mean()), float(errors[~seen].mean()), gaps, x)

    def _try(self, x: Array, offsets: Array | None) -> Trial:
        schedule = self._space.schedule(x, offsets)
        trial = self._judge(schedule, self._run(schedule))._replace(offsets=offsets)
        self._best = min(self._best, trial, key=lambda each: each.seen_error)
        return trial

    def _scan(self, first: Trial) -> Trial:
        """The best plain shape, found one choice at a time, or else the start."""
        space, chosen = self._space, {key: each[0] for key, each in self._space.choices.items()}
        # Listed timesteps keep a sampler from rounding them, or the levels to theirs.
        offsets = None if space.model is None else np.zeros(space.steps)
        changes = [{key: value} for key, each in space.choices.items() for value in each[1:]]
        best = self._try(space.shape(**chosen), offsets)
        for change in changes[: self._runs_left // 3]:
            trial = self._try(space.shape(**chosen | change), offsets)
            if trial.seen_error < best.seen_error:
                best, chosen = trial, chosen | change
        if first.seen_error < best.seen_error and self._runs_left > 0:
            return self._try(space.positions(self._start), offsets)
        return best

    def _tell(self, plain: Trial) -> Trial:
        """Try likely offsets, which also shows whether `run` reads timesteps at all."""
        if plain.offsets is None or self._runs_left < 1:
            return plain
        told = self._try(plain.x, self._space.likely_offsets(plain.x))
        if distance(told.gaps, plain.gaps) > 2 * self._reference.jitter:
            return min(plain, told, key=lambda trial: trial.seen_error)
        if self._best.offsets is not None:
            self._best = self._best._replace(schedule=self._space.schedule(self._best.x))
        return plain._replace(offsets=None)

    def _search(self, origin: Trial) -> None:
        """Bend the positions and the offsets, each by a sum of a few waves."""
        x, offsets = origin.x, origin.offsets
        space, runs, w = self._space, self._runs_left, ramp(len(x))
        # Each wave costs a run before the first step is taken.
        share = min(1, runs / (2 * (_LEVEL_WAVES + _OFFSET_WAVES)))
        k = _orders(len(x) - 1, share * _LEVEL_WAVES)
        moves = np.sin(np.pi * (k + 0.5) * w) / (k + 1) ** _LEVEL_FADE
        low, high = np.full(len(moves), -np.inf), np.full(len(moves), np.inf)
        if space.kind == "sigma":  # a flow's first level is the noise that `run` starts from
            moves = np.vstack([moves, (1 - w) ** 3])
            low, high = np.append(low, space.low - x[0]), np.append(high, space.high - x[0])
        k = _orders(len(x), share * _OFFSET_WAVES * (offsets is not None))
        tells = (
            _OFFSET_UNIT / np.clip(len(x), 6, 12) * np.cos(np.pi * k * w) / (k + 1) ** _OFFSET_FADE
        )
        if not (len(moves) and math.isfinite(origin.seen_error)):
            return

        def gaps(p: Array) -> Array:
            told = None if offsets is None else offsets + p[len(moves) :] @ tells
            return self._try(x + p[: len(moves)] @ moves, told).gaps

        free = np.full(len(tells), np.inf)
        Search(gaps, origin.gaps, np.append(low, -free), np.append(high, free)).descend(runs)

    def _match(self, start_error: float) -> tuple[float | None, str]:
        """The count at which the start's type has the best error, by secants in log-log."""
        error, most = self._best.held_out_error, self._reference.steps * 3 // 4
        tried = {self._start.steps: start_error}
        longer, name = self._space.lengthened(self._start)
        if longer(self._start.steps) != self._start:
            tried.clear()
        guess = self._start.steps * min(math.sqrt(start_error / max(error, 1e-300)) * 1.3, 4)
        for _ in range(min(_MATCHING_RUNS, self._budget - self._run.calls)):
            steps = max(min(round(guess), most), 2)
            steps += (1 if tried[steps] > error else -1) if steps in tried else 0
            if steps in tried or not 2 <= steps <= most:
                break
            schedule = longer(steps)
            tried[steps] = self._judge(schedule, self._run(schedule)).held_out_error
            guess = _crossing(tried, error)
        # Never more than a count that was run.
        return (round(min(_crossing(tried, error), max(tried)), 1) if tried else None), name


def _crossing(errors: dict[int, float], error: float) -> float:
    """Where a falling curve reaches `error`, on a line through the two nearest counts."""
    counts = sorted(errors)
    after = next((i for i, n in enumerate(counts) if errors[n] <= error), len(counts) - 1)
    near = counts[max(after - 1, 0) :][:2]
    n, e = np.log(near), np.log(np.clip([errors[each] for each in near], 1e-300, 1e300))
    slope = (e[1] - e[0]) / (n[1] - n[0]) if len(near) > 1 else -1.0
    return math.exp(n[-1] + min((math.log(max(error, 1e-300)) - e[-1]) / min(slope, -0.3), 2))


def _orders(most: int, wanted: float) -> Array:
    """0, 1, 2, ... as a column."""
    return np.arange(min(most, math.ceil(wanted)), dtype=float)[:, None]
