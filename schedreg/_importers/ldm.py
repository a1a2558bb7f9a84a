"""CompVis' latent diffusion, and the Stable Diffusion configs that follow it."""

import math
import re
from typing import Literal

from pydantic import Field

from schedreg._config.roles import MAX_STEPS
from schedreg._importers.toolkit import (
    Block,
    Data,
    Imported,
    Request,
    ToolSettings,
    note_unknown_keys,
)
from schedreg.errors import ConfigError

_CLASSES = ("ldm.models.diffusion.ddpm", "cldm.cldm.ControlLDM")
_INERT = (
    *("low_scale_config", "low_scale_key", "noise_aug_config", "noise_level_key"),  # of conditions
    *("num_timesteps_cond", "scale_by_std", "scale_factor", "scheduler_config", "control_scales"),
)
_FORKS_SWITCHES = {
    r"(?i)zero.*snr|ztsnr|snr_shift": "import without it, and add zero_terminal_snr or shift",
    r"^use_(scale|dynamic_rescale)$": "it scales the data by timestep; remove it to get the betas",
}


class Settings(ToolSettings):
    timesteps: int = Field(default=1000, ge=2, le=MAX_STEPS)
    beta_schedule: Literal["linear", "cosine", "sqrt_linear", "sqrt"] = "linear"
    linear_start: float = Field(default=1e-4, gt=0, lt=1)
    linear_end: float = Field(default=2e-2, gt=0, lt=1)
    cosine_s: float = Field(default=8e-3, ge=0)
    given_betas: list[float] | None = None


def recognises(block: Block, request: Request) -> bool:
    return block.target.startswith(_CLASSES) or (bool(block.target) and "linear_start" in block)


def read(block: Block, request: Request) -> Imported:
    settings = block.settings(Settings, "LDM")
    unknown = block.unknown_keys({*Settings.model_fields, *_INERT})
    for pattern, hint in _FORKS_SWITCHES.items():
        for key, value in block.read([key for key in unknown if re.search(pattern, key)]).items():
            if value:
                raise ConfigError(f"is a fork's own change to LDM's noise; {hint}", key)
    notes = note_unknown_keys(unknown)
    if not block.target.startswith(_CLASSES):
        notes.append(f"{block.target} is not LDM's own class; its keys are read as LDM's.")
    schedules = {"train": _betas(settings)}
    if request.steps:
        size = len(settings.given_betas or ()) or settings.timesteps
        schedules["sample"] = _uniform_grid(size, request.steps, notes)
    return Imported("an LDM config", schedules, notes)


def _betas(settings: Settings) -> Data:
    if settings.given_betas is not None:
        return {"type": "explicit_betas", "values": settings.given_betas}
    ends = {"beta_start": settings.linear_start, "beta_end": settings.linear_end}
    roots = {key: math.sqrt(beta) for key, beta in ends.items()}
    name, parameters = {
        "linear": ("scaled_linear", ends),
        "sqrt_linear": ("linear", ends),
        "sqrt": ("scaled_linear", roots | {"power": 0.5}),
        "cosine": ("cosine", {"offset": settings.cosine_s}),
    }[settings.beta_schedule]
    return {"type": name, "steps": settings.timesteps, **parameters}


def _uniform_grid(size: int, steps: int, notes: list[str]) -> Data:
    """Every (size // steps)th timestep from 1, however many that makes."""
    timesteps = list(range(1, size + 1, size // steps))[::-1] if steps <= size else [size]
    if timesteps[0] >= size:
        hint = f"choose a count that divides {size}, and is smaller"
        raise ConfigError(f"at {steps} steps LDM's DDIM sampler runs off its table; {hint}")
    notes.append("`sample` is the uniform grid of LDM's DDIM sampler.")
    if len(timesteps) == steps:
        grid = {"steps": steps, "spacing": "leading", "offset": 1}
        return {"type": "timestep_spacing", **grid, "model": "train"}
    notes.append(f"Asked for {steps} steps it takes {len(timesteps)}, so they are listed.")
    return {"type": "explicit_sigmas", "at_timesteps": timesteps, "model": "train"}
