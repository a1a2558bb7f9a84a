"""Setting a value at a dotted key, as overrides and sweeps both do."""

from typing import Any

from schedreg._config.base import Config, given_fields
from schedreg._config.inputs import plain
from schedreg._config.messages import show
from schedreg._text.nodes import MAX_DEPTH
from schedreg._text.spelling import canonical, read_index, spelt_in
from schedreg.errors import ConfigError

Keys = tuple[str, ...]


def split_key(dotted_key: object) -> Keys:
    keys = tuple(str(dotted_key).split("."))
    if "" in keys or len(keys) > MAX_DEPTH:
        raise ConfigError(f"{show(dotted_key)} is no key; write one such as steps or model.steps")
    return keys


def canonical_keys(keys: tuple[str | int, ...]) -> Keys:
    return tuple(map(canonical, keys))


def starts_with(keys: Keys, prefix: Keys) -> bool:
    return keys[: len(prefix)] == prefix


def with_value(data: Any, keys: Keys, value: Any) -> Any:
    """`data` with `value` at `keys`. Only the containers on the way are copied."""
    if not keys:
        return value
    if isinstance(data, Config):
        fields = with_value(given_fields(data), (spelt_in(vars(data), keys[0]), *keys[1:]), value)
        if fields["type"] != data.type:
            return fields
        return data.model_copy(update=fields)  # keeps its class, which need not be registered
    container = dict(data) if type(data) is dict else {} if data is None else plain(data)
    key: Any = keys[0]
    if isinstance(container, dict):
        key = spelt_in(container, key)
        container.setdefault(key, None)
    elif isinstance(container, list):
        if (key := read_index(key, len(container))) is None:
            raise ConfigError(f"has no item {keys[0]}; it lists {len(container)}, counted from 0")
    else:
        mend = f"for an entry of that name, set {data}.{keys[0]}" if isinstance(data, str) else ""
        raise ConfigError(f"is {show(data)}, which has no key {keys[0]}; {mend or 'set it whole'}")
    try:
        container[key] = with_value(container[key], keys[1:], value)
    except ConfigError as error:
        raise error.under(key) from None
    return container
