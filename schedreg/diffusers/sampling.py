"""A pipeline as a function from a schedule to samples."""

import copy
import re
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schedreg._config.messages import show
from schedreg._importers.toolkit import Data
from schedreg._kinds import KINDS
from schedreg.diffusers import refusals
from schedreg.diffusers.applying import apply
from schedreg.diffusers.inspection import (
    Pipe,
    call_parameters,
    inner_pipelines,
    is_modular,
    is_pipeline,
    output_types,
    parameters_of,
    scheduler_of,
    words_in,
)
from schedreg.errors import ConfigError, suggest
from schedreg.schedule import Schedule

_SEED_STRIDE = 1_000_003
"""From one sample's seed to the next, so that nearby seeds share no noise."""
_SET_BY_SAMPLER = ("num_inference_steps", "sigmas", "timesteps", "generator", "return_dict")
_PROMPTS = ("prompt", "prompt_embeds", "class_labels", "image_embeds")
_PER_SAMPLE = re.compile(
    r"(negative_)?(pooled_|generated_)?prompt(_\d|_embeds\w*|_attention_mask\w*)?"
    r"|(negative_)?(image_embeds|(encoder_)?attention_mask)"
    r"|(audio_|image_|masked_image_)?latents|class_labels"
)
_COUNTS = (
    "batch_size",
    "num_images_per_prompt",
    "num_videos_per_prompt",
    "num_waveforms_per_prompt",
)
_MEDIA = re.compile(r"(?!ip_adapter)(\w+_)?(image|video|mask)")


def sampler(
    pipe: Pipe,
    seed: int = 0,
    batch_size: int = 16,
    *,
    chunk_size: int | None = None,
    **call_options: Any,
) -> "Sampler":
    """A function from a schedule to the pipeline's samples, from the same noise every time.

    Its result has a row for each sample: latents where the pipeline can return them, or else its
    unrounded images. `call_options` go to the pipeline, and several prompts among them set the
    size of the batch. One call of the pipeline makes at most `chunk_size` samples: by default 1 if
    it takes a prompt or an image, and else all. The pipeline itself is never changed.
    """
    if not is_pipeline(pipe) or is_modular(pipe):
        hint = "write a function that calls apply() and returns the samples"
        raise ConfigError(f"sampler takes a standard pipeline, not a {type(pipe).__name__}; {hint}")
    refusals.check_takes_levels(scheduler_of(pipe))
    refusals.check_scaling(pipe)
    options = _checked_options(pipe, call_options)
    rows = _count_rows(options, _whole("batch_size", batch_size, least=1))
    if chunk_size is None:
        is_large = call_parameters(pipe).keys() & {"prompt", "prompt_embeds", "image"}
        chunk_size = 1 if is_large else rows
    chunk_size = _whole("chunk_size", chunk_size, least=1)
    if _media(options):  # pipelines disagree on what a list of images means
        chunk_size = 1
    chunks = [range(rows)[start : start + chunk_size] for start in range(0, rows, chunk_size)]
    calls = {chunk: _chunk_options(pipe, options, chunk, rows) for chunk in chunks}
    return Sampler(pipe, _whole("seed", seed, least=0), calls)


class Sampler:
    """Call it with a schedule. Get one from `sampler`."""

    def __init__(self, pipe: Pipe, seed: int, calls: dict[range, Data]) -> None:
        """`calls` has the pipeline's options for each chunk of rows."""
        self._pipe, self._seed, self._calls = pipe, seed, calls
        self._options = call_parameters(pipe) | next(iter(calls.values()))

    @property
    def adds_noise(self) -> str | None:
        """Why its steps add noise, if they do."""
        scheduler = self._pipe.scheduler
        takes_eta = "eta" in parameters_of(type(scheduler).step)
        return refusals.added_noise(scheduler, {"eta": takes_eta and self._options.get("eta")})

    @property
    def takes_step_weights(self) -> bool:
        """Whether it can run a schedule that has them."""
        strength = self._options.get("strength")
        starts_part_way = strength not in (None, 1) or self._options.get("denoising_start")
        return not (
            starts_part_way
            or self.adds_noise
            or refusals.obstacle_to_weights(self._pipe.scheduler, {})
            or refusals.obstacle_in_pipeline(self._pipe)
        )

    def __call__(self, schedule: Schedule) -> NDArray[np.float32]:
        if isinstance(schedule, Schedule) and KINDS[schedule.kind].is_model:
            raise ConfigError("a beta schedule has no sampling levels; use it as a `model`")
        twin = apply(_quiet_copy(self._pipe), schedule)
        samples = np.empty(0, np.float32)
        for chunk in self._calls:
            batch = self._sample(twin, schedule.steps, chunk)
            if chunk.start == 0:  # joining the chunks at the end would hold them all twice
                samples = np.empty((sum(map(len, self._calls)), *batch.shape[1:]), np.float32)
            samples[chunk.start : chunk.stop] = batch
        return samples

    def _sample(self, twin: Pipe, steps: int, chunk: range) -> NDArray[np.float32]:
        import torch

        given = self._calls[chunk].items()
        fresh = {key: value.clone() if torch.is_tensor(value) else value for key, value in given}
        seeded = [torch.Generator().manual_seed(self._seed + row * _SEED_STRIDE) for row in chunk]
        generator = seeded if len(chunk) > 1 else seeded[0]
        samples = twin(num_inference_steps=steps, generator=generator, **fresh)[0]
        batch = torch.stack([torch.as_tensor(each).detach().float().cpu() for each in samples])
        if len(batch) != len(chunk):
            raise ConfigError(
                f"the pipeline returned {len(batch)} samples, not {len(chunk)}; "
                "pass a list with a prompt for each sample"
            )
        return np.asarray(batch)


