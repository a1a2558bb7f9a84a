"""The built-in schedule types, as typed configs."""

from schedreg import ScheduleConfig, hookimpl
from schedreg.schedules.align_your_steps import AlignYourSteps
from schedreg.schedules.alpha_bar import (
    AlphaBarLaplace,
    AlphaBarLinear,
    AlphaBarSigmoid,
    AlphaBarSqrt,
    Cosine,
)
from schedreg.schedules.explicit import ExplicitBetas, ExplicitFlow, ExplicitSigmas
from schedreg.schedules.flow import (
    FlowBetaQuantile,
    FlowLinear,
    FlowLinearQuadratic,
    FlowLogitLinear,
    FlowLogitNormal,
)
from schedreg.schedules.karras import Karras
from schedreg.schedules.ramps import Linear, ScaledLinear
from schedreg.schedules.sigma_curves import BetaQuantile, Exponential, KLOptimal, Laplace
from schedreg.schedules.sigmoid import Sigmoid
from schedreg.schedules.timestep_spacing import TimestepSpacing
from schedreg.schedules.variance_preserving import VariancePreserving

__all__ = [  # noqa: RUF022 - listings keep this order
    "Linear",
    "ScaledLinear",
    "Sigmoid",
    "Cosine",
    "AlphaBarSigmoid",
    "AlphaBarSqrt",
    "AlphaBarLaplace",
    "AlphaBarLinear",
    "ExplicitBetas",
    "Karras",
    "Exponential",
    "VariancePreserving",
    "KLOptimal",
    "BetaQuantile",
    "Laplace",
    "AlignYourSteps",
    "TimestepSpacing",
    "ExplicitSigmas",
    "FlowLinear",
    "FlowLinearQuadratic",
    "FlowBetaQuantile",
    "FlowLogitNormal",
    "FlowLogitLinear",
    "ExplicitFlow",
]


@hookimpl
def schedreg_schedules() -> list[type[ScheduleConfig]]:
    return [globals()[name] for name in __all__]
