"""A schedreg plugin with a schedule, a transform, a training distribution and a weighting."""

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


class SplitLogNormal(schedreg.TrainingConfig):
    """A log-normal with a spread of its own on each side of the mode, as in k-diffusion.

        ln sigma = mu + std_clean z(u / 2p)             for u < p
        ln sigma = mu - std_noisy z((1 - u) / 2(1 - p))  otherwise
        p = std_clean / (std_clean + std_noisy)

    >>> noise = schedreg.build(type="example.split_log_normal", mu=0, std_clean=1, std_noisy=3)
    >>> noise.at([0.25]).values.tolist()
    [1.0]
    """

    advice = "bring mu nearer to 0, and both spreads nearer to 1"

    type: Literal["example.split_log_normal"] = "example.split_log_normal"
    # The default of `levels` says what `quantile` returns. Users may still choose the other.
    levels: Literal["sigma", "flow"] = "sigma"
    mu: float = Field(default=-1.2, description="The mode of ln sigma.")
    std_clean: float = Field(default=1.2, gt=0, description="The spread below the mode.")
    std_noisy: float = Field(default=1.2, gt=0, description="The spread above it.")

    def quantile(self, u: schedreg.Array) -> schedreg.Array:
        z, p = schedreg.maths.normal_quantile, self.std_clean / (self.std_clean + self.std_noisy)
        below, above = self.std_clean * z(u / (2 * p)), -self.std_noisy * z((1 - u) / (2 - 2 * p))
        return np.exp(self.mu + np.where(u < p, below, above))


class Window(schedreg.WeightingConfig):
    """The noise's error, weighted by a bell curve over log-SNR.

        W = r exp(-(ln r - centre)^2 / (2 width^2))

    >>> bell = {"type": "example.window"}
    >>> schedreg.build(type="train_cosine", target="epsilon", weighting=bell).weights_at([1.0])
    array([1.])
    """

    type: Literal["example.window"] = "example.window"
    centre: float = Field(default=0.0, description="The log-SNR that counts most.")
    width: float = Field(default=4.0, gt=0, description="The bell's standard deviation.")

    def weight(self, snr: schedreg.Array, target: schedreg.Target) -> schedreg.Array:
        bell: schedreg.Array = np.exp(-0.5 * ((np.log(snr) - self.centre) / self.width) ** 2)
        return snr * bell


@schedreg.hookimpl
def schedreg_schedules() -> list[type[schedreg.ScheduleConfig]]:
    return [Knots, SplitLogNormal]


@schedreg.hookimpl
def schedreg_transforms() -> list[type[schedreg.TransformConfig]]:
    return [Blend]


@schedreg.hookimpl
def schedreg_weightings() -> list[type[schedreg.WeightingConfig]]:
    return [Window]
