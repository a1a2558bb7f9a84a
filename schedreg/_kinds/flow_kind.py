"""Flow levels: the sample is (1 - s) data + s noise."""

from schedreg._kinds.kind import SamplingKind
from schedreg._numbers.columns import Traits
from schedreg.maths import Array, to_sigmas


class FlowKind(SamplingKind):
    name = "flow"
    rule = "flow levels are positive and at most 1, and fall strictly"
    label = "flow level"
    timesteps_hint = "multiply its levels by the model's training steps, usually 1000"
    explicit_type = "explicit_flow"
    highest = 1.0
    is_flow = True

    def sigmas(self, values: Array, traits: Traits) -> Array:
        return to_sigmas(values)
