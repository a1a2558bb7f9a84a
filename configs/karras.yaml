# The Karras (EDM) sampling schedule, with every parameter written out.
type: karras
steps: 18
sigma_min: 0.002
sigma_max: 80
rho: 7
