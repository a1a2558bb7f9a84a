# Chroma at 512 x 512, as its author's code runs it.
# Source: lodestone-rock/flow bb5274c8e0, src/models/chroma/sampling.py and
#   test/models/chroma/inference_test.py (steps and size).
# seq_len is height/16 x width/16. diffusers' ChromaPipeline shifts as its scheduler config says,
# which may differ.
type: flow_linear
steps: 20
transforms:
  - {type: resolution_shift, seq_len: 1024}
key_rules:
  shift:
    beside: resolution_shift
    refused: >-
      would come on top of this model's own shift, which follows seq_len. To set the shift to K, write
      transforms=[] shift=K. To add one, write then=[{type: shift, factor: K}]
