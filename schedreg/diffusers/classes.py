"""What each diffusers scheduler class does with its config, as of diffusers 0.44."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

CARRIED_KEY = "schedreg"
"""The key of a scheduler's config under which `apply` keeps its schedule."""

_BETAS = {"num_train_timesteps", "beta_start", "beta_end", "beta_schedule", "trained_betas"}
_ZERO_SNR = {"rescale_betas_zero_snr"}
_SPACING = {"timestep_spacing", "steps_offset"}
_CONVERSIONS = {"use_karras_sigmas", "use_exponential_sigmas", "use_beta_sigmas"}
# The conversions read the bounds even in classes that do not declare them.
_CONVERTING = _CONVERSIONS | {"sigma_min", "sigma_max"}
DYNAMIC_SHIFT = {"use_dynamic_shifting", "time_shift_type"}
DYNAMIC_SHIFT |= {"base_image_seq_len", "max_image_seq_len", "base_shift", "max_shift"}
_SOLVER = _BETAS | _CONVERTING | DYNAMIC_SHIFT | {"use_flow_sigmas", "flow_shift"}
_ENDING = {"final_sigmas_type"}
_LATENT_BETAS = {"beta_start": 0.00085, "beta_end": 0.012}


@dataclass(frozen=True)
class Rules:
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
    takes_timesteps: bool = False
    """Whether a discrete class can step between any falling timesteps."""
    doubles: bool = False
    """Whether it lists every level but the first twice."""
    reaches_zero: bool = True
    flow_from_one: bool = False
    """Whether a solver's flow grid runs from 1 to 1/T, not from 1 - 1/T to 0."""
    karras_has_bounds: bool = True
    note: str | None = None

    @property
    def takes_levels(self) -> bool:
        return self.takes_timesteps or self.family not in ("discrete", "lcm")


_DDIM = Rules("discrete", _BETAS | _ZERO_SNR | _SPACING, {"timestep_spacing": "leading"})
_COGVIDEOX = Rules(
    "discrete",
    _DDIM.reads | {"snr_shift_scale"},
    {**_DDIM.defaults, **_LATENT_BETAS, "beta_schedule": "scaled_linear", "snr_shift_scale": 3.0},
)
_LCM = Rules(
    "lcm",
    _BETAS | _ZERO_SNR | {"original_inference_steps"},
    {**_LATENT_BETAS, "beta_schedule": "scaled_linear"},
)
_EDM = Rules(
    "edm",
    _ENDING | {"sigma_min", "sigma_max", "sigma_schedule", "rho"},
    {"sigma_min": 0.002, "sigma_max": 80.0},
)

CLASSES = {
    "DDPMScheduler": replace(_DDIM, own_betas=("sigmoid", "laplace"), takes_timesteps=True),
    "DDIMScheduler": _DDIM,
    "PNDMScheduler": replace(
        _DDIM,
        reads=_BETAS | _SPACING,
        note="PNDM repeats timesteps as it warms up; a solver's repeats are no part of a schedule.",
    ),
    "CogVideoXDDIMScheduler": _COGVIDEOX,
    "CogVideoXDPMScheduler": _COGVIDEOX,
    "LCMScheduler": _LCM,
    "TCDScheduler": _LCM,
    "EulerDiscreteScheduler": Rules(
        "euler",
        _DDIM.reads
        | _CONVERTING
        | _ENDING
        | {"interpolation_type", "timestep_type", "prediction_type"},
    ),
    "EulerAncestralDiscreteScheduler": Rules("euler", _DDIM.reads),
    "HeunDiscreteScheduler": Rules(
        "euler",
        _BETAS | _SPACING | _CONVERTING,
        _LATENT_BETAS,
        own_betas=("exp",),
        doubles=True,
        note="Heun lists its inner levels twice; a solver's repeats are no part of a schedule.",
    ),
    "LMSDiscreteScheduler": Rules(
        "euler", _BETAS | _SPACING | _CONVERTING, karras_has_bounds=False
    ),
    "DPMSolverMultistepScheduler": Rules(
        "solver",
        _SOLVER | _ZERO_SNR | _SPACING | _ENDING | {"use_lu_lambdas", "lambda_min_clipped"},
    ),
    "DPMSolverSinglestepScheduler": Rules("solver", _SOLVER | _ENDING | {"lambda_min_clipped"}),
    "UniPCMultistepScheduler": Rules(
        "solver", _SOLVER | _ZERO_SNR | _SPACING | _ENDING | {"shift_terminal"}, flow_from_one=True
    ),
    "DEISMultistepScheduler": Rules("solver", _SOLVER | _SPACING, reaches_zero=False),
    "EDMEulerScheduler": _EDM,
    "EDMDPMSolverMultistepScheduler": _EDM,
    "FlowMatchEulerDiscreteScheduler": Rules(
        "flow",
        _CONVERTING
        | DYNAMIC_SHIFT
        | {"num_train_timesteps", "shift", "shift_terminal", "invert_sigmas"},
    ),
}

# Settings that steer a solver and leave its levels alone.
INERT = frozenset(
    """
    algorithm_type clip_denoised clip_sample clip_sample_range disable_corrector
    dynamic_thresholding_ratio euler_at_final lower_order_final noise_sampler_seed predict_epsilon
    predict_x0 sample_max_value set_alpha_to_one sigma_data skip_prk_steps solver_order solver_p
    solver_type stochastic_sampling tensor_format thresholding timestep_scaling variance_type
    """.split()  # noqa: SIM905
)
