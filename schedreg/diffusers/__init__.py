"""Schedules from diffusers' scheduler configs, and in diffusers' pipelines."""

from typing import TYPE_CHECKING

from schedreg.diffusers.applying import apply, restore
from schedreg.diffusers.importing import from_config
from schedreg.diffusers.saved import loader_class

__all__ = ["apply", "from_config", "restore"]

if not TYPE_CHECKING:  # which would then take any name for valid
    __getattr__ = loader_class
