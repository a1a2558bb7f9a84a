"""Our schedules in whole pipelines."""

import copy
import inspect
import re
from collections.abc import Callable, Iterator
from functools import cache
from numbers import Integral
from types import CodeType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from schedreg._config.messages import show
from schedreg._importers.diffusers.conversion import CARRIED_KEY, carried_schedule
from schedreg._importers.toolkit import Data
from schedreg.diffusers.schedulers import (
    check_takes_levels,
    is_diffusers,
    rules_of,
    with_schedule,
)
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

Target = TypeVar("Target")

_SET_BY_SAMPLER = ("num_inference_steps", "sigmas", "timesteps", "generator", "return_dict")
_PROMPTS = ("prompt", "prompt_embeds", "class_labels", "image_embeds")
_PER_PROMPT = re.compile(
    r"(negative_)?((pooled_)?prompt(_\d|_embeds\w*|_attention_mask\w*)?|image_embeds)|class_labels"
)
_COUNTS = (
    "batch_size",
    "num_images_per_prompt",
    "num_videos_per_prompt",
    "num_waveforms_per_prompt",
)


def apply(scheduler: Target, schedule: Schedule) -> Target:
    """Make a scheduler, or a whole pipeline, run `schedule`.

    For a scheduler it returns a new one, and leaves the given one as it is. A pipeline gets a new
    scheduler, and is returned.

    A beta schedule replaces the training betas. A sigma or flow schedule replaces the sampling
    levels, and the pipeline must then be called with `num_inference_steps=schedule.steps`.
    """
    target: Any = scheduler
    if not is_pipeline(target):
        new: Target = with_schedule(target, schedule)
        return new
    old = scheduler_of(target)
    _check_scaling(target)
    applied = with_schedule(old, schedule)
    for pipe in (target, *_inner_pipelines(target).values()):
        if hasattr(pipe, "update_components"):  # a modular pipeline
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


def sampler(
    pipe: Any, seed: int = 0, batch_size: int = 16, **call_options: Any
) -> Callable[[Schedule], NDArray[np.float32]]:
    """A function from a schedule to the pipeline's samples, from the same noise every time.

    Its result has a row for each sample: latents where the pipeline can return them, or else its
    unrounded images. `call_options` go to the pipeline, and several prompts among them set the
    size of the batch. The pipeline itself is never changed.
    """
    if not is_pipeline(pipe) or hasattr(pipe, "update_components"):
        hint = "write a function that calls apply() and returns the samples"
        raise ConfigError(f"sampler takes a standard pipeline, not a {type(pipe).__name__}; {hint}")
    for name, number, least in (("seed", seed, 0), ("batch_size", batch_size, 1)):
        if isinstance(number, bool) or not isinstance(number, Integral) or number < least:
            raise ConfigError(f"must be a whole number from {least} up, got {show(number)}", name)
    check_takes_levels(scheduler_of(pipe))
    _check_scaling(pipe)
    options, rows = _batch_options(pipe, _checked_options(pipe, call_options), int(batch_size))

    def run(schedule: Schedule) -> NDArray[np.float32]:
        import torch

        if isinstance(schedule, Schedule) and schedule.kind == "beta":
            raise ConfigError("a beta schedule has no sampling levels; use it as a `model`")
        twin = apply(_quiet_copy(pipe), schedule)
        fresh = {key: v.clone() if torch.is_tensor(v) else v for key, v in options.items()}
        generator = torch.Generator().manual_seed(int(seed))
        samples = twin(num_inference_steps=schedule.steps, generator=generator, **fresh)[0]
        batch = torch.stack([torch.as_tensor(each).detach().float().cpu() for each in samples])
        if len(batch) != rows:
            hint = "pass a list with a prompt for each sample"
            raise ConfigError(f"the pipeline returned {len(batch)} samples, not {rows}; {hint}")
        return np.asarray(batch)

    return run


def is_pipeline(target: Any) -> bool:
    return hasattr(target, "scheduler") or hasattr(type(target), "components")


