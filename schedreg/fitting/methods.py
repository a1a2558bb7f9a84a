"""The two things that a fit can search: levels with timesteps, or levels with step weights."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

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


class Method(Protocol):
    choices: Choices
    """The arguments of `plan` that are worth a run, the likeliest first."""
    most_runs: float

    def plan(self, levels: Array | None = None, **choice: float) -> Plan: ...
    def likely_offsets(self, plan: Plan) -> Array | None: ...
    def blocks(self, plan: Plan, runs: int) -> list[Block]: ...
    def attempt(self, plan: Plan) -> Attempt: ...


class Timesteps:
    """For any sampler. With an offset, the network is told e^offset times the true sigma."""

    most_runs = math.inf
    _SIGMA_CHOICES: Choices = {"drop": [0.13, 0, 0.28], "rho": [7, 50], "rise": [0.3, 0.18, 0.42]}
    _FLOW_CHOICES: Choices = {"shift": [1, 2, 0.5, 4]}
    _LEVEL_WAVES, _OFFSET_WAVES = 5, 6
    _OFFSET_UNIT = 3.6  # over the step count, since offsets make up for long steps
    _OFFSETS = [0, 2], [0.08, -0.35]
    """At these positions, these offsets suited four steps, on images and on mixtures."""

    def __init__(self, space: Space, run: Runner) -> None:
        self._space, self._run = space, run
        self.choices = self._FLOW_CHOICES if space.is_flow else self._SIGMA_CHOICES

    def plan(self, levels: Array | None = None, **choice: float) -> Plan:
        plan = {LEVELS: self._space.shape(**choice) if levels is None else levels}
        # Listed timesteps keep a sampler from rounding them, or the levels to theirs.
        return plan if self._space.model is None else plan | {OFFSETS: np.zeros(self._space.steps)}

    def likely_offsets(self, plan: Plan) -> Array | None:
        """Long steps tend to gain if the network is told less noise than there is at the top."""
        if OFFSETS not in plan:
            return None
        return np.interp(plan[LEVELS], *self._OFFSETS) * min(1, 4 / self._space.steps)

    def blocks(self, plan: Plan, runs: int) -> list[Block]:
        steps = self._space.steps
        # Each wave costs a run before the first step is taken.
        share = min(1, runs / (2 * (self._LEVEL_WAVES + self._OFFSET_WAVES)))
        offsets = _cosines(steps, share * self._OFFSET_WAVES * (OFFSETS in plan))
        return [
            *_level_blocks(self._space, plan, share * self._LEVEL_WAVES),
            Block(OFFSETS, self._OFFSET_UNIT / np.clip(steps, 6, 12) * offsets),
        ]

    def attempt(self, plan: Plan) -> Attempt:
        schedule = self._space.schedule(plan[LEVELS], plan.get(OFFSETS))
        return Attempt(schedule, self._run(schedule))


class StepWeights:
    """For a sampler that steps with the stepper. The weights are solved inside each run.

    A step aims for the path at the next position less its offset, times e^gain.
    """

    _SIGMA_CHOICES: Choices = {"drop": [0.13, 0.25], "rise": [0.3, 0.42], "rho": [7, 50]}
    _FLOW_CHOICES: Choices = {"shift": [1.4, 2.8], "stretch": [1.25]}
    _WAVES = {LEVELS: 3, OFFSETS: 3, GAINS: 0}
    _UNITS = {LEVELS: 1, OFFSETS: 0.5, GAINS: 0.1}
    _RUNS = 20

    def __init__(self, space: Space, passes: Passes, path: Path, budget: int) -> None:
        self._space, self._passes, self._path = space, passes, path
        self.choices = self._FLOW_CHOICES if space.is_flow else self._SIGMA_CHOICES
        self.most_runs: float = max(self._RUNS, budget * self._RUNS // 100)

    def plan(self, levels: Array | None = None, **choice: float) -> Plan:
        zeros = np.zeros(self._space.steps)
        levels = self._space.shape(**choice) if levels is None else levels
        return {LEVELS: levels, OFFSETS: zeros, GAINS: zeros}

    def likely_offsets(self, plan: Plan) -> Array | None:
        return None

    def blocks(self, plan: Plan, runs: int) -> list[Block]:
        share = min(1, runs / (2 * sum(self._WAVES.values())))
        blocks = _level_blocks(self._space, plan, share * self._WAVES[LEVELS], self._UNITS[LEVELS])
        for name in OFFSETS, GAINS:  # the first x is given
            waves = _cosines(self._space.steps - 1, share * self._WAVES[name])
            blocks.append(Block(name, self._UNITS[name] * np.pad(waves, [(0, 0), (1, 0)])))
        return blocks

    def attempt(self, plan: Plan) -> Attempt:
        space, x = self._space, self._space.legal(plan[LEVELS])
        aims = np.append(space.levels(x - plan.get(OFFSETS, 0)), 0)
        gains = np.exp(np.append(plan[GAINS][1:], 0))
        regression = Regression(self._path, aims, gains, is_seen(self._passes.samples))
        levels = space.schedule(x)
        samples = self._passes(space.listed(levels, regression.rows), regression.solve)
        return Attempt(space.listed(levels, regression.rows), samples, regression.is_settled)


def _level_blocks(space: Space, plan: Plan, wanted: float, unit: float = 1) -> list[Block]:
    k, along = _orders(space.steps - 1, wanted), ramp(space.steps)
    bends = Block(LEVELS, unit * np.sin(np.pi * (k + 0.5) * along) / (k + 1) ** _LEVEL_FADE)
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
