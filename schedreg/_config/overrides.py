"""Setting a value at a dotted key, as overrides and sweeps both do."""

from collections.abc import Mapping, Sequence
from typing import Any

from schedreg._config.base import Config, given_fields
from schedreg._config.inputs import has_key, plain
from schedreg._config.messages import show
from schedreg._discovery.catalogue import Catalogue
from schedreg._text.addresses import is_path
from schedreg._text.nodes import MAX_DEPTH
from schedreg._text.spelling import canonical, read_index, spelt_in
from schedreg.errors import ConfigError

Keys = tuple[str, ...]
Override = tuple[Keys, Any]

NESTED_SCHEDULES = ("model", "table")


def split_key(dotted_key: object) -> Keys:
    keys = tuple(str(dotted_key).split("."))
    if "" in keys or len(keys) > MAX_DEPTH:
        raise ConfigError(f"{show(dotted_key)} is no key; write one such as steps or model.steps")
    return keys


def canonical_keys(keys: tuple[str | int, ...]) -> Keys:
    return tuple(map(canonical, keys))


def starts_with(keys: Keys, prefix: Keys) -> bool:
    return keys[: len(prefix)] == prefix


def use_key(data: Any) -> str | None:
    """How a mapping spells `use`, if that stands in place of its `type`."""
    if type(data) is not dict or "type" in data or (key := spelt_in(data, "use")) not in data:
        return None
    return None if spelt_in(data, "type") in data else key


def is_address(value: Any) -> bool:
    """Whether the value of `model` or `table` names a source, and not an entry beside it."""
    return isinstance(value, str) and (":" in value or is_path(value))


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
        if use_key(container):
            # What only the used schedule has is set once that is known. Until then the keys wait
            # here as a tuple, behind any earlier override that they do not replace.
            wanted = canonical_keys(keys)
            container = {k: v for k, v in container.items() if not _is_under(k, wanted)}
            if key not in container and (keys[1:] or wanted == ("type",)):
                return container | {keys: value}
        inner = container.setdefault(key, None)
        if keys[1:] and canonical(key) in NESTED_SCHEDULES and is_address(inner):
            container[key] = {"use": inner}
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


def keys_of(written: Any) -> Keys:
    """The path that a key beside `use` stands for."""
    return written if isinstance(written, tuple) else split_key(written)


def _is_under(written: Any, keys: Keys) -> bool:
    is_nested = isinstance(written, tuple) or "." in str(written)
    return is_nested and starts_with(canonical_keys(keys_of(written)), keys)


def route(data: Any, keys: Keys, catalogue: Catalogue) -> Keys:
    """A key that a schedule lacks, and just one of its transforms has, goes to that transform."""
    fields = vars(data) if isinstance(data, Config) else data
    transforms = fields.get(spelt_in(fields, "transforms")) if isinstance(fields, Mapping) else None
    if not transforms or not isinstance(transforms, Sequence):
        return keys
    if _has(data, "schedule", keys[0], catalogue) is not False:
        return keys
    owners = [
        at for at, each in enumerate(transforms) if _has(each, "transform", keys[0], catalogue)
    ]
    paths = [("transforms", str(at), *keys) for at in owners]
    if len(paths) > 1:
        choices = " or ".join(map(".".join, paths))
        raise ConfigError(f"several transforms have this key; write {choices}", keys[0])
    return paths[0] if paths else keys


def _has(data: Any, role: str, key: str, catalogue: Catalogue) -> bool | None:
    """None if the type is unknown, which validation will report."""
    name = data.get(spelt_in(data, "type")) if isinstance(data, Mapping) else None
    cls = catalogue.get(role, name) if isinstance(name, str) else None
    cls = type(data) if isinstance(data, Config) else cls
    return None if cls is None else has_key(cls, key)
