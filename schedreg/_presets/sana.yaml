# Sana with DPM-Solver++, as diffusers runs it.
# Source: huggingface/diffusers 58eb52c080, scripts/convert_sana_to_diffusers.py (shift).
# Source: diffusers 0.44.0, SanaPipeline (grid and steps).
# For the 4K models, set shift to 6.
type: flow_linear
steps: 20
shift: 3
start: 0.999
