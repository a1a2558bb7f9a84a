"""Calling the user's sampler, and measuring what it returns."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from schedreg._numbers.floats import as_floats
from schedreg.errors import ConfigError
from schedreg.maths import Array
from schedreg.schedule import Schedule

Run = Callable[[Schedule], Any]
"""From a schedule to a batch of samples, a row each, from the same seeds every time."""

HELD_OUT = 4
"""One of every so many samples is kept for the verdict."""
# Of a larger batch, the same random part is kept each time.
MOST_SAMPLES = 2**13
MOST_NUMBERS = 2**20


class Runner:
    """Counts the calls of `run`, and checks each batch against the first."""

    def __init__(self, run: Run, fewest_samples: int) -> None:
        if not callable(run):
            raise ConfigError("must be a function from a schedule to a batch of samples", "run")
        if reason := getattr(run, "adds_noise", None):
            hint = "its samples then have no many-step limit, so use a deterministic sampler"
            raise ConfigError(f"adds noise on the way ({reason}); {hint}", "run")
        self.takes_step_weights: bool | None = getattr(run, "takes_step_weights", None)
        self.calls = self.samples = 0
        self._run, self._fewest_samples = run, fewest_samples
        self._shape: tuple[int, ...] | None = None

    def progress(self, activity: str, runs: int) -> AbstractContextManager[object]:
        """Call `run` inside this. It shows a bar only on a terminal."""
        self._bar = tqdm(total=runs, desc=activity, unit="run", disable=None, leave=False)
        return self._bar

    def __call__(self, schedule: Schedule) -> Array:
        self.calls += 1
        rows = self.rows(self._run(schedule), "run")
        self._bar.update()
        return rows

    def rows(self, batch: Any, source: str) -> Array:
        """A copy of a batch, a row for each sample. All NaN if any number is not finite."""
        batch = _floats(batch, source)
        self._check_shape(tuple(batch.shape), source)
        flat = batch.reshape(len(batch), -1)
        if hasattr(flat, "detach"):
            flat = flat.float() if flat.element_size() == 1 else flat  # float8 has no min or max
        # One NaN or infinity spoils an extreme, which needs no array as large as the batch.
        is_finite = np.isfinite([float(flat.min()), float(flat.max())]).all()
        rows = as_floats(flat[self._kept], source)
        return rows if is_finite else np.full_like(rows, np.nan)

    def _check_shape(self, shape: tuple[int, ...], source: str) -> None:
        if self._shape is None:
            if shape[0] < self._fewest_samples:
                hint = f"return at least {self._fewest_samples}, a row each; 8 is a good number"
                raise ConfigError(f"gave too few samples ({shape[0]}); {hint}", source)
            self._shape, self.samples = shape, shape[0]
            self.is_seen = is_seen(some_of(shape[0], MOST_SAMPLES))
            self._kept = part_of(shape[0], int(np.prod(shape[1:])), MOST_SAMPLES, MOST_NUMBERS)
        elif shape != self._shape:
            hint = "every batch must hold the same samples, whatever the schedule"
            raise ConfigError(f"gave the shape {shape}, after {self._shape}; {hint}", source)


def _floats(batch: Any, source: str) -> Any:
    try:
        array = batch.detach() if hasattr(batch, "detach") else np.asarray(batch)
    except (TypeError, ValueError, RuntimeError):
        array = np.array(None)
    # By name, since NumPy does not count JAX's bfloat16 among its floats.
    if "float" in str(array.dtype) and array.ndim and all(array.shape[1:]):
        return array
    found = f"{array.dtype} numbers in the shape {tuple(array.shape)}"
    found = f"a {type(batch).__name__}" if str(array.dtype) == "object" else found
    hint = "return one array or tensor of floats, with a row for each sample"
    raise ConfigError(f"gave {found}; {hint}", source)


def part_of(rows: int, columns: int, most_rows: int, most_numbers: int) -> Any:
    """The index of a fixed random part of a table, which is the whole of a small one."""
    if rows <= most_rows and rows * columns <= most_numbers:
        return ...
    kept_rows = some_of(rows, most_rows)
    return np.ix_(kept_rows, some_of(columns, most_numbers // len(kept_rows)))


def some_of(size: int, most: int) -> NDArray[np.int64]:
    """A fixed random choice of indices, in their order."""
    return np.sort(np.random.default_rng(0).choice(size, min(size, most), replace=False))


def is_seen(samples: NDArray[np.int64]) -> NDArray[np.bool_]:
    seen: NDArray[np.bool_] = samples % HELD_OUT != HELD_OUT - 1
    return seen


def distances(a: Array, b: Array) -> Array:
    """The root-mean-square difference of each sample; infinite if a batch is not finite."""
    with np.errstate(all="ignore"):
        gaps = a - b
        lengths = np.sqrt(np.einsum("ij,ij->i", gaps, gaps) / a.shape[1])
    return np.where(np.isnan(lengths), np.inf, lengths)


def distance(a: Array, b: Array) -> float:
    """Not squared, or the few samples that flip to another mode would rule it."""
    return float(distances(a, b).mean())
