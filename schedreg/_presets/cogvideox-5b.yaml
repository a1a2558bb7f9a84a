# CogVideoX-5b: unshifted betas that end in pure noise.
# Source: kijai/ComfyUI-CogVideoXWrapper fdb8abd279, configs/scheduler_config_5b.json.
# Source: diffusers 0.44.0, CogVideoXPipeline (steps).
schedules:
  train:
    type: scaled_linear
    steps: 1000
    beta_start: 0.00085
    beta_end: 0.012
    transforms:
      - type: zero_terminal_snr
  sample:
    type: timestep_spacing
    steps: 50
    spacing: trailing
    rounding: nearest
    model: train
