"""What training code reads from a schedule of betas."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from schedreg._numbers.floats import as_floats, quietly
from schedreg.errors import ConfigError
from schedreg.maths import Array, log_alpha_bar, log_interpolate, timesteps_of

_FLOAT32_SLACK = 1e-6  # an end of the table still counts as inside after rounding or a cast


@quietly
def coefficients(betas: Array) -> dict[str, Array]:
    log_signal = log_alpha_bar(betas)
    signal, noise = np.exp(log_signal), -np.expm1(log_signal)
    signal_before, noise_before = np.append(1.0, signal[:-1]), np.append(0.0, noise[:-1])
    variance = betas * noise_before / noise
    return {
        "betas": betas,
        "alphas_cumprod": signal,
        "alphas_cumprod_prev": signal_before,
        "alphas_cumprod_next": np.append(signal[1:], 0.0),
        "sqrt_alphas_cumprod": np.exp(log_signal / 2),
        "sqrt_one_minus_alphas_cumprod": np.sqrt(noise),
        "log_one_minus_alphas_cumprod": np.where(signal < 0.5, np.log1p(-signal), np.log(noise)),
        "sqrt_recip_alphas_cumprod": np.exp(-log_signal / 2),
        "sqrt_recipm1_alphas_cumprod": np.sqrt(noise) * np.exp(-log_signal / 2),
        "snr": signal / noise,
        "posterior_variance": variance,
        "posterior_log_variance_clipped": np.log(np.append(variance[1], variance[1:])),
        "posterior_mean_coef1": betas * np.sqrt(signal_before) / noise,
        "posterior_mean_coef2": noise_before * np.sqrt(1 - betas) / noise,
        "large_variance": np.append(variance[1], betas[1:]),
    }


def sigma_at(table: Array, t: ArrayLike) -> Any:
    return log_interpolate(table, _within(t, 0, len(table) - 1, "timestep"))[()]


def timestep_at(table: Array, sigma: ArrayLike) -> Any:
    sigmas = _within(sigma, table.item(0), table.item(-1), "sigma", _FLOAT32_SLACK)
    return timesteps_of(sigmas, table)[()]


def _within(given: ArrayLike, low: float, high: float, noun: str, slack: float = 0) -> Array:
    numbers = as_floats(given, f"each {noun}")
    outside = numbers[~((numbers >= low * (1 - slack)) & (numbers <= high * (1 + slack)))]
    if outside.size:
        raise ConfigError(
            f"the {noun} {outside[0]:.9g} is outside the table, {low:.9g} to {high:.9g}"
        )
    return numbers
