# Playground v2.5: Karras sigmas from 80.
# Source: playgroundai/playground-v2.5-1024px-aesthetic, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# Source: diffusers 0.44.0, StableDiffusionXLPipeline (steps).
type: karras
steps: 50
sigma_min: 0.002
sigma_max: 80
rho: 7
decimals: null
