"""One entry of a file, with its overrides applied and its sweep expanded."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

from schedreg._config.base import Scope
from schedreg._config.messages import show
from schedreg._config.overrides import (
    Keys,
    canonical_keys,
    route,
    split_key,
    starts_with,
    use_key,
    with_value,
)
from schedreg._config.parsing import parse, parse_overridden
from schedreg._config.roles import ScheduleConfig
from schedreg._text.spelling import canonical, spelt_in
from schedreg.errors import ConfigError, KeyPath, Problem

Choice = tuple[int, ...]
"""Which value of each axis one schedule of a sweep has."""


_CONTAINERS = (dict, list)


class Axis(NamedTuple):
    written: str
    keys: Keys
    values: list[Any]
    labels: list[str]


@dataclass(eq=False)
class Entry:
    """What a file says about one name."""

    name: str
    path: KeyPath
    data: Any
    axes: list[Axis] = field(default_factory=list)
    _overridden: list[Keys] = field(default_factory=list)

    def override(self, keys: Keys, value: Any) -> None:
        """Set a value, and stop sweeping whatever it replaces."""
        wanted = canonical_keys(keys)
        self._overridden.append(wanted)
        if wanted[:1] == ("sweep",) and len(keys) > 1:
            keys = (keys[0], ".".join(keys[1:]))  # a sweep's own keys are dotted
        self.data = with_value(self.data, keys, value)
        if keys and isinstance(self.data, dict):
            sweep_key = spelt_in(self.data, "sweep")
            if isinstance(sweep := self.data.get(sweep_key), dict):
                self.data[sweep_key] = _overridden_sweep(sweep, keys, value)

    def take_sweep(self) -> list[Problem]:
        """Move `sweep` out of the data and into `axes`, and return its mistakes."""
        if not isinstance(self.data, dict):
            return []
        self.data = dict(self.data)
        sweep = self.data.pop(spelt_in(self.data, "sweep"), None)
        if sweep is not None and not isinstance(sweep, dict):
            return [Problem(f"expected keys with lists of values, got {show(sweep)}", ("sweep",))]
        problems: list[Problem] = []
        axes: dict[Keys, Axis] = {}
        for written, values in (sweep or {}).items():
            try:
                axis = _axis(str(written), values)
                if axes.setdefault(axis.keys, axis) is not axis:
                    raise ConfigError("is swept twice; keep one")
            except ConfigError as error:
                problems += error.under("sweep", written).problems
        self.axes = list(axes.values())
        return problems

    def size(self) -> int:
        return math.prod(len(axis.values) for axis in self.axes)

    def listed(self, weigh: Callable[[Any], int]) -> int:
        """How many listed values are validated over all its combinations."""
        size = self.size()
        try:
            first = self.data_of((0,) * len(self.axes))
        except ConfigError:  # validation will report it
            first = self.data
        total = size * count_listed(first, weigh)
        for axis in self.axes:
            counts = [count_listed({axis.keys[-1]: value}, weigh) for value in axis.values]
            total += size // len(counts) * sum(counts) - size * counts[0]
        return total

    def choices(self) -> Iterator[Choice]:
        return product(*(range(len(axis.values)) for axis in self.axes))

    def name_of(self, choice: Choice) -> str:
        if not choice:
            return self.name
        labels = [axis.labels[at] for axis, at in zip(self.axes, choice, strict=True)]
        return f"{self.name}[{','.join(labels)}]"

    def data_of(self, choice: Choice) -> Any:
        data = self.data
        if not choice:
            return data
        # Outer keys first, so that a swept `model` does not undo a swept `model.steps`.
        for axis, at in sorted(zip(self.axes, choice, strict=True), key=lambda c: len(c[0].keys)):
            data = with_value(data, axis.keys, axis.values[at])
        return data

    def parse(self, choice: Choice, scope: Scope) -> ScheduleConfig:
        data = self.data_of(choice)
        if not (type(data) is dict and spelt_in(data, "transforms") in data) or use_key(data):
            return parse(ScheduleConfig, data, scope)
        # Overridden and swept keys may be a transform's. Those that the file itself has may not.
        given = {keys[0] for keys in self._set_keys() if len(keys) == 1} - {"type", "transforms"}
        written = {key: value for key, value in data.items() if canonical(key) not in given}
        overrides = [((key,), value) for key, value in data.items() if key not in written]
        return parse_overridden(ScheduleConfig, written, overrides, scope)

    def drop_rerouted_axes(self, scope: Scope) -> None:
        """An override of `seq_len` ends a sweep of `transforms.0.seq_len`, and the other way."""
        for axis, keys in product(list(self.axes), self._overridden):
            short, long = sorted((axis.keys, keys), key=len)
            if len(short) == 1 and long[:1] == ("transforms",) and long[2:] == short:
                with suppress(ConfigError):
                    config = self.parse((0,) * len(self.axes), scope)
                    if route(config, short, scope.catalogue) == long:
                        self.axes.remove(axis)

    def _set_keys(self) -> list[Keys]:
        return [*self._overridden, *(axis.keys for axis in self.axes)]

    def trace(self, problem: Problem, choice: Choice | None = None) -> Problem:
        """Point a problem at where its value came from: the sweep, an override or the entry."""
        keys = canonical_keys(problem.path)
        for axis, at in zip(self.axes, choice or (), strict=False):
            if starts_with(keys, axis.keys):
                inner = problem.path[len(axis.keys) :]
                is_about_key = not inner and problem.message.startswith("unknown key")
                path = ("sweep", axis.written) + (() if is_about_key else (at, *inner))
                problem, keys = problem._replace(path=path), ("sweep", *axis.keys)
                break
        if any(
            starts_with(keys, own) or (keys and starts_with(own, keys)) for own in self._overridden
        ):
            problem = problem._replace(place="override")
        return problem.under(*self.path)


def _overridden_sweep(sweep: dict[str, Any], keys: Keys, value: Any) -> dict[str, Any]:
    """An axis at or under `keys` goes. On an axis above them, every value is overridden."""
    wanted, kept = canonical_keys(keys), {}
    for written, values in sweep.items():
        axis = canonical_keys(tuple(str(written).split(".")))
        if starts_with(axis, wanted):
            continue
        if starts_with(wanted, axis) and isinstance(values, list):
            values = [with_value(each, keys[len(axis) :], value) for each in values]
        kept[written] = values
    return kept


def _axis(written: str, values: Any) -> Axis:
    keys = canonical_keys(split_key(written))
    if not isinstance(values, list) or not values:
        raise ConfigError("expected a list of values to try, such as [3, 7]")
    labels: dict[str, None] = {}
    for index, value in enumerate(values):
        label = f"{'.'.join(keys)}={_label(value)}"
        if label in labels:
            raise ConfigError("is listed twice; keep one", index)
        labels[label] = None
    return Axis(written, keys, values, list(labels))


def _label(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_label(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_label, value)) + "]"
    return show(value) if value is None or isinstance(value, int) else str(value)


def count_listed(data: Any, weigh: Callable[[Any], int] = lambda address: 0) -> int:
    """How many items all the lists in some data hold, with `weigh`'s count for each `use`."""
    if isinstance(data, dict):
        used = weigh(data[key]) if (key := use_key(data)) else 0
        inner = [member for member in data.values() if isinstance(member, _CONTAINERS)]
        return used + sum(count_listed(member, weigh) for member in inner)
    if not isinstance(data, list):
        return 0
    if {dict, list}.isdisjoint(map(type, data)):
        return len(data)
    return len(data) + sum(count_listed(item, weigh) for item in data)
