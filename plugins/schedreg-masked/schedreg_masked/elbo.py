"""The loss weight that makes masked cross-entropy a bound on the likelihood."""

from typing import Any, Literal

from pydantic import Field, field_validator

import schedreg
from schedreg import Array, ConfigError, Target


class Elbo(schedreg.WeightingConfig):
    """The weight of each masked token's cross-entropy in the bound on the likelihood.

        weight = scale Q'(u)/m,  for mask rates drawn as m = Q(u)

    That is W = (1 - m)/2 per unit of log-SNR, and 1/m for uniform draws.
    Divide the weighted sum by the number of all maskable tokens.

    Sahoo et al. 2024, "Simple and Effective Masked Diffusion Language Models".

    >>> elbo = {"type": "masked.elbo"}
    >>> noise = schedreg.build(type="train_uniform", target="sample", weighting=elbo)
    >>> noise.weights_at([0.25, 0.5]).round(6)
    array([4., 2.])
    """

    type: Literal["masked.elbo"] = "masked.elbo"
    snr_max: None = Field(default=None, description="Always null, since it would cap no weight.")
    per_log_snr: Literal[True] = Field(default=True, description="Always true.")

    def weight(self, snr: Array, target: Target) -> Array:
        if target.name != "sample":
            reason = f"{self.type} weights the prediction of the clean tokens"
            raise ConfigError(f"{reason}; write `target: sample`", "target")
        unmasked_share: Array = 1 / (1 + snr**-0.5)
        return unmasked_share / 2

    @field_validator("snr_max", mode="before")
    @classmethod
    def _snr_max_is_not_set(cls, snr_max: Any) -> None:
        if snr_max is not None:
            hint = "to bound it, keep the rates above 0 with the `min` of `rescale`"
            raise ConfigError(f"would not cap this weight; {hint}")
