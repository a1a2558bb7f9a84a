# Training FLUX.1 as kohya's guide advises, at 1024 x 1024.
# Source: kohya-ss/sd-scripts 48d368fa55, docs/flux_train_network.md and
#   library/flux_train_utils.py.
# This is --timestep_sampling=flux_shift with --model_prediction_type=raw. The loss is on noise -
# latents, unweighted. seq_len is height/16 x width/16.
type: train_logit_normal
mu: 0
std: 1
transforms:
  - {type: resolution_shift, seq_len: 4096}
target: flow
