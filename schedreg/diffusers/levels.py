"""The sigmas and timesteps that a scheduler needs in order to run one of our schedules."""

from typing import Any, NamedTuple

import numpy as np

from schedreg._config.evaluation import TABLE_MARGIN, outside_table
from schedreg.diffusers.classes import Rules
from schedreg.diffusers.settings import Settings
from schedreg.errors import ConfigError
from schedreg.maths import Array, timesteps_of
from schedreg.schedule import Schedule, stored_timesteps

_BELOW_ONE = 1 - 1e-6  # solvers take the logarithm of 1 - level


class Levels(NamedTuple):
    sigmas: Array
    timesteps: Array


def levels_for(scheduler: Any, settings: Settings, rules: Rules, schedule: Schedule) -> Levels:
    import torch

    schedule.to_torch(dtype=torch.float32)  # refuses levels that diffusers' floats would merge
    sigmas = schedule.values.copy()
    lowest = sigmas[-2]
    if schedule.kind == "flow" or rules.family == "flow":
        if rules.family == "solver":
            sigmas[0] = min(sigmas[0], _BELOW_ONE)
        timesteps = sigmas[:-1] * settings.num_train_timesteps
        if rules.family == "solver":
            timesteps = np.floor(timesteps.round(6))
    elif rules.family == "edm" or settings.is_continuous:
        timesteps = np.log(sigmas[:-1]) / 4
    else:
        table = _table(scheduler)
        timesteps = _timesteps_in(table, schedule, rules)
        if lowest > table[0] * TABLE_MARGIN:
            lowest = table[0]
    if not rules.reaches_zero:
        sigmas[-1] = lowest
    if rules.doubles:
        sigmas, timesteps = sigmas.repeat(2)[1:-1], timesteps.repeat(2)[1:]
    return Levels(sigmas, timesteps)


def _table(scheduler: Any) -> Array:
    alpha_bar = scheduler.alphas_cumprod.double().cpu().numpy()
    # Zero SNR is left infinite by some classes, and floored below its neighbour by others.
    alpha_bar = np.minimum.accumulate(np.where(alpha_bar > 0, alpha_bar, 2.0**-24))
    table: Array = np.sqrt((1 - alpha_bar) / alpha_bar)
    return table


def _timesteps_in(table: Array, schedule: Schedule, rules: Rules) -> Array:
    levels, own = schedule.values[:-1], stored_timesteps(schedule)
    if stray := outside_table(levels, table):
        mend = "give the schedule this scheduler's betas as `model`, and no bounds beyond them"
        raise ConfigError(f"{stray}, where the network knows no timestep; {mend}")
    timesteps = timesteps_of(levels, table)
    if own is not None and np.abs(own - timesteps).max() > 0.5:
        mend = "correct `model`, or apply that beta schedule to the scheduler first"
        raise ConfigError(f"the schedule's `model` is not this scheduler's betas; {mend}")
    if rules.family == "euler":
        return timesteps
    whole = timesteps.round()
    are_entries = np.abs(whole - timesteps).max() < 0.05 and (np.diff(whole) < 0).all()
    if rules.family == "discrete" and not are_entries:
        mend = "use timestep_spacing with a `rounding`, or EulerAncestralDiscreteScheduler"
        raise ConfigError(f"this class steps only between its table's own entries; {mend}")
    return whole
