"""The built-in schedules and transforms, offered as any other plugin offers its own."""

from schedreg import ScheduleConfig, TransformConfig, hookimpl, schedules, transforms


@hookimpl
def schedreg_schedules() -> list[type[ScheduleConfig]]:
    return [getattr(schedules, name) for name in schedules.__all__]


@hookimpl
def schedreg_transforms() -> list[type[TransformConfig]]:
    return [getattr(transforms, name) for name in transforms.__all__]
