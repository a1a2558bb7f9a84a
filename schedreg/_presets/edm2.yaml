# EDM2's sampler for ImageNet.
# Source: NVlabs/edm2 4bf8162f60, generate_images.py.
type: karras
steps: 32
sigma_min: 0.002
sigma_max: 80
rho: 7
decimals: null
