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
