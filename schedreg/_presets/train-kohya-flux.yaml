# Training FLUX.1 with kohya's defaults: uniform, shifted by 3.
# Source: kohya-ss/sd-scripts 48d368fa55, flux_train_network.py, and flux_train_utils.py and
#   train_util.py in library/.
# The loss is on noise - latents, unweighted. That suits --model_prediction_type=raw; the default,
# sigma_scaled, compares the denoised latents with it. See also train-kohya-flux-shift.
type: train_uniform
table: {type: flow_linear, steps: 1000, shift: 3, decimals: null}
target: flow
key_rules:
  shift: {means: table.shift}
