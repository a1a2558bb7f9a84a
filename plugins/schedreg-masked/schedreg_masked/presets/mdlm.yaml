# MDLM: even mask rates for a random sampler, with no counts of tokens.
# Source: kuleshov-group/mdlm c112c526d1, diffusion.py.
# The steps are its 128 and the noise removal, so give one more than its `sampling.steps`.
type: flow_linear
steps: 129
end: 1.0e-5
endpoint: true
