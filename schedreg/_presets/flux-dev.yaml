# FLUX.1 dev at 1024 x 1024.
# Source: black-forest-labs/FLUX.1-dev, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# Source: black-forest-labs/flux 802fb47139, src/flux/cli.py (steps) and src/flux/sampling.py.
# seq_len is height/16 x width/16. diffusers' FluxPipeline defaults to 28 steps.
type: flow_linear
steps: 50
transforms:
  - {type: resolution_shift, seq_len: 4096}
key_rules:
  shift:
    beside: resolution_shift
    refused: >-
      would come on top of this model's own shift, which follows seq_len. To set the shift to K, write
      transforms=[] shift=K. To add one, write then=[{type: shift, factor: K}]
