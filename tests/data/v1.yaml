# With v1.lock.json, a lock of format 1. Every release must open both, so neither may be edited.
schedules:
  train: {type: scaled_linear, steps: 50}
  zero_snr:
    type: cosine
    steps: 20
    transforms: [{type: zero_terminal_snr}]
  edm: {type: karras, steps: 18}
  sample: {type: karras, steps: 6, model: train, sweep: {rho: [3, 7]}}
  flux:
    type: flow_linear
    steps: 4
    decimals: null
    transforms: [{type: resolution_shift, seq_len: 4096}]
