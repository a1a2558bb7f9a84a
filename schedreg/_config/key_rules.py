"""What a preset says of its own keys, so that overriding one does what users expect.

Stored pickles of configs name this module.
"""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache

from schedreg._config.messages import show
from schedreg._discovery.presets import Preset
from schedreg._text.spelling import canonical
from schedreg.errors import ConfigError

_FORMS = ({"equals"}, {"means"}, {"refused"}, {"refused", "beside"})
_LONGEST_FORMULA = 200
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


@dataclass(frozen=True)
class KeyRule:
    key: str
    equals: str | None = None
    """A formula in other keys. It is computed again whenever one of those is overridden."""
    means: str | None = None
    """The dotted key that an override goes to. It may start with the type of a transform."""
    refused: str | None = None
    """Why an override is refused, and what to write."""
    beside: str | None = None
    """The refusal holds only while there is a transform of this type."""

    @cached_property
    def inputs(self) -> set[str]:
        """The keys in its formula."""
        names = (node for node in ast.walk(self._formula) if isinstance(node, ast.Name))
        return {node.id for node in names} - {"log"}

    def value(self, numbers: Mapping[str, float]) -> float:
        return _computed(self._formula, numbers)

    @cached_property
    def _formula(self) -> ast.expr:
        return ast.parse(self.equals or "0", mode="eval").body


@dataclass(frozen=True)
class KeyRules:
    """It travels with a config through `use`, but is no part of its plain form."""

    rules: tuple[KeyRule, ...] = ()
    presets: tuple[Preset, ...] = ()
    """The plugins' presets that the config comes from, for its lock."""

    def to_dict(self) -> dict[str, dict[str, str]]:
        return {
            rule.key: {word: text for word, text in asdict(rule).items() if text and word != "key"}
            for rule in self.rules
        }


def read_key_rules(data: object) -> KeyRules | None:
    if data is None or isinstance(data, KeyRules):
        return data
    if not isinstance(data, Mapping):
        raise ConfigError(f"expected a rule for each key, got {show(data)}")
    return KeyRules(tuple(_read_rule(str(key), words) for key, words in data.items()))


def _read_rule(key: str, words: object) -> KeyRule:
    is_text = isinstance(words, Mapping) and all(isinstance(v, str) for v in words.values())
    if not (isinstance(words, Mapping) and is_text and set(words) in _FORMS):
        forms = "{equals: FORMULA}, {means: KEY} or {refused: REASON, beside: TRANSFORM}"
        raise ConfigError(f"expected {forms}", key)
    return _checked_rule(key, **words)


@lru_cache
def _checked_rule(key: str, **words: str) -> KeyRule:
    rule = KeyRule(canonical(key), **words)
    try:
        if len(rule.equals or "") > _LONGEST_FORMULA:
            raise SyntaxError
        rule.value(dict.fromkeys(rule.inputs, math.nan))
    except (SyntaxError, ValueError, ArithmeticError):
        hint = f"write numbers, keys, + - * / and log(), in at most {_LONGEST_FORMULA} characters"
        raise ConfigError(f"is no formula; {hint}", key, "equals") from None
    return rule


def _computed(node: ast.expr, numbers: Mapping[str, float]) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.Name(name) if name in numbers:
            return numbers[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_computed(operand, numbers)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_computed(left, numbers), _computed(right, numbers))
        case ast.Call(ast.Name("log"), [argument], []):
            return math.log(_computed(argument, numbers))
    raise SyntaxError
