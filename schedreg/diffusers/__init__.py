"""Schedules from diffusers' scheduler configs, and in diffusers' pipelines."""

from typing import TYPE_CHECKING

from schedreg.diffusers.applying import apply, restore
from schedreg.diffusers.importing import from_config
from schedreg.diffusers.sampling import sampler
from schedreg.diffusers.schedulers import saved_class

__all__ = ["apply", "from_config", "restore", "sampler"]

if not TYPE_CHECKING:  # which would then take any name for valid
    __getattr__ = saved_class
