# Stable Diffusion 3 Medium, as diffusers runs it.
# `schedreg presets sd3` prints the numbers and their source.
use: sd3
