# DDPM: 1000 linear training betas.
# `schedreg presets ddpm` prints the numbers and their source.
use: ddpm
