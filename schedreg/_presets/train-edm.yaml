# Training with EDM: log-normal sigmas and EDM's weights.
# Source: NVlabs/edm 008a4e5316, train.py and training/loss.py (EDMLoss).
# The loss compares the denoised image with the clean one.
type: train_log_normal
mu: -1.2
std: 1.2
target: sample
sigma_data: 0.5
weighting: {type: mse, space: edm}
