# Krea 2 Turbo: eight steps, with one shift at every size.
# Source: diffusers 0.44.0, Krea2Pipeline (grid and mu, with is_distilled).
# Source: huggingface/diffusers 58eb52c080, docs/source/en/api/pipelines/krea2.md (steps).
type: flow_linear
steps: 8
transforms:
  - {type: shift, mu: 1.15}
key_rules:
  shift:
    beside: shift
    refused: >-
      would come on top of this model's own shift, which follows mu. To set the shift to K, write
      transforms=[] shift=K. To add one, write then=[{type: shift, factor: K}]
