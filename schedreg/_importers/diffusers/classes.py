"""What diffusers 0.44 does with a config: its settings, and a row for each class."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from schedreg._config.roles import MAX_STEPS
from schedreg._importers.toolkit import Data, ToolSettings
from schedreg.errors import ConfigError

# ---- Settings

_YAML_INFINITY = BeforeValidator(lambda value: -math.inf if value == "-.inf" else value)


class Settings(ToolSettings):
    """The defaults are those of most classes, and change nothing in a class without the setting."""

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
    lambda_min_clipped: Annotated[
        float, Field(le=100, allow_inf_nan=True), _YAML_INFINITY
    ] = -math.inf
    interpolation_type: Literal["linear", "log_linear"] = "linear"
    timestep_type: Literal["discrete", "continuous"] = "discrete"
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
    base_image_seq_len: int = Field(default=256, ge=0)
    max_image_seq_len: int = 4096
    base_shift: float = 0.5
    max_shift: float = 1.15

    @property
    def conversion(self) -> str | None:
        """Our type for the curve that replaces the class's own grid, if one does."""
        if self.use_karras_sigmas:
            return "karras"
        if self.use_exponential_sigmas or self.use_lu_lambdas:
            return "exponential"
        return "beta_quantile" if self.use_beta_sigmas else None

    def starts_at_top(self, rules: "ClassRules") -> bool:
        """Whether the class's own first step is from the last entry of its table."""
        return not rules.no_sample and (rules.family == "lcm" or self.timestep_spacing != "leading")

    @property
    def is_continuous(self) -> bool:
        """Whether Euler hands its network ln(sigma) / 4 and no index into a table."""
        return self.timestep_type == "continuous" and self.prediction_type == "v_prediction"


# Settings that steer a solver and leave its levels alone.
INERT = frozenset(
    """
    algorithm_type clip_denoised clip_sample clip_sample_range corrector_order disable_corrector
    dynamic_thresholding_ratio eta euler_at_final euler_update_form lower_order_final
    noise_sampler_seed predict_epsilon predict_x0 predictor_order sample_max_value scale_factors
    set_alpha_to_one set_alpha_to_zero shift_provided_sigmas sigma_data skip_prk_steps solver_order
    solver_p solver_type stochastic_sampling tau_func tensor_format thresholding timestep_scaling
    upscale_mode variance_type
    """.split()  # noqa: SIM905
)

_BETAS = {"num_train_timesteps", "beta_start", "beta_end", "beta_schedule", "trained_betas"}
_ZERO_SNR = {"rescale_betas_zero_snr"}
_SPACING = {"timestep_spacing", "steps_offset"}
_CONVERSIONS = ("use_karras_sigmas", "use_exponential_sigmas", "use_beta_sigmas")
_BOUNDS = {"sigma_min", "sigma_max"}
_LINE = {"base_image_seq_len", "max_image_seq_len", "base_shift", "max_shift"}
_DYNAMIC_SHIFT = _LINE | {"use_dynamic_shifting", "time_shift_type"}
_CONVERTING = _BOUNDS.union(_CONVERSIONS)
_FLOW_MODE = {"use_flow_sigmas", "flow_shift"}
_SOLVER = _BETAS | _CONVERTING | _DYNAMIC_SHIFT | _FLOW_MODE
_ENDING = {"final_sigmas_type"}

READ_UNDECLARED = _BOUNDS | _LINE
"""Conversions and pipelines read these from the config even where the class has no such setting."""


def read_settings(config: Data, name: str, defaults: Mapping[str, Any] | None = None) -> Settings:
    """A config as the class `name` reads it."""
    rules = CLASSES[name]
    given = {
        key: value
        for key, value in config.items()
        if key in rules.reads and not (value is None and _may_be_null(key, config))
    }
    settings = Settings.of({**rules.defaults, **(defaults or {}), **given}, name)
    if len(chosen := [flag for flag in _CONVERSIONS if getattr(settings, flag)]) > 1:
        raise ConfigError(f"cannot be true along with {chosen[0]}; choose one", chosen[1])
    return settings


def _may_be_null(key: str, config: Data) -> bool:
    """Whether diffusers would read a null here as false, or never read it."""
    if key in ("beta_start", "beta_end"):
        return bool(config.get("trained_betas")) or "cos" in str(config.get("beta_schedule"))
    if key in _DYNAMIC_SHIFT:
        return not config.get("use_dynamic_shifting")
    if key == "flow_shift":
        return not config.get("use_flow_sigmas")
    return Settings.model_fields[key].annotation is bool


# ---- Scheduler classes


