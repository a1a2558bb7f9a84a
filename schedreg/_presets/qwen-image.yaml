# Qwen-Image at 1024 x 1024.
# Source: Qwen/Qwen-Image, scheduler_config.json, as copied in Haoming02/sd-webui-forge-classic
#   3d903a3bfc.
# Source: diffusers 0.44.0, QwenImagePipeline (grid and steps).
# seq_len is height/16 x width/16.
type: flow_linear
steps: 50
transforms:
  - type: resolution_shift
    seq_len: 4096
    base_seq_len: 256
    max_seq_len: 8192
    base_shift: 0.5
    max_shift: 0.9
  - {type: shift_terminal, terminal: 0.02}
key_rules:
  shift:
    beside: resolution_shift
    refused: >-
      would come on top of this model's own shift, which follows seq_len. To set the shift to K, write
      transforms=[] shift=K then=[{type: shift_terminal, terminal: 0.02}]. To add one, write
      then=[{type: shift, factor: K}]
