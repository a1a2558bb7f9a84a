# HunyuanVideo, as diffusers runs it.
# Source: huggingface/diffusers 58eb52c080, scripts/convert_hunyuan_video_to_diffusers.py (shift).
# Source: diffusers 0.44.0, HunyuanVideoPipeline (grid and steps).
type: flow_linear
steps: 50
shift: 7
