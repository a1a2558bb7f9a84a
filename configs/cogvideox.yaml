# CogVideoX-2b: shifted betas that end in pure noise.
# `schedreg presets cogvideox` prints the numbers and their source.
schedules:
  train: {use: "cogvideox:train"}
  sample: {use: "cogvideox:sample", model: train}
