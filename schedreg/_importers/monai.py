"""The schedulers in MONAI's bundles, and in those of its older `generative` package."""

import json
import os
import re
from contextlib import suppress
from typing import Literal

import numpy as np
from pydantic import Field

from schedreg._config.messages import show
from schedreg._config.roles import MAX_STEPS
from schedreg._importers.toolkit import Block, Data, Imported, Request, SettingsT, ToolSettings
from schedreg._stored.disk import read_file
from schedreg.errors import ConfigError, listing, suggest
from schedreg.maths import time_shift

Version = tuple[int, ...]

_CLASSES = ("DDPMScheduler", "DDIMScheduler", "PNDMScheduler", "RFlowScheduler")
_NEWEST = (1, 6)
_TRUE_COSINE = (1, 5)
_GENERATIVE = (1, 3)
"""MONAI took over that package's code in 1.4."""
_INERT = frozenset(
    """
    clip_sample clip_sample_max clip_sample_min loc prediction_type sample_method scale
    set_alpha_to_one skip_prk_steps transform_scale variance_type
    _desc_ _disabled_ _mode_ _partial_ _requires_ _target_
    """.split()  # noqa: SIM905
)


class Settings(ToolSettings):
    num_train_timesteps: int = Field(default=1000, ge=2, le=MAX_STEPS)
    steps_offset: int = Field(default=0, ge=0, le=MAX_STEPS)


class BetaSettings(Settings):
    schedule: Literal["linear_beta", "scaled_linear_beta", "sigmoid_beta", "cosine"] = "linear_beta"
    beta_start: float = Field(default=1e-4, gt=0, lt=1)
    beta_end: float = Field(default=2e-2, gt=0, lt=1)
    sig_range: float = Field(default=6.0, gt=0)
    s: float = Field(default=8e-3, ge=0)


class FlowSettings(Settings):
    use_discrete_timesteps: bool = True
    use_timestep_transform: bool = False
    base_img_size_numel: int = Field(default=32**3, ge=1, le=10**12)
    spatial_dim: int = Field(default=3, ge=1)


def recognises(block: Block, request: Request) -> bool:
    target = block.text("_target_")
    # A bundle may leave out the module, which Hydra does not allow.
    return target in _CLASSES or bool(
        re.match(r"(monai|generative)\.networks\.schedulers\.", target)
    )


def read(block: Block, request: Request) -> Imported:
    name, schedules = block.text("_target_").rpartition(".")[2], {}
    if name not in _CLASSES:
        raise ConfigError(f"is not supported; of MONAI's, {listing(_CLASSES)} are", "_target_")
    origin, notes = f"MONAI's {name}", list[str]()
    if name == "RFlowScheduler":
        flow = _settings(block, FlowSettings, origin)
        if request.steps:
            schedules["sample"] = _flow(flow, request.steps, request.seq_len)
        return Imported(origin, schedules, notes)
    settings, version = _settings(block, BetaSettings, origin), _version(block)
    schedules["train"] = _betas(settings, version, notes)
    if request.steps:
        schedules["sample"] = _grid(settings, name, request.steps, version, notes)
    return Imported(origin, schedules, notes)


def _settings(block: Block, cls: type[SettingsT], origin: str) -> SettingsT:
    keys = [key for key in block.members if key not in _INERT]
    for key in keys:
        if key not in cls.model_fields:  # MONAI would stop at it too
            raise ConfigError(f"unknown key for {origin}; {suggest(key, cls.model_fields)}", key)
    return cls.of({key: _resolved(block, key, v) for key, v in block.read(keys).items()}, origin)


def _resolved(block: Block, key: str, value: object) -> object:
    """Follow `@id` to a value in the same file."""
    followed = set()
    while isinstance(value, str) and value.startswith(("@", "$", "%")):
        *way, last = re.split("::|#", value[1:])
        holder: Block | None = Block.at(block.document)
        for part in way:
            holder = holder.child(part) if holder and part in holder else None
        if not (value[0] == "@" and holder and last in holder) or value in followed:
            raise ConfigError(f"{show(value)} leads to no value in this file; write one", key)
        followed.add(value)
        value = holder.read([last])[last]
    return value


