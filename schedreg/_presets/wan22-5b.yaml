# Wan 2.2 TI2V-5B with UniPC, as diffusers runs it.
# Source: Wan-AI/Wan2.2-TI2V-5B, scheduler_config.json, as copied in DenOfEquity/ersatzForge
#   fca12a2884.
# Source: diffusers 0.44.0, WanPipeline (grid and steps).
type: flow_linear
steps: 50
shift: 5
end: 0.001
