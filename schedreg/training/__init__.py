"""How training draws and weights its noise: the built-in distributions and weightings."""

from schedreg import ScheduleConfig, WeightingConfig, hookimpl
from schedreg.training.distributions import (
    TrainBetaDistribution,
    TrainCosine,
    TrainCosineInterpolated,
    TrainHistogram,
    TrainLogitNormal,
    TrainLogLogistic,
    TrainLogNormal,
    TrainLogUniform,
    TrainMode,
    TrainUniform,
)
from schedreg.training.mixture import TrainMixture
from schedreg.training.weightings import MSE, P2, Bell, CosMap, MaxSNR, MinSNR, SigmoidWeighting

__all__ = [  # noqa: RUF022 - listings keep this order
    "TrainLogNormal",
    "TrainLogitNormal",
    "TrainUniform",
    "TrainBetaDistribution",
    "TrainLogUniform",
    "TrainLogLogistic",
    "TrainCosine",
    "TrainCosineInterpolated",
    "TrainMode",
    "TrainHistogram",
    "TrainMixture",
    "MSE",
    "CosMap",
    "Bell",
    "MinSNR",
    "MaxSNR",
    "SigmoidWeighting",
    "P2",
]


@hookimpl
def schedreg_schedules() -> list[type[ScheduleConfig]]:
    return [globals()[name] for name in __all__ if globals()[name].role == "schedule"]


@hookimpl
def schedreg_weightings() -> list[type[WeightingConfig]]:
    return [globals()[name] for name in __all__ if globals()[name].role == "weighting"]
