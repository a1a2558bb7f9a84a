"""k-diffusion's JSON configs."""

import math
from typing import Literal

from pydantic import Field

from schedreg._importers.toolkit import Block, Data, Imported, Request, ToolSettings, curve
from schedreg.errors import ConfigError

_DENSITY = "sigma_sample_density"


class Settings(ToolSettings):
    sigma_min: float = Field(gt=0)
    sigma_max: float = Field(gt=0)
    sigma_data: float = Field(default=1.0, gt=0)
    input_size: list[int] = Field(default=[], max_length=8)
    loss_config: Literal["karras", "simple"] = "karras"
    loss_weighting: Literal["karras", "snr", "soft-min-snr"] = "karras"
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
    min_value: float | None = Field(default=None, ge=0)
    max_value: float | None = Field(default=None, gt=0)
    image_d: float | None = Field(default=None, gt=0)
    noise_d_low: float = Field(default=32, gt=0)
    noise_d_high: float | None = Field(default=None, gt=0)


def recognises(block: Block, request: Request) -> bool:
    is_its_model = block.text("type").startswith(("image_v", "image_transformer_v"))
    return _DENSITY in block or (is_its_model and "sigma_max" in block)


def read(block: Block, request: Request) -> Imported:
    settings, schedules, notes = block.settings(Settings, "k-diffusion"), {}, []
    if _DENSITY in block:
        if drawn := _distribution(block.child(_DENSITY), settings):
            schedules["noise"] = drawn | {"draw": "stratified"} | _loss(settings)
        elif request.steps:
            notes.append(f"There is no `noise`, since no built-in type has this {_DENSITY}.")
        else:
            mend = "write it as a plugin, or give steps (--steps) for the sampling levels alone"
            raise ConfigError(f"no built-in type has this distribution; {mend}", _DENSITY)
    if request.steps:
        schedules["sample"] = curve("karras", request.steps, settings.sigma_min, settings.sigma_max)
    return Imported("a k-diffusion config", schedules, notes)


def _distribution(block: Block, model: Settings) -> Data | None:
    if block.text("type") == "split-lognormal":
        return None
    own = block.settings(Density, _DENSITY)

    def bounds(low: float | None, high: float | None, keys: tuple[str, str]) -> Data:
        low = low if own.min_value is None else own.min_value
        return {key: v for key, v in zip(keys, (low, own.max_value or high), strict=True) if v}

    def shifted(name: str, factor: float, low: float | None, high: float | None) -> Data:
        transforms = [{"type": "shift", "factor": factor}]
        if ends := bounds(low, high, ("min", "max")):
            transforms.append({"type": "truncate", **ends})
        return {"type": name, "levels": "sigma", "transforms": transforms}

    sigmas = ("sigma_min", "sigma_max")
    match own.type:
        case "lognormal":
            mu, std = own.loc if own.mean is None else own.mean, own.std or own.scale
            if mu is None or std is None:
                raise ConfigError("lognormal needs both mean and std; add them", _DENSITY)
            return {"type": "train_log_normal", "mu": mu, "std": std}
        case "loguniform":
            if own.min_value == 0:
                raise ConfigError("must be above 0 for loguniform", _DENSITY, "min_value")
            return {"type": "train_log_uniform", **bounds(model.sigma_min, model.sigma_max, sigmas)}
        case "loglogistic" if own.scale == 1:  # the logit of a uniform level is logistic
            factor = model.sigma_data if own.loc is None else math.exp(min(own.loc, 700))
            return shifted("train_uniform", factor, None, None)
        case "cosine" | "v-diffusion":
            return shifted("train_cosine", model.sigma_data, 1e-3, 1e3)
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
    return None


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
