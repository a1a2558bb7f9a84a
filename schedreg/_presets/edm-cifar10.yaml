# EDM's sampler for CIFAR-10.
# Source: NVlabs/edm 008a4e5316, generate.py.
type: karras
steps: 18
decimals: null
model: null
