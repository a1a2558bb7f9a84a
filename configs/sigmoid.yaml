# Training betas along an S-curve that meets both ends exactly.
type: sigmoid
steps: 1000
beta_start: 0.0001
beta_end: 0.02
