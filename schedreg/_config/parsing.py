"""How a mapping finds its class by `type`, and becomes a config."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from inspect import isabstract
from typing import Any

from pydantic import ValidationError

from schedreg._config.base import Config, ConfigT, blame
from schedreg._config.inheritance import Flat, flatten
from schedreg._config.inputs import plain
from schedreg._config.messages import explain, show
from schedreg._config.overrides import Draft, Use, draft_of
from schedreg._discovery.catalogue import Catalogue
from schedreg._discovery.presets import Preset
from schedreg._text.addresses import is_address
from schedreg._text.spelling import canonical, spelt_in
from schedreg.errors import ConfigError, PluginError, SchedregError, cause, nearest, suggest


@dataclass(slots=True)
class Resolved:
    """A nested schedule that the loader has validated already, or its mistakes."""

    outcome: Config | ConfigError


def parse(base: type[ConfigT], data: Any, catalogue: Catalogue) -> ConfigT:
    """Validate a mapping or a draft as the subclass of `base` that its `type` names."""
    if type(data) is dict:
        name = data.get("type")
        if type(name) is str and "then" not in data:
            try:
                return _validate(base, catalogue.find(base.role, name), data, catalogue)
            except ConfigError:
                if spelt_in(data, "then") not in data:  # too slow to ask first
                    raise
    elif isinstance(data, Config):
        # `model_copy` and `model_construct` skip validation, so no instance is trusted.
        _require_own_type(type(data), catalogue)
        checked = _validate(base, type(data), vars(data), catalogue)
        return data if checked == data else checked
    elif isinstance(data, Resolved):
        if isinstance(data.outcome, ConfigError):
            raise ConfigError.of(data.outcome.problems)
        if not isinstance(data.outcome, base):
            raise _wrong_base(base, type(data.outcome))
        return data.outcome
    elif not isinstance(data, Draft | Mapping):
        raise ConfigError(f"expected a mapping such as {{type: ...}}, got {show(data)}")
    if base.role == "schedule":
        return parse_flat(base, flatten(draft_of(data), catalogue), catalogue)
    data = plain(data)
    return _validate(base, _class_of(data, base.role, catalogue), data, catalogue)


def parse_flat(base: type[ConfigT], flat: Flat, catalogue: Catalogue) -> ConfigT:
    cls = flat.cls or _class_of(flat.data, base.role, catalogue)
    if flat.cls:
        _require_own_type(cls, catalogue)
    try:
        config = _validate(base, cls, flat.data, catalogue)
    except ConfigError as error:
        raise ConfigError.of(map(flat.respelt, error.problems)) from None
    if flat.added_under:
        config.review_added_transforms(flat.added_under)
    return config


def nested_draft(name: str, catalogue: Catalogue, siblings: Collection[str] = ()) -> Draft:
    """What a `model` or `table` means by text that names no entry beside it."""
    if is_address(name):
        return Draft(Use(name, ()), is_inherited=True)
    if isinstance(catalogue.named(name), Preset):
        hint = f'for the preset, write {{use: {name}}}, or "{name}:ENTRY" if it has several'
    elif siblings:
        hint = suggest(name, siblings)
    else:
        raise ConfigError(f'expected a mapping, or a source such as "sdxl:train", got {show(name)}')
    raise ConfigError(f"no entry is named {show(name)}; {hint}")


def _wrong_base(base: type[Config], cls: type[Config]) -> ConfigError:
    wanted = getattr(base, "kind", base.role)
    return ConfigError(f"{cls.type_name()} is not a {wanted} type; see `schedreg list`", "type")


def _validate(base: type[ConfigT], cls: type[Config], data: Any, catalogue: Catalogue) -> ConfigT:
    if base not in cls.__mro__:
        raise _wrong_base(base, cls)
    try:
        config: ConfigT = cls.__pydantic_validator__.validate_python(data, context=catalogue)
    except ValidationError as error:
        raise explain(error, cls, cls.type_name()) from None
    except SchedregError:
        raise
    except Exception as error:
        raise blame(cls, f"failed to validate its parameters: {cause(error)}") from error
    return config


def _require_own_type(cls: type[Config], catalogue: Catalogue) -> None:
    """Under another class's `type`, a class's `config` would build that one's numbers."""
    known = catalogue.loaded(cls.role, cls.type_name())
    if known is None and (parent := _namesake_parent(cls)):
        known = catalogue.get(cls.role, cls.type_name()) or parent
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


def _class_of(data: dict[Any, Any], role: str, catalogue: Catalogue) -> type[Config]:
    for key, name in data.items():
        if canonical(key) == "type":
            if not isinstance(name, str):
                raise ConfigError(f"expected the name of a {role} type, got {show(name)}", key)
            return catalogue.find(role, name)
    for wanted, cutoff in (("type", 0.7), ("use", 0.8)):
        if misspelt := nearest(wanted, set(map(str, data)) - {wanted}, cutoff):
            raise ConfigError(f"unknown key; did you mean {wanted}?", misspelt)
    raise ConfigError(f"missing; name a {role} type from `schedreg list`", "type")
