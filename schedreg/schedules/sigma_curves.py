"""Sampling levels along a simple curve between `sigma_max` and `sigma_min`."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg import Array, BoundedSigmaConfig, ConfigError, maths
from schedreg.checks import refuse
from schedreg.maths import ramp, with_ends

Alpha = Annotated[float, Field(gt=0, le=1e4, description="Lower adds steps at low noise.")]
Beta = Annotated[float, Field(gt=0, le=1e4, description="Lower adds steps at high noise.")]


class Exponential(BoundedSigmaConfig):
    """Even steps in ln sigma; with rho, "polyexponential".

        ln sigma_i = ln sigma_min + (1 - i/(N-1))^rho ln(sigma_max/sigma_min)

    Song and Ermon 2019, "Generative Modeling by Estimating Gradients of the Data Distribution".

    >>> schedreg.build(type="exponential", steps=3, sigma_min=0.1, sigma_max=10).tolist()
    [10.0, 1.0, 0.1, 0.0]
    """

    advice = "bring rho nearer to 1, move sigma_min and sigma_max apart, or lower steps"

    type: Literal["exponential"] = "exponential"
    rho: float = Field(
        default=1.0, gt=0, le=1e4, description="Higher values spend more steps at low noise."
    )

    def compute(self) -> Array:
        sigma_min, sigma_max = self.bounds()
        low, high = math.log(sigma_min), math.log(sigma_max)
        sigmas = np.exp(low + (1 - ramp(self.steps)) ** self.rho * (high - low))
        return with_ends(sigmas, sigma_max, sigma_min)


class KLOptimal(BoundedSigmaConfig):
    """Even steps in atan sigma (the cosine log-SNR curve).

        sigma_i = tan((1 - u) atan sigma_max + u atan sigma_min),  u = i/(N-1)

    Sabour et al. 2024, "Align Your Steps"; Hoogeboom et al. 2023, "simple diffusion".

    >>> schedreg.build(type="kl_optimal", steps=4, decimals=4).tolist()
    [80.0, 1.7018, 0.5736, 0.002, 0.0]
    """

    advice = "move sigma_min and sigma_max apart and nearer to 1, or lower steps"

    type: Literal["kl_optimal"] = "kl_optimal"

    def compute(self) -> Array:
        sigma_min, sigma_max = self.bounds()
        u = ramp(self.steps)
        sigmas = np.tan((1 - u) * math.atan(sigma_max) + u * math.atan(sigma_min))
        return with_ends(sigmas, sigma_max, sigma_min)


class BetaQuantile(BoundedSigmaConfig):
    """Levels at the quantiles of a Beta distribution.

        over sigma:     sigma_i = sigma_min + Q(1 - i/(N-1)) (sigma_max - sigma_min)
        over timestep:  sigma_i = the model's sigma at nearest((T-1) Q(1 - i/N))

    Q is the quantile function of Beta(alpha, beta). The "beta" of diffusers and A1111 is over
    sigma; ComfyUI's is over timestep.

    Lee et al. 2024, "Beta Sampling is All You Need".

    >>> schedreg.build(type="beta_quantile", steps=3).tolist()
    [80.0, 40.001, 0.002, 0.0]
    """

    advice = "lower steps, bring alpha and beta nearer to 1, or move sigma_min and sigma_max apart"

    type: Literal["beta_quantile"] = "beta_quantile"
    alpha: Alpha = 0.6
    beta: Beta = 0.6
    over: Literal["sigma", "timestep"] = Field(
        default="sigma", description="What is distributed; timestep needs a model and no bounds."
    )

    def compute(self) -> Array:
        if self.over == "timestep":
            table = self.model_sigmas()
            timesteps = maths.beta_quantile_indices(self.alpha, self.beta, self.steps, len(table))
            return table[timesteps.astype(np.intp)]
        sigma_min, sigma_max = self.bounds()
        quantiles = maths.beta_quantile(self.alpha, self.beta, 1 - ramp(self.steps))
        return with_ends(sigma_min + quantiles * (sigma_max - sigma_min), sigma_max, sigma_min)

    @model_validator(mode="after")
    def _timesteps_span_a_model(self) -> Any:
        if self.over == "timestep":
            refuse(self, "sigma_min", "sigma_max", because="`over: timestep` spans the whole model")
            if self.model is None:
                raise ConfigError("missing; `over: timestep` needs the training betas", "model")
        return self


class Laplace(BoundedSigmaConfig):
    """Levels with a Laplace-distributed ln sigma.

        ln sigma_i = mu - scale sgn(1/2 - u) ln(1 - 2 |1/2 - u| + 1e-5)
        u = i/(N-1),  sgn(0) = 0,  clipped to [sigma_min, sigma_max]

    This is ComfyUI's sampling schedule; the training curve is `alpha_bar_laplace`.

    Hang et al. 2024, "Improved Noise Schedule for Diffusion Training".

    >>> schedreg.build(type="laplace", steps=5, decimals=4).tolist()
    [80.0, 1.4142, 1.0, 0.7071, 0.0032, 0.0]
    """

    advice = "lower steps, change mu or scale, or widen sigma_min and sigma_max, which clip it"

    type: Literal["laplace"] = "laplace"
    mu: float = Field(default=0.0, description="The median ln sigma.")
    scale: float = Field(default=0.5, gt=0, description="The spread of ln sigma.")

    def compute(self) -> Array:
        u = ramp(self.steps)
        log_sigmas = maths.laplace_quantile(u, self.mu, self.scale, epsilon=1e-5)
        log_sigmas[u == 0.5] = self.mu
        sigmas: Array = np.exp(log_sigmas).clip(*self.bounds())
        return sigmas
