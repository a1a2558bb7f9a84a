"""What a config class says about itself, for `describe`, `list` and the reference page."""

import json
from inspect import cleandoc
from typing import Any, NamedTuple

from pydantic import PydanticInvalidForJsonSchema

from schedreg._config.base import NOT_PLAIN_DATA, Config, blame
from schedreg._config.roles import ScheduleConfig, TransformConfig
from schedreg._kinds import KINDS

_BOUNDS = {"exclusiveMinimum": ">", "minimum": ">=", "exclusiveMaximum": "<", "maximum": "<="}
_NOUNS = {"integer": "whole number", "boolean": "true or false", "string": "text", "array": "list"}
_NESTED = {"model": "beta schedule", "table": "schedule", "weighting": "weighting"}
_SHARED = ("type", "decimals", "transforms")


class Parameter(NamedTuple):
    name: str
    default: str
    accepts: str
    meaning: str


def manual(cls: type[Config]) -> str:
    return cleandoc(cls.__doc__ or "")


def summary(cls: type[Config]) -> str:
    return manual(cls).partition("\n")[0]


def kind_of(cls: type[Config]) -> str:
    """A schedule's kind, or the kinds that a transform or weighting is for."""
    if issubclass(cls, ScheduleConfig):
        return cls.kind
    kinds = cls.kinds if issubclass(cls, TransformConfig) else ["training"]
    return ",".join(kind for kind in KINDS if kind in kinds)


def json_schema(cls: type[Config]) -> dict[str, Any]:
    try:
        return cls.model_json_schema()
    except PydanticInvalidForJsonSchema as error:
        raise blame(cls, NOT_PLAIN_DATA) from error


def parameters(cls: type[Config]) -> list[Parameter]:
    """The class's parameters, without those that every config has."""
    schema = json_schema(cls)
    return [
        Parameter(
            name,
            "required"
            if name in schema.get("required", ())
            else _text(field.get("default", "computed")),
            _accepts(field) or _NESTED.get(name, "any value"),
            field.get("description", ""),
        )
        for name, field in schema["properties"].items()
        if name not in _SHARED
    ]


def _accepts(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(_accepts(each) for each in field["anyOf"] if each.get("type") != "null")
    if "enum" in field:
        return ", ".join(map(_text, field["enum"]))
    noun = field.get("type", "")
    bounds = [f"{sign} {field[key]:.10g}" for key, sign in _BOUNDS.items() if key in field]
    return f"{_NOUNS.get(noun, noun)} {', '.join(bounds)}".strip()


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
