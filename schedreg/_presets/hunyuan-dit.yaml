# Hunyuan-DiT, as diffusers' DDPM scheduler runs it.
# Source: Tencent-Hunyuan/HunyuanDiT-Diffusers, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# Source: diffusers 0.44.0, HunyuanDiTPipeline (steps).
schedules:
  train:
    type: scaled_linear
    steps: 1000
    beta_start: 0.00085
    beta_end: 0.03
  sample:
    type: timestep_spacing
    steps: 50
    spacing: leading
    offset: 1
    model: train
