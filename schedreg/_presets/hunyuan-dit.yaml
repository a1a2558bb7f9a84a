# Hunyuan-DiT v1.0 and v1.1, as diffusers' DDPM scheduler runs it.
# Source: Tencent-Hunyuan/HunyuanDiT-Diffusers, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# Source: diffusers 0.44.0, HunyuanDiTPipeline (steps).
# Source: Tencent-Hunyuan/HunyuanDiT d2cb9cde5c, README.md and hydit/train.sh (versions).
# v1.2 trains with a beta_end of 0.018.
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
