"""Sampling configs for the classes that read their levels from a table of betas."""

import math

import numpy as np

from schedreg.diffusers.job import Data, Job, build
from schedreg.errors import ConfigError
from schedreg.maths import Array


def table_sample(job: Job) -> Data:
    has_sigmas = job.rules.family in ("euler", "solver")
    if has_sigmas and job.settings.rescale_betas_zero_snr and _top_sigma(job) > 4096:
        job.notes.append(
            "diffusers' top sigma, 4096, lies below its neighbour for these betas; "
            "here the table keeps rising."
        )
    conversion = job.settings.conversion
    return _converted(job, conversion) if conversion else _grid(job)


def _converted(job: Job, conversion: str) -> Data:
    settings, rules = job.settings, job.rules
    reads_bounds = (
        rules.karras_has_bounds if conversion == "karras" else not settings.use_lu_lambdas
    )
    low, high = (settings.sigma_min, settings.sigma_max) if reads_bounds else (None, None)
    spans_grid = rules.family == "euler" and settings.interpolation_type == "linear"
    if spans_grid and settings.timestep_spacing != "linspace" and not (low and high):
        if job.steps == 1 and not high:
            return _grid(job)
        low, high = job.ends(_grid(job), low, high)
    if settings.is_continuous and low and high:
        return job.curve(conversion, low, high)
    if rules.family == "solver":
        job.notes.append("diffusers makes these timesteps whole before the network sees them.")
    return job.curve(conversion, low, high, model="train")


def _grid(job: Job) -> Data:
    settings, family = job.settings, job.rules.family
    if settings.interpolation_type == "log_linear":
        mend = "it makes one level too many; use the exponential type, or use_exponential_sigmas"
        raise ConfigError(f"log_linear cannot be imported: {mend}", "interpolation_type")
    spacing = "trailing" if family == "lcm" else settings.timestep_spacing
    grid: Data = {"type": "timestep_spacing", "steps": job.steps, "spacing": spacing}
    if family == "solver" and spacing != "trailing":
        grid["endpoint"] = False
    if family == "lcm":
        grid |= {"rounding": "ceil", "grid_steps": settings.original_inference_steps}
    elif spacing == "leading":
        grid |= {"offset": settings.steps_offset} if settings.steps_offset else {}
    elif (family, spacing) == ("euler", "linspace"):
        grid["interpolation"] = "linear"
    else:
        grid["rounding"] = "nearest"
    if job.steps == 1 and spacing == "linspace" and family != "solver":
        job.notes.append("In one step diffusers starts at the cleanest level; this does not.")
    grid |= {**_clip(job), "model": "train"}
    return _settle_ties(job, grid) if "rounding" in grid and job.steps > 1 else grid


def _clip(job: Job) -> Data:
    """`lambda_min_clipped` drops the noisiest entries of the table."""
    clip = job.settings.lambda_min_clipped
    if clip == -math.inf or -clip >= math.log(_top_sigma(job)):
        return {}
    if job.settings.timestep_spacing == "trailing":
        mend = "diffusers then runs another number of steps; use linspace or leading spacing"
        raise ConfigError(f"cannot be imported with trailing: {mend}", "lambda_min_clipped")
    return {"sigma_max": math.exp(-clip)}


def _settle_ties(job: Job, grid: Data) -> Data:
    """Our grids are exact. diffusers' are in floats, where a tie may fall the other way."""
    exact = job.build(grid).timesteps.round()
    floating = _float_grid(job, top=exact[0])
    if np.array_equal(floating, exact):
        return grid
    if job.settings.timestep_spacing == "trailing":  # a bug, which can even add a timestep of -1
        job.notes.append(
            f"At {job.steps} trailing steps, float error moves or adds a timestep in diffusers; "
            "this is the exact grid."
        )
        return grid
    job.notes.append(
        f"At {job.steps} steps diffusers settles a tie unlike timestep_spacing's exact grid, "
        "so its timesteps are listed."
    )
    timesteps = floating.astype(int).tolist()
    return {"type": "explicit_sigmas", "at_timesteps": timesteps, "model": "train"}


def _float_grid(job: Job, top: float) -> Array:
    size, steps = job.settings.num_train_timesteps, job.steps
    grid: Array
    if job.rules.family == "lcm":
        coarse = job.settings.original_inference_steps
        skipped = np.floor(np.linspace(0, coarse, steps, endpoint=False))
        grid = (coarse - skipped) * (size // coarse) - 1
    elif job.settings.timestep_spacing == "trailing":
        grid = np.arange(size, 0, -size / steps).round() - 1
    else:
        grid = np.linspace(0, top, steps + (job.rules.family == "solver")).round()[::-1][:steps]
    return grid


def _top_sigma(job: Job) -> float:
    return float(build(job.train).sigmas[-1])
