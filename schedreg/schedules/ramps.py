"""Betas that run straight from `beta_start` to `beta_end`."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from schedreg import MAX_STEPS, Array, BetaConfig, ConfigError
from schedreg.checks import require_order
from schedreg.maths import ramp, with_ends

BetaStart = Annotated[float, Field(gt=0, lt=1, description="The first, smallest beta.")]
BetaEnd = Annotated[float, Field(gt=0, lt=1, description="The last, largest beta.")]


class Linear(BetaConfig):
    """Evenly spaced betas, as in DDPM.

        beta_t = c (beta_start + t/(T-1) (beta_end - beta_start))
        c = reference_steps / T, or 1

    Equal ends give a constant schedule. Latent diffusion's "linear" is `scaled_linear`.

    Ho et al. 2020, "Denoising Diffusion Probabilistic Models".

    >>> schedreg.build(type="linear", steps=3).tolist()
    [0.0001, 0.01005, 0.02]
    """

    advice = "move beta_start and beta_end away from 0 and 1"

    type: Literal["linear"] = "linear"
    beta_start: BetaStart = 1e-4
    beta_end: float = Field(default=0.02, gt=0, description="The last, largest beta.")
    reference_steps: int | None = Field(
        default=None,
        ge=1,
        le=MAX_STEPS,
        description="The step count that the ends were chosen for; they are rescaled to `steps`.",
    )

    def compute(self) -> Array:
        betas = self.beta_start + ramp(self.steps) * (self.beta_end - self.beta_start)
        return self._scale() * with_ends(betas, self.beta_start, self.beta_end)

    def _scale(self) -> float:
        return (self.reference_steps or self.steps) / self.steps

    @model_validator(mode="after")
    def _betas_rise_and_stay_below_one(self) -> Any:
        require_order(self, "beta_start", "beta_end", or_equal=True)
        if (last := self._scale() * self.beta_end) >= 1:
            hint = "lower it" + (", or raise steps" if self.reference_steps else "")
            raise ConfigError(f"the last beta, {last:g}, must be below 1; {hint}", "beta_end")
        return self


class ScaledLinear(BetaConfig):
    """Even steps in the root of beta, as in Stable Diffusion.

        beta_t = (a + t/(T-1) (b - a))^power
        a = beta_start^(1/power),  b = beta_end^(1/power)

    The defaults, at 1000 steps, trained SD 1.5, SD 2 and SDXL.

    Rombach et al. 2022, "High-Resolution Image Synthesis with Latent Diffusion Models".

    >>> schedreg.build(type="scaled_linear", steps=3, decimals=5).tolist()
    [0.00085, 0.00481, 0.012]
    """

    advice = "bring power nearer to 2, or move beta_start and beta_end away from 0 and 1"

    type: Literal["scaled_linear"] = "scaled_linear"
    beta_start: BetaStart = 0.00085
    beta_end: BetaEnd = 0.012
    power: float = Field(default=2.0, gt=0, le=1e4, description="The root that is evenly spaced.")

    def compute(self) -> Array:
        a, b = self.beta_start ** (1 / self.power), self.beta_end ** (1 / self.power)
        betas = (a + ramp(self.steps) * (b - a)) ** self.power
        return with_ends(betas, self.beta_start, self.beta_end)

    @model_validator(mode="after")
    def _betas_rise(self) -> Any:
        require_order(self, "beta_start", "beta_end")
        return self
