# Improved DDPM: 4000 cosine betas, and 25 of them for sampling.
# `schedreg presets improved-ddpm` prints the numbers and their source.
schedules:
  train: {use: "improved-ddpm:train"}
  respaced: {use: "improved-ddpm:respaced"}
