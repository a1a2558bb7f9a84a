# Cosmos 1.0 Text2World: Karras sigmas from 80.
# Source: huggingface/diffusers 58eb52c080, scripts/convert_cosmos_to_diffusers.py (sigmas).
# Source: diffusers 0.44.0, CosmosTextToWorldPipeline (steps).
# The pipeline repeats 0.002 in place of the final 0, so its last step changes nothing.
type: karras
steps: 36
sigma_min: 0.002
sigma_max: 80
rho: 7
decimals: null
