# FLUX.2 dev at 1024 x 1024.
# Source: black-forest-labs/flux2 ab7cca6801, src/flux2/sampling.py and scripts/cli.py (steps).
# seq_len is height/16 x width/16. The shift also depends on steps. FLUX.2 klein has the same rule.
type: flow_linear
steps: 50
transforms:
  - {type: resolution_shift, rule: flux2, seq_len: 4096}
