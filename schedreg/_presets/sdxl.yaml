# SDXL base, as diffusers' Euler scheduler runs it.
# Source: stabilityai/stable-diffusion-xl-base-1.0, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# 30 is this preset's own step count; StableDiffusionXLPipeline defaults to 50.
schedules:
  train:
    type: scaled_linear
    steps: 1000
    beta_start: 0.00085
    beta_end: 0.012
  sample:
    type: timestep_spacing
    steps: 30
    spacing: leading
    offset: 1
    model: train
