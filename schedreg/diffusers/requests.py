"""What a pipeline asks of its scheduler, set against the schedule that was applied."""

import math
from collections.abc import Iterator

from schedreg._importers.toolkit import Data
from schedreg.diffusers.held_levels import Plan
from schedreg.diffusers.inspection import Scheduler
from schedreg.errors import ConfigError, warn
from schedreg.transforms.shifts import ResolutionShift

_PURE_NOISE = 0.99
"""A flow grid that starts above this is taken to start from noise alone."""
_CUTS = ("denoise", "rescale")
_SHORT_AND_LONG = (1, 100_000)
_MU_TOLERANCE = 1e-5
"""Less than one token makes in Flux."""


def check_request(scheduler: Scheduler, plan: Plan, count: int | None, sent: Data) -> None:
    schedule, grid = plan.schedule, sent.get("sigmas", sent.get("timesteps"))
    pipelines_send_grids = plan.is_flow or plan.rules.family in ("edm", "flow")
    if grid is not None and not pipelines_send_grids:
        raise ConfigError("this scheduler runs a fixed schedule; pass no sigmas or timesteps")
    asked, steps = count if grid is None else len(grid), schedule.steps
    if asked not in (None, steps):
        raise ConfigError(
            f"the pipeline asks for {asked} steps, but the applied schedule has {steps}; "
            f"pass num_inference_steps={steps}, or apply a schedule of {asked} steps"
        )
    if grid is not None and plan.is_flow:
        start = float(grid[0]) / (1 if "sigmas" in sent else scheduler.config.num_train_timesteps)
        if 0 < start < _PURE_NOISE and not math.isclose(start, schedule[0], rel_tol=1e-3):
            raise ConfigError(
                f"the pipeline starts at the level {start:.4g}, but the applied schedule at "
                f"{schedule[0]:.4g}; apply a schedule that starts at {start:.4g}"
            )
    if "mu" in sent:
        _warn_of_other_size(plan, float(sent["mu"]))


def check_start(plan: Plan, place: int) -> None:
    """Image-to-image pipelines skip steps even by default."""
    transforms = plan.schedule.config.get("transforms", ()) if place else ()
    if cuts := [each["type"] for each in transforms if each["type"] in _CUTS]:
        raise ConfigError(
            f"the applied schedule already starts part-way ({cuts[0]}), and the pipeline would "
            "skip more of it; pass strength=1, or apply the whole schedule"
        )


def _warn_of_other_size(plan: Plan, mu: float) -> None:
    steps = plan.schedule.steps
    for transform in plan.schedule.config.get("transforms", ()):
        if transform["type"] != "resolution_shift":
            continue
        shift = ResolutionShift.model_validate(transform)
        if abs(shift.mu(steps) - mu) > _MU_TOLERANCE:
            seq_len = next(_lengths_with(mu, shift, steps), "the image's token count")
            warn(
                f"the applied schedule is shifted for seq_len={shift.seq_len} "
                f"(mu {shift.mu(steps):.4g}), but the pipeline would shift this image by "
                f"mu {mu:.4g}; build the schedule with seq_len={seq_len}"
            )


def _lengths_with(mu: float, shift: ResolutionShift, steps: int) -> Iterator[int]:
    """Token counts that give `mu`. Each rule is one straight line, or one from each end."""

    def mu_at(seq_len: int) -> float:
        return shift.model_copy(update={"seq_len": seq_len}).mu(steps)

    for end in _SHORT_AND_LONG:
        if slope := mu_at(end + 1) - mu_at(end):
            seq_len = round(end + (mu - mu_at(end)) / slope)
            if seq_len > 0 and abs(mu_at(seq_len) - mu) <= _MU_TOLERANCE:
                yield seq_len