USE_ANOTHER = "use DPMSolverMultistepScheduler, DDIMScheduler or EulerDiscreteScheduler"
ZERO_SNR_WITH_EPSILON = (
    'with prediction_type="epsilon", {} divides by the zero SNR of these betas; '
    'such a model needs prediction_type="v_prediction" or "sample"'
)


@dataclass(frozen=True)
class ClassRules:
    family: Literal["discrete", "lcm", "euler", "solver", "edm", "flow"]
    """How it steps.

    discrete: through whole timesteps. lcm: likewise, on a coarser grid. euler: through sigmas at
    fractional timesteps; a conversion keeps the grid's ends. solver: through N + 1 whole timesteps
    less the lowest; a conversion spans the table. edm and flow: without a table.
    """
    reads: set[str]
    """The settings that change its numbers. Any others are left over from other classes."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    own_betas: tuple[str, ...] = ()
    """The values of `beta_schedule` that it has beyond the usual three."""
    levels_by: Literal["sigmas", "timesteps", "step"] | None = None
    """How it is given our levels, if it can be: as its `sigmas`, as a list of timesteps, or one
    pair to each call of `step`."""
    instead: str = f"{USE_ANOTHER}, with the same betas"
    """What to do with our levels, if it cannot be given them."""
    adds_noise: bool = False
    """Whether its steps do so under every setting."""
    needs_signal: bool = False
    """Whether zero SNR breaks it under every `prediction_type`."""
    takes_betas: bool = True
    takes_grid: bool = False
    """Whether a pipeline can pass it flow levels in place of its own grid."""
    doubles: bool = False
    """Whether it lists every level but the first twice."""
    reaches_zero: bool = True
    flow_from_one: bool = False
    """Whether a solver's flow grid runs from 1 to 1/T, not from 1 - 1/T to 0."""
    counts_zero: bool = False
    """Whether its flow grid is even from 1 to 0, and the 0 counts as a step."""
    karras_has_bounds: bool = True
    note: str | None = None
    no_sample: str | None = None
    """Why its timesteps are no sampling schedule, if they are not."""


LOG_SIGMA_NOTE = "The network's timestep for a level is ln(sigma) / 4."
_REPEATS = "a solver's repeats are no part of a schedule."
_RISES = "This class runs from the image to noise, so there is no `sample`."
_OWN_LOOP = "run the levels in a loop of your own, with the schedule's stepper()"
_INVERT = (
    "no class inverts on given levels, so apply only betas to this one, or take Euler steps up "
    "reversed(schedule[:-1]) in a loop of your own"
)
_USE_FLOW_EULER = "use FlowMatchEulerDiscreteScheduler"
_LATENT_BETAS = {"beta_start": 0.00085, "beta_end": 0.012}
_COSINE = {"beta_schedule": "squaredcos_cap_v2"}

_DDIM = ClassRules("discrete", _BETAS | _ZERO_SNR | _SPACING, {"timestep_spacing": "leading"})
_DDPM = replace(_DDIM, own_betas=("sigmoid", "laplace"), adds_noise=True)
_COGVIDEOX = ClassRules(
    "discrete",
    _DDIM.reads | {"snr_shift_scale"},
    {**_DDIM.defaults, **_LATENT_BETAS, "beta_schedule": "scaled_linear", "snr_shift_scale": 3.0},
)
_LCM = ClassRules(
    "lcm",
    _BETAS | _ZERO_SNR | {"original_inference_steps"},
    {**_LATENT_BETAS, "beta_schedule": "scaled_linear"},
)
_MIDPOINT = ClassRules(
    "euler",
    _BETAS | _SPACING | _CONVERTING,
    _LATENT_BETAS,
    note="This solver also visits a point within each step, which is no part of a schedule.",
)
_SA_SOLVER = ClassRules(
    "solver", _MIDPOINT.reads | _FLOW_MODE | {"lambda_min_clipped"}, reaches_zero=False
)
_EDM = ClassRules(
    "edm",
    _ENDING | _BOUNDS | {"sigma_schedule", "rho"},
    {"sigma_min": 0.002, "sigma_max": 80.0},
    levels_by="sigmas",
    note=LOG_SIGMA_NOTE,
)
_FLOW = ClassRules(
    "flow",
    _CONVERTING
    | _DYNAMIC_SHIFT
    | {"num_train_timesteps", "shift", "shift_terminal", "invert_sigmas"},
    instead=_USE_FLOW_EULER,
    takes_grid=True,
)

