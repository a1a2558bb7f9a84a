# Z-Image Turbo: eight steps with a shift of 3.
# Source: Tongyi-MAI/Z-Image-Turbo, scheduler_config.json, as copied in
#   Haoming02/sd-webui-forge-classic 704c629dc2.
# Source: diffusers 0.44.0, ZImagePipeline (grid, and the steps of its Turbo example).
type: flow_linear
steps: 8
shift: 3
