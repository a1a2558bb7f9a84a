# Training with DiT: uniform timesteps on linear betas.
# Source: facebookresearch/DiT ed81ce2229, train.py and diffusion/__init__.py.
# The loss is on the noise, unweighted. DiT adds a term that learns the variance, which is left out.
type: train_uniform
table:
  type: linear
  steps: 1000
  beta_start: 0.0001
  beta_end: 0.02
  reference_steps: 1000
  decimals: null
target: epsilon
