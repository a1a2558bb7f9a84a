"""Sigmas: the sample is data + sigma noise."""

from collections.abc import Mapping
from typing import ClassVar

from schedreg._kinds.kind import SamplingKind, Tolerance
from schedreg._numbers.columns import Traits
from schedreg.maths import Array


class SigmaKind(SamplingKind):
    name = "sigma"
    rule = "sigmas are finite and positive, and fall strictly"
    label = "sigma"
    timesteps_hint = "add `model`, the beta schedule that the network was trained with"
    explicit_type = "explicit_sigmas"
    base_key = "model"
    has_timesteps = True
    spans_decades = True
    views = (*SamplingKind.views, "timesteps")
    tolerances: ClassVar[Mapping[str, Tolerance]] = {"timesteps": Tolerance(absolute=1e-9)}

    def sigmas(self, values: Array, traits: Traits) -> Array:
        return values
