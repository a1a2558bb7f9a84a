# Training with lucidrains' denoising-diffusion-pytorch.
# Source: lucidrains/denoising-diffusion-pytorch faed4db28e,
#   denoising_diffusion_pytorch/denoising_diffusion_pytorch.py (GaussianDiffusion).
# The loss is on v, weighted by SNR / (SNR + 1), which makes it equal to the error of the noise.
type: train_uniform
table: {type: alpha_bar_sigmoid, steps: 1000, decimals: null}
target: v
weighting: {type: mse, space: epsilon}
