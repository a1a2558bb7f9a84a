# Training with MaskGIT: mask rates along a cosine, unweighted.
# Source: google-research/maskgit 1db23594e1, maskgit/libml/mask_schedule.py.
type: train_uniform
transforms:
  - {type: masked.cosine_warp}
