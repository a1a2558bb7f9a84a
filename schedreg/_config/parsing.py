"""How a mapping finds its class by `type`, and becomes a config."""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from inspect import isabstract
from typing import Any, Literal, cast

from pydantic import ValidationError

from schedreg._config.base import Config, ConfigT, Scope, blame
from schedreg._config.inputs import plain
from schedreg._config.messages import explain, show
from schedreg._config.overrides import (
    Keys,
    Override,
    canonical_keys,
    is_address,
    keys_of,
    route,
    use_key,
    with_value,
)
from schedreg._discovery.catalogue import Catalogue
from schedreg._discovery.presets import Preset
from schedreg._text.addresses import is_path
from schedreg._text.spelling import canonical
from schedreg.errors import (
    ConfigError,
    KeyPath,
    PluginError,
    SchedregError,
    cause,
    nearest,
    suggest,
)

_DECISIVE = (("type",), ("transforms",))


def parse(base: type[ConfigT], data: Any, scope: Scope) -> ConfigT:
    """Validate a mapping as the subclass of `base` that its `type` names."""
    if type(data) is not dict:
        if isinstance(data, Config):
            # `model_copy` and `model_construct` skip validation, so no instance is trusted.
            _require_own_type(type(data), scope)
            checked = _validate(base, type(data), vars(data), scope)
            return data if checked == data else checked
        if not isinstance(data, Mapping):
            raise ConfigError(f"expected a mapping such as {{type: ...}}, got {show(data)}")
        data = plain(data)
    name = data.get("type")
    if type(name) is not str:
        if base.role == "schedule" and (key := use_key(data)):
            return _parse_use(base, data, key, scope)
        name = _named_type(data, base.role)
    return _validate(base, scope.catalogue.find(base.role, name), data, scope)


def parse_overridden(
    base: type[ConfigT], data: Any, overrides: Iterable[Override], scope: Scope
) -> ConfigT:
    """Like `parse`, after setting each override's value at its keys."""
    moved: dict[KeyPath, str] = {}
    # These two decide which keys there are, and so where the others go.
    for keys, value in sorted(overrides, key=lambda each: each[0] not in _DECISIVE):
        if (path := route(data, keys, scope.catalogue)) is not keys:
            moved[("transforms", int(path[1]), canonical(keys[0]))] = keys[0]
        data = with_value(data, path, value)
    try:
        return parse(base, data, scope)
    except ConfigError as error:
        raise ConfigError.of(
            each._replace(path=(moved[each.path[:3]], *each.path[3:]))
            if each.path[:3] in moved
            else each
            for each in error.problems
        ) from None


def parse_nested(base: type[ConfigT], value: Any, scope: Scope) -> ConfigT:
    """A `model` or `table`: a config, the name of an entry beside it, or a source."""
    file = scope.file
    if not isinstance(value, str):
        config = parse(base, value, scope)
    elif file and (sibling := file.sibling(value)):
        config = cast(ConfigT, sibling)
    elif is_address(value):
        config = _parse_use(base, {None: value}, None, scope)
    else:
        raise ConfigError(
            _no_sibling(
                value, file.names if file else (), isinstance(scope.catalogue.named(value), Preset)
            )
        )
    return file.shared(config) if file else config


def _no_sibling(name: str, siblings: Collection[str], is_preset: bool) -> str:
    if is_preset:
        mend = f'for the preset, write {{use: {name}}}, or "{name}:ENTRY" if it has several'
    elif siblings:
        mend = suggest(name, siblings)
    else:
        return f'expected a mapping, or a source such as "sdxl:train", got {show(name)}'
    return f"no entry is named {show(name)}; {mend}"


def _parse_use(base: type[ConfigT], data: dict[Any, Any], key: str | None, scope: Scope) -> ConfigT:
    others = {written: value for written, value in data.items() if written != key}
    try:
        used = _used(data[key], others, scope)
    except ConfigError as error:
        raise (error.under(key) if key else error) from None
    spellings: dict[Keys, Any] = {}
    for written in others:
        if spellings.setdefault(canonical_keys(keys_of(written)), written) != written:
            raise ConfigError("is given twice; keep one", *keys_of(written))
    if isinstance(used, base) and not others:
        return used
    return parse_overridden(base, used, ((keys_of(k), v) for k, v in others.items()), scope)


