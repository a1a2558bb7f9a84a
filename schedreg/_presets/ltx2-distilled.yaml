# LTX-2 distilled: eight fixed levels, then three for the upscaled video.
# Source: Lightricks/LTX-2 400fd31054, packages/ltx-pipelines/src/ltx_pipelines/utils/constants.py
#   and distilled.py.
# The levels are the same at every size. Stage 2 first adds noise up to its own first level.
schedules:
  stage1:
    type: explicit_flow
    values: [1.0, 0.99375, 0.9875, 0.98125, 0.975, 0.909375, 0.725, 0.421875]
  stage2:
    type: explicit_flow
    values: [0.909375, 0.725, 0.421875]
