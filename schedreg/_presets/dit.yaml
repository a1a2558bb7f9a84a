# DiT: 1000 linear betas, sampled at 250 of them.
# Source: facebookresearch/DiT ed81ce2229, diffusion/__init__.py, diffusion/respace.py and sample.py
#   (steps).
# At step counts that put a timestep on a half, DiT's code may round it the other way.
schedules:
  train:
    type: linear
    steps: 1000
    beta_start: 0.0001
    beta_end: 0.02
  sample:
    type: timestep_spacing
    steps: 250
    spacing: linspace
    rounding: nearest
    model: train
