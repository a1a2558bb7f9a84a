"""Betas that follow from a falling curve of alpha-bar."""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg import Array, BetaConfig, ConfigError
from schedreg.checks import require_order
from schedreg.maths import laplace_quantile, logistic, ramp


class AlphaBarConfig(BetaConfig):
    """Discretises a curve f: beta_t = min(1 - f((t+1)/T) / f(t/T), max_beta)."""

    max_beta: float = Field(default=0.999, gt=0, le=1, description="The cap on every beta.")

    @abstractmethod
    def curve(self, x: Array) -> Array:
        """Alpha-bar at times x in [0, 1], up to a constant factor."""

    def compute(self) -> Array:
        f = self.curve(ramp(self.steps + 1))
        return np.minimum(1 - f[1:] / f[:-1], self.max_beta)


class Cosine(AlphaBarConfig):
    """A squared-cosine alpha-bar, as in improved DDPM.

        f(x) = cos^2(pi/2 (x + offset)/(1 + offset))
        beta_t = min(1 - f((t+1)/T) / f(t/T), max_beta)

    Nichol and Dhariwal 2021, "Improved Denoising Diffusion Probabilistic Models".

    >>> schedreg.build(type="cosine", steps=4, decimals=4).tolist()
    [0.153, 0.417, 0.7079, 0.999]
    """

    advice = "lower offset"

    type: Literal["cosine"] = "cosine"
    offset: float = Field(default=0.008, ge=0, description="Keeps the first betas from vanishing.")

    def curve(self, x: Array) -> Array:
        return np.cos(np.pi / 2 * ((x + self.offset) / (1 + self.offset))) ** 2


class AlphaBarSigmoid(AlphaBarConfig):
    """An S-curve in alpha-bar (lucidrains' "sigmoid").

        f(x) = S(end/tau) - S((start + x (end - start))/tau)
        beta_t = min(1 - f((t+1)/T) / f(t/T), max_beta)

    Jabri et al. 2022, "Scalable Adaptive Computation for Iterative Generation"; Chen 2023.

    >>> schedreg.build(type="alpha_bar_sigmoid", steps=4, decimals=4).tolist()
    [0.1491, 0.4124, 0.7017, 0.999]
    """

    advice = "raise tau, bring start and end nearer to 0, or lower steps"

    type: Literal["alpha_bar_sigmoid"] = "alpha_bar_sigmoid"
    start: float = Field(default=-3.0, description="Where the sigmoid begins.")
    end: float = Field(default=3.0, description="Where the sigmoid ends.")
    tau: float = Field(default=1.0, gt=0, description="The temperature; lower is steeper.")

    def curve(self, x: Array) -> Array:
        # S(a) - S(b) = S(a) S(-b) (1 - e^(b-a)), which does not cancel; S(a) is constant.
        b = (self.start + x * (self.end - self.start)) / self.tau
        return logistic(-b) * -np.expm1((x - 1) * (self.end - self.start) / self.tau)

    @model_validator(mode="after")
    def _check(self) -> Any:
        require_order(self, "start", "end")
        return self


class AlphaBarSqrt(AlphaBarConfig):
    """A square-root alpha-bar, as in Diffusion-LM.

        f(x) = 1 - sqrt(x + offset)
        beta_t = min(1 - f((t+1)/T) / f(t/T), max_beta)

    f(1) is not positive, so the last beta is always `max_beta`.

    Li et al. 2022, "Diffusion-LM Improves Controllable Text Generation".

    >>> schedreg.build(type="alpha_bar_sqrt", steps=4, decimals=4).tolist()
    [0.4951, 0.4142, 0.5427, 0.999]
    """

    advice = "lower offset"

    type: Literal["alpha_bar_sqrt"] = "alpha_bar_sqrt"
    offset: float = Field(default=1e-4, ge=0, description="The starting noise; below 1/steps.")

    def curve(self, x: Array) -> Array:
        return 1 - np.sqrt(x + self.offset)

    @model_validator(mode="after")
    def _check(self) -> Any:
        if self.offset >= 1 / self.steps:
            raise ConfigError(f"must be below 1/steps ({1 / self.steps:g}); lower it", "offset")
        return self


class AlphaBarLaplace(AlphaBarConfig):
    """Training noise with a Laplace-distributed log-SNR.

        l(x) = mu - scale sgn(1/2 - x) ln(1 - 2 |1/2 - x| + 1e-6)
        f(x) = S(l(x))^power,  sgn(0) = 1
        beta_t = min(1 - f((t+1)/T) / f(t/T), max_beta)

    Hang et al. 2024, "Improved Noise Schedule for Diffusion Training".

    >>> schedreg.build(type="alpha_bar_laplace", steps=4, decimals=4).tolist()
    [0.4136, 0.1464, 0.1716, 0.9976]
    """

    advice = "bring mu, scale and power nearer to their defaults, or lower steps"

    type: Literal["alpha_bar_laplace"] = "alpha_bar_laplace"
    mu: float = Field(default=0.0, description="The median log-SNR.")
    scale: float = Field(default=0.5, gt=0, description="The spread of the log-SNR.")
    power: float = Field(default=1.0, gt=0, description="1 is the paper; 0.5 is diffusers.")

    def curve(self, x: Array) -> Array:
        return logistic(laplace_quantile(x, self.mu, self.scale, epsilon=1e-6)) ** self.power


class AlphaBarLinear(AlphaBarConfig):
    """A straight alpha-bar (the DDIM code's "jsd").

        f(x) = 1 - x, so beta_t = min(1/(T - t), max_beta)

    Sohl-Dickstein et al. 2015, "Deep Unsupervised Learning using Nonequilibrium Thermodynamics".

    >>> schedreg.build(type="alpha_bar_linear", steps=4, decimals=4).tolist()
    [0.25, 0.3333, 0.5, 0.999]
    """

    advice = "lower steps"

    type: Literal["alpha_bar_linear"] = "alpha_bar_linear"

    def curve(self, x: Array) -> Array:
        return 1 - x
