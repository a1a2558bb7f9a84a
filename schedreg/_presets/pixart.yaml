# PixArt-alpha and PixArt-Sigma with DPM-Solver++.
# Source: huggingface/diffusers 58eb52c080, scripts/convert_pixart_alpha_to_diffusers.py and
#   scripts/convert_pixart_sigma_to_diffusers.py.
# Source: diffusers 0.44.0, DPMSolverMultistepScheduler's defaults and PixArtSigmaPipeline (steps).
# At some step counts, such as 30, float error in diffusers gives timestep 499 where this has 500.
schedules:
  train:
    type: linear
    steps: 1000
    beta_start: 0.0001
    beta_end: 0.02
  sample:
    type: timestep_spacing
    steps: 20
    spacing: linspace
    rounding: nearest
    endpoint: false
    model: train