def _version(block: Block) -> Version | None:
    """The MONAI that a bundle was made for, if its metadata lies beside the file."""
    if block.text("_target_").startswith("generative."):
        return _GENERATIVE
    source = block.document.source
    path = os.path.join(os.path.dirname(source), "metadata.json")
    with suppress(ValueError, LookupError, TypeError):
        if os.path.isfile(source) and os.path.isfile(path):
            major, minor = re.findall(r"\d+", json.loads(read_file(path))["monai_version"])[:2]
            return int(major), int(minor)
    return None


def _betas(settings: BetaSettings, version: Version | None, notes: list[str]) -> Data:
    if settings.schedule == "cosine":
        if version and version < _TRUE_COSINE:
            hint = "`type: cosine` is the curve that it has had since"
            message = f"before MONAI 1.5, cosine starts with no noise and fits no betas; {hint}"
            raise ConfigError(message, "schedule")
        if version is None:
            notes.append("This is MONAI's cosine from 1.5 on; earlier, it lagged by one timestep.")
    ends = {"beta_start": settings.beta_start, "beta_end": settings.beta_end}
    raw = {"limit": settings.sig_range, "normalize": False, "decimals": None}
    curves: dict[str, tuple[str, Data]] = {
        "linear_beta": ("linear", ends),
        "scaled_linear_beta": ("scaled_linear", ends),
        "sigmoid_beta": ("sigmoid", ends | raw),
        "cosine": ("cosine", {"offset": settings.s}),
    }
    name, parameters = curves[settings.schedule]
    return {"type": name, "steps": settings.num_train_timesteps, **parameters}


def _grid(
    settings: BetaSettings, name: str, steps: int, version: Version | None, notes: list[str]
) -> Data:
    offset, size = settings.steps_offset, settings.num_train_timesteps
    grid: Data = {"type": "timestep_spacing", "steps": steps}
    leading = grid | {"spacing": "leading"} | ({"offset": offset} if offset else {})
    if name == "PNDMScheduler":
        notes.append("PNDM may repeat timesteps as it warms up; they are no part of a schedule.")
        return leading | {"model": "train"}
    if version and version < _NEWEST:
        notes.append(
            "`sample` is the grid of MONAI up to 1.5, which this bundle was made for. From 1.6 on "
            "it is `spacing: linspace` with `rounding: nearest`."
        )
        return leading | {"model": "train"}
    notes.append(
        "`sample` is the grid of MONAI from 1.6 on, whose float32 may move a timestep by 1. "
        "Up to 1.5 it is timestep_spacing with `spacing: leading`, and steps_offset as `offset`."
    )
    if not offset or steps > size:
        return grid | {"spacing": "linspace", "rounding": "nearest", "model": "train"}
    timesteps = np.linspace(size - 1 - offset, 0, steps).round().astype(int) + offset
    return {"type": "explicit_sigmas", "at_timesteps": timesteps.tolist(), "model": "train"}


def _flow(settings: FlowSettings, steps: int, seq_len: int | None) -> Data:
    """MONAI cuts these timesteps to float16 and to whole numbers, so they are listed."""
    size = settings.num_train_timesteps
    timesteps = (1 - np.arange(steps) / steps) * size
    if settings.use_discrete_timesteps:
        timesteps = timesteps.round()
    if settings.use_timestep_transform:
        if seq_len is None:
            hint = "give its number of voxels as seq_len (--seq-len)"
            message = f"makes the levels depend on the size of the latent; {hint}"
            raise ConfigError(message, "use_timestep_transform")
        factor = (seq_len / settings.base_img_size_numel) ** (1 / settings.spatial_dim)
        timesteps = time_shift(timesteps / size, factor) * size
    with np.errstate(over="ignore"):
        timesteps = timesteps.astype(np.float16).astype(float)
    if settings.use_discrete_timesteps:
        timesteps = np.floor(timesteps)
    levels = (timesteps + settings.steps_offset) / size
    return {"type": "explicit_flow", "values": levels.tolist()}
