# Improved DDPM (Nichol and Dhariwal 2021): 4000 cosine steps, and 25 of them for sampling.
schedules:
  train: &train
    type: cosine
    steps: 4000
  respaced:
    <<: *train
    transforms:
      - {type: respace, steps: 25}
