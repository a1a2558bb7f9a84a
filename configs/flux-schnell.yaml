# FLUX.1 schnell: four even steps with no shift.
# `schedreg presets flux-schnell` prints the numbers and their source.
use: flux-schnell