def scheduler_of(pipe: Any) -> Any:
    if (scheduler := getattr(pipe, "scheduler", None)) is None:
        hint = "load it, or pass the scheduler itself"
        raise ConfigError(f"this {type(pipe).__name__} has no `scheduler`; {hint}")
    return scheduler


def _inner_pipelines(pipe: Any) -> Data:
    """The stages of a combined pipeline that share its scheduler."""
    return {
        name: part
        for name, part in vars(pipe).items()
        if getattr(part, "__dict__", {}).get("scheduler") is pipe.scheduler and callable(part)
    }


def _quiet_copy(pipe: Any) -> Any:
    """A pipeline that shares the networks, and takes whatever a call writes on it."""
    twin = copy.copy(pipe)
    vars(twin).update({name: _quiet_copy(part) for name, part in _inner_pipelines(pipe).items()})
    twin._progress_bar_config = {"disable": True}
    return twin


def _check_scaling(pipe: Any) -> None:
    """Euler and its kin hold samples as large as sigma, which the pipeline has to allow for."""
    if rules_of(type(pipe.scheduler)).family not in ("euler", "edm"):
        return
    for each in (pipe, *_inner_pipelines(pipe).values()):
        words = _words_in(each.__class__)
        is_known = is_diffusers(type(each).__call__) and "step" in words
        scales_noise = words & {"init_noise_sigma", "sigma_max", "add_noise"}
        if is_known and not ("scale_model_input" in words and scales_noise):
            raise ConfigError(
                f"{type(each).__name__} does not scale its samples (scale_model_input, "
                f"init_noise_sigma) as {type(pipe.scheduler).__name__} needs, so the image would "
                "be wrong; use DDIMScheduler or DPMSolverMultistepScheduler, which with "
                "solver_order=1 takes Euler's steps"
            )


@cache
def _words_in(cls: type) -> frozenset[str]:
    """The names and strings in a pipeline's methods. No signature says what it supports."""

    def words(code: CodeType) -> Iterator[str]:
        yield from code.co_names
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from words(constant)
            else:
                yield from constant if isinstance(constant, tuple | frozenset) else [constant]

    members = (member for each in cls.__mro__ for member in vars(each).values())
    methods = (inspect.unwrap(member) for member in members if inspect.isfunction(member))
    return frozenset(word for method in methods for word in words(method.__code__))


def _checked_options(pipe: Any, options: Data) -> Data:
    for key in _SET_BY_SAMPLER:
        if key in options:
            raise ConfigError("is set by the schedule and the seed; leave it out", key)
    if options.get("output_type") == "pil":
        raise ConfigError('images are too coarse to compare; use "latent" or "np"', "output_type")
    rawest = next((each for each in ("latent", "pt") if each in _words_in(pipe.__class__)), "np")
    return {"output_type": rawest} | options


def _batch_options(pipe: Any, options: Data, batch_size: int) -> tuple[Data, int]:
    """The options that ask for a batch in the pipeline's own way, and the size of that batch."""
    parameters = inspect.signature(pipe.__call__).parameters
    count = next((name for name in _COUNTS if name in parameters), None)
    given = [options[key] for key in _PROMPTS if options.get(key) is not None]
    prompts = len(given[0]) if given and not isinstance(given[0], str) else 1
    if not prompts:
        raise ConfigError("is empty; give at least one", "prompt")
    if count in options:
        return options, prompts * options[count]
    if options.get("latents") is not None:
        batch_size = len(options["latents"])
    elif prompts > 1:
        batch_size = prompts
    rows = max(batch_size // prompts, 1) * prompts
    if count == "batch_size" or (count and not given):
        return options | {count: rows // prompts}, rows
    # Many pipelines ignore their count for ready-made embeddings, and for video.
    per_prompt = (key for key in options if _PER_PROMPT.fullmatch(key) and options[key] is not None)
    return options | {key: _repeated(options[key], rows) for key in per_prompt}, rows


def _repeated(value: Any, rows: int) -> Any:
    items = [value] if isinstance(value, str) else value
    repeats = max(rows // max(len(items), 1), 1)
    if hasattr(items, "repeat_interleave"):
        return items.repeat_interleave(repeats, dim=0)
    return [item for item in items for _ in range(repeats)]
