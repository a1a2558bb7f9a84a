"""Pairings of a schedule, a scheduler and a pipeline that would give a wrong sample."""

import copy
from collections.abc import Iterable

from schedreg._importers.diffusers.classes import ZERO_SNR_WITH_EPSILON, ClassRules, Settings
from schedreg._importers.toolkit import Data
from schedreg._kinds import KINDS
from schedreg.diffusers.inspection import (
    Pipe,
    Scheduler,
    declared_settings,
    inner_pipelines,
    is_diffusers,
    is_modular,
    known_base,
    own_settings,
    rules_of,
    words_in,
)
from schedreg.errors import ConfigError, shorten
from schedreg.schedule import Schedule

_FAINT_SIGNAL = 1e-6
"""An alpha-bar so small that some classes lose the image in their own error."""
_USE_SDE = 'use DPMSolverMultistepScheduler with algorithm_type="sde-dpmsolver++"'
_SOLVER_SETTINGS = (
    "algorithm_type",
    "lower_order_final",
    "predict_x0",
    "solver_order",
    "solver_type",
    "variance_type",
)


def check_takes_levels(scheduler: Scheduler) -> None:
    rules = rules_of(type(scheduler))
    if not rules.levels_by:
        raise ConfigError(f"{type(scheduler).__name__} picks its own timesteps; {rules.instead}")


def runs_flow(settings: Settings, rules: ClassRules) -> bool:
    """Whether a scheduler's levels are flow levels, and not sigmas."""
    if rules.family == "flow":  # Cosmos runs plain sigmas through this class
        return not (settings.conversion and (settings.sigma_max or 1) > 1)
    return settings.use_flow_sigmas


def check_kind(scheduler: Scheduler, settings: Settings, schedule: Schedule) -> None:
    name, rules, own = type(scheduler).__name__, rules_of(type(scheduler)), own_settings(scheduler)
    given, wanted = KINDS[schedule.kind].is_flow, runs_flow(settings, rules)
    predicts_flow = own.get("prediction_type") == "flow_prediction"
    if rules.family == "solver" and not given == wanted == predicts_flow:
        raise ConfigError(
            f"{name} runs flow schedules with both use_flow_sigmas=True and "
            'prediction_type="flow_prediction", and sigma schedules with neither'
        )
    if given and not wanted:
        hint = "use a flow-matching scheduler"
        raise ConfigError(f"this {name} runs sigma schedules, not flow ones; {hint}")
    if wanted and not given:
        hint = "add the to_flow transform"
        raise ConfigError(f"this {name} runs flow schedules, not sigma ones; {hint}")
    if own.get("algorithm_type") in ("dpmsolver", "sde-dpmsolver"):
        raise ConfigError("this algorithm_type cannot reach the final 0; use dpmsolver++")
    if own.get("solver_p"):
        raise ConfigError("solver_p would step by levels of its own; set it to None")


def check_top(scheduler: Scheduler) -> None:
    """For a class that will step from the last entry of its table."""
    name, rules, own = type(scheduler).__name__, rules_of(type(scheduler)), own_settings(scheduler)
    signal = scheduler.alphas_cumprod[-1]
    is_epsilon = own.get("prediction_type") == "epsilon"
    if rules.needs_signal and signal == 0:
        raise ConfigError(f"{name} divides by the zero SNR of these betas; {rules.instead}")
    if signal < _FAINT_SIGNAL and is_epsilon and not own.get("skip_prk_steps", True):
        hint = "set skip_prk_steps"
        raise ConfigError(f"these betas leave {name}'s warm-up too little signal; {hint}")
    if signal < _FAINT_SIGNAL and rules.needs_signal and rules.adds_noise:
        raise ConfigError(f"these betas leave {name} too little signal; {_USE_SDE}")
    if signal == 0 and is_epsilon:
        raise ConfigError(ZERO_SNR_WITH_EPSILON.format(name))


