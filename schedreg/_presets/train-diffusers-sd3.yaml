# Training SD3 with diffusers: logit-normal on a shifted table.
# Source: huggingface/diffusers 58eb52c080, examples/dreambooth/train_dreambooth_sd3.py and
#   train_dreambooth_lora_sd3.py.
# Source: stabilityai/stable-diffusion-3-medium-diffusers, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# The loss compares noisy - level x output with the clean latents, unweighted. For
# --precondition_outputs=0, set target to flow. mu is minus --logit_mean.
type: train_logit_normal
mu: 0
std: 1
table: {type: flow_linear, steps: 1000, shift: 3, decimals: null}
target: sample
key_rules:
  shift: {means: table.shift}
