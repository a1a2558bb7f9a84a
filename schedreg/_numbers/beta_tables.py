"""What training code reads from a schedule of betas."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from schedreg._numbers.floats import as_floats, quietly, require_within
from schedreg._numbers.forms import form_like, is_tensor
from schedreg.maths import Array, indices, log_alpha_bar, log_interpolate, timesteps_of


@quietly
def coefficients(betas: Array, like: object) -> dict[str, Any]:
    form, tables = form_like(like), _coefficients(betas)
    if like is not None:
        return {name: form.give(table.astype(form.dtype)) for name, table in tables.items()}
    for table in tables.values():
        table.setflags(write=False)
    return tables


def _coefficients(betas: Array) -> dict[str, Array]:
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


def sigma_at(sigmas: Array, t: ArrayLike, clamp: bool) -> Any:
    timesteps = _within(t, np.array([0.0, len(sigmas) - 1]), "timestep", clamp)
    if is_tensor(t):
        return _like(t, _interpolate(timesteps, indices(len(sigmas)), np.log(sigmas)).exp())
    return log_interpolate(sigmas, timesteps)[()]


def timestep_at(sigmas: Array, sigma: ArrayLike, clamp: bool) -> Any:
    levels = _within(sigma, sigmas, "sigma", clamp)
    if is_tensor(sigma):
        return _like(sigma, _interpolate(levels.log(), np.log(sigmas), indices(len(sigmas))))
    return timesteps_of(levels, sigmas)[()]


def _within(given: Any, table: Array, noun: str, clamp: bool) -> Any:
    """In float64. A tensor keeps its gradient, and with `clamp` no device is waited for."""
    low, high = table.item(0), table.item(-1)
    if not (clamp and is_tensor(given) and not given.is_cpu):
        numbers = as_floats(given, f"each {noun}")
        clamped = np.asarray(numbers.clip(low, high))
        hint = "" if clamp else "clamp=True moves it to the nearer end"
        require_within(clamped if clamp else numbers, table, noun, hint)
    if is_tensor(given):
        return (given.cpu() if given.is_mps else given).double().clamp(low, high)
    return clamped


def _interpolate(x: Any, known_x: Array, known_y: Array) -> Any:
    """np.interp, which torch lacks."""
    xs, ys = form_like(x).give(np.stack([known_x, known_y]))
    above = sys.modules["torch"].searchsorted(xs, x.detach().contiguous()).clamp(1, len(xs) - 1)
    left, right = xs.take(above - 1), xs.take(above)
    return ys.take(above - 1).lerp(ys.take(above), (x - left) / (right - left))


def _like(given: Any, result: Any) -> Any:
    return (result if given.dtype == result.dtype else result.float()).to(given.device)
