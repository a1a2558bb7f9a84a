"""The sigmoid training schedule."""

from typing import Any, Literal

from pydantic import Field, model_validator

from schedreg import Array, BetaConfig
from schedreg.checks import require_order
from schedreg.maths import indices, logistic, with_ends
from schedreg.schedules.ramps import BetaEnd, BetaStart


class Sigmoid(BetaConfig):
    """Betas along an S-curve between two ends.

        s_t = S(-limit + 2 limit t/(T-1)),  S(x) = 1/(1 + e^-x)
        with normalize, s_t becomes (s_t - s_0)/(s_{T-1} - s_0)
        beta_t = beta_start + s_t (beta_end - beta_start)

    The "sigmoid" of diffusers and DDIM is `normalize: false`; lucidrains' is `alpha_bar_sigmoid`.

    From the code of Song et al. 2021, "Denoising Diffusion Implicit Models".

    >>> schedreg.build(type="sigmoid", steps=5).tolist()
    [0.0001, 0.000999, 0.01005, 0.019101, 0.02]
    """

    auto_decimals = 6
    advice = "bring limit nearer to 6, or move beta_start and beta_end away from 0 and 1"

    type: Literal["sigmoid"] = "sigmoid"
    beta_start: BetaStart = 1e-4
    beta_end: BetaEnd = 0.02
    normalize: bool = Field(default=True, description="Stretch the curve to reach both ends.")
    limit: float = Field(default=6.0, gt=0, description="The curve runs from -limit to limit.")

    def compute(self) -> Array:
        s = logistic(-self.limit + 2 * self.limit * indices(self.steps) / (self.steps - 1))
        if self.normalize:
            s = (s - s[0]) / (s[-1] - s[0])
        betas = self.beta_start + s * (self.beta_end - self.beta_start)
        return with_ends(betas, self.beta_start, self.beta_end) if self.normalize else betas

    @model_validator(mode="after")
    def _betas_rise(self) -> Any:
        require_order(self, "beta_start", "beta_end")
        return self
