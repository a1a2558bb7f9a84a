# Stable Diffusion 1.5, with a DDIM grid and Karras sigmas.
# `schedreg presets sd15` prints the numbers and their source.
schedules:
  train: {use: "sd15:train"}
  ddim: {use: "sd15:ddim", model: train}
  karras: {use: "sd15:karras", model: train}
