# EDM's CIFAR-10 sampler (Karras et al. 2022), unrounded as in its code.
type: karras
steps: 18
decimals: null
