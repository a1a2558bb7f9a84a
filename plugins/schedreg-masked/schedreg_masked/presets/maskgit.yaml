# MaskGIT: a cosine of mask rates, for 16 x 16 image tokens.
# Source: google-research/maskgit 1db23594e1, maskgit/libml/parallel_decode.py and mask_schedule.py.
# The offset follows its float32, in which cos(pi/3) is below a half.
type: flow_linear
steps: 16
transforms:
  - {type: masked.cosine_warp}
  - {type: masked.whole_tokens, length: 256, rule: maskgit, offset: -1.0e-6}
