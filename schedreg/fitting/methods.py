"""The two things that a fit can search: levels with timesteps, or levels with step weights."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from schedreg.fitting.passes import Passes
from schedreg.fitting.runs import Runner, is_seen
from schedreg.fitting.space import Space
from schedreg.fitting.weights import Path, Regression
from schedreg.maths import Array, ramp
from schedreg.schedule import Schedule

Plan = Mapping[str, Array]
"""By name, a number for each step. `LEVELS` are positions in the `Space`."""
LEVELS, OFFSETS, GAINS = "levels", "offsets", "gains"
Choices = dict[str, list[float]]

_LEVEL_FADE, _OFFSET_FADE = 0.7, 0.5  # shorter waves are smaller, so changes tend to be smooth
_LIKELY_OFFSETS = [0, 2], [0.08, -0.35]
"""At these positions, these offsets suited four steps, on images and on mixtures of Gaussians."""
_FEWEST_RUNS, _BUDGET_SHARE = 20, 0.2
"""For step weights. With 8 samples, a longer search mostly learns their accidents."""


class Block(NamedTuple):
    """Parameters of the search. Each adds a multiple of its wave to one entry of a plan."""

    name: str
    waves: Array
    low: float = -np.inf
    high: float = np.inf


class Attempt(NamedTuple):
    schedule: Schedule
    samples: Array
    is_exact: bool = True
    """Whether `schedule` gives just these samples."""


class Method(ABC):
    choices: Choices
    """The arguments of `Space.shape` that are worth a run, the likeliest first."""
    zeros: tuple[str, ...]
    """The entries of a plan besides the levels. They start at 0."""
    most_runs = math.inf
    verdict_runs = 0

    def likely_offsets(self, plan: Plan) -> Array | None:
        return None

    @abstractmethod
    def blocks(self, plan: Plan, runs: int) -> list[Block]:
        """Each wave costs a run before the search takes its first step, so `runs` limits them."""

    @abstractmethod
    def attempt(self, plan: Plan) -> Attempt: ...


class Timesteps(Method):
    """For any sampler. With an offset, the network is told e^offset times the true sigma."""

    def __init__(self, space: Space, run: Runner) -> None:
        self._space, self._run = space, run
        self.choices = {"drop": [0.13, 0, 0.28], "rho": [7, 50], "rise": [0.3, 0.18, 0.42]}
        if space.is_flow:
            self.choices = {"shift": [1, 2, 0.5, 4]}
        # Listed timesteps keep a sampler from rounding them, or the levels to theirs.
        self.zeros = () if space.model is None else (OFFSETS,)

    def likely_offsets(self, plan: Plan) -> Array | None:
        """Long steps tend to gain if the network is told less noise than there is at the top."""
        if OFFSETS not in plan:
            return None
        return np.interp(plan[LEVELS], *_LIKELY_OFFSETS) * min(1, 4 / self._space.steps)

    def blocks(self, plan: Plan, runs: int) -> list[Block]:
        steps, share = self._space.steps, min(1, runs / 22)
        unit = 3.6 / np.clip(steps, 6, 12)  # offsets make up for long steps
        offsets = Block(OFFSETS, unit * _cosines(steps, 6 * share * (OFFSETS in plan)))
        return [*_level_blocks(self._space, plan, 5 * share), offsets]

    def attempt(self, plan: Plan) -> Attempt:
        schedule = self._space.schedule(plan[LEVELS], plan.get(OFFSETS))
        return Attempt(schedule, self._run(schedule))


class StepWeights(Method):
    """For a sampler that steps with the stepper. The weights are solved inside each run.

    A step aims for e^gain times the path, at the next position less its offset.
    """

    zeros = OFFSETS, GAINS
    verdict_runs = 1

    def __init__(self, space: Space, passes: Passes, path: Path, budget: int) -> None:
        self._space, self._passes, self._path = space, passes, path
        self.most_runs = max(_FEWEST_RUNS, _BUDGET_SHARE * budget)
        rise = 0.38 * (6 / max(space.steps, 3)) ** 0.4  # more steps reach lower
        self.choices = {"drop": [0.14, 0], "rho": [20], "rise": [rise, 0.7 * rise]}
        if space.is_flow:
            self.choices = {"shift": [1.4, 2.8], "stretch": [1.25]}

    def blocks(self, plan: Plan, runs: int) -> list[Block]:
        share, later = min(1, runs / 12), self._space.steps - 1
        offsets, gains = (
            np.pad(_cosines(later, count * share), [(0, 0), (1, 0)])  # the first x is given
            for count in (3, 1)
        )
        levels = _level_blocks(self._space, plan, 3 * share)
        return [*levels, Block(OFFSETS, 0.5 * offsets), Block(GAINS, 0.1 * gains)]

    def attempt(self, plan: Plan) -> Attempt:
        space, levels = self._space, self._space.levels(plan[LEVELS]).tolist()
        aims = np.append(space.levels(plan[LEVELS] - plan[OFFSETS]), 0)
        gains = np.exp(np.append(plan[GAINS][1:], 0))
        regression = Regression(self._path, aims, gains, is_seen(self._passes.samples))
        samples = self._passes(space.of(levels, step_weights=regression.rows), regression.solve)
        fitted = space.of(levels, step_weights=regression.rows)
        return Attempt(fitted, samples, regression.is_settled)


def _level_blocks(space: Space, plan: Plan, wanted: float) -> list[Block]:
    k, along = _orders(space.steps - 1, wanted), ramp(space.steps)
    bends = Block(LEVELS, np.sin(np.pi * (k + 0.5) * along) / (k + 1) ** _LEVEL_FADE)
    if space.is_flow:  # its first level is the noise that `run` starts from
        return [bends]
    first = plan[LEVELS].item(0)
    return [bends, Block(LEVELS, (1 - along[None]) ** 3, space.low - first, space.high - first)]


def _cosines(steps: int, wanted: float) -> Array:
    k = _orders(steps, wanted)
    waves: Array = np.cos(np.pi * k * np.linspace(0, 1, steps)) / (k + 1) ** _OFFSET_FADE
    return waves


def _orders(most: int, wanted: float) -> Array:
    """0, 1, 2, ... as a column."""
    return np.arange(min(most, math.ceil(wanted)), dtype=float)[:, None]
