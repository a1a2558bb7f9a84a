"""Masked diffusion for schedreg. A mask rate is a flow level, so this adds no kind or type."""

from pathlib import Path

import schedreg
from schedreg_masked.cosine_warp import CosineWarp
from schedreg_masked.elbo import Elbo
from schedreg_masked.whole_tokens import WholeTokens

__all__ = ["CosineWarp", "Elbo", "WholeTokens"]


@schedreg.hookimpl
def schedreg_transforms() -> list[type[schedreg.TransformConfig]]:
    return [CosineWarp, WholeTokens]


@schedreg.hookimpl
def schedreg_weightings() -> list[type[schedreg.WeightingConfig]]:
    return [Elbo]


@schedreg.hookimpl
def schedreg_presets() -> Path:
    return Path(__file__).with_name("presets")
