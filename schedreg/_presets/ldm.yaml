# Latent Diffusion, the 1.4B text-to-image model, with DDIM.
# Source: CompVis/latent-diffusion a506df5756, configs/latent-diffusion/txt2img-1p4B-eval.yaml,
#   ldm/modules/diffusionmodules/util.py and scripts/txt2img.py (steps).
# Where steps does not divide 1000, LDM's code adds further steps at the noisy end; this does not.
schedules:
  train:
    type: scaled_linear
    steps: 1000
    beta_start: 0.00085
    beta_end: 0.012
  sample:
    type: timestep_spacing
    steps: 200
    spacing: leading
    offset: 1
    model: train
