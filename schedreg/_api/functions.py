"""A plain function as a config class: its signature is the schema."""

import inspect
from collections.abc import Callable
from types import new_class
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import Field, create_model

from schedreg._config.kind_bases import BetaConfig, FlowConfig, SigmaConfig
from schedreg._config.roles import ScheduleConfig
from schedreg._kinds import KINDS
from schedreg.errors import PluginError, cause, suggest


def class_of(function: Callable[..., Any], kind: str | None, name: str | None) -> Any:
    if kind not in KINDS:
        raise _flaw(function, f"needs `kind=` in register; {suggest(str(kind), KINDS)}")
    name = name or function.__name__
    parameters = dict(inspect.signature(function).parameters)
    first = "u" if kind == "training" else "steps"
    if first not in parameters:
        raise _flaw(function, f"must have a parameter called {first}")
    if kind == "training":
        del parameters["u"]

    def call(self: ScheduleConfig, **given: Any) -> Any:
        return function(**{key: getattr(self, key) for key in parameters}, **given)

    methods: dict[str, Any] = (
        {"quantile": lambda self, u: call(self, u=u)} if kind == "training" else {"compute": call}
    )
    try:
        hints = get_type_hints(function, include_extras=True)
    except NameError as error:
        raise _flaw(function, f"has an annotation that cannot be read ({cause(error)})") from None
    methods["__module__"] = __name__
    base = new_class(
        "Function", (_base_of(kind),), exec_body=lambda members: members.update(methods)
    )
    fields = {key: _field(function, base, each, hints.get(key)) for key, each in parameters.items()}
    fields["type"] = (Literal[name], name)
    # Under the function's own name, which the decorator rebinds, pickle finds the class.
    cls: Any = create_model(
        function.__name__,
        __base__=base,
        __module__=function.__module__,
        __doc__=function.__doc__ or "",
        **fields,
    )
    cls.__qualname__ = function.__qualname__
    return cls


def _base_of(kind: Any) -> Any:
    if kind == "training":
        from schedreg.training.config import TrainingConfig  # loads all of training

        return TrainingConfig
    return {base.kind: base for base in (BetaConfig, SigmaConfig, FlowConfig)}[kind]


def _field(function: Any, base: Any, parameter: inspect.Parameter, hint: Any) -> Any:
    key, has_default = parameter.name, parameter.default is not parameter.empty
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise _flaw(function, f"must take {key} by name, and no *args or **kwargs")
    if key == "levels" and base.kind == "training":
        raise _flaw(function, "returns flow levels; for sigmas, write a class")
    if key == "steps" and key in base.model_fields:  # the kind's bounds hold, unless it has its own
        own, given = base.model_fields[key], getattr(hint, "__metadata__", ())
        described = Field(description=own.description)
        hint = Annotated[(int, *own.metadata, described, *given)]
    elif key in base.model_fields or hasattr(base, key) or key.startswith("_"):
        raise _flaw(function, f"cannot have a parameter called {key}; rename it, or write a class")
    elif hint is None:
        if type(parameter.default) not in (bool, int, float, str):
            raise _flaw(function, f"must give {key} a type, as in `{key}: float`")
        hint = type(parameter.default)
    return hint, parameter.default if has_default else ...


def _flaw(function: Any, complaint: str) -> PluginError:
    return PluginError(f"{function.__module__}.{function.__qualname__} {complaint}")
