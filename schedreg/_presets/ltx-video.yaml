# LTX-Video before 0.9.5, at 704 x 512 and 161 frames.
# Source: huggingface/diffusers 58eb52c080, scripts/convert_ltx_to_diffusers.py (shifts).
# Source: diffusers 0.44.0, LTXPipeline (grid, steps and size).
# seq_len is height/32 x width/32 x ((frames - 1)/8 + 1).
type: flow_linear
steps: 50
transforms:
  - type: resolution_shift
    seq_len: 7392
    base_seq_len: 1024
    max_seq_len: 4096
    base_shift: 0.95
    max_shift: 2.05
  - {type: shift_terminal, terminal: 0.1}
key_rules:
  shift:
    beside: resolution_shift
    refused: >-
      would come on top of this model's own shift, which follows seq_len. To set the shift to K, write
      transforms=[] shift=K then=[{type: shift_terminal, terminal: 0.1}]. To add one, write
      then=[{type: shift, factor: K}]
