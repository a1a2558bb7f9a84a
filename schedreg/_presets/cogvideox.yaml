# CogVideoX-2b: shifted betas that end in pure noise.
# Source: kijai/ComfyUI-CogVideoXWrapper fdb8abd279, configs/scheduler_config_2b.json.
# Source: diffusers 0.44.0, CogVideoXPipeline (steps).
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
