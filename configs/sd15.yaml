# Stable Diffusion 1.5: its training betas, its DDIM grid, and Karras sigmas on its table.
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
