"""Another tool's file as our configs, and what the user asked of it."""

from typing import Any, NamedTuple

from schedreg._config.parsing import parse
from schedreg._config.roles import DEFAULT_SCOPE, ScheduleConfig
from schedreg._files.experiment import Experiment
from schedreg._text.writing import write_yaml

Data = dict[str, Any]


class Request(NamedTuple):
    """As the user gave them, and not yet validated."""

    steps: Any = None
    seq_len: Any = None
    pipeline: Any = None
    scheduler: Any = None
    key: str | None = None


class Imported(NamedTuple):
    origin: str
    """Whose format it was, such as "diffusers' DDIMScheduler"."""
    schedules: dict[str, Data]
    """A `model` or `table` in them may be the name of an earlier one."""
    notes: list[str]

    def experiment(self) -> Experiment:
        configs: dict[str, ScheduleConfig] = {}
        for name, data in self.schedules.items():
            named = [key for key in ("model", "table") if isinstance(data.get(key), str)]
            linked = data | {key: configs[data[key]] for key in named}
            configs[name] = parse(ScheduleConfig, linked, DEFAULT_SCOPE)
        return Experiment(configs, notes=self.notes, is_lone=len(configs) == 1)

    def to_yaml(self) -> str:
        remarks = [f"Imported from {self.origin}.", *self.notes]
        return write_yaml(remarks, {"schedules": self.schedules})
