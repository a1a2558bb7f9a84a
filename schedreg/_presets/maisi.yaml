# MAISI, MONAI's CT generator, with DDPM.
# Source: Project-MONAI/model-zoo dfae206df1, models/maisi_ct_generative/configs/train.json and
#   inference.json (steps).
# Source: MONAI 1.4.0, the bundle's version, DDPMScheduler (spacing).
# Below 1000 steps MONAI 1.6.2 takes other timesteps: set spacing to linspace, rounding to nearest.
schedules:
  train:
    type: scaled_linear
    steps: 1000
    beta_start: 0.0015
    beta_end: 0.0195
  sample:
    type: timestep_spacing
    steps: 1000
    spacing: leading
    model: train
