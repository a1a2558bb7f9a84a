"""One entry of a file: its keys, its overrides, and the axes of its sweep."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from schedreg._config.inputs import count_listed
from schedreg._config.messages import show
from schedreg._config.overrides import (
    Keys,
    Override,
    canonical_keys,
    split_key,
    starts_with,
)
from schedreg._config.transform_list import LIST_KEYS
from schedreg._text.spelling import canonical, spelt_in
from schedreg.errors import ConfigError, KeyPath, Problem

Choice = tuple[int, ...]
"""Which value of each axis one schedule of a sweep has."""


class FromHere(str):
    """An address in an override. A path in it starts at the working folder, and not at the file."""


class Axis(NamedTuple):
    keys: Keys
    """Canonical."""
    written: str
    values: list[Any]
    labels: list[str]


class Entry:
    """What a file says about one name, and what overrides have said since."""

    def __init__(self, name: str, path: KeyPath, data: Any) -> None:
        self.name = name
        self.path = path
        self.problems: list[Problem] = []
        self._overridden: list[Keys] = []
        self._start_from(data)

    def _start_from(self, data: Any) -> None:
        self.data = data
        self.axes: dict[Keys, Axis] = {}
        """In the order of the schedules' names."""
        self._settings: list[Override | Axis] = []  # in the order that they apply
        if isinstance(data, dict) and (key := spelt_in(data, "sweep")) in data:
            self.data = dict(data)
            self._set_sweep(self.data.pop(key))

    def override(self, keys: Keys, value: Any) -> None:
        """Set a value, and stop sweeping whatever it replaces."""
        wanted = canonical_keys(keys)
        value = _from_here(keys[-1] if keys else "", value)
        self._overridden.append(wanted)
        if not keys:
            self._start_from(value)
        elif wanted == ("sweep",):
            self._set_sweep(value)
        elif wanted[0] == "sweep":
            self._add_axes({".".join(keys[1:]): value})
        else:
            self.stop_sweeping([own for own in self.axes if starts_with(own, wanted)])
            self._settings.append(Override(keys, value))

    def stop_sweeping(self, swept: list[Keys]) -> None:
        for keys in swept:
            self._settings.remove(self.axes.pop(keys))

    def _set_sweep(self, sweep: Any) -> None:
        self.stop_sweeping(list(self.axes))
        if isinstance(sweep, dict):
            self._add_axes(sweep)
        elif sweep is not None:
            message = f"expected keys with lists of values, got {show(sweep)}"
            self.problems.append(Problem(message, ("sweep",)))

    def _add_axes(self, sweep: dict[Any, Any]) -> None:
        added: dict[Keys, Axis] = {}
        for written, values in sweep.items():
            try:
                axis = _axis(str(written), values)
                if added.setdefault(axis.keys, axis) is not axis:
                    raise ConfigError("is swept twice; keep one")
            except ConfigError as error:
                self.problems += error.under("sweep", written).problems
        moved = {
            keys: axis
            for keys, axis in self.axes.items()
            if any(starts_with(keys, outer) for outer in added)
        }
        self._settings = [each for each in self._settings if each not in moved.values()]
        # Outer keys first, so that a swept `model` does not undo a swept `model.steps`.
        self._settings += sorted((moved | added).values(), key=_depth)
        self.axes |= added

    def may_overrule_an_axis(self) -> bool:
        return any(isinstance(each, Axis) for each in self._settings[:-1])

    def size(self) -> int:
        return math.prod(len(axis.values) for axis in self.axes.values())

    def listed(self) -> int:
        """How many listed values it holds, over all its combinations."""
        size = self.size()
        fixed = [self.data, *(each.value for each in self._settings if isinstance(each, Override))]
        total = size * sum(map(count_listed, fixed))
        for axis in self.axes.values():
            total += size // len(axis.values) * sum(map(count_listed, axis.values))
        return total

    def choices(self) -> Iterator[Choice]:
        return product(*(range(len(axis.values)) for axis in self.axes.values()))

    def name_of(self, choice: Choice) -> str:
        if not choice:
            return self.name
        labels = [axis.labels[at] for axis, at in zip(self.axes.values(), choice, strict=True)]
        return f"{self.name}[{','.join(labels)}]"

    def overrides(self, choice: Choice) -> tuple[Override, ...]:
        chosen = dict(zip(self.axes, choice, strict=True))
        overrides = []
        for setting in self._settings:
            if isinstance(setting, Axis):
                value = setting.values[chosen[setting.keys]]
                setting = Override(setting.keys, value, is_swept=True)
            overrides.append(setting)
        return tuple(overrides)

    def trace(self, problem: Problem, choice: Choice = ()) -> Problem:
        """Point a problem at where its value came from: the sweep, an override or the entry."""
        keys = canonical_keys(problem.path)
        for axis, at in zip(self.axes.values(), choice, strict=False):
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


def _depth(axis: Axis) -> int:
    """A list of transforms counts as outermost, since any short key may lie inside it."""
    return 0 if axis.keys[0] in LIST_KEYS and len(axis.keys) == 1 else len(axis.keys)


def _from_here(key: object, value: Any) -> Any:
    if isinstance(value, dict):
        return {own: _from_here(own, member) for own, member in value.items()}
    if isinstance(value, list) and value and not isinstance(value[0], int | float):
        return [_from_here(key, member) for member in value]
    may_be_address = canonical(key).rpartition(".")[2] in ("use", "model", "table")
    return FromHere(value) if may_be_address and isinstance(value, str) else value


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
    return Axis(keys, written, values, list(labels))


def _label(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_label(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_label, value)) + "]"
    return show(value) if value is None or isinstance(value, int) else str(value)
