# EDM's sampler for CIFAR-10.
# `schedreg presets edm-cifar10` prints the numbers and their source.
use: edm-cifar10
