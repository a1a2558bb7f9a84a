"""A scheduler config, reduced to the settings that decide its numbers."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from schedreg._config.inputs import clean
from schedreg._config.messages import explain, show
from schedreg._config.roles import MAX_STEPS
from schedreg.diffusers.classes import CARRIED_KEY, CLASSES, DYNAMIC_SHIFT, INERT
from schedreg.errors import ConfigError, Problem, listing, nearest, warn

Conversion = Literal["karras", "exponential", "beta_quantile"]


class Settings(BaseModel):
    """The defaults are those of most classes, and change nothing in a class without the setting."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    num_train_timesteps: int = Field(default=1000, ge=1, le=MAX_STEPS)
    beta_start: float = 1e-4
    beta_end: float = 0.02
    beta_schedule: str = "linear"
    trained_betas: list[float] | None = None
    rescale_betas_zero_snr: bool = False
    snr_shift_scale: float = Field(default=1.0, gt=0)

    timestep_spacing: Literal["linspace", "leading", "trailing"] = "linspace"
    steps_offset: int = 0
    original_inference_steps: int = Field(default=50, ge=1, le=MAX_STEPS)
    lambda_min_clipped: float = Field(default=-math.inf, le=100, allow_inf_nan=True)
    interpolation_type: Literal["linear", "log_linear"] = "linear"
    timestep_type: str = "discrete"
    prediction_type: str = "epsilon"
    final_sigmas_type: Literal["zero", "sigma_min"] = "zero"

    use_karras_sigmas: bool = False
    use_exponential_sigmas: bool = False
    use_beta_sigmas: bool = False
    use_lu_lambdas: bool = False
    sigma_min: float | None = Field(default=None, gt=0)
    sigma_max: float | None = Field(default=None, gt=0)
    sigma_schedule: Literal["karras", "exponential"] = "karras"
    rho: float = 7.0

    use_flow_sigmas: bool = False
    flow_shift: float = Field(default=1.0, gt=0)
    shift: float = Field(default=1.0, gt=0)
    shift_terminal: float | None = None
    invert_sigmas: bool = False
    use_dynamic_shifting: bool = False
    time_shift_type: Literal["exponential", "linear"] = "exponential"
    base_image_seq_len: int = 256
    max_image_seq_len: int = 4096
    base_shift: float = 0.5
    max_shift: float = 1.15

    @property
    def conversion(self) -> Conversion | None:
        """Our type for the curve that replaces the class's own grid, if one does."""
        if self.use_karras_sigmas:
            return "karras"
        if self.use_exponential_sigmas or self.use_lu_lambdas:
            return "exponential"
        return "beta_quantile" if self.use_beta_sigmas else None

    @property
    def is_continuous(self) -> bool:
        """Whether Euler hands its network ln(sigma) / 4 and no index into a table."""
        return self.timestep_type == "continuous" and self.prediction_type == "v_prediction"


def live_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config as its scheduler reads it: `config.key = value` sets only an attribute."""
    assigned = getattr(config, "__dict__", {})
    return {**config, **{key: value for key, value in assigned.items() if key[0] != "_"}}


def class_name(config: dict[str, Any]) -> str:
    key = "_class_name" if "_class_name" in config else "_target_"
    if not isinstance(config.get(key), str):
        mend = "add it, or pass the scheduler itself; its meaning depends on the class"
        raise ConfigError(f"missing; {mend}", "_class_name")
    name: str = config[key].rpartition(".")[2]
    if name not in CLASSES:
        mend = f"schedreg knows {listing(CLASSES, most=len(CLASSES))}"
        raise ConfigError(f"{show(name)} is not supported; {mend}", key)
    return name


def read_settings(config: dict[str, Any], name: str) -> Settings:
    rules = CLASSES[name]
    given = {
        key: value
        for key, value in config.items()
        if key in rules.reads and not (value is None and _may_be_null(key, config))
    }
    try:
        settings = Settings.model_validate(clean(Settings, {**rules.defaults, **given}))
    except ValidationError as error:
        raise explain(error, Settings, name) from None
    flags = ("use_karras_sigmas", "use_exponential_sigmas", "use_beta_sigmas")
    if len(chosen := [flag for flag in flags if getattr(settings, flag)]) > 1:
        raise ConfigError(f"cannot be true along with {chosen[0]}; choose one", chosen[1])
    return settings


def _may_be_null(key: str, config: dict[str, Any]) -> bool:
    """Whether diffusers would read a null here as false, or never read it."""
    if key in ("beta_start", "beta_end"):
        return bool(config.get("trained_betas")) or "cos" in str(config.get("beta_schedule"))
    if key in DYNAMIC_SHIFT:
        return not config.get("use_dynamic_shifting")
    if key == "flow_shift":
        return not config.get("use_flow_sigmas")
    return Settings.model_fields[key].annotation is bool


def check_keys(config: dict[str, Any]) -> None:
    """Refuse misspelt settings, for which diffusers would quietly use the default."""
    known = {*Settings.model_fields, *INERT, CARRIED_KEY}
    problems = []
    for key in map(str, config):
        if key in known or key.startswith("_"):
            continue
        if meant := nearest(key.lower(), Settings.model_fields.keys() - config, cutoff=0.8):
            problems.append(Problem(f"unknown setting; did you mean {meant}?", (key,)))
        else:
            warn(f"{show(key)} is no setting of this class in diffusers 0.44, which ignores it too")
    if problems:
        raise ConfigError.of(problems)
