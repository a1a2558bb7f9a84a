"""What diffusers' names are called here, for errors that would otherwise list every choice."""

from schedreg._text.spelling import canonical

_ZERO_SNR = "`then: [{type: zero_terminal_snr}]`"
_SPACING = "`type: timestep_spacing`"

_OURS = {
    "squaredcos_cap_v2": "`type: cosine`",
    "exp": "`type: linear`, with both ends at 1 - e^(-12/steps)",
    "trained_betas": "`type: explicit_betas` with `values`",
    "beta_schedule": "`type`",
    "rescale_betas_zero_snr": _ZERO_SNR,
    "snr_shift_scale": "`snr_divisor`, in the transform `shift`",
    "linspace": f"{_SPACING} with `spacing: linspace`",
    "leading": f"{_SPACING} with `spacing: leading`",
    "trailing": f"{_SPACING} with `spacing: trailing` and `rounding: nearest`",
    "timestep_spacing": f"`spacing`, in {_SPACING}",
    "steps_offset": f"`offset`, in {_SPACING}",
    "lcm": f"{_SPACING} with `spacing: trailing`, `rounding: ceil` and `grid_steps`",
    "tcd": f"{_SPACING} with `spacing: trailing`, `rounding: ceil` and `grid_steps`",
    "original_inference_steps": f"`grid_steps`, in {_SPACING}",
    "use_karras_sigmas": "`type: karras`",
    "use_exponential_sigmas": "`type: exponential`",
    "use_lu_lambdas": "`type: exponential`",
    "use_beta_sigmas": "`type: beta_quantile`",
    "sigmas": "`type: explicit_sigmas` with `values`",
    "aysschedules": "`type: align_your_steps`",
    "mu": "`shift`, which is e^mu, in `type: flow_linear`",
    "use_flow_sigmas": "`type: flow_linear`",
    "flow_shift": "`shift`, in `type: flow_linear`",
    "use_dynamic_shifting": "the transform `resolution_shift`",
    "shift_terminal": "`terminal`, in the transform `shift_terminal`",
    "snr_gamma": "`weighting: {type: min_snr, gamma: ...}`",
    "logit_mean": "`mu`, with the opposite sign,",
    "logit_std": "`std`",
    "mode_scale": "`scale`, in `type: train_mode`",
    "prediction_type": "`target`, in a training type",
    "strength": "`then: [{type: denoise, strength: ...}]` (for Flux, with `rounding: ceil`)",
}


def our_name(name: object) -> str | None:
    """The fix for a type or key that is diffusers' name for something of ours."""
    ours = _OURS.get(canonical(name))
    return ours and f"diffusers' {name} is {ours} here"
