# Training with k-diffusion on CIFAR-10: cosine, soft Min-SNR.
# Source: crowsonkb/k-diffusion 4601bf0853, configs/config_cifar10.json, train.py, and config.py,
#   layers.py and utils.py in k_diffusion/.
# The loss is on the raw output inside EDM's preconditioning. bias is -2 ln(sigma_data). shift_clean
# is sigma_data, and shift_noisy is sigma_data x image size / 32.
type: train_cosine_interpolated
shift_noisy: 0.5
shift_clean: 0.5
sigma_min: 0.001
sigma_max: 1000
draw: stratified
target: edm
sigma_data: 0.5
weighting: {type: sigmoid, bias: 1.3862943611198906}
