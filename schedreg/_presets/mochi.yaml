# Mochi 1: small even steps, then growing ones.
# Source: genmoai/mochi 0c86aebf38, src/genmo/mochi_preview/pipelines.py and demos/cli.py (steps and
#   threshold).
# diffusers' scheduler holds 1 minus these levels.
type: flow_linear_quadratic
steps: 64
threshold: 0.025
