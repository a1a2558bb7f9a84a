"""Our configs for the flow levels that a pipeline and its scheduler run."""

import math

import numpy as np

from schedreg._config.messages import show
from schedreg._importers.diffusers.pipelines import (
    CALLED_WITH_LEVELS,
    NO_PIPELINE,
    PIPELINES,
    PipelineRules,
)
from schedreg._importers.diffusers.table_levels import Sampling, train_config, transformed
from schedreg._importers.toolkit import Data, build, curve
from schedreg.errors import ConfigError, nearest
from schedreg.maths import Array, time_shift
from schedreg.transforms import ResolutionShift

_CHOICES = (
    "give pipeline (--pipeline): the class in the model's model_index.json, such as "
    "StableDiffusion3Pipeline, FluxPipeline, Flux2Pipeline, QwenImagePipeline, ZImagePipeline or "
    "WanPipeline, or `none` for the scheduler's own grid"
)


def flow_matching(job: Sampling) -> Data:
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


def flow_solver(job: Sampling) -> Data:
    settings, pipeline = job.settings, job.pipeline.rules or NO_PIPELINE
    low, high = settings.sigma_min, settings.sigma_max
    if settings.conversion == "karras" and job.rules.flow_from_one:
        if not (low and high):
            if _sent_grid(job, pipeline):
                hint = "give sigma_min and sigma_max"
                raise ConfigError(f"{job.pipeline.name} turns Karras sigmas around; {hint}")
            table = build(train_config(settings, job.rules)).sigmas
            low, high = low or table.item(0), high or table.item(-1)
        return curve("karras", job.steps, low, high, transforms=[{"type": "to_flow"}])
    if settings.conversion:
        hint = "diffusers then reads the table's sigmas as flow levels; turn one of them off"
        message = f"cannot be imported along with {settings.conversion} sigmas: {hint}"
        raise ConfigError(message, "use_flow_sigmas")
    if job.rules.flow_from_one:
        job.notes.append("UniPC takes 1e-6 off a first level of 1, to keep its logarithm finite.")
    if job.pipeline.rules is None and settings.use_dynamic_shifting:
        job.notes.append("The shift follows Flux's formula; for another, name the pipeline.")
    return _flow(job, pipeline)


def _pipeline_rules(job: Sampling) -> PipelineRules:
    name, rules = job.pipeline.name, job.pipeline.rules
    if name in CALLED_WITH_LEVELS:
        raise ConfigError(
            f"the pipeline {name} runs the sigmas that it is called with or configured with; "
            "list them as `type: explicit_flow`"
        )
    if rules or not job.rules.takes_grid:
        return rules or NO_PIPELINE
    if name is None:
        raise ConfigError(f"this config does not fix the levels, its pipeline does; {_CHOICES}")
    meant = job.pipeline.is_named_by_user and nearest(name, PIPELINES)
    hint = f"did you mean {meant}?" if meant else f"if it acts like another, {_CHOICES}"
    raise ConfigError(f"schedreg does not know the levels of the pipeline {show(name)}; {hint}")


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
    return transformed(flow, *transforms)


def _own_grid(job: Sampling) -> Data:
    settings, lowest = job.settings, 1 / job.settings.num_train_timesteps
    even = {"type": "flow_linear", "steps": job.steps}
    if job.rules.counts_zero:
        return _even_less_one(job)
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
            return _even_less_one(job)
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


def _even_less_one(job: Sampling) -> Data:
    if job.steps == 1:
        raise ConfigError.at("steps", "must be at least 2, since diffusers counts the final 0 here")
    job.notes.append(f"Asked for {job.steps} steps, this pipeline takes {job.steps - 1}.")
    return {"type": "flow_linear", "steps": job.steps - 1}


def _listed(levels: Array) -> Data:
    return {"type": "explicit_flow", "values": levels.tolist()}


def _fixed(job: Sampling, key: str) -> Data:
    levels = job.pipeline_setting(key) or []
    if len(levels) != job.steps:
        hint = f"ask for {len(levels)} steps" if levels else "add them to its settings"
        raise ConfigError(f"{job.pipeline.name} runs only its {len(levels)} {key}; {hint}")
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
            hint = "give that as seq_len (--seq-len), and `none` as pipeline (--pipeline)"
            message = f"makes {job.pipeline.name} shift by its transformer's max_seq; {hint}"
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
