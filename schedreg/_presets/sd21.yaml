# Stable Diffusion 2.1 with DDIM.
# Source: stabilityai/stable-diffusion-2-1, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# Source: diffusers 0.44.0, StableDiffusionPipeline (steps).
schedules:
  train:
    type: scaled_linear
    steps: 1000
    beta_start: 0.00085
    beta_end: 0.012
  sample:
    type: timestep_spacing
    steps: 50
    spacing: leading
    offset: 1
    model: train
