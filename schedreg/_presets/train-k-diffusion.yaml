# Training with k-diffusion on CIFAR-10: cosine, soft Min-SNR.
# Source: crowsonkb/k-diffusion 4601bf0853, configs/config_cifar10.json, train.py, and config.py,
#   layers.py and utils.py in k_diffusion/.
# The loss is on the raw output inside EDM's preconditioning. For images of another size than
# 32, set shift_noisy to sigma_data x size / 32.
type: train_cosine_interpolated
shift_noisy: 0.5
shift_clean: 0.5
sigma_min: 0.001
sigma_max: 1000
draw: stratified
target: edm
sigma_data: 0.5
weighting: {type: sigmoid, bias: 1.3862943611198906}
key_rules:
  shift_noisy: {equals: sigma_data}
  shift_clean: {equals: sigma_data}
  weighting.bias: {equals: -2 * log(sigma_data)}
