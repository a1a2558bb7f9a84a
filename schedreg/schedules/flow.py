"""Flow-matching levels."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg import MAX_STEPS, Array, ConfigError, FlowConfig, maths
from schedreg.checks import require_order
from schedreg.maths import indices, logistic, ramp, time_shift, with_ends
from schedreg.schedules.sigma_curves import Alpha, Beta

ShiftFactor = Annotated[
    float, Field(gt=0, description="The factor k; above 1 spends more steps at high noise.")
]
TrainSteps = Annotated[
    int | None,
    Field(ge=1, le=MAX_STEPS, description="Snap the grid to multiples of 1/train_steps."),
]


class FlowLinear(FlowConfig):
    """An even grid with a time shift, as in SD3, Flux and Wan.

        g_i = start + w (end - start),  w = i/N, or i/(N-1) with endpoint
        s_i = k g_i / (1 + (k - 1) g_i),  k = shift

    With `train_steps`, g is first rounded up to a multiple of 1/train_steps.

    Liu et al. 2022, "Flow Straight and Fast"; Lipman et al. 2022; Esser et al. 2024.

    >>> schedreg.build(type="flow_linear", steps=4, shift=3).tolist()
    [1.0, 0.9, 0.75, 0.5, 0.0]
    """

    advice = "lower steps, raise train_steps, bring shift nearer to 1, or move start and end apart"

    type: Literal["flow_linear"] = "flow_linear"
    shift: ShiftFactor = 1.0
    start: float = Field(default=1.0, gt=0, le=1, description="The grid's first point.")
    end: float = Field(default=0.0, ge=0, lt=1, description="Where the grid is heading.")
    endpoint: bool = Field(default=False, description="Include `end`, which must be above 0.")
    train_steps: TrainSteps = None

    def compute(self) -> Array:
        grid = self.start + ramp(self.steps, self.endpoint) * (self.end - self.start)
        if self.endpoint:
            grid = with_ends(grid, self.start, self.end)
        if self.train_steps:
            grid = np.ceil(self.train_steps * grid - 1e-9) / self.train_steps
        return time_shift(grid, self.shift)

    @model_validator(mode="after")
    def _grid_falls_and_stays_above_zero(self) -> Any:
        require_order(self, "end", "start")
        if self.endpoint and self.end == 0:
            raise ConfigError("must be above 0 with endpoint; the final 0 is added anyway", "end")
        return self


class FlowLinearQuadratic(FlowConfig):
    """Small even steps, then growing ones (Movie Gen, Mochi).

        s_i = 1 - h i/L - (1 - h N/L) (max(i - L, 0)/(N - L))^2
        h = threshold,  L = linear_steps

    Polyak et al. 2024, "Movie Gen: A Cast of Media Foundation Models".

    >>> schedreg.build(type="flow_linear_quadratic", steps=4).tolist()
    [1.0, 0.9875, 0.975, 0.725, 0.0]
    """

    advice = "bring threshold nearer to its default, or raise linear_steps"

    type: Literal["flow_linear_quadratic"] = "flow_linear_quadratic"
    threshold: float = Field(default=0.025, gt=0, lt=1, description="The linear part's whole fall.")
    linear_steps: int | None = Field(
        default=None, ge=1, le=MAX_STEPS, description="Steps in that part; if null, half of all."
    )

    def compute(self) -> Array:
        if self.steps == 1:
            return np.ones(1)
        n, h, i = self.steps, self.threshold, indices(self.steps)
        linear = self.linear_steps or n // 2
        curved = np.maximum(i - linear, 0) / (n - linear)
        return 1 - h * i / linear - (1 - h * n / linear) * curved**2

    @model_validator(mode="after")
    def _linear_part_fits(self) -> Any:
        if self.linear_steps:
            require_order(self, "linear_steps", "steps")
        return self


class FlowBetaQuantile(FlowConfig):
    """Flow levels at the quantiles of a Beta distribution.

        g_i = Q(1 - i/N),  Q the quantile function of Beta(alpha, beta)
        s_i = k g_i / (1 + (k - 1) g_i),  k = shift

    With `train_steps` M, g first becomes (nearest((M-1) g) + 1)/M, as in ComfyUI.

    Lee et al. 2024, "Beta Sampling is All You Need".

    >>> schedreg.build(type="flow_beta_quantile", steps=2, shift=3).tolist()
    [1.0, 0.75, 0.0]
    """

    advice = "lower steps, raise train_steps, or bring alpha, beta and shift nearer to 1"

    type: Literal["flow_beta_quantile"] = "flow_beta_quantile"
    alpha: Alpha = 0.6
    beta: Beta = 0.6
    shift: ShiftFactor = 1.0
    train_steps: TrainSteps = None

    def compute(self) -> Array:
        if size := self.train_steps:
            grid = (maths.beta_quantile_indices(self.alpha, self.beta, self.steps, size) + 1) / size
        else:
            grid = maths.beta_quantile(self.alpha, self.beta, 1 - ramp(self.steps, endpoint=False))
        return time_shift(grid, self.shift)


class FlowLogitNormal(FlowConfig):
    """Flow levels at the quantiles of a logit-normal.

        s_i = S(mu + std z(1 - i/N), clipped to [logit_min, logit_max])

    z is the standard normal quantile function, so s_0 = S(logit_max).

    Esser et al. 2024, "Scaling Rectified Flow Transformers for High-Resolution Image Synthesis".

    >>> schedreg.build(type="flow_logit_normal", steps=4, decimals=4).tolist()
    [0.9999, 0.6625, 0.5, 0.3375, 0.0]
    """

    advice = "lower steps, change mu or std, or widen logit_min and logit_max, which clip it"

    type: Literal["flow_logit_normal"] = "flow_logit_normal"
    mu: float = Field(default=0.0, description="The mean logit.")
    std: float = Field(default=1.0, gt=0, description="The logit's standard deviation.")
    logit_min: float = Field(default=-7.5, description="The lowest logit allowed.")
    logit_max: float = Field(default=9.0, description="The first level's logit.")

    def compute(self) -> Array:
        logits = self.mu + self.std * maths.normal_quantile(1 - ramp(self.steps, endpoint=False))
        return logistic(logits.clip(self.logit_min, self.logit_max))

    @model_validator(mode="after")
    def _logits_are_ordered(self) -> Any:
        require_order(self, "logit_min", "logit_max")
        return self


class FlowLogitLinear(FlowConfig):
    """Even steps in the logit, starting from pure noise.

        s_0 = 1,  s_i = S(logit_max + i/N (logit_min - logit_max))

    From diffusers' Stable Audio 3 pipeline, whose log-SNR is minus this logit.

    >>> schedreg.build(type="flow_logit_linear", steps=4, decimals=4).tolist()
    [1.0, 0.9845, 0.8909, 0.5125, 0.0]
    """

    advice = "bring logit_min and logit_max nearer to their defaults, or lower steps"

    type: Literal["flow_logit_linear"] = "flow_logit_linear"
    logit_max: float = Field(default=6.2, description="Where the logits start.")
    logit_min: float = Field(default=-2.0, description="Where the logits are heading.")

    def compute(self) -> Array:
        w = ramp(self.steps, endpoint=False)
        levels = logistic(self.logit_max + w * (self.logit_min - self.logit_max))
        levels[0] = 1
        return levels

    @model_validator(mode="after")
    def _logits_are_ordered(self) -> Any:
        require_order(self, "logit_min", "logit_max")
        return self
