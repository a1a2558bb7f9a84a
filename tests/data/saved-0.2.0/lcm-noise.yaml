type: train_uniform
table: {use: "lcm:sample", steps: 50}
target: epsilon
weighting: {type: min_snr}
