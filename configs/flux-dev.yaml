# FLUX.1 dev at 1024 x 1024.
# `schedreg presets flux-dev` prints the numbers and their source.
use: flux-dev
