# Qwen-Image Lightning: eight steps, with one shift at every size.
# Source: ModelTC/Qwen-Image-Lightning 25d1e9935b, generate_with_diffusers.py.
# Source: diffusers 0.44.0, QwenImagePipeline (grid).
# For the four-step weights, set steps to 4.
type: flow_linear
steps: 8
shift: 3
