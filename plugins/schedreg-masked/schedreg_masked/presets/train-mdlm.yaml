# Training with MDLM: stratified mask rates of 0.999 t, weighted by 1/t.
# Source: kuleshov-group/mdlm c112c526d1, diffusion.py.
# It does not correct for drawing t from 0.001 to 1, so `scale` is 1 over that width.
type: train_uniform
transforms:
  - {type: rescale, min: 0.000999, max: 0.999}
draw: stratified
target: sample
weighting: {type: masked.elbo, scale: 1.001001001001001}
key_rules:
  weighting.scale: {equals: max / (max - min)}
