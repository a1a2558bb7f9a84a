"""The published Align Your Steps tables."""

from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from schedreg import Array, ConfigError, SigmaConfig
from schedreg.maths import resample

# fmt: off
PRESETS = {
    "sd15": (14.615, 6.475, 3.861, 2.697, 1.886, 1.396, 0.963, 0.652, 0.399, 0.152, 0.029),
    "sdxl": (14.615, 6.315, 3.771, 2.181, 1.342, 0.862, 0.555, 0.380, 0.234, 0.113, 0.029),
    "svd": (700.0, 54.5, 15.886, 7.977, 4.248, 1.789, 0.981, 0.403, 0.173, 0.034, 0.002),
    "sd15_precise": (
        14.6146412293, 6.4745760956, 3.8636745985, 2.6946151520, 1.8841921177, 1.3943805092,
        0.9642583904, 0.6523686016, 0.3977456272, 0.1515232662, 0.0291671582,
    ),
    "sdxl_precise": (
        14.6146412293, 6.3184485287, 3.7681790315, 2.1811480769, 1.3405244945, 0.8620721141,
        0.5550693289, 0.3798540708, 0.2332364134, 0.1114188177, 0.0291671582,
    ),
}
# fmt: on


class AlignYourSteps(SigmaConfig):
    """Levels optimised for SD 1.5, SDXL or SVD.

        the preset's 11 levels, interpolated in ln sigma at i/N, or at i/(N-1)

    Ten steps give the first ten entries. A `model` only supplies timesteps.

    Sabour et al. 2024, "Align Your Steps". The `_precise` presets are ComfyUI's figures.

    >>> schedreg.build(type="align_your_steps", steps=5).tolist()
    [14.615, 3.861, 1.886, 0.963, 0.399, 0.0]
    """

    advice = "lower steps"

    type: Literal["align_your_steps"] = "align_your_steps"
    preset: Literal["sd15", "sdxl", "svd", "sd15_precise", "sdxl_precise"] = Field(
        default="sd15", description="The published table."
    )
    endpoint: bool = Field(default=False, description="End on the table's lowest level.")

    @field_validator("preset", mode="before")
    @classmethod
    def _a_table_is_published(cls, preset: object) -> object:
        if isinstance(preset, str) and preset not in PRESETS:
            hint = f"choose from {', '.join(PRESETS)}; for any other model, `fit` finds such levels"
            raise ConfigError(f"no table is published for {preset[:60]!r}; {hint}")
        return preset

    def remark(self) -> str | None:
        if self.model is None or "preset" in self.model_fields_set:
            return None
        return "align_your_steps takes SD 1.5's table for any model; give `preset`, such as sdxl"

    def compute(self) -> Array:
        return resample(np.array(PRESETS[self.preset]), self.steps, self.endpoint)
