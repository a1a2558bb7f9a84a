"""Sampling levels picked from the model's own table."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg import MAX_STEPS, Array, BoundedSigmaConfig, ConfigError
from schedreg.checks import refuse
from schedreg.maths import Rounding, indices, log_interpolate, whole


class TimestepSpacing(BoundedSigmaConfig):
    """The model's sigmas on a grid of timesteps, as in DDIM.

        linspace:   t = R((T-1) j/(n-1))
        leading:    t = j floor(T/n)
        trailing:   t = floor(T/K) R(K (j+1)/n) - 1,  K = grid_steps, or T
        quadratic:  t = R(4/5 T j^2/(n-1)^2)

    Here n is N, or N + 1 without `endpoint`; j counts down from n - 1; R is `rounding`; and
    `offset` is added. It needs a `model`.

    Bounds drop the table's entries beyond them first, and T counts the rest.

    Song et al. 2021, "Denoising Diffusion Implicit Models"; Lin et al. 2024.

    >>> sd = {"type": "scaled_linear", "steps": 1000}
    >>> schedreg.build(type="timestep_spacing", steps=4, model=sd).timesteps.tolist()
    [999.0, 666.0, 333.0, 0.0]
    """

    advice = "lower steps, so that no timestep repeats"

    type: Literal["timestep_spacing"] = "timestep_spacing"
    sigma_min: float | None = Field(default=None, gt=0, description="Drop entries below this.")
    sigma_max: float | None = Field(default=None, gt=0, description="Drop entries above this.")
    spacing: Literal["linspace", "leading", "trailing", "quadratic"] = Field(
        default="linspace", description="The grid."
    )
    endpoint: bool = Field(default=True, description="Include the grid's lowest point.")
    rounding: Rounding = Field(default="none", description="How timesteps become whole.")
    offset: int = Field(
        default=0, ge=-MAX_STEPS, le=MAX_STEPS, description="Added to every timestep."
    )
    interpolation: Literal["log", "linear"] = Field(
        default="log", description="Between entries, interpolate ln sigma or sigma."
    )
    grid_steps: int | None = Field(
        default=None, ge=1, le=MAX_STEPS, description="For trailing: snap to a coarser grid (LCM)."
    )

    def remark(self) -> None:
        """Even timesteps leave pure noise after one step, however high the model's top is."""

    def compute(self) -> Array:
        table = self._kept_table()
        grid = self._grid(len(table))
        timesteps = grid + self.offset
        if timesteps[0] > len(table) - 1 or timesteps[-1] < 0:
            span = f"timesteps would run from {timesteps[0]:g} to {timesteps[-1]:g}"
            culprit = "offset" if self.offset and grid[-1] >= 0 else "steps"
            hint = "set offset to 0" if culprit == "offset" else "lower steps"
            raise ConfigError(f"{span}, outside {len(table) - 1} to 0; {hint}", culprit)
        if self.interpolation == "log":
            return log_interpolate(table, timesteps)
        sigmas: Array = np.interp(timesteps, indices(len(table)), table)
        return sigmas

    def _grid(self, size: int) -> Array:
        n = self.steps + (not self.endpoint)
        j = n - 1 - indices(self.steps)
        if self.spacing == "leading":
            return j * (size // n)
        if self.spacing == "trailing":
            coarse = self.grid_steps or size
            if coarse > size:
                raise ConfigError(f"must be at most the model's {size} steps", "grid_steps")
            return size // coarse * whole(coarse * (j + 1) / n, self.rounding) - 1
        if self.spacing == "quadratic":
            return whole(4 * size * j**2 / (5.0 * max(n - 1, 1) ** 2), self.rounding)
        return whole((size - 1) * j / (n - 1), self.rounding) if n > 1 else j + size - 1

    def _kept_table(self) -> Array:
        table = self.model_sigmas()
        sigma_min, sigma_max = self.bounds()
        kept = table[table.searchsorted(sigma_min) : table.searchsorted(sigma_max, "right")]
        if len(kept) == 0:
            raise ConfigError("no table entry lies between sigma_min and sigma_max; widen them")
        return kept

    @model_validator(mode="after")
    def _has_model_and_a_fitting_grid(self) -> Any:
        if self.model is None:
            raise ConfigError("missing; timestep_spacing needs the training betas here", "model")
        if self.spacing != "trailing":
            refuse(self, "grid_steps", because="only `spacing: trailing` has a coarser grid")
        return self
