# SDXL Turbo: one to four trailing steps, as diffusers runs it.
# Source: stabilityai/stable-diffusion-xl-base-1.0, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685 (betas).
# Source: huggingface/diffusers 58eb52c080,
#   docs/source/en/api/pipelines/stable_diffusion/sdxl_turbo.md (spacing and steps).
# Stability AI's own demo takes timesteps 999, 899, 799 and 699 instead.
schedules:
  train:
    type: scaled_linear
    steps: 1000
    beta_start: 0.00085
    beta_end: 0.012
  sample:
    type: timestep_spacing
    steps: 1
    spacing: trailing
    rounding: nearest
    model: train
