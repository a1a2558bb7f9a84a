# FLUX.1 dev at 1024 x 1024. seq_len is height/16 x width/16.
type: flow_linear
steps: 50
transforms:
  - {type: resolution_shift, seq_len: 4096}
