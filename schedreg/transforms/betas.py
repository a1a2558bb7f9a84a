"""Transforms of training schedules. They work on ln alpha-bar, which cannot underflow."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from schedreg import MAX_STEPS, Array, ConfigError, Kind, TransformConfig
from schedreg.checks import refuse, require_one
from schedreg.maths import betas_from, kept_timesteps, log_alpha_bar


class ZeroTerminalSNR(TransformConfig):
    """Rescale so that the last step is pure noise.

        r_t = sqrt(alpha_bar_t)
        alpha_bar'_t = (r_0 (r_t - r_{T-1}) / (r_0 - r_{T-1}))^2

    The last beta becomes exactly 1, unless `final_alpha_bar` is given.

    Lin et al. 2024, "Common Diffusion Noise Schedules and Sample Steps are Flawed".

    >>> zero_snr = {"type": "zero_terminal_snr"}
    >>> schedreg.build(type="linear", steps=3, decimals=4, transforms=[zero_snr]).tolist()
    [0.0001, 0.5578, 1.0]
    """

    kinds = ("beta",)
    advice = "change the schedule's betas or steps, so that alpha-bar falls more evenly"

    type: Literal["zero_terminal_snr"] = "zero_terminal_snr"
    final_alpha_bar: float = Field(
        default=0.0, ge=0, lt=1, description="The last alpha-bar; ComfyUI's is about 4.9e-8."
    )

    def apply(self, values: Array, kind: Kind) -> Array:
        log_r = log_alpha_bar(values) / 2
        log_gap = log_r[:-1] + np.log(-np.expm1(log_r[-1] - log_r[:-1]))  # ln(r_t - r_{T-1})
        rescaled = 2 * (log_r[0] + (log_gap - log_gap[0]))
        final = np.log(self.final_alpha_bar)
        if final >= rescaled[-1]:
            before = f"the alpha-bar before it, {math.exp(rescaled[-1]):.6g}"
            raise ConfigError(f"must be below {before}", "final_alpha_bar")
        return betas_from(np.append(rescaled, final))


class Respace(TransformConfig):
    """Keep some timesteps, at their original noise levels.

        even:  nearest(j (z-1)/(c-1)), j = 0 ... c-1, in each block of z entries
        adm:   the same, with ties settled as in guided-diffusion and DiT
        ddim:  0, d, 2d, ...,  d = ceil(T/steps)

    `sections` cuts the schedule into equal blocks, the first ones longer by one if need be, and
    keeps c entries of each. `steps: n` is one block. The result's `timestep_map` lists the kept
    timesteps.

    Nichol and Dhariwal 2021, "Improved Denoising Diffusion Probabilistic Models".

    >>> respace = {"type": "respace", "steps": 2}
    >>> schedreg.build(type="explicit_betas", values=[0.5] * 3, transforms=[respace]).tolist()
    [0.5, 0.75]
    """

    kinds = ("beta",)
    advice = "raise steps or sections, so that less noise is added in one step"

    type: Literal["respace"] = "respace"
    steps: int | None = Field(default=None, ge=2, le=MAX_STEPS, description="How many to keep.")
    sections: tuple[Annotated[int, Field(ge=1, le=MAX_STEPS)], ...] | None = Field(
        default=None, min_length=1, description="How many to keep of each block, instead of steps."
    )
    spacing: Literal["even", "adm", "ddim"] = Field(
        default="even", description="Which ones to keep."
    )

    def apply(self, values: Array, kind: Kind) -> Array:
        return betas_from(log_alpha_bar(values)[self._kept(len(values))])

    def own_columns(self, values: Array, columns: Mapping[str, Any]) -> dict[str, Any]:
        if "timestep_map" not in columns:  # an earlier transform dropped betas, and kept no map
            return {}
        return {"timestep_map": columns["timestep_map"][self._kept(len(values))]}

    def _kept(self, size: int) -> NDArray[np.int64]:
        counts = self.sections or (self.steps or 1,)
        for block, count in enumerate(counts):
            if count > (length := size // len(counts) + (block < size % len(counts))):
                message = f"cannot keep {count} of {length} betas; keep fewer"
                raise ConfigError(message, "sections" if self.sections else "steps")
        kept = kept_timesteps(size, counts, self.spacing)
        if len(kept) != sum(counts):
            message = f"no whole stride keeps {self.steps} of {size} betas"
            raise ConfigError(f"{message}; use {len(kept)}, or `spacing: even`", "steps")
        return kept

    @model_validator(mode="after")
    def _counts_one_way(self) -> Any:
        require_one(self, "steps", "sections")
        if self.spacing == "ddim":
            refuse(self, "sections", because="`spacing: ddim` takes steps")
        return self
