# Training Stable Diffusion 1.5 with diffusers: uniform timesteps.
# Source: huggingface/diffusers 58eb52c080, examples/text_to_image/train_text_to_image.py.
# Source: runwayml/stable-diffusion-v1-5, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# The loss is on the noise, unweighted. For a v-prediction model, set target to v.
type: train_uniform
table: {type: scaled_linear, steps: 1000, beta_start: 0.00085, beta_end: 0.012, decimals: null}
target: epsilon
