# Training with MD4's linear schedule: stratified mask rates, and the ELBO's weights.
# Source: google-deepmind/md4 b9fbf29216, md4/models/diffusion/md4.py.
type: train_uniform
transforms:
  - {type: rescale, min: 0.0001, max: 0.9999}
draw: stratified
target: sample
weighting: {type: masked.elbo}
