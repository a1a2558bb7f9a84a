"""The samples that errors are measured from, and the checks that they can be trusted."""

import math
from contextlib import suppress
from enum import Enum
from os import PathLike
from typing import Any

import numpy as np

from schedreg._api.registry import build
from schedreg._api.resolver import is_numbers
from schedreg._numbers.columns import TIMESTEPS
from schedreg.errors import ConfigError
from schedreg.fitting.passes import Lent, Passes
from schedreg.fitting.runs import Runner, distance, distances
from schedreg.fitting.space import Space
from schedreg.fitting.weights import Path, adams_bashforth
from schedreg.maths import Array
from schedreg.schedule import Schedule, refuse_step_weights

_STEPS, _THIRD_ORDER_STEPS, _TIMES_THE_START = 100, 32, 4
_COARSE, _MIDDLE, _FINE = 8, 24, 72
# As shares of the samples' spread. Fresh noise moves a sample by about 1.3 of it, and Euler's
# drift in bfloat16 by up to 0.4.
_JITTER = 0.1
_SETTLED = 0.55


class Stepping(Enum):
    OWN = "by a rule of its own, whatever the step weights"
    LENT = "with the stepper of the schedule that it is given"
    HIDDEN = "by the step weights, but through a copy or in another process"


class Reference:
    """Validated at once, and measured later."""

    def __init__(self, given: Any, *starts: Schedule) -> None:
        self._space = self._checked = Space(*starts)
        self._ready = given if _is_samples(given) else None
        self._is_default = given is None
        self.steps = max(_STEPS, _TIMES_THE_START * self._space.steps)
        self.schedule = self._space.plain(self.steps) if given is None else None
        self.jitter = 0.0
        """How far two runs of one schedule lie apart, as on a GPU."""
        if given is not None and self._ready is None:
            self.schedule = _built(given, self._space)
            self.steps, self._checked = self.schedule.steps, Space(self.schedule, *starts)

    def __str__(self) -> str:
        if (levels := self.schedule) is None:
            return "the given samples"
        return f"the samples of {levels.steps} steps from {levels[0]:.4g} to {levels[-2]:.4g}"

    def begin(self, run: Runner, first: Schedule, *, probes: bool) -> tuple[Array, Stepping]:
        """The samples of `first`, and how `run` steps. Its seed is checked on the way."""
        samples, stepping, probed = run(lent := Lent.of(first)), Stepping.OWN, None
        if lent.is_asked or run.takes_step_weights:
            stepping = Stepping.LENT
        elif probes and run.takes_step_weights is None:
            # A pipeline, for one, asks for a stepper only if there are weights.
            with suppress(ConfigError):  # such as that of `to_torch`, or of `apply`
                probed = run(lent := Lent.of(self._doubling(first)))
        if probed is None or not np.array_equal(probed, samples):
            self.jitter = distance(samples, run(first)) if _is_finite(samples) else 0.0
        if self.jitter > (most := _JITTER * _spread(samples)):
            hint = "seed it anew inside every call"
            raise ConfigError(f"gave other samples for the same schedule; {hint}", "run")
        if probed is not None and (lent.is_asked or math.inf > distance(probed, samples) > most):
            stepping = Stepping.LENT if lent.is_asked else Stepping.HIDDEN
        if stepping is Stepping.OWN:
            refuse_step_weights(first, "a run that has no stepper")
        return samples, stepping

    def _doubling(self, levels: Schedule) -> Schedule:
        """With step weights that nobody could take and not show it."""
        rows = [[1.0, fall] for fall in np.diff(levels.values).tolist()]
        rows[-1] = [2 * weight for weight in rows[-1]]
        told = levels.columns.get(TIMESTEPS)
        keys = {} if told is None else {TIMESTEPS: told.tolist()}
        return self._space.of(levels[:-1], step_weights=rows, **keys)

    def use_third_order(self) -> None:
        """For a `run` that takes step weights, since Euler's error would hide theirs."""
        if self._is_default:
            self.schedule = self._third_order(self.steps)

    def _third_order(self, steps: int) -> Schedule:
        levels = self._space.plain(steps)
        return self._space.of(levels[:-1], step_weights=adams_bashforth(levels.values))

    def measure(self, run: Runner, first: Array) -> Array:
        """`first` are the samples of any other schedule."""
        goal = self._goal(run)
        self._check_convergence(run, first, goal)
        return goal

    def trace(self, run: Runner, first: Array) -> tuple[Array, Passes, Path]:
        """Like `measure`, with the path that step weights are fitted to."""
        schedule = self._third_order(max(_THIRD_ORDER_STEPS, _TIMES_THE_START * self._space.steps))
        passes = Passes(run, len(schedule))
        path = Path(schedule, len(passes.samples))
        goal = _finite(passes(schedule, path.record))
        if not self._is_default:
            goal = self._goal(run)
        # Where only the stepper moves x, no noise is added, and it converges.
        if passes.changes_x or np.array_equal(first, goal):
            self._check_convergence(run, first, goal)
        return goal, passes, path

    def _goal(self, run: Runner) -> Array:
        if self.schedule is None:
            return _finite(run.rows(self._ready, "reference"))
        return _finite(run(self.schedule))

    def _check_convergence(self, run: Runner, first: Array, goal: Array) -> None:
        plain, spread = self._checked.plain, _spread(goal)
        middle = run(levels := plain(_MIDDLE))
        if np.array_equal(first, middle) and np.array_equal(middle, goal):
            hint = "sample with the schedule that it is given"
            raise ConfigError(f"gave the same samples for different schedules; {hint}", "run")
        if (gap := distance(middle, goal)) <= _JITTER * spread or math.isinf(gap):
            return
        # Splitting the first step changes little, unless every later step then draws other noise.
        moved = float(np.median(distances(run(self._with_first_step_split(levels)), middle)))
        is_noisy = math.inf > moved > max(_JITTER * spread, gap / 4)
        if not is_noisy and gap > _SETTLED * spread:
            # With three times the steps, even Euler's samples come three times nearer.
            fine = goal if self._is_default else run(plain(_FINE))
            before, after = distance(run(plain(_COARSE)), middle), distance(middle, fine)
            is_noisy = math.inf > after > max(0.7 * before, _SETTLED * _spread(fine))
        if is_noisy:
            raise ConfigError(
                "does not converge as the steps grow; it must run all of the schedule's steps, and "
                "add no noise on the way as ancestral and SDE samplers do",
                "run",
            )

    def _with_first_step_split(self, levels: Schedule) -> Schedule:
        values = [*np.linspace(levels[0], levels[1], _COARSE).tolist(), *levels[2:]]
        return self._checked.with_timesteps(self._checked.of(values))


