# Training with EDM2 on ImageNet at 512 x 512.
# Source: NVlabs/edm2 4bf8162f60, train_edm2.py (edm2-img512-s) and training/training_loop.py.
# The loss compares the denoised image with the clean one. EDM2 also divides it by a learned
# uncertainty, which is left out. At 64 x 64, mu is -0.8 and std is 1.6.
type: train_log_normal
mu: -0.4
std: 1.0
target: sample
sigma_data: 0.5
weighting: {type: mse, space: edm}
