# Diffusion Policy: 100 cosine betas, all used in sampling.
# Source: real-stanford/diffusion_policy 5ba07ac666,
#   diffusion_policy/config/train_diffusion_unet_real_image_workspace.yaml.
schedules:
  train:
    type: cosine
    steps: 100
  sample:
    type: timestep_spacing
    steps: 100
    spacing: leading
    model: train
