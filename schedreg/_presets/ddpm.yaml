# DDPM: 1000 linear training betas.
# Source: google/ddpm-cifar10-32 267b167dc0, scheduler_config.json.
type: linear
steps: 1000
beta_start: 0.0001
beta_end: 0.02
