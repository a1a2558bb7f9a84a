# Dream: each step unmasks a share of the tokens that are left, rounded down.
# Source: NVlabs/Fast-dLLM 24cc59e75f, dream/model/generation_utils.py.
# Dream's eps is `end`. Its first step unmasks nothing at these settings, so 511 steps remain.
type: flow_linear
steps: 512
end: 0.001
transforms:
  - {type: masked.whole_tokens, length: 512, rule: dream}
