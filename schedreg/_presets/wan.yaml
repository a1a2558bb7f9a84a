# Wan 2.1 T2V-14B with UniPC, as diffusers runs it.
# Source: diffusers 0.44.0, WanPipeline (grid, and the shift of its example).
# That shift is for 720P. For 480P, set shift to 3.
# 30 is this preset's own step count; WanPipeline defaults to 50.
type: flow_linear
steps: 30
shift: 5
end: 0.001
