# Training FLUX.1 dev with diffusers: uniform, with no shift.
# Source: huggingface/diffusers 58eb52c080, examples/dreambooth/train_dreambooth_lora_flux.py.
# Source: black-forest-labs/FLUX.1-dev, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# The loss is on noise - latents, unweighted. The config's use_dynamic_shifting leaves the table
# unshifted.
type: train_uniform
table: {type: flow_linear, steps: 1000, shift: 1, decimals: null}
target: flow
key_rules:
  shift: {means: table.shift}
