"""The curves of mask rates that go by the name of cosine."""

from typing import Literal

import numpy as np
from pydantic import Field

import schedreg
from schedreg import Array, ConfigError, Kind


class CosineWarp(schedreg.TransformConfig):
    """Bend mask rates along a quarter of a cosine.

        sin:            s' = sin(pi s/2)
        one_minus_cos:  s' = 1 - cos(pi s/2)
        arccos:         s' = (2/pi) arccos(1 - s)

    Chang et al. 2022, "MaskGIT: Masked Generative Image Transformer".

    >>> warp = {"type": "masked.cosine_warp"}
    >>> schedreg.build(type="flow_linear", steps=3, decimals=3, transforms=[warp]).tolist()
    [1.0, 0.866, 0.5, 0.0]
    """

    kinds = ("flow", "training")
    advice = "keep the levels further from 0 and 1, or lower steps"

    type: Literal["masked.cosine_warp"] = "masked.cosine_warp"
    form: Literal["sin", "one_minus_cos", "arccos"] = Field(
        default="sin", description="The curve; half-way they give 0.71, 0.29 and 0.67."
    )

    def apply(self, values: Array, kind: Kind) -> Array:
        if kind == "sigma":  # only training draws get here as sigmas
            raise ConfigError(f"{self.type} is for mask rates, not sigmas; write `levels: flow`")
        # The half-angle forms keep their digits at low rates, where 1 - cos and 1 - s lose them.
        match self.form:
            case "sin":
                rates = np.sin(np.pi / 2 * values)
            case "one_minus_cos":
                rates = 2 * np.sin(np.pi / 4 * values) ** 2
            case "arccos":
                rates = 4 / np.pi * np.arcsin(np.sqrt(values / 2))
        return np.where(values < 1, np.minimum(rates, 1), 1.0)
