# FLUX.1 schnell: four even steps with no shift.
# Source: black-forest-labs/FLUX.1-schnell, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# Source: black-forest-labs/flux 802fb47139, src/flux/cli.py (steps) and src/flux/sampling.py.
type: flow_linear
steps: 4
