"""Our levels as each class of diffusers holds them."""

import math
from typing import NamedTuple

import numpy as np

from schedreg import maths
from schedreg._config.evaluation import TABLE_MARGIN, outside_table
from schedreg._importers.diffusers.classes import USE_ANOTHER, ClassRules, Settings
from schedreg._importers.toolkit import Data, build
from schedreg._kinds import KINDS
from schedreg._numbers.columns import STEP_WEIGHTS, TIMESTEPS, Column
from schedreg.diffusers.inspection import Scheduler, rules_of
from schedreg.diffusers.refusals import check_top
from schedreg.errors import ConfigError
from schedreg.maths import Array, timesteps_of
from schedreg.schedule import Schedule, listed_columns

_VISIBLE_SIGMA = 0.1


class Plan(NamedTuple):
    """What a scheduler runs in place of its own levels."""

    schedule: Schedule
    rules: ClassRules
    sigmas: Array
    timesteps: Array
    """In the dtype of their kind: whole numbers as integers."""
    bounds: Data
    """Settings from which pipelines take the first and last level."""

    @property
    def has_weights(self) -> bool:
        return STEP_WEIGHTS in self.schedule.columns

    @property
    def is_flow(self) -> bool:
        return KINDS[self.schedule.kind].is_flow


def plan_of(scheduler: Scheduler, settings: Settings, schedule: Schedule, bounds: Data) -> Plan:
    rules = rules_of(type(scheduler))
    exact = Plan(schedule, rules, schedule.values.copy(), np.empty(0), bounds)
    sigmas, size = exact.sigmas, settings.num_train_timesteps
    listed = listed_columns(schedule).get(TIMESTEPS)
    has_table = not (rules.family in ("edm", "flow") or settings.is_continuous)
    if listed is not None and (not has_table or rules.levels_by == "timesteps"):
        hint = "remove `timesteps`" if not has_table else USE_ANOTHER
        name = type(scheduler).__name__
        raise ConfigError(f"this {name} cannot tell its network other timesteps; {hint}")
    if rules.family == "flow" or exact.is_flow:
        timesteps = sigmas[:-1] * size
    elif has_table:
        timesteps = _timesteps_in(_table(scheduler), schedule, listed)
    else:
        timesteps = np.log(sigmas[:-1]) / 4
    plan = exact._replace(timesteps=timesteps)
    return plan if plan.has_weights else _for_own_steps(scheduler, plan, listed is not None)


def _for_own_steps(scheduler: Scheduler, plan: Plan, is_listed: bool) -> Plan:
    """The nearest levels and timesteps that the class's own `step` can run."""
    plan.schedule.to_torch()  # refuses levels that diffusers' float32 would merge
    rules, sigmas = plan.rules, plan.sigmas
    timesteps: Column = plan.timesteps
    if rules.family == "solver" and plan.is_flow:
        sigmas[0] = _below_one(sigmas, rules)
        timesteps = np.floor((sigmas[:-1] * len(scheduler.betas)).round(6)).astype(int)
    elif rules.family == "solver" and not is_listed:
        timesteps = timesteps.round().astype(int)
    elif rules.family == "discrete" and not is_listed:
        table = _table(scheduler)
        timesteps = _entries(scheduler, timesteps, table)
        sigmas[:-1] = table[timesteps]
        if timesteps[0] == len(table) - 1:
            check_top(scheduler)
    if not rules.reaches_zero:
        lowest = 1 / len(scheduler.betas) if plan.is_flow else _table(scheduler)[0]
        sigmas[-1] = lowest if sigmas[-2] > lowest * TABLE_MARGIN else sigmas[-2]
    if rules.doubles:
        sigmas, timesteps = sigmas.repeat(2)[1:-1], timesteps.repeat(2)[1:]
    return plan._replace(sigmas=sigmas, timesteps=timesteps)


