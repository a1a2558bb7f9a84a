# DDPM (Ho et al. 2020), as google/ddpm-cifar10-32 was trained.
type: linear
steps: 1000
beta_start: 0.0001
beta_end: 0.02
