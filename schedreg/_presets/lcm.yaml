# Latent Consistency Models: four steps on a grid of 50.
# Source: YCLiuge/RK3576_SD_Deployment d08b182229, configs/scheduler_config.json.
# Source: diffusers 0.44.0, LCMScheduler (the same defaults) and LatentConsistencyModelPipeline
#   (steps).
schedules:
  train:
    type: scaled_linear
    steps: 1000
    beta_start: 0.00085
    beta_end: 0.012
  sample:
    type: timestep_spacing
    steps: 4
    spacing: trailing
    rounding: ceil
    grid_steps: 50
    model: train
