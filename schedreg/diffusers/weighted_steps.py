"""A step by `step_weights`, in place of a scheduler's own."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from schedreg._numbers.stepper import Stepper
from schedreg.diffusers.held_levels import Plan
from schedreg.diffusers.inspection import Scheduler, own_settings
from schedreg.errors import ConfigError

if TYPE_CHECKING:
    from torch import Tensor


def weighted_step(
    scheduler: Scheduler, plan: Plan, step: Stepper, place: int, output: Tensor, sample: Tensor
) -> tuple[Tensor, Tensor]:
    """The next sample as the class holds it, and the denoised one."""
    import torch

    level, following = plan.schedule[place : place + 2]
    if output.ndim > 1 and output.shape[1] == 2 * sample.shape[1]:  # a learned variance
        output = output[:, : sample.shape[1]]
    wide = torch.promote_types(sample.dtype, torch.float32)
    x = sample.to(wide) * _divisor(plan, level)
    slope = _slope(scheduler, plan, level, x, output.to(wide))
    denoised = x - level * slope
    if own_settings(scheduler).get("clip_sample"):
        limit = scheduler.config.clip_sample_range
        denoised = denoised.clamp(-limit, limit)
        slope = (x - denoised) / level
    x = step(place, x, slope) / _divisor(plan, following)
    return x.to(sample.dtype), denoised.to(sample.dtype)


def _divisor(plan: Plan, level: float) -> float:
    """Some classes hold data + sigma noise divided down to a variance of 1."""
    is_divided = plan.rules.family in ("discrete", "solver") and not plan.is_flow
    return math.hypot(1, level) if is_divided else 1.0


def _slope(scheduler: Scheduler, plan: Plan, level: float, x: Tensor, output: Tensor) -> Tensor:
    if plan.rules.family == "flow" or plan.is_flow:
        return -output if own_settings(scheduler).get("invert_sigmas") else output
    if plan.rules.family == "edm":
        denoised: Tensor = scheduler.precondition_outputs(x, output, level)
        return (x - denoised) / level
    match scheduler.config.prediction_type:
        case "epsilon":
            return output
        case "sample" | "original_sample":
            return (x - output) / level
        case "v_prediction":
            return x * (level / (1 + level**2)) + output / math.hypot(1, level)
    raise ConfigError('must be "epsilon", "v_prediction" or "sample"', "prediction_type")
