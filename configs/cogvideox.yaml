# CogVideoX-2b: Stable Diffusion's betas with a third of the SNR, ending in pure noise.
schedules:
  train:
    type: scaled_linear
    steps: 1000
    transforms:
      - {type: shift, snr_divisor: 3}
      - type: zero_terminal_snr
  sample:
    type: timestep_spacing
    steps: 50
    spacing: trailing
    rounding: nearest
    model: train
