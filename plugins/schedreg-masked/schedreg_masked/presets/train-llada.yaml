# Training with LLaDA: uniform mask rates, weighted by 1 over the rate.
# Source: ML-GSAI/LLaDA b7e6c3565f, GUIDELINES.md.
# It does not correct for drawing from part of [0, 1], so `scale` is 1 over that part's width.
type: train_uniform
transforms:
  - {type: rescale, min: 0.001, max: 1}
target: sample
weighting: {type: masked.elbo, scale: 1.001001001001001}
key_rules:
  weighting.scale: {equals: 1 / (max - min)}
