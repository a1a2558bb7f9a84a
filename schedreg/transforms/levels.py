"""Transforms that pick, respace or reinterpret sampling levels."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg import MAX_STEPS, Array, ConfigError, Kind, TransformConfig
from schedreg.checks import require_one
from schedreg.maths import resample, whole


class Denoise(TransformConfig):
    """Keep the last, cleanest levels, for image-to-image.

        keep = R(n strength) of the n levels,  R = rounding

    Meng et al. 2022, "SDEdit".

    >>> half = {"type": "denoise", "strength": 0.5}
    >>> schedreg.build(type="flow_linear", steps=4, transforms=[half]).tolist()
    [0.5, 0.25, 0.0]
    """

    kinds = ("sigma", "flow")

    type: Literal["denoise"] = "denoise"
    strength: float | None = Field(default=None, gt=0, le=1, description="The share to keep.")
    keep: int | None = Field(
        default=None, ge=1, le=MAX_STEPS, description="How many to keep, instead of strength."
    )
    rounding: Literal["floor", "nearest", "ceil"] = Field(
        default="floor", description="How a strength becomes a count."
    )

    def apply(self, values: Array, kind: Kind) -> Array:
        keep = self.keep or 0
        if self.strength:
            # 100 x 0.29 is 28.999999999999996 in floats.
            keep = int(whole(np.array(round(len(values) * self.strength, 9)), self.rounding))
        if keep == 0:
            raise ConfigError(f"keeps none of {len(values)} levels; raise it or steps", "strength")
        if keep > len(values):
            raise ConfigError(f"must be at most the {len(values)} levels that there are", "keep")
        return values[-keep:]

    @model_validator(mode="after")
    def _counts_one_way(self) -> Any:
        require_one(self, "strength", "keep")
        return self


class Resample(TransformConfig):
    """Change the step count along the same curve.

        ln levels, placed evenly on [0, 1], interpolated at i/(steps-1), or i/steps

    Sabour et al. 2024, "Align Your Steps".

    >>> three = {"type": "resample", "steps": 3}
    >>> schedreg.build(type="explicit_sigmas", values=[16, 1], transforms=[three]).tolist()
    [16.0, 4.0, 1.0, 0.0]
    """

    kinds = ("sigma", "flow")
    advice = "lower steps"

    type: Literal["resample"] = "resample"
    steps: int = Field(ge=1, le=MAX_STEPS, description="The new number of levels.")
    endpoint: bool = Field(default=True, description="End on the last of the old levels.")

    def apply(self, values: Array, kind: Kind) -> Array:
        _require_two(values)
        return resample(values, self.steps, self.endpoint)


class DropPenultimate(TransformConfig):
    """Remove the last level before the final 0.

        levels' = levels[:-1]

    ComfyUI and A1111 do this for DPM2, and ComfyUI for UniPC, after adding a step: their N is
    `steps: N+1`.

    >>> drop = {"type": "drop_penultimate"}
    >>> schedreg.build(type="flow_linear", steps=4, transforms=[drop]).tolist()
    [1.0, 0.75, 0.5, 0.0]
    """

    kinds = ("sigma", "flow")

    type: Literal["drop_penultimate"] = "drop_penultimate"

    def apply(self, values: Array, kind: Kind) -> Array:
        _require_two(values)
        return values[:-1]


class ToFlow(TransformConfig):
    """Turn sigmas into flow levels.

        snr:       s = sigma / (1 + sigma), the same signal-to-noise ratio
        identity:  s = sigma

    Cosmos uses the first; peers use the second to run a sigma recipe on a flow model.

    >>> to_flow = {"type": "to_flow"}
    >>> schedreg.build(type="explicit_sigmas", values=[3, 1], transforms=[to_flow]).tolist()
    [0.75, 0.5, 0.0]
    """

    kinds = ("sigma",)
    result_kind = "flow"
    advice = "lower sigma_max (to 1 or less for `mapping: identity`)"

    type: Literal["to_flow"] = "to_flow"
    mapping: Literal["snr", "identity"] = Field(default="snr", description="Which formula.")

    def apply(self, values: Array, kind: Kind) -> Array:
        return values / (1 + values) if self.mapping == "snr" else values


def _require_two(levels: Array) -> None:
    if len(levels) < 2:
        raise ConfigError("needs at least two levels to work on; raise the schedule's steps")
