"""Schedules from diffusers' scheduler configs, and in diffusers' pipelines."""

from typing import TYPE_CHECKING

from schedreg.diffusers.pipelines import apply, restore, sampler
from schedreg.diffusers.schedulers import saved_class
from schedreg.diffusers.sources import from_config

__all__ = ["apply", "from_config", "restore", "sampler"]

if not TYPE_CHECKING:  # which would then take any name for valid
    __getattr__ = saved_class
