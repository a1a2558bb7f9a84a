"""Where a saved pipeline finds a scheduler that `apply` made.

Its `model_index.json` names `schedreg.diffusers` and the scheduler's class. diffusers takes that
attribute of the module and calls its `from_pretrained`; or stops, asking for the module's import.
"""

from typing import Any

from schedreg.diffusers.applying import restore
from schedreg.diffusers.classes import CARRIED_KEY, CLASSES


def loader_class(name: str) -> Any:
    """A subclass of diffusers' class `name` that loads as that class, with its schedule."""
    if name not in CLASSES and name != "SchedulerMixin":
        raise AttributeError(f"module {__package__!r} has no attribute {name!r}")
    import diffusers

    native = getattr(diffusers, name)
    if name == "SchedulerMixin":  # how diffusers tells which loading method to call
        return native

    def from_config(config: dict[str, Any], **options: Any) -> Any:
        # Held back, or diffusers would warn that it is ignoring the schedule.
        settings = {key: value for key, value in config.items() if key != CARRIED_KEY}
        scheduler = native.from_config(settings)
        scheduler.register_to_config(**{CARRIED_KEY: config.get(CARRIED_KEY)})
        return restore(scheduler)

    return type(name, (native,), {"from_config": staticmethod(from_config)})
