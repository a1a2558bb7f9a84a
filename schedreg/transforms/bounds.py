"""Transforms that keep the noise between two levels."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg import Array, ConfigError, Distribution, Kind, TransformConfig
from schedreg.checks import given_among, refuse, require_order
from schedreg.maths import SlopedQuantile, to_flow

_ROUNDING = 1e-9


class BoundsConfig(TransformConfig):
    min: Annotated[
        float | None, Field(ge=0, description="The lowest level; if null, the lowest so far.")
    ] = None
    max: Annotated[
        float | None, Field(gt=0, description="The highest level; if null, the highest so far.")
    ] = None

    def bounds(self, noise: Distribution) -> tuple[float, float]:
        low = noise.low if self.min is None else self.min
        high = noise.high if self.max is None else self.max
        for key in given_among(self, "min", "max"):
            if noise.kind == "flow" and getattr(self, key) > 1:
                hint = "a table's timestep 800 of 1000 is 0.8; for sigmas, write `levels: sigma`"
                raise ConfigError(f"is a flow level, so at most 1: {hint}", key)
        if not low < high:
            span = f"the levels so far run from {noise.low:.6g} to {noise.high:.6g}"
            raise ConfigError(f"leaves nothing, since {span}", *given_among(self, "min", "max")[:1])
        return low, high

    def sampling_max(self, kind: Kind) -> float:
        refuse(self, "min", because="a sampling schedule always runs to 0")
        highest = self.max or np.inf
        if kind == "flow" and highest > 1:
            raise ConfigError("is a flow level, so at most 1; a timestep of 875 is 0.875", "max")
        return highest

    @model_validator(mode="after")
    def _has_ordered_bounds(self) -> "BoundsConfig":
        given = given_among(self, "min", "max")
        if not given:
            raise ConfigError("give min, max or both")
        if len(given) == 2:
            require_order(self, "min", "max")
        return self


class Truncate(BoundsConfig):
    """Leave out the levels beyond two bounds.

        training:     Q'(u) = Q(F(min) + u (F(max) - F(min))),  F the inverse of Q
        sigma, flow:  the levels that are at most max

    In training, the rest keeps its shape. A sampling schedule starts at its first level that is not
    above `max`, as the second of two models needs.

    >>> late = {"type": "truncate", "max": 0.6}
    >>> schedreg.build(type="flow_linear", steps=4, transforms=[late]).tolist()
    [0.5, 0.25, 0.0]
    """

    kinds = ("sigma", "flow", "training")
    advice = "move min and max apart"

    type: Literal["truncate"] = "truncate"

    def apply(self, values: Array, kind: Kind) -> Array:
        kept = values[values <= self.sampling_max(kind) * (1 + _ROUNDING) + _ROUNDING / 10]
        if not len(kept):
            raise ConfigError(f"is below the last level, {values[-1]:.6g}; raise it", "max")
        return kept

    def reshape(self, noise: Distribution) -> Distribution:
        low, high = self.bounds(noise)
        start, end = noise.cdf(np.array([low, high])).tolist()
        if not end - start > _ROUNDING * end:
            raise ConfigError(
                f"almost no draw lies between {low:.6g} and {high:.6g}; widen min and max"
            )
        low, high = max(low, noise.low), min(high, noise.high)
        span = min(end, 1 - 2**-52) - start  # short of 1, whose quantile may be infinite
        kept = SlopedQuantile(
            at=lambda u: noise.quantile(start + span * u),
            slope=lambda u: span * noise.slope(start + span * u),
        )
        return Distribution(kept, noise.kind, low, high)


class Rescale(BoundsConfig):
    """Squeeze or stretch the levels to run between two bounds.

        training:  s' = min + (s - lo) (max - min)/(hi - lo)
        flow:      s'_i = s_i max / s_0

    lo and hi are the ends so far. All are taken as flow levels here, even if written as sigmas.
    A sampling schedule keeps its steps and starts at exactly `max`, as for image-to-image.

    >>> noisy = {"type": "rescale", "min": 0.5}
    >>> schedreg.build(type="train_uniform", transforms=[noisy]).at([0.5]).values.tolist()
    [0.75]
    >>> partial = {"type": "rescale", "max": 0.6}
    >>> schedreg.build(type="flow_linear", steps=3, transforms=[partial]).tolist()
    [0.6, 0.4, 0.2, 0.0]
    """

    kinds = ("flow", "training")
    advice = "move min and max apart"

    type: Literal["rescale"] = "rescale"

    def apply(self, values: Array, kind: Kind) -> Array:
        return values / values.item(0) * self.sampling_max(kind)

    def reshape(self, noise: Distribution) -> Distribution:
        low, high = ends = np.array(self.bounds(noise))
        new_low, new_high = ends if noise.kind == "flow" else to_flow(ends)
        flow = noise.spelt("flow")
        span, new_span = flow.high - flow.low, new_high - new_low
        rescaled = flow.mapped(
            lambda s: new_low + np.minimum((s - flow.low) / span, 1) * new_span,
            slope=lambda s: np.full_like(s, new_span / span),
        )
        return rescaled.spelt(noise.kind)._replace(low=low, high=high)
