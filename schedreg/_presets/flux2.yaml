# FLUX.2 dev at 1024 x 1024.
# Source: black-forest-labs/flux2 ab7cca6801, src/flux2/sampling.py and scripts/cli.py (steps).
# seq_len is height/16 x width/16. The shift also depends on steps. FLUX.2 klein has the same rule.
type: flow_linear
steps: 50
transforms:
  - {type: resolution_shift, rule: flux2, seq_len: 4096}
key_rules:
  shift:
    beside: resolution_shift
    refused: >-
      would come on top of this model's own shift, which follows seq_len. To set the shift to K, write
      transforms=[] shift=K. To add one, write then=[{type: shift, factor: K}]
