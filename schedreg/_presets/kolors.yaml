# Kolors: 1100 training betas, sampled with Euler.
# Source: Kwai-Kolors/Kolors, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# Source: diffusers 0.44.0, KolorsPipeline (steps).
schedules:
  train:
    type: scaled_linear
    steps: 1100
    beta_start: 0.00085
    beta_end: 0.014
  sample:
    type: timestep_spacing
    steps: 50
    spacing: leading
    offset: 1
    model: train
