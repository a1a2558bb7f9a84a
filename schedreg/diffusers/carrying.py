"""The schedule that `apply` keeps in a scheduler's config, so that saving does not lose it."""

from typing import Any

from schedreg._files.records import record_of, schedule_of
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

# diffusers prints the whole entry when it ignores one, so the entry says what to do.
_REMINDER = "To run this schedule, pass the scheduler to schedreg.diffusers.restore()."


def pack(schedule: Schedule) -> dict[str, Any]:
    return {"note": _REMINDER, "schedule": record_of(schedule)}


def unpack(carried: Any) -> Schedule:
    try:
        return schedule_of(carried["schedule"])
    except (KeyError, TypeError, ValueError):
        message = "the schedule stored in this scheduler's config is damaged; apply it again"
        raise ConfigError(message) from None
