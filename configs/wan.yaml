# Wan 2.1 with UniPC, as diffusers runs it.
type: flow_linear
steps: 30
shift: 5
end: 0.001
