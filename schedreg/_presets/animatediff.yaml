# AnimateDiff with DDIM.
# Source: guoyww/AnimateDiff e92bd5671b, configs/inference/inference-v3.yaml and
#   configs/prompts/1_animate/1_1_animate_RealisticVision.yaml (steps).
# The betas are linear between Stable Diffusion's ends, where Stable Diffusion's are scaled_linear.
schedules:
  train:
    type: linear
    steps: 1000
    beta_start: 0.00085
    beta_end: 0.012
  sample:
    type: timestep_spacing
    steps: 25
    spacing: leading
    offset: 1
    model: train
