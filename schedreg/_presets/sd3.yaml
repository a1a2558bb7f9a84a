# Stable Diffusion 3 Medium, as diffusers runs it.
# Source: stabilityai/stable-diffusion-3-medium-diffusers, scheduler_config.json, as copied in
#   lllyasviel/stable-diffusion-webui-forge dfdcbab685.
# Source: diffusers 0.44.0, StableDiffusion3Pipeline (grid and steps).
# The grid ends at 0.001 shifted once already.
type: flow_linear
steps: 28
shift: 3
end: 0.0029940119760479044
endpoint: true
key_rules:
  end: {equals: shift / (999 + shift)}
