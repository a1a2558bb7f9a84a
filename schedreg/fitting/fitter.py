"""`fit`: from a scan of plain shapes, through the search, to the verdict."""

import math
import re
from contextlib import suppress
from numbers import Integral
from os import PathLike, fspath
from typing import Any, NamedTuple

import numpy as np

from schedreg._api.registry import build
from schedreg._api.resolver import Source
from schedreg._config.messages import show
from schedreg._kinds import KINDS
from schedreg._numbers.columns import STEP_WEIGHTS
from schedreg.errors import ConfigError
from schedreg.fitting.methods import LEVELS, OFFSETS, Attempt, Method, Plan, StepWeights, Timesteps
from schedreg.fitting.passes import refuse
from schedreg.fitting.reference import Reference, Stepping
from schedreg.fitting.result import Fit
from schedreg.fitting.runs import HELD_OUT, Run, Runner, distance, distances, part_of
from schedreg.fitting.search import Search
from schedreg.fitting.space import Space
from schedreg.maths import Array
from schedreg.schedule import Schedule

LEAST_BUDGET = 10
MOST_STEPS = 250

_SEARCHED = 2**10, 2**15  # samples and numbers
_MATCHING_RUNS, _MOST_TIMES = 3, 8  # none has more than 8 times the start's steps
_NEAR = 1.2  # a count within this factor of one that was run needs no run of its own
_WORTH_CONFIRMING = 0.6  # of the kept error


def fit(
    run: Run,
    start: Source,
    *,
    reference: Any = None,
    budget: int = 100,
    step_weights: bool | None = True,
    **overrides: Any,
) -> Fit:
    """Find the steps with which the user's own sampler comes nearest to its many-step samples.

    `run` takes a `Schedule` and returns a batch of samples, a row each, from the same seeds every
    time. If it steps with the schedule's `stepper()`, the weights of each step are fitted with the
    levels, unless `step_weights` is False. `start` is a sigma or flow source, which `overrides`
    change; it gives the kind, the step count, the range and any `model`. `reference` is another
    schedule to measure from, or ready samples. `budget` is the most calls of `run`, all included.

    An exception that stops the fit has the best so far, or None, as its attribute `fit`.
    """
    if callable(start) and not callable(run):
        raise ConfigError("the function comes first, as in fit(run, start)")
    if not isinstance(step_weights, bool | None):
        raise ConfigError(f"must be True or False, got {show(step_weights)}", STEP_WEIGHTS)
    is_built = isinstance(start, Schedule) and not overrides
    schedule: Any = start if is_built else build(start, **overrides)
    name = "the start"
    if isinstance(start, str | PathLike):
        name = " ".join([fspath(start), *(f"{k}={v}" for k, v in overrides.items())])
    return Fitter(schedule, name, reference, budget, bool(step_weights)).fit(run)


class Trial(NamedTuple):
    schedule: Schedule
    is_exact: bool
    plan: Plan
    seen_error: float
    held_out_error: float
    gaps: Array
    """The part of its difference from the reference that the search models."""


