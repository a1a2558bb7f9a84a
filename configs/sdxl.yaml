# SDXL base, as diffusers' Euler scheduler runs it.
# `schedreg presets sdxl` prints the numbers and their source.
schedules:
  train: {use: "sdxl:train"}
  sample: {use: "sdxl:sample", model: train}
