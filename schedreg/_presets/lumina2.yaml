# Lumina-Image 2.0, as diffusers runs it.
# Source: DenOfEquity/ersatzForge fca12a2884,
#   backend/huggingface/Lumina2/scheduler/scheduler_config.json.
# Source: diffusers 0.44.0, Lumina2Pipeline (grid and steps).
type: flow_linear
steps: 30
shift: 6