def _is_samples(given: Any) -> bool:
    """Flat numbers are samples too, unless they fall as levels do."""
    if isinstance(given, Schedule | str | PathLike):
        return False
    if not (hasattr(given, "shape") or isinstance(given, list | tuple)):
        return False
    try:
        return np.ndim(given[0]) > 0 or given[-1] < 0 or not all(map(_falls, given, given[1:]))
    except (TypeError, ValueError, IndexError):
        return True


def _falls(level: Any, following: Any) -> bool:
    return bool(level > following)


def _built(source: Any, space: Space) -> Schedule:
    try:
        if not isinstance(source, Schedule):
            source = build(source, **({"kind": space.kind} if is_numbers(source) else {}))
    except ConfigError as error:
        raise error.under("reference") from None
    if source.kind != space.kind:
        hint = f"give a {space.kind} one, or samples"
        raise ConfigError(f"is a {source.kind} schedule; {hint}", "reference")
    schedule: Schedule = source
    if space.model is not None and not (schedule.has_timesteps or schedule.columns):
        return space.with_timesteps(space.of(schedule.tolist()))
    return schedule


def _is_finite(samples: Array) -> bool:
    return not math.isnan(samples.item(0))


def _finite(goal: Array) -> Array:
    if not _is_finite(goal):
        hint = "check the sampler, or pass another reference"
        raise ConfigError(f"has samples that are not finite; {hint}", "reference")
    return goal


def _spread(samples: Array) -> float:
    """How far samples lie from their mean; or, if they are all one, its numbers from theirs."""
    return distance(samples, samples.mean(0)) if np.ptp(samples, axis=0).any() else samples.std()
