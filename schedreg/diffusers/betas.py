"""A scheduler's training betas as one of our configs."""

import math
from typing import Any

from schedreg._config.messages import show
from schedreg.diffusers.classes import Rules
from schedreg.diffusers.settings import Settings
from schedreg.errors import ConfigError, suggest

_USUAL = ("linear", "scaled_linear", "squaredcos_cap_v2")


def train_config(settings: Settings, rules: Rules) -> dict[str, Any]:
    config = _curve(settings, rules)
    transforms: list[dict[str, Any]] = []
    if settings.snr_shift_scale != 1:
        transforms.append({"type": "shift", "snr_divisor": settings.snr_shift_scale})
    if settings.rescale_betas_zero_snr:
        transforms.append({"type": "zero_terminal_snr"})
    return config | {"transforms": transforms} if transforms else config


def _curve(settings: Settings, rules: Rules) -> dict[str, Any]:
    steps, name = settings.num_train_timesteps, settings.beta_schedule
    if (betas := settings.trained_betas) is not None:
        if len(betas) != steps:
            message = f"lists {len(betas)} betas, but num_train_timesteps is {steps}"
            raise ConfigError(f"{message}; make them agree", "trained_betas")
        return {"type": "explicit_betas", "values": betas}
    if name not in (*_USUAL, *rules.own_betas):
        mend = suggest(name, (*_USUAL, *rules.own_betas))
        raise ConfigError(f"this class has no {show(name)} betas; {mend}", "beta_schedule")
    ends = {"beta_start": settings.beta_start, "beta_end": settings.beta_end}
    curves: dict[str, dict[str, Any]] = {
        "linear": {"type": "linear", **ends},
        "scaled_linear": {"type": "scaled_linear", **ends},
        "squaredcos_cap_v2": {"type": "cosine"},
        "sigmoid": {"type": "sigmoid", **ends, "normalize": False, "decimals": None},
        "laplace": {"type": "alpha_bar_laplace", "power": 0.5},
        "exp": {"type": "linear", **dict.fromkeys(ends, -math.expm1(-12 / steps))},
    }
    return {"type": curves[name]["type"], "steps": steps} | curves[name]
