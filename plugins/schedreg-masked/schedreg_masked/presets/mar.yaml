# MAR: MaskGIT's cosine, computed in float64.
# Source: LTH14/mar fe470ac24a, models/mar.py.
type: flow_linear
steps: 64
transforms:
  - {type: masked.cosine_warp}
  - {type: masked.whole_tokens, length: 256, rule: maskgit}
