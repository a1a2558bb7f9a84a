"""Our configs for a scheduler's betas, and for the levels that it picks from them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from schedreg._config.messages import show
from schedreg._importers.diffusers.classes import ClassRules, Settings
from schedreg._importers.diffusers.pipelines import Pipeline
from schedreg._importers.toolkit import Data, build, curve
from schedreg.errors import ConfigError, suggest
from schedreg.maths import Array
from schedreg.schedule import Schedule

_USUAL_BETAS = ("linear", "scaled_linear", "squaredcos_cap_v2")


@dataclass
class Sampling:
    """A scheduler about to sample: all that decides its levels."""

    settings: Settings
    rules: ClassRules
    pipeline: Pipeline
    steps: int
    seq_len: int | None
    train: Data | None
    notes: list[str] = field(default_factory=list)

    def build(self, sample: Data) -> Schedule:
        """Build a config whose `model`, if it has one, is `train`."""
        try:
            return build(sample | {"model": self.train} if "model" in sample else sample)
        except ConfigError as error:
            raise error.under("sample") from None

    def ends(self, grid: Data, low: float | None, high: float | None) -> tuple[float, float]:
        """The bounds of a conversion: as given, or else the ends of the grid that it replaces."""
        levels = self.build(grid)
        self.notes.append(f"The bounds are the ends of a {self.steps}-step grid, and move with it.")
        return low or levels[-2], high or levels[0]

    def tokens(self) -> int:
        if self.seq_len is None:
            hint = "give seq_len (--seq-len), its token count: 4096 for Flux at 1024 x 1024"
            raise ConfigError(f"the levels depend on the size of the image; {hint}")
        return self.seq_len

    def pipeline_setting(self, key: str) -> Any:
        if self.pipeline.settings is None:
            raise ConfigError(
                f"the levels of {self.pipeline.name} depend on its own setting {key}; "
                "import the model's folder, its model_index.json or the pipeline object"
            )
        return getattr(self.pipeline.settings, key)


def train_config(settings: Settings, rules: ClassRules) -> Data:
    config = _betas(settings, rules)
    transforms: list[Data] = []
    if settings.snr_shift_scale != 1:
        transforms.append({"type": "shift", "snr_divisor": settings.snr_shift_scale})
    if settings.rescale_betas_zero_snr:
        transforms.append({"type": "zero_terminal_snr"})
    config = transformed(config, *transforms)
    try:
        build(config)
    except ConfigError as error:
        raise error.under("train") from None
    return config


def transformed(config: Data, *transforms: Data) -> Data:
    return config | {"transforms": list(transforms)} if transforms else config


def _betas(settings: Settings, rules: ClassRules) -> Data:
    steps, name = settings.num_train_timesteps, settings.beta_schedule
    if (betas := settings.trained_betas) is not None:
        if len(betas) != steps:
            message = f"lists {len(betas)} betas, but num_train_timesteps is {steps}"
            raise ConfigError(f"{message}; make them agree", "trained_betas")
        return {"type": "explicit_betas", "values": betas}
    if name not in (*_USUAL_BETAS, *rules.own_betas):
        hint = suggest(name, (*_USUAL_BETAS, *rules.own_betas))
        raise ConfigError(f"this class has no {show(name)} betas; {hint}", "beta_schedule")
    ends = {"beta_start": settings.beta_start, "beta_end": settings.beta_end}
    curves: dict[str, Data] = {
        "linear": {"type": "linear", **ends},
        "scaled_linear": {"type": "scaled_linear", **ends},
        "squaredcos_cap_v2": {"type": "cosine"},
        "sigmoid": {"type": "sigmoid", **ends, "normalize": False, "decimals": None},
        "laplace": {"type": "alpha_bar_laplace", "power": 0.5},
        "exp": {"type": "linear", **dict.fromkeys(ends, -math.expm1(-12 / steps))},
    }
    return {"type": curves[name]["type"], "steps": steps} | curves[name]


def from_table(job: Sampling) -> Data:
    has_sigmas = job.rules.family in ("euler", "solver")
    if has_sigmas and job.settings.rescale_betas_zero_snr and _top_sigma(job) > 4096:
        job.notes.append(
            "diffusers' top sigma, 4096, lies below its neighbour for these betas; "
            "here the table keeps rising."
        )
    conversion = job.settings.conversion
    return _converted(job, conversion) if conversion else _spaced(job)


def _converted(job: Sampling, conversion: str) -> Data:
    settings, rules = job.settings, job.rules
    reads_bounds = (
        rules.karras_has_bounds if conversion == "karras" else not settings.use_lu_lambdas
    )
    low, high = (settings.sigma_min, settings.sigma_max) if reads_bounds else (None, None)
    spans_grid = rules.family == "euler" and settings.interpolation_type == "linear"
    if spans_grid and settings.timestep_spacing != "linspace" and not (low and high):
        if job.steps == 1 and not high:
            return _spaced(job)
        low, high = job.ends(_spaced(job), low, high)
    if settings.is_continuous and low and high:
        return curve(conversion, job.steps, low, high)
    if rules.family == "solver":
        job.notes.append("diffusers makes these timesteps whole before the network sees them.")
    return curve(conversion, job.steps, low, high, model="train")


def _spaced(job: Sampling) -> Data:
    settings, family = job.settings, job.rules.family
    if settings.interpolation_type == "log_linear":
        hint = "it makes one level too many; use the exponential type, or use_exponential_sigmas"
        raise ConfigError(f"log_linear cannot be imported: {hint}", "interpolation_type")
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


def _clip(job: Sampling) -> Data:
    """`lambda_min_clipped` drops the noisiest entries of the table."""
    clip = job.settings.lambda_min_clipped
    if clip == -math.inf or -clip >= math.log(_top_sigma(job)):
        return {}
    if job.settings.timestep_spacing == "trailing":
        hint = "diffusers then runs another number of steps; use linspace or leading spacing"
        raise ConfigError(f"cannot be imported with trailing: {hint}", "lambda_min_clipped")
    return {"sigma_max": math.exp(-clip)}


def _settle_ties(job: Sampling, grid: Data) -> Data:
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


def _float_grid(job: Sampling, top: float) -> Array:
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


def _top_sigma(job: Sampling) -> float:
    assert job.train is not None  # every class with a table has betas
    return float(build(job.train).sigmas[-1])
