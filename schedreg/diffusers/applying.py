"""Making a diffusers scheduler run one of our schedules."""

import copy
import inspect
from typing import Any, TypeVar

import numpy as np

from schedreg import maths
from schedreg.diffusers.carrying import pack, unpack
from schedreg.diffusers.classes import CARRIED_KEY, CLASSES, Rules
from schedreg.diffusers.levels import levels_for
from schedreg.diffusers.overriding import IndexForTimestep, SetTimesteps
from schedreg.diffusers.settings import class_name, live_config, read_settings
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

SchedulerT = TypeVar("SchedulerT")

_LOADER_MODULE = "schedreg.diffusers"


def apply(scheduler: SchedulerT, schedule: Schedule) -> SchedulerT:
    """A new scheduler of the same class that runs `schedule`. The one given is left as it is.

    A beta schedule replaces the training betas. A sigma or flow schedule replaces the sampling
    levels, and the pipeline must then be called with `num_inference_steps=schedule.steps`.
    """
    if not isinstance(schedule, Schedule):
        raise ConfigError("expected a Schedule; make one with schedreg.build or schedreg.load")
    name = class_name({"_class_name": type(scheduler).__name__})
    install = _with_betas if schedule.kind == "beta" else _with_levels
    applied: SchedulerT = install(scheduler, name, schedule)
    return applied


def restore(scheduler: SchedulerT) -> SchedulerT:
    """Apply again the schedule that a scheduler's config carries.

    A pipeline does this as it loads. A scheduler made by `from_config`, or loaded alone, needs it.
    """
    carried = getattr(scheduler, "config", {}).get(CARRIED_KEY)
    if not isinstance(carried, dict):
        raise ConfigError("this scheduler carries no schedule; give it one with apply()")
    return apply(scheduler, unpack(carried))


def _with_betas(scheduler: Any, name: str, schedule: Schedule) -> Any:
    rules = CLASSES[name]
    kind = _kind_of_levels(scheduler, name)
    if "trained_betas" not in rules.reads or kind == "flow":
        raise ConfigError(f"this {name} has no betas; give it a {kind} schedule")
    betas = schedule.values.copy()
    if betas[-1] == 1 and rules.family in ("euler", "solver"):  # they need a finite last sigma
        betas[-1] = maths.betas_from(maths.with_snr_floor(maths.log_alpha_bar(betas)))[-1]
    applied = _rebuilt(
        scheduler,
        trained_betas=betas.tolist(),
        num_train_timesteps=len(betas),
        # It changes nothing in betas that end in 1, and tells a class swapped in to floor them.
        rescale_betas_zero_snr=bool(betas[-1] == 1),
        snr_shift_scale=1.0,
    )
    if betas[-1] < 1 and not applied.alphas_cumprod[-1] > np.finfo(np.float32).tiny:
        raise ConfigError(
            "alpha-bar underflows diffusers' float32; use fewer steps or smaller betas"
        )
    running = scheduler.set_timesteps
    if isinstance(running, SetTimesteps):
        return _with_levels(applied, name, running.schedule)
    return applied


def _with_levels(scheduler: Any, name: str, schedule: Schedule) -> Any:
    rules = CLASSES[name]
    _check_fit(scheduler, name, rules, schedule)
    changes: dict[str, Any] = {"final_sigmas_type": "zero"}
    if rules.family == "edm":  # its starting noise comes from the config
        changes |= {"sigma_max": schedule[0], "sigma_min": schedule[-2]}
    applied = _rebuilt(scheduler, **changes)
    levels = levels_for(applied, read_settings(applied.config, name), rules, schedule)
    applied.set_timesteps = SetTimesteps(applied, rules, schedule, levels)
    if rules.family != "discrete":
        applied.index_for_timestep = IndexForTimestep(applied)
    applied.register_to_config(**{CARRIED_KEY: pack(schedule)})
    # A saved pipeline notes each part's `__module__`, and asks that module to load the part.
    applied.__module__ = _LOADER_MODULE
    applied.set_timesteps(schedule.steps)
    if "solver_order" in inspect.signature(type(applied).__init__).parameters:
        _rehearse(applied, name)
    return applied


def _kind_of_levels(scheduler: Any, name: str) -> str:
    settings = read_settings(live_config(scheduler.config), name)
    if CLASSES[name].family == "flow":  # Cosmos runs plain sigmas through this class
        return "sigma" if settings.conversion and (settings.sigma_max or 1) > 1 else "flow"
    return "flow" if settings.use_flow_sigmas else "sigma"


def _check_fit(scheduler: Any, name: str, rules: Rules, schedule: Schedule) -> None:
    if not rules.takes_levels:
        raise ConfigError(
            f"{name} picks its own timesteps, so it takes only a beta schedule; use "
            "DPMSolverMultistepScheduler (with solver_order=1 it is DDIM) or EulerDiscreteScheduler"
        )
    wanted = _kind_of_levels(scheduler, name)
    if schedule.kind != wanted:
        mend = "add the to_flow transform" if wanted == "flow" else "use a flow-matching scheduler"
        raise ConfigError(f"this {name} runs {wanted} schedules, not {schedule.kind} ones; {mend}")
    if rules.family == "flow" and scheduler.config.get("invert_sigmas"):
        raise ConfigError(
            "with invert_sigmas the levels rise; pass sigmas= to the pipeline instead"
        )
    algorithm = scheduler.config.get("algorithm_type") if "DPMSolver" in name else None
    if algorithm in ("dpmsolver", "sde-dpmsolver"):
        raise ConfigError("this algorithm_type cannot reach the final 0; use dpmsolver++")


def _rebuilt(scheduler: Any, **changes: Any) -> Any:
    """A fresh scheduler with the same settings, and those of `changes` that its class has."""
    config = copy.deepcopy(live_config(scheduler.config))
    config.pop(CARRIED_KEY, None)
    parameters = inspect.signature(type(scheduler).__init__).parameters
    # diffusers resets the keys on this list, even those that have been changed since.
    config["_use_default_values"] = [
        key
        for key in config.get("_use_default_values", ())
        if key not in parameters or config.get(key) == parameters[key].default
    ]
    accepted = {key: value for key, value in changes.items() if key in parameters}
    return type(scheduler).from_config(config, **accepted)


def _rehearse(scheduler: Any, name: str) -> None:
    """Some higher-order settings give NaN at the final 0. Find out now, on a tiny sample."""
    import torch

    trial, sample = copy.deepcopy(scheduler), torch.ones(1, 3, 2, 2, device="cpu")
    with torch.random.fork_rng(devices=[]):
        for timestep in trial.timesteps:
            trial.scale_model_input(sample, timestep)
            sample = trial.step(torch.zeros_like(sample), timestep, sample).prev_sample
    if not sample.isfinite().all():
        mend = "use solver_type bh2 or midpoint, a lower solver_order, or EulerDiscreteScheduler"
        raise ConfigError(f"with its settings, this {name} gives NaN on the schedule; {mend}")
