"""Our schedules in schedulers and whole pipelines."""

from typing import TypeVar

from schedreg._importers.diffusers.conversion import CARRIED_KEY, carried_schedule
from schedreg._numbers.columns import STEP_WEIGHTS
from schedreg.diffusers.inspection import (
    Pipe,
    inner_pipelines,
    is_modular,
    is_pipeline,
    scheduler_of,
)
from schedreg.diffusers.refusals import check_scaling, obstacle_in_pipeline, refuse_weights
from schedreg.diffusers.schedulers import with_schedule
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

Target = TypeVar("Target")


def apply(scheduler: Target, schedule: Schedule) -> Target:
    """Make a scheduler, or a whole pipeline, run `schedule`.

    For a scheduler it returns a new one, and leaves the given one as it is. A pipeline gets a new
    scheduler, and is returned.

    A beta schedule replaces the training betas. A sigma or flow schedule replaces the sampling
    levels, and the pipeline must then be called with `num_inference_steps=schedule.steps`. Its
    `step_weights`, if it has them, replace the scheduler's own steps.
    """
    target: Pipe = scheduler
    if not is_pipeline(target):
        new: Target = with_schedule(target, schedule)
        return new
    old = scheduler_of(target)
    check_scaling(target)
    applied = with_schedule(old, schedule)
    if STEP_WEIGHTS in schedule.columns:
        refuse_weights(obstacle_in_pipeline(target))
    for pipe in (target, *inner_pipelines(target).values()):
        if is_modular(pipe):
            pipe.update_components(scheduler=applied)
        else:
            pipe.scheduler = applied
    return scheduler


def restore(scheduler: Target) -> Target:
    """Apply again the schedule that the config of a scheduler, or of a pipeline's, carries.

    A scheduler that one of diffusers' own classes made from such a config needs it.
    """
    holder = scheduler_of(scheduler) if is_pipeline(scheduler) else scheduler
    carried = getattr(holder, "config", {}).get(CARRIED_KEY)
    if carried is None:
        raise ConfigError("this scheduler carries no schedule; give it one with apply()")
    return apply(scheduler, carried_schedule(carried))
