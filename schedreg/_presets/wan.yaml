# Wan 2.1 T2V-14B with UniPC, as diffusers runs it.
# Source: Wan-AI/Wan2.1-T2V-14B, scheduler_config.json, as copied in DenOfEquity/ersatzForge
#   fca12a2884.
# Source: diffusers 0.44.0, WanPipeline (grid).
# 30 is this preset's own step count; WanPipeline defaults to 50.
type: flow_linear
steps: 30
shift: 5
end: 0.001
