# LLaDA: equal counts of tokens, with the spare ones in the first steps.
# Source: ML-GSAI/LLaDA b7e6c3565f, generate.py.
# For blocks, give the steps and length of one block.
type: flow_linear
steps: 128
transforms:
  - {type: masked.whole_tokens, length: 128, rule: llada}