def _used(address: Any, others: dict[Any, Any], scope: Scope) -> Any:
    if not isinstance(address, str) or not address:
        raise ConfigError(f"expected the name of a preset or a file, got {show(address)}")
    word, _, entry = address.partition(":")
    file = scope.file if scope.file and scope.file.folder is not None else None
    if not is_path(word):
        sort = sort_of_word(word, scope.catalogue)
        if sort == "preset":
            return dict(scope.catalogue.find_preset(word).entry(entry or None))
        if sort == "type" and not entry:
            return {"type": word}
        if not (
            is_path(address) or (file and os.path.exists(os.path.join(file.folder or "", word)))
        ):
            if scope.file and word in scope.file.names:
                raise ConfigError(f"{word} is an entry of this file; copy it with a YAML anchor")
            raise ConfigError(unknown_word(word, scope.catalogue))
    if file is None:
        mend = "name a preset, or put this config in a file and load that"
        raise ConfigError(f"only a file may use another file; {mend}")
    return file.used_file(address, others)


def sort_of_word(word: str, catalogue: Catalogue) -> Literal["type", "preset"] | None:
    """A bare word is a type, or else a preset. No built-in type has a preset's name."""
    found = catalogue.named(word)
    return "preset" if isinstance(found, Preset) else "type" if found else None


def unknown_word(word: str, catalogue: Catalogue) -> str:
    return catalogue.unknown_word(word)


def _validate(base: type[ConfigT], cls: type[Config], data: Any, scope: Scope) -> ConfigT:
    if base not in cls.__mro__:
        wanted = getattr(base, "kind", base.role)
        raise ConfigError(f"{cls.type_name()} is not a {wanted} type; see `schedreg list`", "type")
    try:
        config: ConfigT = cls.__pydantic_validator__.validate_python(data, context=scope)
    except ValidationError as error:
        raise explain(error, cls, cls.type_name()) from None
    except SchedregError:
        raise
    except Exception as error:
        raise blame(cls, f"failed to validate its parameters: {cause(error)}") from error
    return config


def _require_own_type(cls: type[Config], scope: Scope) -> None:
    """Under another class's `type`, a class's `config` would build that one's numbers."""
    known = scope.catalogue.loaded(cls.role, cls.type_name())
    if known is None and (parent := _namesake_parent(cls)):
        known = scope.catalogue.get(cls.role, cls.type_name()) or parent
    # A notebook may hold a config of a class whose cell has since run again.
    if known and (known.__module__, known.__qualname__) != (cls.__module__, cls.__qualname__):
        raise PluginError(
            f"{cls.__qualname__} shares the type {cls.type_name()} with {known.__qualname__}; "
            'give it its own `type`, as in `type: Literal["mylab.name"] = "mylab.name"`'
        )


@cache
def _namesake_parent(cls: type[Config]) -> type[Config] | None:
    parents = (each for each in cls.__mro__[1:] if issubclass(each, Config))
    namesakes = (each for each in parents if each.type_name() == cls.type_name())
    return next((each for each in namesakes if not isabstract(each) and each is not Config), None)


def _named_type(data: dict[Any, Any], role: str) -> str:
    for key, name in data.items():
        if canonical(key) == "type":
            if not isinstance(name, str):
                raise ConfigError(f"expected the name of a {role} type, got {show(name)}", key)
            return name
    for wanted, cutoff in (("type", 0.7), ("use", 0.8)):
        if misspelt := nearest(wanted, set(map(str, data)) - {wanted}, cutoff):
            raise ConfigError(f"unknown key; did you mean {wanted}?", misspelt)
    raise ConfigError(f"missing; name a {role} type from `schedreg list`", "type")
