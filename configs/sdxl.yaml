# SDXL base, as diffusers' Euler scheduler runs it.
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
