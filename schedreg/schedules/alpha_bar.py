"""Betas that follow from a falling curve of alpha-bar."""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg import Array, BetaConfig, ConfigError
from schedreg.checks import require_order
from schedreg.maths import indices, laplace_quantile, ramp


class AlphaBarConfig(BetaConfig):
    """Discretises a curve f: beta_t = min(1 - f((t+1)/T) / f(t/T), max_beta).

    Neighbouring values of f share most of their digits, so each type works out the logarithm of
    their ratio by hand, in a form that subtracts nothing of that size.
    """

    max_beta: float = Field(default=0.999, gt=0, le=1, description="The cap on every beta.")

    @abstractmethod
    def log_ratios(self, t: Array) -> Array:
        """ln(f((t+1)/T) / f(t/T)), for t = 0 ... T-1."""

    def compute(self) -> Array:
        return np.minimum(-np.expm1(self.log_ratios(indices(self.steps))), self.max_beta)


def _log_ratios_to_zero(losses: Array) -> Array:
    """ln(1 - loss), for a curve that loses these shares of itself and, in the last step, all."""
    losses[-1] = 1
    return np.log1p(-losses)


def _log_logistic_ratio(x: Array, fall: Array | float) -> Array:
    """ln(S(x - fall) / S(x)) = -ln(1 + S(-x) (e^fall - 1))."""
    return -np.logaddexp(0, fall + np.log(-np.expm1(-fall)) - np.logaddexp(0, x))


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

    def log_ratios(self, t: Array) -> Array:
        # With the angle a rising by d a step, 1 - cos^2(a + d)/cos^2 a = sin d sin(2a + d)/cos^2 a.
        d = np.pi / 2 / (self.steps * (1 + self.offset))
        done, left = t + self.offset * self.steps, self.steps - t  # a/d and (pi/2 - a)/d
        cos_a = np.sin(d * left)
        sin_between = np.sin(d * np.minimum(2 * done + 1, 2 * left - 1))
        return _log_ratios_to_zero(np.sin(d) / cos_a * (sin_between / cos_a))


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

    def log_ratios(self, t: Array) -> Array:
        # S(a) - S(b) = S(a) S(-b) (1 - e^(b-a)), where S(a) is constant and b rises by d a step.
        d = (self.end - self.start) / self.tau / self.steps
        b, gap = self.start / self.tau + t * d, (self.steps - t) * d
        closing = np.exp(d - gap) * np.expm1(-d) / np.expm1(-gap)
        return _log_logistic_ratio(-b, d) + _log_ratios_to_zero(closing)

    @model_validator(mode="after")
    def _start_is_below_end(self) -> Any:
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

    def log_ratios(self, t: Array) -> Array:
        # a - b = (a^2 - b^2)/(a + b), both for f's fall and for f itself.
        root, next_root = (np.sqrt(at / self.steps + self.offset) for at in (t, t + 1))
        left = self.steps - t - self.steps * self.offset
        return _log_ratios_to_zero((1 + root) / ((root + next_root) * left))

    @model_validator(mode="after")
    def _offset_is_below_one_step(self) -> Any:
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

    def log_ratios(self, t: Array) -> Array:
        spread = laplace_quantile(ramp(self.steps + 1), 0, self.scale, epsilon=1e-6)
        return self.power * _log_logistic_ratio(self.mu + spread[:-1], -np.diff(spread))


class AlphaBarLinear(AlphaBarConfig):
    """A straight alpha-bar (the DDIM code's "jsd").

        f(x) = 1 - x, so beta_t = min(1/(T - t), max_beta)

    Sohl-Dickstein et al. 2015, "Deep Unsupervised Learning using Nonequilibrium Thermodynamics".

    >>> schedreg.build(type="alpha_bar_linear", steps=4, decimals=4).tolist()
    [0.25, 0.3333, 0.5, 0.999]
    """

    advice = "lower steps"

    type: Literal["alpha_bar_linear"] = "alpha_bar_linear"

    def log_ratios(self, t: Array) -> Array:
        return _log_ratios_to_zero(1 / (self.steps - t))
