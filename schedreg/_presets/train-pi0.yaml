# Training pi0 with openpi: Beta(1.5, 1) flow levels.
# Source: Physical-Intelligence/openpi 15a9616a00, src/openpi/models_pytorch/pi0_pytorch.py.
# The loss is on noise - actions, unweighted.
type: train_beta_distribution
alpha: 1.5
beta: 1
transforms:
  - {type: rescale, min: 0.001, max: 1}
target: flow
