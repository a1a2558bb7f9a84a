# An experiment: one model, and three sampling schedules on it.
batch_size: 8  # top-level keys other than `schedules` are your own
schedules:
  train: {type: scaled_linear, steps: 1000}
  sample:
    type: karras
    steps: 30
    model: train
    sweep: {rho: [3, 7, 12]}