CLASSES = {
    "DDPMScheduler": replace(_DDPM, levels_by="timesteps"),
    "DDPMParallelScheduler": _DDPM,
    "DDIMScheduler": replace(_DDIM, levels_by="step"),
    "DDIMParallelScheduler": _DDIM,
    "DDIMInverseScheduler": replace(_DDIM, no_sample=_RISES, instead=_INVERT),
    "PNDMScheduler": replace(
        _DDIM,
        reads=_BETAS | _SPACING,
        needs_signal=True,
        note=f"PNDM repeats timesteps as it warms up; {_REPEATS}",
    ),
    "RePaintScheduler": replace(
        _DDIM,
        reads=_BETAS,
        own_betas=("sigmoid",),
        takes_betas=False,  # only as an array, which its saved config would not give back
        note=f"RePaint jumps back up this grid many times; {_REPEATS}",
    ),
    "UnCLIPScheduler": ClassRules("discrete", {"num_train_timesteps"}, _COSINE, instead=_OWN_LOOP),
    "ConsistencyDecoderScheduler": ClassRules(
        "discrete",
        {"num_train_timesteps"},
        {**_COSINE, "num_train_timesteps": 1024},
        instead="leave it as it is",
        no_sample="This class always runs the timesteps 1008 and 512, so there is no `sample`.",
    ),
    "CogVideoXDDIMScheduler": _COGVIDEOX,
    "CogVideoXDPMScheduler": _COGVIDEOX,
    "LCMScheduler": _LCM,
    "TCDScheduler": _LCM,
    "EulerDiscreteScheduler": ClassRules(
        "euler",
        _DDIM.reads
        | _CONVERTING
        | _ENDING
        | {"interpolation_type", "timestep_type", "prediction_type"},
        levels_by="sigmas",
    ),
    "EulerAncestralDiscreteScheduler": ClassRules(
        "euler", _DDIM.reads, levels_by="sigmas", adds_noise=True
    ),
    "HeunDiscreteScheduler": replace(
        _MIDPOINT,
        own_betas=("exp",),
        levels_by="sigmas",
        doubles=True,
        note=f"Heun lists its inner levels twice; {_REPEATS}",
    ),
    "LMSDiscreteScheduler": ClassRules(
        "euler", _MIDPOINT.reads, levels_by="sigmas", karras_has_bounds=False
    ),
    "KDPM2DiscreteScheduler": _MIDPOINT,
    "KDPM2AncestralDiscreteScheduler": replace(_MIDPOINT, adds_noise=True, needs_signal=True),
    "DPMSolverSDEScheduler": replace(_MIDPOINT, karras_has_bounds=False),
    "DPMSolverMultistepScheduler": ClassRules(
        "solver",
        _SOLVER | _ZERO_SNR | _SPACING | _ENDING | {"use_lu_lambdas", "lambda_min_clipped"},
        levels_by="sigmas",
    ),
    "DPMSolverMultistepInverseScheduler": replace(_SA_SOLVER, no_sample=_RISES, instead=_INVERT),
    "DPMSolverSinglestepScheduler": ClassRules(
        "solver", _SOLVER | _ENDING | {"lambda_min_clipped"}, levels_by="sigmas"
    ),
    "UniPCMultistepScheduler": ClassRules(
        "solver",
        _SOLVER | _ZERO_SNR | _SPACING | _ENDING | {"shift_terminal"},
        levels_by="sigmas",
        takes_grid=True,
        flow_from_one=True,
    ),
    "DEISMultistepScheduler": ClassRules(
        "solver", _SOLVER | _SPACING, levels_by="sigmas", reaches_zero=False
    ),
    "SASolverScheduler": _SA_SOLVER,
    "EDMEulerScheduler": _EDM,
    "EDMDPMSolverMultistepScheduler": _EDM,
    "CosineDPMSolverMultistepScheduler": ClassRules(
        "edm",
        _EDM.reads,
        {"sigma_min": 0.3, "sigma_max": 500.0, "sigma_schedule": "exponential"},
        instead=_OWN_LOOP,
        note="The network's timestep for a level is 2 atan(sigma) / pi.",
    ),
    "FlowMatchEulerDiscreteScheduler": replace(_FLOW, levels_by="sigmas"),
    "FlowMatchLCMScheduler": _FLOW,
    "FlowMatchHeunDiscreteScheduler": ClassRules(
        "flow",
        {"num_train_timesteps", "shift"},
        instead=_USE_FLOW_EULER,
        doubles=True,
        note=f"Heun lists its inner levels twice; {_REPEATS}",
    ),
    "MiniMaxH3Scheduler": ClassRules(
        "flow",
        {"shift"},
        {"shift": 12.0},
        instead=_OWN_LOOP,
        counts_zero=True,
        note="This is the scheduler's own grid. The network's timestep for a level is 1 - level, "
        "and it predicts data - noise.",
    ),
}