def as_flow_euler_holds(scheduler: Scheduler, plan: Plan, sent: Data) -> tuple[Array, Array]:
    config = scheduler.config
    sigmas = 1 - plan.sigmas if config.get("invert_sigmas") else plan.sigmas
    told = sigmas[:-1]
    if "sigmas" in sent and "timesteps" in sent and not config.get("invert_sigmas"):
        # CogView4 and GLM-Image tell their network the grid before its shift.
        factor = config.shift
        if config.get("use_dynamic_shifting") and "mu" in sent:
            is_linear = config.get("time_shift_type") == "linear"
            factor = sent["mu"] if is_linear else math.exp(sent["mu"])
        told = maths.time_shift(told, 1 / factor)
    return sigmas, told * config.num_train_timesteps


def _below_one(levels: Array, rules: ClassRules) -> float:
    """Solvers take the logarithm of 1 - level, and DEIS divides by it too."""
    gap = 1e-6 if rules.reaches_zero else 1e-4
    return float(min(levels[0], max(1 - gap, (1 + levels[1]) / 2)))


def _table(scheduler: Scheduler) -> Array:
    alpha_bar = scheduler.alphas_cumprod.double().cpu().numpy()
    # Zero SNR is left infinite by some classes, and floored below its neighbour by others.
    alpha_bar = np.minimum.accumulate(np.where(alpha_bar > 0, alpha_bar, 2.0**-24))
    table: Array = np.sqrt((1 - alpha_bar) / alpha_bar)
    return table


def _timesteps_in(table: Array, schedule: Schedule, listed: Array | None) -> Array:
    levels, in_model = schedule.values[:-1], schedule.columns.get(TIMESTEPS)
    if stray := outside_table(levels, table):
        hint = "give the schedule this scheduler's betas as `model`, and no bounds beyond them"
        raise ConfigError(f"{stray}, where the network knows no timestep; {hint}")
    if listed is not None:
        model = schedule.config.get("model")
        in_model = timesteps_of(levels, build(model).sigmas) if model else None
    in_table = timesteps_of(levels, table)
    if in_model is not None and np.abs(in_model - in_table).max() > 0.5:
        hint = "correct `model`, or apply that beta schedule to the scheduler first"
        raise ConfigError(f"the schedule's `model` is not this scheduler's betas; {hint}")
    if listed is not None:
        if listed.max() > len(table) - 1:
            raise ConfigError(f"must be at most {len(table) - 1} for this scheduler", "timesteps")
        return listed
    timesteps = in_table if in_model is None else in_model
    if STEP_WEIGHTS in schedule.columns:
        return timesteps
    # Pipelines compare timesteps with whole numbers, and diffusers' table is only float32.
    whole = timesteps.round()
    return np.where(np.abs(timesteps - whole) < 0.01, whole, timesteps)


def _entries(scheduler: Scheduler, timesteps: Array, table: Array) -> Column:
    """The nearest entries of the table, for a class that steps only between those."""
    name, whole = type(scheduler).__name__, timesteps.round().astype(int)
    if rules_of(type(scheduler)).levels_by == "timesteps":
        if np.abs(whole - timesteps).max() > 0.05:
            hint = "use timestep_spacing with a `rounding`, or EulerAncestralDiscreteScheduler"
            raise ConfigError(f"this class steps only between its table's own entries; {hint}")
        if scheduler.config.variance_type == "fixed_large" and table[whole[-1]] > _VISIBLE_SIGMA:
            hint = 'end the schedule at timestep 0, or use variance_type="fixed_small"'
            raise ConfigError(f"with fixed_large, {name} adds noise after its last step; {hint}")
    if len(merged := whole[1:][np.diff(whole) == 0]):
        raise ConfigError(
            f"{name} steps between its table's entries, and two levels would merge at timestep "
            f"{merged[0]}; raise sigma_min, lower steps, or use DPMSolverMultistepScheduler"
        )
    return whole
