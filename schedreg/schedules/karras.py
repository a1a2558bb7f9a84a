"""The Karras (EDM) sampling schedule."""

from typing import Literal

from pydantic import Field

from schedreg import MAX_STEPS, Array, BoundedSigmaConfig
from schedreg.maths import ramp, with_ends


class Karras(BoundedSigmaConfig):
    """Even steps in sigma^(1/rho), as in EDM.

        sigma_i = (a + i/(N-1) (b - a))^rho
        a = sigma_max^(1/rho),  b = sigma_min^(1/rho)

    Karras et al. 2022, "Elucidating the Design Space of Diffusion-Based Generative Models".

    >>> schedreg.build(type="karras", steps=5).tolist()
    [80.0, 17.5278, 2.5152, 0.1698, 0.002, 0.0]
    """

    auto_decimals = 4
    advice = "bring rho nearer to 7, move sigma_min and sigma_max apart, or lower steps"

    type: Literal["karras"] = "karras"
    steps: int = Field(ge=2, le=MAX_STEPS, description="How many levels, without the final 0.")
    rho: float = Field(
        default=7.0, gt=0, le=1e4, description="Higher values spend more steps at low noise."
    )

    def compute(self) -> Array:
        sigma_min, sigma_max = self.bounds()
        a, b = sigma_max ** (1 / self.rho), sigma_min ** (1 / self.rho)
        sigmas = (a + ramp(self.steps) * (b - a)) ** self.rho
        return with_ends(sigmas, sigma_max, sigma_min)
