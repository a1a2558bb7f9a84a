# Stable Diffusion's betas rescaled to end in pure noise, sampled from the last timestep
# (Lin et al. 2024).
schedules:
  train:
    type: scaled_linear
    steps: 1000
    transforms:
      - type: zero_terminal_snr
  sample:
    type: timestep_spacing
    steps: 10
    spacing: trailing
    rounding: nearest
    model: train
