"""Our configs for a scheduler's settings, with notes on what they leave out."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from schedreg._config.messages import show
from schedreg._importers.toolkit import Data, build, curve
from schedreg.diffusers.catalogue import (
    CALLED_WITH_LEVELS,
    LOG_SIGMA_NOTE,
    NO_PIPELINE,
    PIPELINES,
    ClassRules,
    PipelineRules,
    PipelineSettings,
    Settings,
)
from schedreg.errors import ConfigError, nearest, suggest
from schedreg.maths import Array, time_shift
from schedreg.schedule import Schedule
from schedreg.transforms import ResolutionShift

_USUAL_BETAS = ("linear", "scaled_linear", "squaredcos_cap_v2")
_CHOICES = (
    "give pipeline (--pipeline): the class in the model's model_index.json, such as "
    "StableDiffusion3Pipeline, FluxPipeline, Flux2Pipeline, QwenImagePipeline, ZImagePipeline or "
    "WanPipeline, or `none` for the scheduler's own grid"
)


class Pipeline(NamedTuple):
    """The pipeline that runs a scheduler, as far as it is known."""

    name: str | None = None
    settings: PipelineSettings | None = None
    is_named_by_user: bool = False

    @property
    def rules(self) -> PipelineRules | None:
        name = self.name or ""
        return NO_PIPELINE if name.lower() == "none" else PIPELINES.get(name)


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
            mend = "give seq_len (--seq-len), its token count: 4096 for Flux at 1024 x 1024"
            raise ConfigError(f"the levels depend on the size of the image; {mend}")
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
    config = _transformed(config, *transforms)
    try:
        build(config)
    except ConfigError as error:
        raise error.under("train") from None
    return config


def sample_config(job: Sampling) -> Data:
    settings, rules = job.settings, job.rules
    if rules.family == "edm":
        sample = curve(settings.sigma_schedule, job.steps, settings.sigma_min, settings.sigma_max)
        sample |= {"rho": settings.rho} if sample["type"] == "karras" else {}
    elif rules.family == "flow":
        sample = _flow_matching(job)
    else:
        sample = _flow_solver(job) if settings.use_flow_sigmas else _from_table(job)
    if note := LOG_SIGMA_NOTE if settings.is_continuous else rules.note:
        job.notes.append(note)
    if settings.final_sigmas_type != "zero" or not rules.reaches_zero:
        job.notes.append(
            "This solver stops at a small sigma; a non-zero end is no part of a schedule, "
            "which always ends in 0."
        )
    return sample


def _transformed(config: Data, *transforms: Data) -> Data:
    return config | {"transforms": list(transforms)} if transforms else config


# ---- Betas, and the levels that are picked from them


def _betas(settings: Settings, rules: ClassRules) -> Data:
    steps, name = settings.num_train_timesteps, settings.beta_schedule
    if (betas := settings.trained_betas) is not None:
        if len(betas) != steps:
            message = f"lists {len(betas)} betas, but num_train_timesteps is {steps}"
            raise ConfigError(f"{message}; make them agree", "trained_betas")
        return {"type": "explicit_betas", "values": betas}
    if name not in (*_USUAL_BETAS, *rules.own_betas):
        mend = suggest(name, (*_USUAL_BETAS, *rules.own_betas))
        raise ConfigError(f"this class has no {show(name)} betas; {mend}", "beta_schedule")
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


def _from_table(job: Sampling) -> Data:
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


def _clip(job: Sampling) -> Data:
    """`lambda_min_clipped` drops the noisiest entries of the table."""
    clip = job.settings.lambda_min_clipped
    if clip == -math.inf or -clip >= math.log(_top_sigma(job)):
        return {}
    if job.settings.timestep_spacing == "trailing":
        mend = "diffusers then runs another number of steps; use linspace or leading spacing"
        raise ConfigError(f"cannot be imported with trailing: {mend}", "lambda_min_clipped")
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
    return float(build(job.train).sigmas[-1])


# ---- Flow levels


def _flow_matching(job: Sampling) -> Data:
    settings = job.settings
    low, high, conversion = settings.sigma_min, settings.sigma_max, settings.conversion
    if settings.invert_sigmas:
        job.notes.append("With invert_sigmas, diffusers holds 1 - level for each of these levels.")
    if not (conversion and low and high):
        flow = _flow(job, _pipeline_rules(job))
        if not conversion:
            return flow
        low, high = job.ends(flow, low, high)
    if high > 1:
        job.notes.append("These levels pass 1, so they are sigmas, as Cosmos reads them.")
        return curve(conversion, job.steps, low, high)
    to_flow = {"type": "to_flow", "mapping": "identity"}
    return curve(conversion, job.steps, low, high, transforms=[to_flow])


def _flow_solver(job: Sampling) -> Data:
    settings, pipeline = job.settings, job.pipeline.rules or NO_PIPELINE
    low, high = settings.sigma_min, settings.sigma_max
    if settings.conversion == "karras" and job.rules.flow_from_one:
        if not (low and high):
            if _sent_grid(job, pipeline):
                mend = "give sigma_min and sigma_max"
                raise ConfigError(f"{job.pipeline.name} turns Karras sigmas around; {mend}")
            table = build(train_config(settings, job.rules)).sigmas
            low, high = low or table.item(0), high or table.item(-1)
        return curve("karras", job.steps, low, high, transforms=[{"type": "to_flow"}])
    if settings.conversion:
        mend = "diffusers then reads the table's sigmas as flow levels; turn one of them off"
        message = f"cannot be imported along with {settings.conversion} sigmas: {mend}"
        raise ConfigError(message, "use_flow_sigmas")
    if job.rules.flow_from_one:
        job.notes.append("UniPC takes 1e-6 off a first level of 1, to keep its logarithm finite.")
    if job.pipeline.rules is None and settings.use_dynamic_shifting:
        job.notes.append("The shift follows Flux's formula; for another, name the pipeline.")
    return _flow(job, pipeline)


def _pipeline_rules(job: Sampling) -> PipelineRules:
    name, rules = job.pipeline.name, job.pipeline.rules
    if rules or not job.rules.takes_grid:
        return rules or NO_PIPELINE
    if name is None:
        raise ConfigError(f"this config does not fix the levels, its pipeline does; {_CHOICES}")
    if name in CALLED_WITH_LEVELS:
        mend = "list them as `type: explicit_flow`"
        raise ConfigError(f"the pipeline {name} runs the sigmas that it is called with; {mend}")
    meant = job.pipeline.is_named_by_user and nearest(name, PIPELINES)
    mend = f"did you mean {meant}?" if meant else f"if it acts like another, {_CHOICES}"
    raise ConfigError(f"schedreg does not know the levels of the pipeline {show(name)}; {mend}")


def _flow(job: Sampling, pipeline: PipelineRules) -> Data:
    """A grid with its fixed or dynamic shift, and its stretch."""
    settings = job.settings
    flow = _sent_grid(job, pipeline) or _own_grid(job)
    factor = settings.flow_shift if job.rules.family == "solver" else settings.shift
    transforms = []
    if settings.use_dynamic_shifting:
        transforms.append(_dynamic_shift(job, pipeline))
    elif factor != 1 and flow["type"] == "flow_linear":
        flow["shift"] = factor * flow.get("shift", 1)
    elif factor != 1:
        transforms.append({"type": "shift", "factor": factor})
    if settings.shift_terminal:
        transforms.append({"type": "shift_terminal", "terminal": settings.shift_terminal})
    if pipeline.note:
        job.notes.append(pipeline.note)
    if pipeline is not NO_PIPELINE:
        job.notes.insert(0, f"`sample` is what {job.pipeline.name} runs.")
    return _transformed(flow, *transforms)


def _own_grid(job: Sampling) -> Data:
    settings, lowest = job.settings, 1 / job.settings.num_train_timesteps
    even = {"type": "flow_linear", "steps": job.steps}
    if job.rules.family == "solver":
        return even | ({"end": lowest} if job.rules.flow_from_one else {"start": 1 - lowest})
    if not settings.use_dynamic_shifting:  # shifted here, and then once more with the rest
        lowest = time_shift(np.array([lowest]), settings.shift).item()
    return even | {"end": lowest, "endpoint": True}


def _sent_grid(job: Sampling, pipeline: PipelineRules) -> Data | None:
    """The levels that the pipeline passes to its scheduler, if it passes any."""
    if pipeline.spares_solvers and job.rules.family == "solver":
        return None
    grid = _grid_of(job, pipeline)
    if grid and not job.rules.takes_grid:
        raise ConfigError(
            f"{job.pipeline.name} passes its scheduler levels, which this class does not take; "
            "for the scheduler's own grid, give `none` as pipeline (--pipeline)"
        )
    return grid


def _grid_of(job: Sampling, pipeline: PipelineRules) -> Data | None:
    steps, size = job.steps, job.settings.num_train_timesteps
    even = {"type": "flow_linear", "steps": steps}
    match pipeline.grid:
        case "own":
            return None
        case "even":
            return even
        case "even_less_one":
            job.notes.append(f"Asked for {steps} steps, this pipeline takes {steps - 1}.")
            return even | {"steps": steps - 1}
        case "ace_step":
            return even | {"shift": 3.0}
        case "bria" if job.settings.use_dynamic_shifting:
            return even
        case "bria":
            return _listed((size - np.floor(np.linspace(0, size - 1, steps))) / size)
        case "cogview4":
            return _listed(np.floor(np.linspace(size, 1, steps)) / size)
        case "glm":
            return _listed(np.floor(np.linspace(size, 1, steps + 1)[:-1]) / size)
        case "cosmos2":
            raise ConfigError(f"must be true in {job.pipeline.name}", "use_karras_sigmas")
        case "cosmos3":
            is_sent = job.pipeline_setting("use_native_flow_schedule")
            return even | {"start": 1 - 1 / size} if is_sent else None
        case "distilled_sigmas":
            return _fixed(job, "distilled_sigmas")
        case "sample_sigmas":
            return _fixed(job, "sample_sigmas") if job.pipeline_setting("sample_sigmas") else even
        case "ideogram4":
            return _logit_normal(job, mu=0.0, std=1.5, alpha=0.5)
        case "ideogram46":
            return _logit_normal(job, *map(job.pipeline_setting, ("mu", "std", "alpha")))
        case "linear_quadratic":
            return {"type": "flow_linear_quadratic", "steps": steps}
        case "stable_audio":
            return {"type": "flow_logit_linear", "steps": steps}


def _listed(levels: Array) -> Data:
    return {"type": "explicit_flow", "values": levels.tolist()}


def _fixed(job: Sampling, key: str) -> Data:
    levels = job.pipeline_setting(key) or []
    if len(levels) != job.steps:
        mend = f"ask for {len(levels)} steps" if levels else "add them to its settings"
        raise ConfigError(f"{job.pipeline.name} runs only its {len(levels)} {key}; {mend}")
    return _listed(np.array(levels))


def _logit_normal(job: Sampling, mu: float, std: float, alpha: float) -> Data:
    mean = mu + alpha * math.log(job.tokens() / 1024)  # the tokens of 512 x 512
    return {"type": "flow_logit_normal", "steps": job.steps, "mu": mean, "std": std}


def _dynamic_shift(job: Sampling, pipeline: PipelineRules) -> Data:
    rule = pipeline.mu
    if rule == "krea2":
        rule = 1.15 if job.pipeline_setting("is_distilled") else "line"
    is_exponential = job.settings.time_shift_type == "exponential"
    match rule:
        case None:
            message = f"{job.pipeline.name} gives its scheduler no mu to shift by; turn it off"
            raise ConfigError(message, "use_dynamic_shifting")
        case "hidream":
            mend = "give that as seq_len (--seq-len), and `none` as pipeline (--pipeline)"
            message = f"makes {job.pipeline.name} shift by its transformer's max_seq; {mend}"
            raise ConfigError(message, "use_dynamic_shifting")
        case "line" | "flux2" | "capped_line":
            shift = _resolution_shift(job, is_flux2=rule == "flux2")
            if is_exponential and rule != "capped_line":
                return shift
            job.build({"type": "flow_linear", "steps": 1, "transforms": [shift]})  # for its errors
            mu = ResolutionShift.model_validate(shift).mu(job.steps)
            mu = min(mu, math.log(7)) if rule == "capped_line" else mu
        case "cogview4":
            if not (base := job.settings.base_image_seq_len):
                raise ConfigError("must be above 0 in this pipeline", "base_image_seq_len")
            mu = job.settings.base_shift + job.settings.max_shift * math.sqrt(job.tokens() / base)
        case "root":
            mu = math.sqrt(job.tokens() / 256)
        case _:
            mu = rule
    return {"type": "shift", "mu" if is_exponential else "factor": mu}


def _resolution_shift(job: Sampling, is_flux2: bool) -> Data:
    shift = {"type": "resolution_shift", "seq_len": job.tokens()}
    if is_flux2:
        return shift | {"rule": "flux2"}
    return shift | {
        "base_seq_len": job.settings.base_image_seq_len,
        "max_seq_len": job.settings.max_image_seq_len,
        "base_shift": job.settings.base_shift,
        "max_shift": job.settings.max_shift,
    }
