# Written by schedreg's fit, for one model and sampler.
# Fitted 4 steps in 20 runs: the error fell from 0.245 to 0.0975. To match that,
# karras needs 9.5 steps.
type: explicit_sigmas
values: [9.247458, 2.180169, 0.6503518, 0.1869844]
timesteps: [572.35, 363.315, 189.226, 52.922]
model:
  type: linear
  steps: 1000
  beta_start: 0.0001
  beta_end: 0.02
  reference_steps: null
