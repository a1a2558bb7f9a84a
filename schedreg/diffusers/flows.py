"""Sampling configs for flow-matching Euler, and for solvers in their flow mode."""

import numpy as np

from schedreg.diffusers.betas import train_config
from schedreg.diffusers.job import Data, Job, build
from schedreg.errors import ConfigError
from schedreg.maths import time_shift
from schedreg.transforms import ResolutionShift

_OWN_GRID = (
    "This is the scheduler's own grid, as SD3 runs it. Flux, Qwen-Image and others pass in an "
    "even grid from 1 to 1/N: for that, import with --seq-len."
)
_PIPELINE_GRID = "This is the even grid from 1 to 1/N that Flux's pipeline passes in."


def flow_match_sample(job: Job) -> Data:
    settings = job.settings
    if settings.invert_sigmas:
        mend = "schedules here fall; import it without, and take 1 - level"
        raise ConfigError(f"cannot be imported: {mend}", "invert_sigmas")
    if not (settings.conversion and settings.sigma_min and settings.sigma_max):
        job.notes.append(_OWN_GRID if job.seq_len is None else _PIPELINE_GRID)
    grid: Data = {}
    if job.seq_len is None:  # its lower end is shifted here, and then once more with the rest
        lowest = time_shift(np.array([1 / settings.num_train_timesteps]), settings.shift)
        grid = {"end": lowest.item(), "endpoint": True}
    flow = _shifted(job, grid, settings.shift)
    if not settings.conversion:
        return flow
    low, high = job.ends(flow, settings.sigma_min, settings.sigma_max)
    if high > 1:
        job.notes.append("These levels pass 1, so they are sigmas, as Cosmos reads them.")
        return job.curve(settings.conversion, low, high)
    to_flow = {"type": "to_flow", "mapping": "identity"}
    return job.curve(settings.conversion, low, high, transforms=[to_flow])


def solver_flow_sample(job: Job) -> Data:
    settings, lowest = job.settings, 1 / job.settings.num_train_timesteps
    if settings.conversion == "karras" and job.rules.flow_from_one:
        table = build(train_config(settings, job.rules)).sigmas
        low, high = settings.sigma_min or table.item(0), settings.sigma_max or table.item(-1)
        return job.curve("karras", low, high, transforms=[{"type": "to_flow"}])
    if settings.conversion:
        mend = "diffusers then reads the table's sigmas as flow levels; turn one of them off"
        message = f"cannot be imported along with {settings.conversion} sigmas: {mend}"
        raise ConfigError(message, "use_flow_sigmas")
    if not job.rules.flow_from_one:
        return _shifted(job, {"start": 1 - lowest}, settings.flow_shift)
    job.notes.append("UniPC takes 1e-6 off the first level, to keep its logarithm finite.")
    return _shifted(job, {"end": lowest}, settings.flow_shift)


def _shifted(job: Job, grid: Data, factor: float) -> Data:
    """An even grid with its fixed or dynamic shift, and its stretch."""
    flow, transforms = {"type": "flow_linear", "steps": job.steps, **grid}, []
    if job.settings.use_dynamic_shifting:
        transforms.append(_dynamic_shift(job))
    elif factor != 1:
        flow["shift"] = factor
    if job.settings.shift_terminal:
        transforms.append({"type": "shift_terminal", "terminal": job.settings.shift_terminal})
    return flow | {"transforms": transforms} if transforms else flow


def _dynamic_shift(job: Job) -> Data:
    settings = job.settings
    if job.seq_len is None:
        mend = "give seq_len (--seq-len), which for Flux is 4096 at 1024 x 1024"
        raise ConfigError(f"makes the shift depend on the image; {mend}", "use_dynamic_shifting")
    job.notes.append("Flux 2 finds its shift by another formula: for it, use `rule: flux2`.")
    shift = {
        "type": "resolution_shift",
        "seq_len": job.seq_len,
        "base_seq_len": settings.base_image_seq_len,
        "max_seq_len": settings.max_image_seq_len,
        "base_shift": settings.base_shift,
        "max_shift": settings.max_shift,
    }
    if settings.time_shift_type == "exponential":
        return shift
    job.build({"type": "flow_linear", "steps": 1, "transforms": [shift]})  # for its errors
    return {"type": "shift", "factor": ResolutionShift.model_validate(shift).mu(job.steps)}
