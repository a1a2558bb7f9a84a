"""Overrides: values to set at dotted keys, and schedules that still wait for theirs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from schedreg._config.base import Config, given_fields
from schedreg._config.inputs import plain
from schedreg._config.messages import show
from schedreg._text.nodes import MAX_DEPTH
from schedreg._text.spelling import canonical, read_index, spelt_in
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

Keys = tuple[str, ...]


class Override(NamedTuple):
    keys: Keys
    """As they were written."""
    value: Any
    is_swept: bool = False


@dataclass(slots=True)
class Draft:
    """A schedule, and the overrides to apply to it in order."""

    base: Any
    """A mapping, a config or a `Schedule`; or the address that `use` gave."""
    overrides: tuple[Override, ...] = ()
    is_inherited: bool = False
    """Whether the base is out of its user's sight, as a preset is."""


class Use(NamedTuple):
    """The base of a draft, while it is only an address."""

    address: Any
    path: Keys = ("use",)
    """Where its mistakes are reported."""


def split_key(dotted_key: object) -> Keys:
    keys = tuple(str(dotted_key).split("."))
    if "" in keys or len(keys) > MAX_DEPTH:
        raise ConfigError(f"{show(dotted_key)} is no key; write one such as steps or model.steps")
    return keys


def overrides_in(given: Mapping[Any, Any]) -> tuple[Override, ...]:
    return tuple(Override(split_key(key), value) for key, value in given.items())


def canonical_keys(keys: Iterable[str | int]) -> Keys:
    return tuple(map(canonical, keys))


def starts_with(keys: Keys, prefix: Keys) -> bool:
    return keys[: len(prefix)] == prefix


def has_use(data: Mapping[Any, Any]) -> bool:
    """Whether `use` stands in place of `type`."""
    return spelt_in(data, "type") not in data and spelt_in(data, "use") in data


def draft_of(data: Any, overrides: tuple[Override, ...] = ()) -> Draft:
    """Beside `use`, a mapping's own keys are overrides too, and come first."""
    if isinstance(data, Draft):
        base = data.base
        if isinstance(base, Use) and (used := _last_use(overrides)):
            base, overrides = Use(used.value, used.keys), _without_use(overrides)
        return Draft(base, data.overrides + overrides, data.is_inherited)
    if type(data) is dict and "type" in data:
        return Draft(data, overrides)
    if not isinstance(data, Mapping):
        return Draft(data, overrides, isinstance(data, Schedule))
    data = data if type(data) is dict else plain(data)
    is_typed = spelt_in(data, "type") in data
    if is_typed or not (spelt_in(data, "use") in data or _last_use(overrides)):
        return Draft(data, overrides)
    own, seen = overrides_in(data), set()
    for keys in (each.keys for each in own):
        if canonical_keys(keys) in seen:
            raise ConfigError("is given twice; keep one", *keys)
        seen.add(canonical_keys(keys))
    used = _last_use(own + overrides)
    assert used is not None
    return Draft(Use(used.value, used.keys), _without_use(own + overrides), is_inherited=True)


def _is_use(override: Override) -> bool:
    return len(override.keys) == 1 and canonical(override.keys[0]) == "use"


def _last_use(overrides: tuple[Override, ...]) -> Override | None:
    return next(filter(_is_use, reversed(overrides)), None)


def _without_use(overrides: tuple[Override, ...]) -> tuple[Override, ...]:
    return tuple(each for each in overrides if not _is_use(each))


def with_value(data: Any, keys: Keys, value: Any) -> Any:
    """`data` with `value` at `keys`. Only the containers on the way are copied."""
    if not keys:
        return value
    if isinstance(data, Config):
        fields = with_value(given_fields(data), (spelt_in(vars(data), keys[0]), *keys[1:]), value)
        if fields["type"] != data.type:
            return fields
        return data.model_copy(update=fields)  # keeps its class, which need not be registered
    if isinstance(data, Draft | Schedule) or (isinstance(data, Mapping) and has_use(data)):
        return draft_of(data, (Override(keys, value),))
    container = data.copy() if type(data) in (dict, list) else {} if data is None else plain(data)
    key: Any = keys[0]
    if isinstance(container, dict):
        key = spelt_in(container, key)
        container.setdefault(key, None)
    elif isinstance(container, list):
        if (key := read_index(key, len(container))) is None:
            raise ConfigError(f"has no item {keys[0]}; it lists {len(container)}, counted from 0")
    else:
        hint = f"for an entry of that name, set {data}.{keys[0]}" if isinstance(data, str) else ""
        raise ConfigError(f"is {show(data)}, which has no key {keys[0]}; {hint or 'set it whole'}")
    try:
        container[key] = with_value(container[key], keys[1:], value)
    except ConfigError as error:
        raise error.under(key) from None
    return container
