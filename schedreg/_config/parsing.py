"""How a mapping finds its class by `type`, and becomes a config."""

from collections.abc import Mapping
from functools import cache
from inspect import isabstract
from typing import Any

from pydantic import ValidationError

from schedreg._config.base import Config, ConfigT, Scope, blame
from schedreg._config.inputs import plain
from schedreg._config.messages import explain, show
from schedreg._text.spelling import canonical
from schedreg.errors import ConfigError, PluginError, SchedregError, cause, nearest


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
        name = _named_type(data, base.role)
    return _validate(base, scope.catalogue.find(base.role, name), data, scope)


def _validate(base: type[ConfigT], cls: type[Config], data: Any, scope: Scope) -> ConfigT:
    if base not in cls.__mro__:
        wanted = getattr(base, "kind", base.role)
        raise ConfigError(f"{cls._type_name()} is not a {wanted} type; see `schedreg list`", "type")
    try:
        config: ConfigT = cls.__pydantic_validator__.validate_python(data, context=scope)
    except ValidationError as error:
        raise explain(error, cls, cls._type_name()) from None
    except SchedregError:
        raise
    except Exception as error:
        raise blame(cls, f"failed to validate its parameters: {cause(error)}") from error
    return config


def _require_own_type(cls: type[Config], scope: Scope) -> None:
    """Under another class's `type`, a class's `config` would build that one's numbers."""
    known = scope.catalogue.loaded(cls.role, cls._type_name())
    if known is None and (parent := _namesake_parent(cls)):
        known = scope.catalogue.get(cls.role, cls._type_name()) or parent
    # A notebook may hold a config of a class whose cell has since run again.
    if known and (known.__module__, known.__qualname__) != (cls.__module__, cls.__qualname__):
        raise PluginError(
            f"{cls.__qualname__} shares the type {cls._type_name()} with {known.__qualname__}; "
            'give it its own `type`, as in `type: Literal["mylab.name"] = "mylab.name"`'
        )


@cache
def _namesake_parent(cls: type[Config]) -> type[Config] | None:
    parents = (each for each in cls.__mro__[1:] if issubclass(each, Config))
    namesakes = (each for each in parents if each._type_name() == cls._type_name())
    return next((each for each in namesakes if not isabstract(each) and each is not Config), None)


def _named_type(data: dict[Any, Any], role: str) -> str:
    for key, name in data.items():
        if canonical(key) == "type":
            if not isinstance(name, str):
                raise ConfigError(f"expected the name of a {role} type, got {show(name)}", key)
            return name
    if misspelt := nearest("type", map(str, data), cutoff=0.7):
        raise ConfigError("unknown key; did you mean type?", misspelt)
    raise ConfigError(f"missing; name a {role} type from `schedreg list`", "type")
