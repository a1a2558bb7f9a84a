"""Tidying a config's input before Pydantic validates it.

Pydantic's lax mode is right for `"18"` and `np.int64(18)`, but it also takes `True` for 1 and a
set for a list, and it knows one spelling of each name.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel

from schedreg._text.nodes import MAX_DEPTH
from schedreg._text.spelling import ONE_OR_THOUSAND, canonical, read_number
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

_NUMBERS = frozenset((int, float))
_HYDRA_TARGET = ("_target_", "schedreg.build")


class Refused:
    """Stands in for a value, so that its mistake is reported along with all the others."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class _Rule(NamedTuple):
    key: str
    numbers: frozenset[type]
    """The number types that the field holds, unless it may hold a boolean too."""
    takes_text: bool
    choices: dict[str, str]
    """The field's fixed words, by canonical spelling."""


def plain(value: Any, depth: int = 0) -> Any:
    """A copy in dicts, lists and Python scalars. This resolves OmegaConf's interpolations."""
    if value is None or isinstance(value, str | bytes | int | BaseModel | Schedule):
        return value
    if hasattr(type(value), "tolist"):  # NumPy and torch
        return value.tolist()
    if depth > MAX_DEPTH:
        raise ConfigError("nested too deeply; does it contain itself?")
    if isinstance(value, Mapping):
        return {key: _plain_member(value, key, depth) for key in value}
    if type(value) in (list, tuple) and _NUMBERS.issuperset(map(type, value)):
        return list(value)
    if isinstance(value, Sequence):
        return [_plain_member(value, index, depth) for index in range(len(value))]
    return value


def _plain_member(container: Any, key: Any, depth: int) -> Any:
    try:
        return plain(container[key], depth + 1)
    except ConfigError as error:
        raise error.under(key) from None
    except Exception as error:  # OmegaConf's ??? and unresolvable ${...}
        reason = str(error).partition("\n")[0]
        raise ConfigError(f"has no value ({reason}); give it one", key) from error


def clean(cls: type[BaseModel], data: Any) -> Any:
    """`data` with keys and fixed words as `cls` spells them, and only numbers for numbers."""
    if type(data) is not dict:
        if not isinstance(data, Mapping):
            return data
        data = plain(data)
    if _is_tidy(cls, data):
        return data
    rules = _rules(cls)
    cleaned: dict[str, Any] = {}
    for written, value in data.items():
        rule = rules.get(written) or rules.get(canonical(written))
        if rule is None:
            if not (isinstance(value, str) and (written, value) == _HYDRA_TARGET):
                cleaned[str(written)] = value
        elif (key := rule.key) in cleaned:
            raise ConfigError(f"{key} is given twice; keep one", str(written))
        elif type(value) in _NUMBERS:
            cleaned[key] = value
        elif type(value) is str and value in rule.choices:
            cleaned[key] = rule.choices[value]
        elif type(value) in (dict, list) and not rule.numbers:
            cleaned[key] = value  # nested configs are cleaned as their turn comes
        else:
            cleaned[key] = _clean_value(_plain_member(data, written, 0), rule)
    return cleaned


def _is_tidy(cls: type[BaseModel], data: dict[Any, Any]) -> bool:
    """The usual case: exact keys, and numbers for all of them but the exact `type`."""
    name, keys = _exact_spellings(cls)
    for key, value in data.items():
        if type(value) not in _NUMBERS and (key != "type" or value != name):
            return False
    return keys.issuperset(data)


@cache
def _exact_spellings(cls: type[BaseModel]) -> tuple[object, frozenset[str]]:
    rules = _rules(cls)
    return getattr(cls.model_fields.get("type"), "default", None), frozenset(
        r.key for r in rules.values()
    )


def has_key(cls: type[BaseModel], key: str) -> bool:
    return canonical(key) in _rules(cls)


@cache
def nested_models(cls: type[BaseModel]) -> dict[str, type[BaseModel]]:
    """The class that each key's value is a config of, or a list of such, by canonical key."""
    return {
        canonical(field.alias or name): part
        for name, field in cls.model_fields.items()
        for part in _parts(field.annotation)
        if isinstance(part, type) and get_origin(part) is None and issubclass(part, BaseModel)
    }


def count_listed(data: Any) -> int:
    """How many items all the lists in a config, or in plain data, hold."""
    data = vars(data) if isinstance(data, BaseModel) else data
    if isinstance(data, dict):
        return sum(map(count_listed, data.values()))
    if not isinstance(data, list | tuple):
        return 0
    is_flat = _NUMBERS.issuperset(map(type, data))
    return len(data) + (0 if is_flat else sum(map(count_listed, data)))


def _clean_value(value: Any, rule: _Rule) -> Any:
    if isinstance(value, str) and canonical(value) in rule.choices:
        return rule.choices[canonical(value)]
    if not rule.numbers:
        return value
    if isinstance(value, str):
        if float not in rule.numbers and ONE_OR_THOUSAND.fullmatch(value):
            return Refused(f"{value} is ambiguous; write {value[:-4]} or {value[:-4]}000")
        return value if rule.takes_text else read_number(value.strip())
    if isinstance(value, bool):
        return Refused(f"expected a number, got {str(value).lower()}")
    if isinstance(value, Set):
        return Refused("a set has no order; use a list")
    if isinstance(value, Schedule):
        return value.tolist()
    if isinstance(value, list) and not _NUMBERS.issuperset(map(type, value)):
        return [_clean_value(member, rule) for member in value]
    if isinstance(value, dict):
        return {key: _clean_value(member, rule) for key, member in value.items()}
    return value


@cache
def _rules(cls: type[BaseModel]) -> dict[Any, _Rule]:
    rules: dict[Any, _Rule] = {}
    for name, field in cls.model_fields.items():
        parts = list(_parts(field.annotation))
        words = [part for part in (*parts, field.default) if isinstance(part, str)]
        takes_booleans = bool in parts or Any in parts
        numbers = frozenset(() if takes_booleans else (t for t in _NUMBERS if t in parts))
        takes_text = str in parts and name != "type"
        choices = {} if takes_text else {canonical(word): word for word in words}
        rule = _Rule(field.alias or name, numbers, takes_text, choices)
        rules = dict.fromkeys(map(canonical, (name, rule.key)), rule) | rules | {rule.key: rule}
    return rules


def _parts(annotation: Any) -> Iterator[Any]:
    """The types and literal words inside an annotation."""
    yield annotation
    for argument in get_args(annotation):
        if get_origin(annotation) is Literal:
            yield from (argument, *([] if isinstance(argument, str) else [type(argument)]))
        else:
            yield from _parts(argument)