class Fitter:
    """One fit. It checks its input before it needs `run`."""

    _method: Method
    _best: Trial
    _kept: Trial
    """The best whose numbers were run just as they would be saved."""

    def __init__(
        self, start: Schedule, name: str, reference: Any, budget: int, wants_weights: bool
    ) -> None:
        if not KINDS[start.kind].has_final_zero:
            example = ", such as karras with these betas as its `model`"
            hint = "start from sampling levels" + example * KINDS[start.kind].is_model
            raise ConfigError(f"is a {start.kind} schedule; {hint}", "start")
        if start.steps > MOST_STEPS:
            raise ConfigError(f"has {start.steps} steps; a fit takes at most {MOST_STEPS}", "start")
        if not isinstance(budget, Integral) or budget < LEAST_BUDGET:
            message = f"must be a whole number of runs from {LEAST_BUDGET} up, got {show(budget)}"
            raise ConfigError(message, "budget")
        if STEP_WEIGHTS in start.columns and not wants_weights:
            start = build(start, step_weights=None)
        self._start: Schedule = start
        self._name: str = re.sub(r" steps=\S+", "", name)
        self._budget: int = int(budget)
        self._wants_weights: bool = wants_weights
        self._space: Space = Space(start)
        self._reference: Reference = Reference(reference, start)
        if self._reference.steps <= start.steps:
            found = f"has {self._reference.steps} steps, and the start {start.steps}"
            raise ConfigError(f"{found}; give it several times as many", "reference")
        self._first: Trial | None = None
        self._equivalent: tuple[float | None, bool] = None, False

    def fit(self, run: Run) -> Fit:
        self._run = Runner(run, fewest_samples=HELD_OUT)
        try:
            with self._run.progress("fitting", self._budget):
                first = self._measure()
                self._search(self._tell(self._scan(first), first))
                if self._method.verdict_runs and self._run.calls < self._budget:
                    rival = first if self._kept is self._best else self._kept
                    self._kept = min(self._confirmed(self._best), rival, key=_seen_error)
                if self._kept.held_out_error < first.held_out_error:
                    self._equivalent = self._match(first.held_out_error)
        except BaseException as error:
            with suppress(AttributeError):  # a frozen exception
                error.fit = self.so_far()  # type: ignore[attr-defined]
            raise
        if (result := self.so_far()) is None:
            hint = "check the sampler, or start from more steps"
            raise ConfigError(f"gave no finite samples at {self._start.steps} steps; {hint}", "run")
        return result

    def so_far(self) -> Fit | None:
        """None until something finite has been measured."""
        if (first := self._first) is None:
            return None
        best = min(first, self._kept, key=lambda trial: trial.held_out_error)
        if math.isinf(best.held_out_error):
            return None
        steps, is_bound = (self._start.steps, False) if best is first else self._equivalent
        errors = best.held_out_error, first.held_out_error
        return Fit(best.schedule, *errors, steps, self._run.calls, self._name, is_bound)

    @property
    def _runs_left(self) -> int:
        """For the scan and the search. One more is kept for the verdict."""
        matching = min(_MATCHING_RUNS, self._budget // LEAST_BUDGET)
        left = self._budget - self._run.calls - matching - self._method.verdict_runs
        return int(min(left, self._method.most_runs - (self._run.calls - self._checks)))

    def _measure(self) -> Trial:
        """Run the start and the reference, and choose the method."""
        run, wants_weights = self._run, self._wants_weights
        samples, stepping = self._reference.begin(run, self._start, probes=wants_weights)
        if wants_weights and stepping is Stepping.HIDDEN:
            refuse("steps with a copy of its schedule; call stepper() on that very object")
        if wants_weights and stepping is Stepping.LENT:
            self._goal, passes, path = self._reference.trace(run, samples)
            self._method = StepWeights(self._space, passes, path, self._budget)
        else:
            self._goal = self._reference.measure(run, samples)
            self._method = Timesteps(self._space, run)
        self._checks, self._is_seen = run.calls, run.is_seen
        self._part = part_of(self._is_seen.sum(), samples.shape[1], *_SEARCHED)
        plan = self._plan(self._space.positions(self._start))
        self._first = self._judge(Attempt(self._start, samples), plan)
        self._best = self._kept = self._first
        return self._first

    def _plan(self, levels: Array) -> Plan:
        return {LEVELS: levels} | dict.fromkeys(self._method.zeros, np.zeros(len(levels)))

    def _judge(self, attempt: Attempt, plan: Plan) -> Trial:
        errors, seen = distances(attempt.samples, self._goal), self._is_seen
        gaps = (attempt.samples - self._goal)[seen][self._part]
        seen_error, held_out_error = float(errors[seen].mean()), float(errors[~seen].mean())
        return Trial(attempt.schedule, attempt.is_exact, plan, seen_error, held_out_error, gaps)

    def _confirmed(self, trial: Trial) -> Trial:
        """Its saved numbers, run as the user will run them."""
        return self._judge(Attempt(trial.schedule, self._run(trial.schedule)), trial.plan)

    def _try(self, plan: Plan) -> Trial:
        plan = {**plan, LEVELS: self._space.legal(plan[LEVELS])}
        trial = self._judge(self._method.attempt(plan), plan)
        self._best = min(self._best, trial, key=_seen_error)
        if trial.is_exact:
            self._kept = min(self._kept, trial, key=_seen_error)
        elif trial.seen_error < _WORTH_CONFIRMING * self._kept.seen_error and self._runs_left > 0:
            self._kept = min(self._kept, self._confirmed(trial), key=_seen_error)
        return trial

    def _scan(self, first: Trial) -> Trial:
        """The best plain shape, found one choice at a time, or else the start's."""
        choices, shape = self._method.choices, self._space.shape
        chosen = {key: each[0] for key, each in choices.items()}
        changes = [{key: value} for key, each in choices.items() for value in each[1:]]
        best = self._try(self._plan(shape(**chosen)))
        for change in changes[: max(self._runs_left // 3, 0)]:
            trial = self._try(self._plan(shape(**chosen | change)))
            if trial.seen_error < best.seen_error:
                best, chosen = trial, chosen | change
        if first.seen_error < best.seen_error and self._runs_left > 0:
            return self._try(first.plan)
        return best

    def _tell(self, plain: Trial, first: Trial) -> Trial:
        """Try likely offsets, which also shows whether `run` feels them at all."""
        offsets = self._method.likely_offsets(plain.plan)
        if offsets is None or self._runs_left < 2:
            return plain
        told = self._try({**plain.plan, OFFSETS: offsets})
        if distance(told.gaps, plain.gaps) > 2 * self._reference.jitter:
            return min(plain, told, key=_seen_error)
        self._best = self._kept = first
        return self._try({LEVELS: plain.plan[LEVELS]})

    def _search(self, origin: Trial) -> None:
        """Bend each entry of the plan by a sum of a few waves."""
        blocks = self._method.blocks(origin.plan, self._runs_left)
        waves = [(block, wave) for block in blocks for wave in block.waves]
        if not (waves and math.isfinite(origin.seen_error)):
            return

        def gaps(point: Array) -> Array:
            plan = dict(origin.plan)
            for size, (block, wave) in zip(point, waves, strict=True):
                plan[block.name] = plan[block.name] + size * wave
            return self._try(plan).gaps

        low, high = np.array([(block.low, block.high) for block, _ in waves]).T
        Search(gaps, origin.gaps, low, high).descend(lambda: self._runs_left > 0)

    def _match(self, start_error: float) -> tuple[float | None, bool]:
        """The count at which the start has the best error, by secants in log-log.

        It is never more than a count that was run, and so may be a lower bound.
        """
        error = self._kept.held_out_error
        most = min(self._reference.steps * 3 // 4, _MOST_TIMES * self._start.steps)
        longer, self._name = self._space.lengthened(self._start, self._name)
        tried = {self._start.steps: start_error} if longer(self._start.steps) == self._start else {}
        guess = self._start.steps * min(start_error / max(error, 1e-300), _MOST_TIMES) * 1.1
        for _ in range(min(_MATCHING_RUNS, self._budget - self._run.calls)):
            schedule = longer(max(min(math.ceil(guess), most), 2))
            if (steps := schedule.steps) in tried:
                break
            tried[steps] = self._judge(Attempt(schedule, self._run(schedule)), {}).held_out_error
            guess = _crossing(tried, error)
            if steps / _NEAR <= guess <= steps * _NEAR:
                break
        if not tried or (count := _crossing(tried, error)) < max(min(tried) / _NEAR, 1):
            return None, False
        return (max(tried), True) if count > max(tried) else (round(count, 1), False)


def _seen_error(trial: Trial) -> float:
    return trial.seen_error


def _crossing(errors: dict[int, float], error: float) -> float:
    """Where a falling curve reaches `error`, on a line through the two nearest counts."""
    counts = sorted(errors)
    after = next((i for i, n in enumerate(counts) if errors[n] <= error), len(counts) - 1)
    near = counts[max(after - 1, 0) :][:2]
    n, e = np.log(near), np.log(np.clip([errors[each] for each in near], 1e-300, 1e300))
    slope = (e[1] - e[0]) / (n[1] - n[0]) if len(near) > 1 else -1.0
    return math.exp(n[-1] + min((math.log(max(error, 1e-300)) - e[-1]) / min(slope, -0.3), 2))
