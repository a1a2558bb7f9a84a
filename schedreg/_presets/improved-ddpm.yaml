# Improved DDPM: 4000 cosine betas, and 25 of them for sampling.
# Source: openai/improved-diffusion 1bc7bbbdc4, README.md, improved_diffusion/gaussian_diffusion.py
#   and improved_diffusion/respace.py.
# 25 is this preset's own count; the README's example keeps 250.
schedules:
  train: &train
    type: cosine
    steps: 4000
  respaced:
    <<: *train
    transforms:
      - {type: respace, steps: 25, spacing: adm}
    key_rules:
      steps: {means: respace.steps}