def _whole(name: str, number: object, least: int) -> int:
    if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < least:
        raise ConfigError(f"must be a whole number from {least} up, got {show(number)}", name)
    return int(number)


def _quiet_copy(pipe: Pipe) -> Pipe:
    """A pipeline that shares the networks, and takes whatever a call writes on it."""
    twin = copy.copy(pipe)
    vars(twin).update({name: _quiet_copy(part) for name, part in inner_pipelines(pipe).items()})
    twin._progress_bar_config = {"disable": True}
    return twin


def _checked_options(pipe: Pipe, options: Data) -> Data:
    parameters = call_parameters(pipe)
    for key in options:
        if key in _SET_BY_SAMPLER:
            raise ConfigError("is set by the schedule and the seed; leave it out", key)
        if key not in parameters:
            hint = suggest(key, parameters)
            raise ConfigError(f"is no option of {type(pipe).__name__}; {hint}", key)
    if options.get("output_type") == "pil":
        raise ConfigError('images are too coarse to compare; use "latent" or "np"', "output_type")
    rawest = "pt" if "pt" in words_in(pipe.__class__) else "np"
    if "latent" in output_types(pipe.__class__):
        rawest = "latent"
    return {"output_type": rawest} | options


def _media(options: Data) -> Data:
    """The images and videos among the options."""
    named = (key for key in options if _MEDIA.fullmatch(key) and not _PER_SAMPLE.fullmatch(key))
    return {key: options[key] for key in named if options[key] is not None}


def _length(value: Any) -> int:
    return 1 if isinstance(value, str) else len(value)


def _count_images(value: Any) -> int:
    is_batch = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 3
    return len(value) if is_batch else 1


def _count_inputs(options: Data) -> int:
    """The prompts, or where there are none, the images."""
    key = next((key for key in (*_PROMPTS, "image") if options.get(key) is not None), None)
    if key is None:
        return 1
    if not (count := _count_images(options[key]) if key == "image" else _length(options[key])):
        raise ConfigError("is empty; give at least one", key)
    return count


def _count_rows(options: Data, batch_size: int) -> int:
    inputs = _count_inputs(options)
    if key := next((key for key in _COUNTS if key in options), None):
        return inputs * _whole(key, options[key], least=1)
    if options.get("latents") is not None:
        return len(options["latents"])
    return inputs if inputs > 1 else batch_size


def _chunk_options(pipe: Pipe, options: Data, chunk: range, rows: int) -> Data:
    """The options that ask for some rows of the batch, in the pipeline's own way."""
    options, inputs = options.copy(), _count_inputs(options)
    for key, value in _media(options).items():
        if _count_images(value) == inputs > 1:  # one for each prompt
            place = chunk.start * inputs // rows
            options[key] = value[place] if isinstance(value, list | tuple) else value[[place]]
    for key, value in options.items():
        if _PER_SAMPLE.fullmatch(key) and value is not None:
            if not _length(value) or rows % _length(value):
                raise ConfigError(f"has {len(value)} entries, for {rows} samples", key)
            items = [value] if isinstance(value, str) else value
            places = [row * len(items) // rows for row in chunk]
            options[key] = value[places] if hasattr(value, "shape") else [items[i] for i in places]
    if count := next((key for key in _COUNTS if key in call_parameters(pipe)), None):
        # Prompts are repeated, since many pipelines ignore the count for embeddings and for video.
        has_prompts = any(options.get(key) is not None for key in _PROMPTS)
        options[count] = 1 if has_prompts and count != "batch_size" else len(chunk)
    return options
