"""Looking into `run` through the steppers that it asks its schedule for."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from schedreg._numbers.floats import as_floats
from schedreg._numbers.stepper import Stepper
from schedreg.errors import ConfigError
from schedreg.fitting.runs import Runner, some_of
from schedreg.maths import Array
from schedreg.schedule import Schedule, unpickle

Row = Sequence[float]
Choose = Callable[[int, slice, Array], Row]
"""From a step, a chunk's place among the kept samples, and their terms, to the step's weights.

The terms are x and the slopes, the latest first, in the shape (samples, terms, numbers).
"""

MOST_SLOPES = 4

_KEPT_SAMPLES, _KEPT_NUMBERS = 2**8, 2**23  # the numbers are those of a whole path
_SAME_NOISE = 0.5  # a cosine, which leaves room for an image under the noise
_ROUNDING = 0.01  # bfloat16 changes x by a fifth of this share


def refuse(fault: str) -> NoReturn:
    hint = "or fit the levels alone with step_weights=False (--no-step-weights)"
    raise ConfigError(f"{fault}, {hint}", "run")


class Lent(Schedule):
    """Stands in for a schedule during one run. Its copies and pickles are plain schedules."""

    make_stepper: Callable[[], Stepper]
    is_asked = False

    @staticmethod
    def of(schedule: Schedule, make_stepper: Callable[[], Stepper] | None = None) -> "Lent":
        _, (record,) = schedule.__reduce__()
        lent = unpickle(record, Lent)
        assert isinstance(lent, Lent)
        lent.make_stepper = make_stepper or schedule.stepper
        return lent

    def stepper(self) -> Stepper:
        self.is_asked = True
        return self.make_stepper()


class Passes:
    """Runs in which every step is chosen here, from a fixed part of the samples' numbers."""

    def __init__(self, run: Runner, longest: int) -> None:
        self.samples = some_of(run.samples, _KEPT_SAMPLES)
        self.changes_x = False
        """Whether `run` does anything to x between two steps."""
        self._run, self._most_columns = run, _KEPT_NUMBERS // (longest * len(self.samples))
        self._first_chunks: list[tuple[tuple[int, ...], Array]] = []
        self._is_first_run = True

    def __call__(self, schedule: Schedule, choose: Choose) -> Array:
        self._steppers: list[_Chosen] = []
        self._offset = 0
        samples = self._run(Lent.of(schedule, lambda: _Chosen(self, schedule.steps, choose)))
        if not self._steppers:
            refuse("must call stepper() on the schedule that it is given, in every call")
        if any(stepper.taken < schedule.steps for stepper in self._steppers):
            refuse("left a stepper before its last step; take all of the schedule's steps")
        if self._offset != self._run.samples:
            found = f"stepped {self._offset} rows for {self._run.samples} samples"
            refuse(f"{found}; give x a row for each sample, and each chunk one stepper")
        self._is_first_run = False
        return samples

    def enter(self, stepper: "_Chosen", x: Any) -> tuple[slice, Any]:
        """A new chunk's place among the kept samples, and the index of their kept numbers."""
        shape = tuple(getattr(x, "shape", ()))
        if not shape or not all(shape):
            refuse("gave the stepper an x with no rows; give it a row for each sample")
        width, count = int(np.prod(shape[1:])), len(self._steppers)
        if self._is_first_run and not count:
            self._width, self._columns = width, some_of(width, self._most_columns)
        if width != self._width:
            refuse("steps samples of different sizes; give them all one shape")
        first, last = np.searchsorted(self.samples, [self._offset, self._offset + shape[0]])
        index = np.ix_(self.samples[first:last] - self._offset, self._columns)
        noise = _kept(x, index).ravel()
        if self._is_first_run:
            self._first_chunks.append((shape, noise))
        earlier = self._first_chunks[count : count + 1]
        if not any(shape == size and _is_alike(noise, each) for size, each in earlier):
            refuse("changed its chunks; step the same samples in the same order in every call")
        self._steppers.append(stepper)
        self._offset += shape[0]
        return slice(first, last), index


class _Chosen(Stepper):
    def __init__(self, passes: Passes, steps: int, choose: Choose) -> None:
        super().__init__([()] * steps)
        self.taken = 0
        self._passes, self._choose = passes, choose
        self._kept_slopes: list[Array] = []

    def weights_for(self, x: Any, slope: Any) -> Row:
        if not self.taken:
            self._place, self._index = self._passes.enter(self, x)
        kept_x = _kept(x, self._index)
        self._kept_slopes = [_kept(slope, self._index), *self._kept_slopes][:MOST_SLOPES]
        terms = np.stack([kept_x, *self._kept_slopes], 1)
        with np.errstate(all="ignore"):
            if self.taken:
                change = np.linalg.norm(kept_x - self._following)
                self._passes.changes_x |= bool(change > _ROUNDING * np.linalg.norm(kept_x))
            row = list(self._choose(self.taken, self._place, terms))
            row += [0.0] * (MOST_SLOPES + 1 - len(row))
            self._following: Array = np.array(row[: terms.shape[1]]) @ terms
        self.taken += 1
        return row


def _kept(batch: Any, index: Any) -> Array:
    is_compiling = getattr(sys.modules.get("torch.compiler"), "is_compiling", bool)  # torch 2.3 on
    if "Tracer" in type(batch).__name__ or is_compiling():
        refuse("steps inside a compiled function, where x has no numbers; compile only the network")
    return as_floats(batch.reshape(len(batch), -1)[index], "run")


def _is_alike(a: Array, b: Array) -> bool:
    """The first x grows with the first level, so only its direction counts."""
    return not a @ b < _SAME_NOISE * np.linalg.norm(a) * np.linalg.norm(b)
