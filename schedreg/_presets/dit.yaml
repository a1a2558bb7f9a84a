# DiT: 1000 linear betas, sampled at 250 of them.
# Source: facebookresearch/DiT ed81ce2229, diffusion/__init__.py, diffusion/respace.py and sample.py
#   (steps).
# `respaced` is the betas that DiT samples with, at any count of `steps`. `sample` has those
# timesteps as sigmas, but may round a timestep that falls on a half the other way.
schedules:
  train:
    type: linear
    steps: 1000
    beta_start: 0.0001
    beta_end: 0.02
    reference_steps: 1000
  sample:
    type: timestep_spacing
    steps: 250
    spacing: linspace
    rounding: nearest
    model: train
  respaced:
    type: linear
    steps: 1000
    beta_start: 0.0001
    beta_end: 0.02
    reference_steps: 1000
    transforms:
      - {type: respace, steps: 250, spacing: adm}
    key_rules:
      steps: {means: respace.steps}
