"""A plain function as a config class: its signature is the schema."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace, new_class
from typing import Annotated, Any, Literal, get_type_hints
from weakref import WeakValueDictionary

from pydantic import Field, PlainSerializer, TypeAdapter, WrapValidator, create_model

from schedreg._config import kind_bases
from schedreg._config.roles import ScheduleConfig
from schedreg._kinds import KINDS
from schedreg.errors import ConfigError, PluginError, cause, shorten, suggest

Function = Callable[..., Any]

_LARGEST_WHOLE_FLOAT = 2**53
_CLASSES: WeakValueDictionary[tuple[int, str, str], type[ScheduleConfig]] = WeakValueDictionary()
"""By the function's id, its kind and its name, so that a config equals its unpickled copy."""


def _keep_whole(value: object, validate: Callable[[object], float]) -> float:
    """The function may count with it, as its default suggests."""
    number = validate(value)
    if type(value) is int:
        return value
    return int(number) if number.is_integer() and abs(number) < _LARGEST_WHOLE_FLOAT else number


_Number = Annotated[float, WrapValidator(_keep_whole), PlainSerializer(lambda number: number)]
_TYPES_BY_DEFAULT = {bool: bool, int: _Number, float: float, str: str}


def class_of(function: Function, kind: str | None, name: str | None) -> type[ScheduleConfig]:
    if kind not in KINDS:
        raise _flaw(function, f"needs `kind=` in register; {suggest(str(kind), KINDS)}")
    definition, base = _definition(function), _base_of(kind)
    name = name or definition.__name__
    parameters = dict(inspect.signature(function).parameters)
    required = "steps" if KINDS[kind].has_steps else "u"
    if required not in parameters:
        raise _flaw(function, f"must have a parameter called {required}")
    if required == "u":
        del parameters["u"]

    def call(self: ScheduleConfig, **given: object) -> object:
        return function(**{key: getattr(self, key) for key in parameters}, **given)

    def refuse_calls(cls: type, /, *positional: object, **keywords: object) -> object:
        if positional:
            hint = f'use build("{name}", ...), and give its parameters by name'
            raise ConfigError(f"{definition.__name__} is now a schedule type; {hint}")
        return object.__new__(cls)

    def reduce(self: ScheduleConfig, protocol: int) -> object:
        # Pickle finds a class by name, and only a decorator gives it the function's.
        named = getattr(sys.modules.get(cls.__module__), cls.__name__, None)
        if named is cls or type(self) is not cls:
            return object.__reduce_ex__(self, protocol)
        return blank_config, (function, kind, name), self.__getstate__()

    members = {"__module__": __name__, "__new__": refuse_calls, "__reduce_ex__": reduce}
    members |= (
        {"quantile": lambda self, u: call(self, u=u)} if required == "u" else {"compute": call}
    )
    fields: dict[str, Any] = {key: _field(function, base, each) for key, each in parameters.items()}
    fields["type"] = (Literal[name], name)
    cls: type[ScheduleConfig] = create_model(
        definition.__name__,
        __base__=new_class("Function", (base,), exec_body=lambda body: body.update(members)),
        __module__=definition.__module__,
        __doc__=definition.__doc__ or "",
        **fields,
    )
    cls.__qualname__ = definition.__qualname__
    _CLASSES[id(function), kind, name] = cls
    return cls


def blank_config(function: Function, kind: str, name: str) -> ScheduleConfig:
    """What pickle fills in. Stored pickles name this function."""
    return object.__new__(
        _CLASSES.get((id(function), kind, name)) or class_of(function, kind, name)
    )


def _definition(function: Function) -> Function:
    """The function or class whose code it is: a partial and a callable object have no name."""
    if isinstance(function, partial):
        return _definition(function.func)
    return function if hasattr(function, "__qualname__") else type(function)


def _base_of(kind: str) -> type[ScheduleConfig]:
    for base in ScheduleConfig.__subclasses__():
        if base.__module__ == kind_bases.__name__ and base.kind == kind:
            return base
    from schedreg.training.config import TrainingConfig  # loads all of training

    return TrainingConfig


def _field(
    function: Function, base: type[ScheduleConfig], parameter: inspect.Parameter
) -> tuple[object, object]:
    key, default = parameter.name, parameter.default
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise _flaw(function, f"must take {key} by name, and no *args or **kwargs")
    if key == "levels" and key in base.model_fields:
        raise _flaw(function, "returns flow levels; for sigmas, write a class")
    annotation = _annotation(function, parameter)
    if key == "steps" and key in base.model_fields:  # the kind's bounds hold, unless it has its own
        own, given = base.model_fields[key], getattr(annotation, "__metadata__", ())
        annotation = Annotated[(int, *own.metadata, Field(description=own.description), *given)]
    elif key in base.model_fields or hasattr(base, key) or key.startswith("_"):
        raise _flaw(function, f"cannot have a parameter called {key}; rename it, or write a class")
    elif annotation is None:
        raise _flaw(function, f"must give {key} a type, as in `{key}: float`")
    elif default is None:
        annotation = annotation | None
    return annotation, ... if default is parameter.empty else default


def _annotation(function: Function, parameter: inspect.Parameter) -> Any:
    """Read one by one, so that a mistake has a name and the return's is never looked at."""
    key = parameter.name
    if parameter.annotation is parameter.empty:
        return _TYPES_BY_DEFAULT.get(type(parameter.default))
    definition = inspect.unwrap(_definition(function))
    scope = getattr(definition, "__globals__", None) or vars(sys.modules[definition.__module__])
    holder = SimpleNamespace(__annotations__={key: parameter.annotation})
    try:
        annotation = get_type_hints(holder, scope, include_extras=True)[key]
        TypeAdapter(annotation)
    except Exception as error:  # an annotation is any code
        hint = (
            f"give it a type that a config can hold, as in `{key}: float` or `{key}: list[float]`"
        )
        reason = shorten(cause(error))
        raise _flaw(function, f"has an unusable annotation on {key} ({reason}); {hint}") from None
    return annotation


def _flaw(function: Function, complaint: str) -> PluginError:
    definition = _definition(function)
    return PluginError(f"{definition.__module__}.{definition.__qualname__} {complaint}")
