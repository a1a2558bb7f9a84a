# Cosmos-Predict2 Text2Image: Karras sigmas from 80.
# Source: DenOfEquity/ersatzForge fca12a2884,
#   backend/huggingface/Cosmos/scheduler/scheduler_config.json.
# Source: diffusers 0.44.0, Cosmos2TextToImagePipeline (grid and steps).
# The pipeline repeats 0.002 in place of the final 0, so its last step changes nothing.
type: karras
steps: 35
sigma_min: 0.002
sigma_max: 80
rho: 7
decimals: null
