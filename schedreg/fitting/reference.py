"""The samples that errors are measured from, and the checks that they can be trusted."""

import math
from os import PathLike
from typing import Any

import numpy as np

from schedreg._api.registry import build
from schedreg.errors import ConfigError
from schedreg.fitting.runs import Runner, distance
from schedreg.fitting.space import Space
from schedreg.maths import Array
from schedreg.schedule import Schedule

MOST_CALLS = 6
"""That `Reference.measure` makes."""

_STEPS = 100
_COARSE, _MIDDLE, _FINE = 8, 24, 72
# As shares of the samples' spread. Fresh noise moves a sample by about 1.3 of it, and Euler's
# drift in bfloat16 by up to 0.4.
_JITTER = 0.1
_SETTLED = 0.55


class Reference:
    """Validated at once, and measured later: `measure` is the first to call `run`."""

    def __init__(self, given: Any, space: Space) -> None:
        self._space, self._ready, self.steps = space, None, max(_STEPS, 4 * space.steps)
        self.schedule: Schedule | None = None
        self.jitter = 0.0
        """How far two runs of one schedule lie apart, as on a GPU."""
        if given is None:
            self.schedule = space.plain(self.steps)
        elif _is_samples(given):
            self._ready = given
        else:
            self.schedule = given if isinstance(given, Schedule) else _built(given)
            self.steps = self.schedule.steps
            if self.schedule.kind != space.kind:
                message = f"is a {self.schedule.kind} schedule; give a {space.kind} one, or samples"
                raise ConfigError(message, "reference")

    def __str__(self) -> str:
        if (levels := self.schedule) is None:
            return "the given samples"
        return f"the samples of {levels.steps} steps from {levels[0]:.4g} to {levels[-2]:.4g}"

    def measure(self, run: Runner, first: Schedule) -> tuple[Array, Array]:
        """The reference's samples, and those of `first`."""
        samples = run(first)
        self.jitter = distance(samples, run(first)) if _is_finite(samples) else 0.0
        if self.jitter > _JITTER * _spread(samples):
            raise ConfigError(
                "gave other samples for the same schedule; seed it anew inside every call", "run"
            )
        goal = run.rows(self._ready, "reference") if self.schedule is None else run(self.schedule)
        if not _is_finite(goal):
            mend = "check the sampler, or pass another reference"
            raise ConfigError(f"has samples that are not finite; {mend}", "reference")
        middle = run(self._space.plain(_MIDDLE))
        if np.array_equal(samples, middle) and np.array_equal(middle, goal):
            mend = "sample with the schedule that it is given"
            raise ConfigError(f"gave the same samples for different schedules; {mend}", "run")
        if distance(middle, goal) > _SETTLED * _spread(goal):
            is_fine = self.schedule is not None and self.steps >= _FINE
            self._check_convergence(run, middle, goal if is_fine else None)
        return goal, samples

    def _check_convergence(self, run: Runner, middle: Array, fine: Array | None) -> None:
        """With three times the steps, even Euler's samples come three times nearer."""
        fine = run(self._space.plain(_FINE)) if fine is None else fine
        before, after = distance(run(self._space.plain(_COARSE)), middle), distance(middle, fine)
        if math.isfinite(after) and after > max(0.7 * before, _SETTLED * _spread(fine)):
            raise ConfigError(
                "does not converge as the steps grow; it must run all of the schedule's steps, and "
                "add no noise on the way as ancestral and SDE samplers do",
                "run",
            )


def _is_samples(given: Any) -> bool:
    if isinstance(given, Schedule | str | PathLike):
        return False
    return hasattr(given, "shape") or isinstance(given, list | tuple)


def _built(source: Any) -> Schedule:
    try:
        return build(source)
    except ConfigError as error:
        raise error.under("reference") from None


def _is_finite(samples: Array) -> bool:
    return not math.isnan(samples.item(0))


def _spread(samples: Array) -> float:
    """How far samples lie from their mean; or, if they are all one, its numbers from theirs."""
    return distance(samples, samples.mean(0)) if np.ptp(samples, axis=0).any() else samples.std()
