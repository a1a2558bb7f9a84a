# Stable Video Diffusion: Karras sigmas from 700.
# Source: melMass/ComfyUI_Sonic 6cd54c6c0a, svd_repo/scheduler/scheduler_config.json.
# Source: diffusers 0.44.0, StableVideoDiffusionPipeline (steps).
# The network is told ln(sigma) / 4, so the betas in that config go unused.
type: karras
steps: 25
sigma_min: 0.002
sigma_max: 700
rho: 7
decimals: null
