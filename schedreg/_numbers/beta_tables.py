"""What training code reads from a schedule of betas."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schedreg._numbers.floats import quietly
from schedreg.errors import ConfigError
from schedreg.maths import Array, kept_timesteps, log_alpha_bar

_KEEP_EVERY_TIMESTEP = ("shift", "zero_terminal_snr")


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


def timestep_map(config: Mapping[str, Any], lengths: Sequence[int] | None) -> NDArray[np.int64]:
    """The timestep that each beta had before any `respace`.

    It works from the plain config, which is all that a lock has. A plugin's transform may change
    the count, so past one it needs the `lengths` that each transform gave.
    """
    timesteps = np.arange(config["steps"] or len(config["values"]), dtype=np.int64)
    for index, transform in enumerate(config["transforms"]):
        if (name := transform["type"]) == "respace":
            counts = transform["sections"] or [transform["steps"]]
            timesteps = timesteps[kept_timesteps(len(timesteps), counts, transform["spacing"])]
        elif lengths is None and name not in _KEEP_EVERY_TIMESTEP:
            mend = "use schedreg.build(schedule).timestep_map"
            raise ConfigError(f"only {name} can tell whether it keeps every timestep; {mend}")
        elif lengths is not None and lengths[index] != len(timesteps):
            raise ConfigError(f"{name} changes the number of betas, so they have no timestep map")
    return timesteps
