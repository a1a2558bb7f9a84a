# FLUX.1 schnell: four even steps with no shift.
type: flow_linear
steps: 4
