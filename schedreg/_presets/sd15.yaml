# Stable Diffusion 1.5, with a DDIM grid and Karras sigmas.
# Source: runwayml/stable-diffusion-v1-5, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# Source: diffusers 0.44.0, DDIMScheduler, and DPMSolverMultistepScheduler with use_karras_sigmas.
# 25 and 20 are this preset's own step counts; StableDiffusionPipeline defaults to 50.
schedules:
  train:
    type: scaled_linear
    steps: 1000
    beta_start: 0.00085
    beta_end: 0.012
  ddim:
    type: timestep_spacing
    steps: 25
    spacing: leading
    offset: 1
    model: train
  karras:
    type: karras
    steps: 20
    model: train
