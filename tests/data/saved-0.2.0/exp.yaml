schedules:
  train: {type: scaled_linear, steps: 20}
  respaced:
    type: cosine
    steps: 40
    transforms: [{type: respace, steps: 5}, {type: shift, factor: 2}]
  sample: {type: karras, steps: 4, model: train}
  told: {type: explicit_sigmas, values: [0.3, 0.1], timesteps: [17.5, 6.25], model: train}
  flow: {use: flux-dev, steps: 4}
  tabled: {type: train_uniform, table: train, target: epsilon, weighting: {type: min_snr}}
  edm: {use: train-k-diffusion}
  histogram: {type: train_histogram, weights: [1, 3, 2]}
