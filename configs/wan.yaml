# Wan 2.1 T2V-14B with UniPC, as diffusers runs it.
# `schedreg presets wan` prints the numbers and their source.
use: wan
