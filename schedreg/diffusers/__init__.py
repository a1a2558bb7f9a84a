"""Schedules from diffusers' scheduler configs, and in diffusers' pipelines."""

from schedreg.diffusers.applying import apply, restore
from schedreg.diffusers.importing import from_config

__all__ = ["apply", "from_config", "restore"]
