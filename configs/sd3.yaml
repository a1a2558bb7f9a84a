# Stable Diffusion 3, as diffusers runs it. Its grid ends at 0.001 shifted once already:
# 3 x 0.001 / (1 + 2 x 0.001).
type: flow_linear
steps: 28
shift: 3
end: 0.0029940119760479044
endpoint: true
