"""The built-in distributions of training noise. Each states only its quantile function."""

import math
import sys
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg import MAX_STEPS, Array, ConfigError
from schedreg.checks import require_order
from schedreg.maths import SlopedQuantile, beta_quantile, normal_quantile
from schedreg.training.config import TrainingConfig

Levels = Annotated[
    Literal["sigma", "flow"],
    Field(description="Whether drawn levels and bounds are sigmas or flow levels."),
]
SigmaMin = Annotated[float, Field(gt=0, description="The lowest sigma.")]
SigmaMax = Annotated[float, Field(gt=0, description="The highest sigma.")]


class NormalInLogSigma(TrainingConfig):
    """A flow level's logit is ln sigma, so log-normal and logit-normal are one distribution."""

    quantile_levels = "sigma"
    advice = "bring mu nearer to 0 and std nearer to 1"

    mu: float
    std: float

    def quantile(self, u: Array) -> Array:
        return np.exp(self.mu + self.std * normal_quantile(u))


class TrainLogNormal(NormalInLogSigma):
    """Normally distributed ln sigma, as in EDM.

        ln sigma = mu + std z(u)

    Karras et al. 2022, "Elucidating the Design Space of Diffusion-Based Generative Models".

    >>> schedreg.build(type="train_log_normal").at([0.1, 0.5, 0.9]).values.round(4).tolist()
    [0.0647, 0.3012, 1.4019]
    """

    type: Literal["train_log_normal"] = "train_log_normal"
    levels: Levels = "sigma"
    mu: float = Field(default=-1.2, description="The mean of ln sigma; EDM's P_mean.")
    std: float = Field(default=1.2, gt=0, description="Its standard deviation; EDM's P_std.")


class TrainLogitNormal(NormalInLogSigma):
    """Flow levels with a normally distributed logit, as in SD3.

        s = S(mu + std z(u))

    A higher `mu` gives more noise. diffusers' `logit_mean` is minus `mu`.

    Esser et al. 2024, "Scaling Rectified Flow Transformers for High-Resolution Image Synthesis".

    >>> schedreg.build(type="train_logit_normal").at([0.1, 0.5, 0.9]).values.round(4).tolist()
    [0.2173, 0.5, 0.7827]
    """

    type: Literal["train_logit_normal"] = "train_logit_normal"
    mu: float = Field(default=0.0, description="The mean logit.")
    std: float = Field(default=1.0, gt=0, description="The logit's standard deviation.")


class TrainUniform(TrainingConfig):
    """Uniform flow levels or, with a table, uniform timesteps.

        s = u

    Ho et al. 2020, "Denoising Diffusion Probabilistic Models".

    >>> noise = schedreg.build(type="train_uniform", table="ddpm:ddpm")
    >>> noise.at([0, 0.5, 1]).timesteps.tolist()
    [0, 500, 999]
    """

    type: Literal["train_uniform"] = "train_uniform"

    def quantile(self, u: Array) -> Array:
        return u


class TrainBetaDistribution(TrainingConfig):
    """Beta-distributed flow levels.

        s = the quantile of Beta(alpha, beta) at u

    That is u^(1/alpha) where beta is 1, and 1 - (1 - u)^(1/beta) where alpha is 1.

    >>> schedreg.build(type="train_beta_distribution", alpha=2).at([0.25]).values.tolist()
    [0.5]
    """

    advice = "bring alpha and beta nearer to 1"

    type: Literal["train_beta_distribution"] = "train_beta_distribution"
    alpha: float = Field(default=1.0, gt=0, le=1e4, description="Higher draws more noise.")
    beta: float = Field(default=1.0, gt=0, le=1e4, description="Higher draws less noise.")

    def quantile(self, u: Array) -> Array:
        if self.beta == 1:
            return u ** (1 / self.alpha)
        if self.alpha == 1:
            return -np.expm1(np.log1p(-u) / self.beta)
        return beta_quantile(self.alpha, self.beta, u)

    def quantile_function(self) -> SlopedQuantile:
        return SlopedQuantile(self.quantile, self._slope)

    def _slope(self, u: Array) -> Array:
        """One over the density. 1 - s is the mirrored quantile, which keeps its digits."""
        a, b = self.alpha, self.beta
        level = self.quantile(u)
        rest = (1 - u) ** (1 / b) if a == 1 else beta_quantile(b, a, 1 - u)
        rest = np.where(level < 0.5, 1 - level, rest)
        log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
        logs = np.log(np.maximum([level, rest], sys.float_info.min))
        slopes: Array = np.exp(log_beta + (1 - a) * logs[0] + (1 - b) * logs[1])
        return slopes


class TrainLogUniform(TrainingConfig):
    """Uniformly distributed ln sigma, as in the variance-exploding SDE.

        ln sigma = ln sigma_min + u ln(sigma_max/sigma_min)

    Song et al. 2021, "Score-Based Generative Modeling through Stochastic Differential Equations".

    >>> schedreg.build(type="train_log_uniform").at([0, 0.5, 1]).values.round(4).tolist()
    [0.002, 0.4, 80.0]
    """

    advice = "move sigma_min and sigma_max apart"

    type: Literal["train_log_uniform"] = "train_log_uniform"
    levels: Levels = "sigma"
    sigma_min: SigmaMin = 0.002
    sigma_max: SigmaMax = 80.0

    def quantile(self, u: Array) -> Array:
        low, high = math.log(self.sigma_min), math.log(self.sigma_max)
        return _within(np.exp(low + u * (high - low)), self.sigma_min, self.sigma_max)

    @model_validator(mode="after")
    def _sigma_min_is_below_sigma_max(self) -> "TrainLogUniform":
        require_order(self, "sigma_min", "sigma_max")
        return self


