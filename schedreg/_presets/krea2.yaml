# Krea 2 Raw at 1024 x 1024.
# Source: krea/Krea-2-Raw, scheduler_config.json, as copied in Haoming02/sd-webui-forge-classic
#   2d5fca41d3.
# Source: diffusers 0.44.0, Krea2Pipeline (grid, steps and size).
# seq_len is height/16 x width/16.
type: flow_linear
steps: 28
transforms:
  - type: resolution_shift
    seq_len: 4096
    base_seq_len: 256
    max_seq_len: 6400
    base_shift: 0.5
    max_shift: 1.15
key_rules:
  shift:
    beside: resolution_shift
    refused: >-
      would come on top of this model's own shift, which follows seq_len. To set the shift to K, write
      transforms=[] shift=K. To add one, write then=[{type: shift, factor: K}]
