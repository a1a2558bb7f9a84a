"""The built-in transforms, as typed configs."""

from schedreg import TransformConfig, hookimpl
from schedreg.transforms.betas import Respace, ZeroTerminalSNR
from schedreg.transforms.bounds import Rescale, Truncate
from schedreg.transforms.levels import Denoise, DropPenultimate, Resample, ToFlow
from schedreg.transforms.shifts import ResolutionShift, Shift, ShiftTerminal

__all__ = [  # noqa: RUF022 - listings keep this order
    "ZeroTerminalSNR",
    "Respace",
    "Shift",
    "ResolutionShift",
    "ShiftTerminal",
    "Denoise",
    "Truncate",
    "Rescale",
    "Resample",
    "DropPenultimate",
    "ToFlow",
]


@hookimpl
def schedreg_transforms() -> list[type[TransformConfig]]:
    return [globals()[name] for name in __all__]
