"""A schedreg plugin with one schedule and one transform."""

from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

import schedreg

Knot = tuple[float, float]


class Knots(schedreg.SigmaConfig):
    """A log-linear curve through your own points.

        ln sigma_i = the knots' ln sigma, interpolated at i/(N-1)

    >>> knots = [[0, 100], [0.5, 1], [1, 0.25]]
    >>> schedreg.build(type="example.knots", steps=5, knots=knots).tolist()
    [100.0, 10.0, 1.0, 0.5, 0.25, 0.0]
    """

    # Shown to users whose knots lie too close for their step count.
    advice = "move the sigmas of the knots further apart, or lower steps"

    # A dotted name can never collide with a built-in.
    type: Literal["example.knots"] = "example.knots"
    knots: tuple[Knot, ...] = Field(
        default=((0.0, 80.0), (0.3, 3.0), (0.9, 0.1), (1.0, 0.002)),
        min_length=2,
        description="[progress, sigma] pairs; progress rises from 0 to 1 as sigma falls.",
    )

    def compute(self) -> schedreg.Array:
        progress, sigmas = np.transpose(self.knots)
        levels = np.exp(np.interp(schedreg.maths.ramp(self.steps), progress, np.log(sigmas)))
        return schedreg.maths.with_ends(levels, sigmas[0], sigmas[-1])

    @field_validator("knots")
    @classmethod
    def _knots_span_the_run_and_fall(cls, knots: tuple[Knot, ...]) -> tuple[Knot, ...]:
        if knots[0][0] != 0 or knots[-1][0] != 1:
            raise ValueError("must start at progress 0 and end at progress 1")
        if not all(a[0] < b[0] and a[1] > b[1] > 0 for a, b in pairwise(knots)):
            raise ValueError("progress must rise and sigma must fall, staying above 0")
        return knots


class Blend(schedreg.TransformConfig):
    """Pull the levels towards even steps in their logarithm.

        level'_i = level_i^(1 - amount) even_i^amount

    `even` is the geometric sequence between the first and the last level.

    >>> blend = {"type": "example.blend", "amount": 0.5}
    >>> schedreg.build(type="explicit_sigmas", values=[16, 9, 1], transforms=[blend]).tolist()
    [16.0, 6.0, 1.0, 0.0]
    """

    kinds = ("sigma", "flow")
    advice = "lower steps"

    type: Literal["example.blend"] = "example.blend"
    amount: float = Field(default=0.5, ge=0, le=1, description="0 changes nothing; 1 is even.")

    def apply(self, values: schedreg.Array, kind: schedreg.Kind) -> schedreg.Array:
        even = np.geomspace(values[0], values[-1], len(values))
        blended: schedreg.Array = values * (even / values) ** self.amount
        return blended


@schedreg.hookimpl
def schedreg_schedules() -> list[type[schedreg.ScheduleConfig]]:
    return [Knots]


@schedreg.hookimpl
def schedreg_transforms() -> list[type[schedreg.TransformConfig]]:
    return [Blend]
