"""Sampling levels of the variance-preserving SDE."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg import Array, BoundedSigmaConfig, ConfigError
from schedreg.checks import given_among, refuse
from schedreg.maths import ramp, with_ends

BETA_D = 19.9
BETA_MIN = 0.1


class VariancePreserving(BoundedSigmaConfig):
    """Even time steps of the variance-preserving SDE.

        sigma_i = sqrt(exp(offset + beta_min t + beta_d t^2 / 2) - 1)
        t = 1 + i/(N-1) (t_min - 1)

    Given a bound or a model, but neither `beta_d` nor `beta_min`, it fits those two so that the
    curve runs from `sigma_max` to `sigma_min`, as EDM does. A bound that is left out is then the
    model's, or else that of the default curve.

    Song et al. 2021, "Score-Based Generative Modeling through Stochastic Differential Equations".

    >>> schedreg.build(type="variance_preserving", steps=3, decimals=4).tolist()
    [152.167, 3.4222, 0.0105, 0.0]
    """

    advice = "change beta_d, beta_min, t_min or offset, or sigma_min and sigma_max if it is fitted"

    type: Literal["variance_preserving"] = "variance_preserving"
    sigma_min: float | None = Field(default=None, gt=0, description="The lowest level to fit.")
    sigma_max: float | None = Field(default=None, gt=0, description="The highest level to fit.")
    beta_d: float | None = Field(
        default=None, ge=0, description="The slope of beta(t); if null, fitted, or else 19.9."
    )
    beta_min: float | None = Field(
        default=None, ge=0, description="beta(0); if null, fitted, or else 0.1."
    )
    t_min: float = Field(default=0.001, ge=0, lt=1, description="The time of the last level.")
    offset: float = Field(default=0.0, ge=0, description="Added to the exponent.")

    def compute(self) -> Array:
        t = with_ends(1 + ramp(self.steps) * (self.t_min - 1), 1, self.t_min)
        if not self._is_fitted():
            beta_d = BETA_D if self.beta_d is None else self.beta_d
            beta_min = BETA_MIN if self.beta_min is None else self.beta_min
            return _sigmas(t, beta_d, beta_min, self.offset)
        sigma_min, sigma_max = self.bounds()
        top, bottom = math.log1p(sigma_max**2), math.log1p(sigma_min**2)
        beta_d = 2 * (top - bottom / self.t_min) / (1 - self.t_min)
        return with_ends(_sigmas(t, beta_d, top - beta_d / 2), sigma_max, sigma_min)

    def default_bounds(self) -> tuple[float, float]:
        low, high = _sigmas(np.array([self.t_min, 1]), BETA_D, BETA_MIN).tolist()
        return low, high

    def _is_fitted(self) -> bool:
        has_bounds = given_among(self, "sigma_min", "sigma_max", "model")
        return bool(has_bounds) and not given_among(self, "beta_d", "beta_min")

    @model_validator(mode="after")
    def _is_either_fitted_or_fixed(self) -> Any:
        if not self._is_fitted():
            refuse(self, "sigma_min", "sigma_max", because="beta_d and beta_min fix the bounds")
        elif self.t_min == 0:
            raise ConfigError("must be above 0 to fit the curve to bounds or a model", "t_min")
        elif self.offset != 0:
            raise ConfigError("must be 0 to fit the curve to bounds or a model", "offset")
        return self


def _sigmas(t: Array, beta_d: float, beta_min: float, offset: float = 0) -> Array:
    return np.sqrt(np.expm1(offset + beta_min * t + beta_d * t**2 / 2))
