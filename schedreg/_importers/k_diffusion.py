"""k-diffusion's JSON configs."""

import math
from typing import Literal

from pydantic import Field

from schedreg._importers.toolkit import (
    Block,
    Data,
    Imported,
    Request,
    ToolSettings,
    curve,
    note_unknown_keys,
)
from schedreg.errors import ConfigError

_DENSITY = "sigma_sample_density"
_LARGEST_EXPONENT = 700


class Settings(ToolSettings):
    sigma_min: float = Field(gt=0)
    sigma_max: float = Field(gt=0)
    sigma_data: float = Field(default=1.0, gt=0)
    input_size: list[int] = Field(default=[], max_length=8)
    loss_config: Literal["karras", "simple"] = "karras"
    loss_weighting: Literal["karras", "snr", "soft-min-snr"] = "karras"
    loss_scales: int = 1  # it weights frequencies, alike at every level
    has_variance: bool = False


class Density(ToolSettings):
    type: Literal[
        "cosine",
        "cosine-interpolated",
        "loglogistic",
        "lognormal",
        "loguniform",
        "split-lognormal",
        "v-diffusion",
    ]
    mean: float | None = None
    loc: float | None = None
    std: float | None = Field(default=None, gt=0)
    scale: float | None = Field(default=None, gt=0)
    std_1: float | None = Field(default=None, gt=0)
    std_2: float | None = Field(default=None, gt=0)
    scale_1: float | None = Field(default=None, gt=0)
    scale_2: float | None = Field(default=None, gt=0)
    min_value: float | None = Field(default=None, ge=0)
    max_value: float | None = Field(default=None, gt=0)
    image_d: float | None = Field(default=None, gt=0)
    noise_d_low: float = Field(default=32, gt=0)
    noise_d_high: float | None = Field(default=None, gt=0)


def recognises(block: Block, request: Request) -> bool:
    is_its_model = block.text("type").startswith(("image_v", "image_transformer_v"))
    return _DENSITY in block or (is_its_model and "sigma_max" in block)


def read(block: Block, request: Request) -> Imported:
    settings, schedules = block.settings(Settings, "k-diffusion"), {}
    unknown = block.unknown_keys({*Settings.model_fields, _DENSITY})
    if _DENSITY in block:
        density = block.child(_DENSITY)
        drawn = _distribution(density.settings(Density, _DENSITY), settings)
        schedules["noise"] = drawn | {"draw": "stratified"} | _loss(settings)
        unknown += [f"{_DENSITY}.{key}" for key in density.unknown_keys(Density.model_fields)]
    if request.steps:
        schedules["sample"] = curve("karras", request.steps, settings.sigma_min, settings.sigma_max)
    return Imported("a k-diffusion config", schedules, note_unknown_keys(unknown))


def _distribution(own: Density, model: Settings) -> Data:
    def bounds(low: float | None, high: float | None, keys: tuple[str, str]) -> Data:
        low = low if own.min_value is None else own.min_value
        return {key: v for key, v in zip(keys, (low, own.max_value or high), strict=True) if v}

    def truncated(low: float | None, high: float | None) -> list[Data]:
        ends = bounds(low, high, ("min", "max"))
        return [{"type": "truncate", **ends}] if ends else []

    sigmas = ("sigma_min", "sigma_max")
    mean = own.loc if own.mean is None else own.mean
    match own.type:
        case "lognormal":
            if mean is None or (std := own.std or own.scale) is None:
                raise ConfigError("lognormal needs both mean and std; add them", _DENSITY)
            return {"type": "train_log_normal", "mu": mean, "std": std}
        case "split-lognormal":
            below, above = own.std_1 or own.scale_1, own.std_2 or own.scale_2
            if mean is None or below is None or above is None:
                raise ConfigError("split-lognormal needs mean, std_1 and std_2; add them", _DENSITY)
            parts = [_half_normal(mean, below, "max"), _half_normal(mean, above, "min")]
            return {"type": "train_mixture", "parts": parts, "shares": [below, above]}
        case "loguniform":
            if own.min_value == 0:
                raise ConfigError("must be above 0 for loguniform", _DENSITY, "min_value")
            return {"type": "train_log_uniform", **bounds(model.sigma_min, model.sigma_max, sigmas)}
        case "loglogistic":
            mu = math.log(model.sigma_data) if own.loc is None else own.loc
            logistic = {"type": "train_log_logistic", "mu": mu, "scale": own.scale or 0.5}
            return logistic | {"transforms": truncated(None, None)}
        case "cosine" | "v-diffusion":
            shift = {"type": "shift", "factor": model.sigma_data}
            return {"type": "train_cosine", "transforms": [shift, *truncated(1e-3, 1e3)]}
        case "cosine-interpolated":
            if (size := max(model.input_size, default=0)) < 1 or own.min_value == 0:
                raise ConfigError("needs the model's input_size, and a min_value above 0", _DENSITY)
            unit = model.sigma_data * (own.image_d or size)
            return {
                "type": "train_cosine_interpolated",
                "shift_noisy": unit / own.noise_d_low,
                "shift_clean": unit / (own.noise_d_high or size),
                **bounds(min(model.sigma_min, 1e-3), max(model.sigma_max, 1e3), sigmas),
            }


def _half_normal(mu: float, std: float, bound: str) -> Data:
    half = {"type": "truncate", bound: math.exp(min(mu, _LARGEST_EXPONENT))}
    return {"type": "train_log_normal", "mu": mu, "std": std, "transforms": [half]}


def _loss(model: Settings) -> Data:
    if model.loss_config == "simple":
        return {"target": "epsilon"}
    weightings: dict[str, Data] = {
        "snr": {"type": "mse", "space": "epsilon"},
        "soft-min-snr": {"type": "sigmoid", "bias": -2 * math.log(model.sigma_data)},
    }
    loss = {"target": "edm", "sigma_data": model.sigma_data}
    # The loss with a learned variance ignores its weighting.
    weighting = None if model.has_variance else weightings.get(model.loss_weighting)
    return loss | {"weighting": weighting} if weighting else loss
