# Training with SiT: uniform flow levels.
# Source: willisma/SiT 947f95bd3a, train_utils.py and transport/transport.py.
# The loss is on data - noise, unweighted. SiT's t is 1 minus the level.
type: train_uniform
target: flow
