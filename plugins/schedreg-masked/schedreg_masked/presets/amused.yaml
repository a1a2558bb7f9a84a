# aMUSEd at 256 x 256 pixels, as diffusers runs it.
# Source: diffusers 0.44.0, AmusedScheduler.
# The offset follows its float32, in which cos(pi/3) is below a half.
type: flow_linear
steps: 12
transforms:
  - {type: masked.cosine_warp}
  - {type: masked.whole_tokens, length: 256, rule: maskgit, offset: -1.0e-6}
