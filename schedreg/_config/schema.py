"""A JSON Schema of the file format, for editors."""

from collections.abc import Sequence
from typing import Any

from pydantic.json_schema import models_json_schema

from schedreg._config.base import Config
from schedreg._config.descriptions import json_schema, summary
from schedreg._config.inputs import nested_models
from schedreg._config.kind_bases import BetaConfig
from schedreg._config.roles import ROLES
from schedreg.errors import PluginError, warn

Schema = dict[str, Any]

_SWEEP = {
    "description": "Keys, dotted if nested, each with a list of values to try.",
    "type": ["object", "null"],
    "additionalProperties": {"type": "array", "minItems": 1},
}
_USE = {
    "description": "A preset or file, in place of `type`; other keys override.",
    "type": "string",
}


def file_schema(classes: Sequence[type[Config]]) -> Schema:
    classes = [cls for cls in classes if _has_schema(cls)]
    references, root = models_json_schema([(cls, "validation") for cls in classes])
    definitions: Schema = root["$defs"]
    cases: dict[str, dict[str, Schema]] = {"model": {}} | {role.name: {} for role in ROLES}
    for cls in classes:
        reference = references[cls, "validation"]
        own = definitions[reference["$ref"].rpartition("/")[2]]
        own["description"] = summary(cls)
        if cls.role == "schedule":
            _link(own, cls)
        cases[cls.role][cls.type_name()] = reference
        if issubclass(cls, BetaConfig):
            cases["model"][cls.type_name()] = reference
    definitions |= {f"any_{role}": _one_of(own) for role, own in cases.items()}
    for role in ("schedule", "model"):
        definitions[f"any_{role}"]["properties"] |= {"use": _USE, "sweep": _SWEEP}
        definitions[f"any_{role}"]["anyOf"] = [{"required": [k]} for k in ("type", "use", "sweep")]
    for other in ROLES[1:]:
        definitions[f"any_{other.name}"]["required"] = ["type"]
    named = {
        "type": "object",
        "minProperties": 1,
        "propertyNames": {"pattern": r"^[^.]+$"},
        "additionalProperties": _reference("schedule"),
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A schedreg file: one schedule, or an experiment of named schedules",
        "if": {"required": ["schedules"]},
        "then": {"type": "object", "properties": {"schedules": named}},
        "else": _reference("schedule"),
        "$defs": definitions,
    }


def _has_schema(cls: type[Config]) -> bool:
    try:
        return bool(json_schema(cls))
    except PluginError as error:
        warn(f"left out: {error}")
        return False


def _link(own: Schema, cls: type[Config]) -> None:
    """Add what a schedule has in a file but its class does not spell out."""
    properties = own["properties"]
    properties |= {
        "sweep": _SWEEP,
        "key_rules": {"type": "object"},
        "_target_": {"const": "schedreg.build"},
    }
    for key, base in nested_models(cls).items():
        if key in properties and issubclass(base, Config):
            choices = _reference("model" if issubclass(base, BetaConfig) else base.role)
            names = ["string", "null"] if base.role == "schedule" else "null"
            if properties[key].get("type") == "array":
                properties[key]["items"] = choices
            else:
                properties[key] |= {"if": {"type": names}, "else": choices}
    properties["transforms"]["type"] = ["array", "null"]
    properties["then"] = properties["transforms"] | {"description": "Applied after `transforms`."}
    own |= _unless_swept(own.pop("required", []))


def _one_of(cases: dict[str, Schema]) -> Schema:
    # With `if` on the type, an editor reports that type's mistakes and not every other type's.
    return {
        "type": "object",
        "properties": {"type": {"enum": list(cases)}},
        "allOf": [
            {"if": {"properties": {"type": {"const": name}}, "required": ["type"]}, "then": schema}
            for name, schema in cases.items()
        ],
    }


def _unless_swept(required: list[str]) -> Schema:
    return {"if": {"required": ["sweep"]}, "else": {"required": required}}


def _reference(role: str) -> Schema:
    return {"$ref": f"#/$defs/any_{role}"}