def rehearse(scheduler: Scheduler, counts: Iterable[int]) -> None:
    """Some settings fail on a long first step, or at the final 0. Find out now."""
    rules, own = rules_of(type(scheduler)), own_settings(scheduler)
    for steps in counts:
        if fault := _fault_in_run(copy.copy(scheduler), steps):
            usual = declared_settings(known_base(type(scheduler)))
            changed = [key for key in _SOLVER_SETTINGS if own.get(key) != usual.get(key)]
            another = _USE_SDE if rules.adds_noise else "use EulerDiscreteScheduler"
            raise ConfigError(
                f"with its settings, this {type(scheduler).__name__} {fault} in {steps} steps of "
                f"the schedule; change {' or '.join(changed) or 'the schedule'}, or {another}"
            )


def _fault_in_run(trial: Scheduler, steps: int) -> str | None:
    import torch

    sample = torch.ones(1, 3, 1, 1, device="cpu")
    has_variance = "learned" in str(own_settings(trial).get("variance_type"))
    output = sample.new_zeros(1, 6 if has_variance else 3, 1, 1)
    try:
        with torch.random.fork_rng(devices=[]):
            trial.set_timesteps(steps)
            for timestep in trial.timesteps:
                trial.scale_model_input(sample, timestep)
                sample = trial.step(output, timestep, sample).prev_sample
    except (ValueError, RuntimeError, TypeError, UnboundLocalError) as error:
        has_plain_loop = rules_of(type(trial)).levels_by  # others may need more steps or arguments
        return f"fails ({shorten(str(error), 100)})" if has_plain_loop else None
    return None if sample.isfinite().all() else "gives NaN"


def added_noise(scheduler: Scheduler, options: Data) -> str | None:
    """Why its steps add noise, if they do. `options` are those of its `step`."""
    own = own_settings(scheduler)
    if rules_of(type(scheduler)).adds_noise:
        return f"{type(scheduler).__name__} adds noise"
    for key in ("eta", "s_churn", "stochastic_sampling"):
        if value := (own | options).get(key):
            return f"{key}={value} adds noise"
    algorithm = own.get("algorithm_type", "")
    return f'algorithm_type="{algorithm}" adds noise' if algorithm.startswith("sde") else None


def obstacle_to_weights(scheduler: Scheduler, options: Data) -> str | None:
    """Why it cannot step by `step_weights`, if it cannot. `options` are those of its `step`."""
    cls = type(scheduler)
    if rules_of(cls).doubles:
        return f"{cls.__name__} calls the network twice a step"
    if own_settings(scheduler).get("thresholding"):
        return "thresholding=True rescales every denoised sample"
    if options.get("per_token_timesteps") is not None:
        return "the pipeline gives each token a level of its own"
    if cls.step is not known_base(cls).step and not is_diffusers(cls.step):
        return f"{cls.__name__} has a `step` of its own"
    return added_noise(scheduler, options)


def obstacle_in_pipeline(pipe: Pipe) -> str | None:
    """Why its loop cannot step by `step_weights`, if it cannot."""
    if is_modular(pipe) or inner_pipelines(pipe) or not is_diffusers(type(pipe).__call__):
        return None
    words = words_in(pipe.__class__)
    if "step" not in words or words & {"_step_index", "per_token_timesteps"}:
        return f"{type(pipe).__name__} does not simply call its scheduler once a step"
    return None


def refuse_weights(obstacle: str | None) -> None:
    if obstacle:
        raise ConfigError(
            f"{obstacle}, so step_weights cannot run; they run from the first step, with the "
            "default settings of DDIMScheduler, DPMSolverMultistepScheduler or "
            "FlowMatchEulerDiscreteScheduler. For other uses, fit with step_weights=False"
        )


def check_scaling(pipe: Pipe) -> None:
    """Euler and its kin hold samples as large as sigma, which the pipeline has to allow for."""
    if rules_of(type(pipe.scheduler)).family not in ("euler", "edm"):
        return
    for each in (pipe, *inner_pipelines(pipe).values()):
        words = words_in(each.__class__)
        is_known = is_diffusers(type(each).__call__) and "step" in words
        scales_noise = words & {"init_noise_sigma", "sigma_max", "add_noise"}
        if is_known and not ("scale_model_input" in words and scales_noise):
            raise ConfigError(
                f"{type(each).__name__} does not scale its samples (scale_model_input, "
                f"init_noise_sigma) as {type(pipe.scheduler).__name__} needs, so the image would "
                "be wrong; use DDIMScheduler or DPMSolverMultistepScheduler, which with "
                "solver_order=1 takes Euler's steps"
            )