class TrainLogLogistic(TrainingConfig):
    """Logistically distributed ln sigma, which has heavier tails than EDM's, as in k-diffusion.

        ln sigma = mu + scale ln(u / (1 - u))

    >>> schedreg.build(type="train_log_logistic").at([0.2, 0.5, 0.8]).values.round(4).tolist()
    [0.5, 1.0, 2.0]
    """

    advice = "bring mu nearer to 0 and scale nearer to 1"

    type: Literal["train_log_logistic"] = "train_log_logistic"
    levels: Levels = "sigma"
    mu: float = Field(default=0.0, description="The median of ln sigma; k-diffusion's loc.")
    scale: float = Field(default=0.5, gt=0, description="How widely ln sigma spreads.")

    def quantile(self, u: Array) -> Array:
        return np.exp(self.mu + self.scale * np.log(u / (1 - u)))


class TrainCosine(TrainingConfig):
    """The noise of the cosine schedule, at a uniform time.

        sigma = tan(pi u / 2)

    Hoogeboom et al. 2023, "simple diffusion: End-to-end diffusion for high resolution images".

    >>> schedreg.build(type="train_cosine").at([1 / 3, 0.5]).values.round(4).tolist()
    [0.5774, 1.0]
    """

    type: Literal["train_cosine"] = "train_cosine"
    levels: Levels = "sigma"

    def quantile(self, u: Array) -> Array:
        return np.tan(np.pi / 2 * u)


class TrainCosineInterpolated(TrainingConfig):
    """A blend of two shifted cosine schedules, as in k-diffusion.

        ln sigma = u X(shift_noisy) + (1 - u) X(shift_clean)
        X(k) = ln(k tan(a + u (b - a))),  a = atan(sigma_min/k),  b = atan(sigma_max/k)

    Hoogeboom et al. 2023, "simple diffusion: End-to-end diffusion for high resolution images".

    >>> noise = schedreg.build(type="train_cosine_interpolated", shift_noisy=4)
    >>> noise.at([0, 0.5, 1]).values.round(3).tolist()
    [0.001, 1.996, 1000.0]
    """

    advice = "bring shift_noisy and shift_clean nearer together, or sigma_min and sigma_max apart"

    type: Literal["train_cosine_interpolated"] = "train_cosine_interpolated"
    levels: Levels = "sigma"
    shift_noisy: float = Field(default=1.0, gt=0, description="The shift at the noisy end.")
    shift_clean: float = Field(default=1.0, gt=0, description="The shift at the clean end.")
    sigma_min: SigmaMin = 0.001
    sigma_max: SigmaMax = 1000.0

    def quantile(self, u: Array) -> Array:
        noisy, clean = self._log_sigma(u, self.shift_noisy), self._log_sigma(u, self.shift_clean)
        return _within(np.exp(u * noisy + (1 - u) * clean), self.sigma_min, self.sigma_max)

    def _log_sigma(self, u: Array, k: float) -> Array:
        a, b = math.atan(self.sigma_min / k), math.atan(self.sigma_max / k)
        return np.log(k * np.tan(a + u * (b - a)))

    @model_validator(mode="after")
    def _sigma_min_is_below_sigma_max(self) -> "TrainCosineInterpolated":
        require_order(self, "sigma_min", "sigma_max")
        return self


class TrainMode(TrainingConfig):
    """Flow levels with a mode in the middle, and heavy tails.

        s = u + scale (u - sin^2(pi u / 2))

    Esser et al. 2024, "Scaling Rectified Flow Transformers for High-Resolution Image Synthesis".

    >>> schedreg.build(type="train_mode").at([0.25, 0.5]).values.round(4).tolist()
    [0.3836, 0.5]
    """

    type: Literal["train_mode"] = "train_mode"
    scale: float = Field(
        default=1.29,
        ge=-1,
        le=2 / (math.pi - 2),
        description="Above 0 favours the middle, and below 0 the ends.",
    )

    def quantile(self, u: Array) -> Array:
        levels: Array = (1 + self.scale) * u - self.scale * np.sin(np.pi / 2 * u) ** 2
        return levels


class TrainHistogram(TrainingConfig):
    """Flow levels from equal bins, with the weights that you list.

        s = (j + (u - C_j)/p_j)/n

    p are the n weights over their sum, C_j sums those before j, and j is the last bin with
    C_j <= u.

    >>> schedreg.build(type="train_histogram", weights=[1, 3]).at([0.25, 0.625]).values.tolist()
    [0.5, 0.75]
    """

    advice = "bring the weights nearer to each other"

    type: Literal["train_histogram"] = "train_histogram"
    weights: tuple[Annotated[float, Field(ge=0)], ...] = Field(
        min_length=1,
        max_length=MAX_STEPS,
        description="How often to draw each bin, cleanest first.",
    )

    def quantile(self, u: Array) -> Array:
        return self.quantile_function()(u)

    def quantile_function(self) -> Callable[[Array], Array]:
        weights = np.array(self.weights) / max(self.weights)
        bins = np.flatnonzero(weights)
        shares = weights[bins] / weights.sum()
        before = np.append(0.0, shares.cumsum()[:-1])

        def quantile(u: Array) -> Array:
            j = before.searchsorted(u, "right") - 1
            levels: Array = (bins[j] + np.minimum((u - before[j]) / shares[j], 1)) / len(weights)
            return levels

        return quantile

    @model_validator(mode="after")
    def _some_bin_is_drawn(self) -> "TrainHistogram":
        if not any(self.weights):
            raise ConfigError("are all 0; make at least one positive", "weights")
        return self


def _within(sigmas: Array, low: float, high: float) -> Array:
    """A bound may not come back exactly from its logarithm."""
    return np.minimum(np.maximum(sigmas, low), high)
