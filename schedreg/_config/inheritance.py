"""From a draft to one plain mapping. An override changes what it names, or it is refused."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from schedreg._config.base import Config, given_fields
from schedreg._config.inputs import has_key, plain
from schedreg._config.key_rules import KeyRules, read_key_rules
from schedreg._config.messages import show
from schedreg._config.overrides import (
    Draft,
    Keys,
    Override,
    Use,
    canonical_keys,
    draft_of,
    split_key,
    starts_with,
    with_value,
)
from schedreg._config.transform_list import LIST_KEYS, TransformList
from schedreg._discovery.catalogue import Catalogue
from schedreg._discovery.origins import OURS
from schedreg._discovery.plugins import Class
from schedreg._discovery.presets import Preset
from schedreg._kinds import KINDS
from schedreg._text.addresses import is_address, is_path
from schedreg._text.spelling import canonical, read_number, spelt_in
from schedreg._text.synonyms import our_name
from schedreg.errors import ConfigError, KeyPath, Problem, nearest
from schedreg.schedule import Schedule, config_of

ONLY_FILES = "only a file may use another file; name a preset, or load this config from a file"

_MOST_PRESETS_IN_A_CHAIN = 20
_NO_RULES = KeyRules()
_DECISIVE = (("type",), *((key,) for key in LIST_KEYS))
"""These decide which keys there are, and so where the other overrides go."""


class Flat(NamedTuple):
    """A schedule's own keys. Its `model` or `table` may still be a draft."""

    data: dict[Any, Any]
    cls: Class | None
    """That of a typed base, which need not be registered."""
    spellings: dict[Keys, KeyPath]
    """How the user wrote each path that was reached under another name."""
    overruled: list[Override]
    added_under: str | None = None
    """The key by which an inherited schedule gains transforms, unless its `table` is new too."""

    def respelt(self, problem: Problem) -> Problem:
        keys = canonical_keys(problem.path)
        for path in sorted(self.spellings, key=len, reverse=True):
            if starts_with(keys, path):
                return problem._replace(path=(*self.spellings[path], *problem.path[len(path) :]))
        return problem


def flatten(draft: Draft, catalogue: Catalogue, depth: int = 0) -> Flat:
    data, cls = _base_of(draft.base, catalogue, depth)
    found: Any = cls or class_in(data, catalogue)  # mypy takes classes for unhashable
    plain_keys = _plain_keys(found)
    given = {keys[0]: value for keys, value, _ in draft.overrides if len(keys) == 1}
    is_plain = len(given) == len(draft.overrides) and plain_keys.issuperset(given)
    if is_plain and data.keys() - plain_keys <= {"type", "transforms"}:  # the usual case
        return Flat(data | given, cls, {}, [])
    return _Merge(data, cls, draft, catalogue).result()


@cache
def _plain_keys(cls: Class | None) -> frozenset[str]:
    """Those that an override simply replaces."""
    return frozenset(cls.model_fields if cls else ()) - {"type", "transforms", "key_rules"}


def class_in(data: Mapping[Any, Any], catalogue: Catalogue) -> Class | None:
    name = data.get(spelt_in(data, "type"))
    return catalogue.get("schedule", name) if isinstance(name, str) else None


def _base_of(base: Any, catalogue: Catalogue, depth: int) -> tuple[dict[Any, Any], Class | None]:
    if isinstance(base, Schedule):
        base = config_of(base)
    if isinstance(base, Config):
        return given_fields(base), type(base)
    if isinstance(base, Use):
        try:
            return _used(base.address, catalogue, depth), None
        except ConfigError as error:
            raise error.under(*base.path) from None
    if not isinstance(base, dict):
        raise ConfigError(f"expected a mapping such as {{type: ...}}, got {show(base)}")
    return base, None


def _used(address: object, catalogue: Catalogue, depth: int) -> dict[Any, Any]:
    """A preset's schedule, or a type's. The loader has already put in any file's."""
    if not isinstance(address, str) or not address:
        raise ConfigError(f"expected the name of a preset or a file, got {show(address)}")
    word, _, entry = address.partition(":")
    found = None if is_path(word) else catalogue.named(word)
    if not isinstance(found, Preset):
        if found and not entry:
            return {"type": word}
        raise ConfigError(
            ONLY_FILES if is_path(word) or is_path(address) else catalogue.unknown_word(word)
        )
    if depth > _MOST_PRESETS_IN_A_CHAIN:
        raise ConfigError(f"`use` forms a cycle through {found.name}; give one preset a `type`")
    data = flatten(draft_of(found.entry(entry or None)), catalogue, depth + 1).data
    return crediting(data, found)


def crediting(data: dict[Any, Any], preset: Preset) -> dict[Any, Any]:
    """A preset's data, with a note of the plugin that it comes from, if any."""
    if preset.origin == OURS:
        return data
    rules = _rules_in(data.get("key_rules"))
    return data | {"key_rules": replace(rules, presets=(*rules.presets, preset))}


def _rules_in(written: object) -> KeyRules:
    try:
        return read_key_rules(written) or _NO_RULES
    except ConfigError as error:
        raise error.under("key_rules") from None


class _Merge:
    """Applies a draft's overrides to a copy of its base."""

    def __init__(
        self, data: dict[Any, Any], cls: Class | None, draft: Draft, catalogue: Catalogue
    ) -> None:
        self._data = dict(data)
        self._draft = draft
        self._catalogue = catalogue
        self._typed_as = cls
        self._cls: Class | None = None
        self._spellings: dict[Keys, KeyPath] = {}
        self._applied: dict[Keys, Override] = {}
        self._overruled: list[Override] = []
        self._transforms = TransformList(self._data, draft.is_inherited, catalogue)
        self._key_rules = _rules_in(data.get("key_rules"))
        self._rules = {rule.key: rule for rule in self._key_rules.rules}

    def result(self) -> Flat:
        ordinary, own_rules = [], None
        for time, override in enumerate(self._draft.overrides):
            keys = canonical_keys(override.keys)
            if keys == ("key_rules",):  # they are for whoever builds on this in turn
                own_rules = override.value
                continue
            if keys not in _DECISIVE:
                ordinary.append((time, keys, override))
                continue
            self._note(keys, override)
            if keys[0] in LIST_KEYS:
                self._transforms.replace(keys[0], override.value, time)
            else:
                self._set_type(override.value)
        self._cls = self._typed_as or class_in(self._data, self._catalogue)
        for time, keys, override in ordinary:
            self._apply(time, keys, override)
        self._derive()
        if own_rules is not None:
            rules = self._rules | {rule.key: rule for rule in _rules_in(own_rules).rules}
            self._data["key_rules"] = replace(self._key_rules, rules=(*rules.values(),))
        if (transforms := self._transforms.result()) is not None:
            self._data["transforms"] = transforms
        spellings = self._transforms.spellings() | self._spellings
        added = None if (self._nested_key(),) in self._applied else self._transforms.grown_under()
        return Flat(self._data, self._typed_as, spellings, self._overruled, added)

    def _set_type(self, name: object) -> None:
        key = spelt_in(self._data, "type")
        self._typed_as = self._typed_as if name == self._data.get(key) else None
        self._data[key] = name

    def _nested_key(self) -> str | None:
        return KINDS[self._cls.kind].base_key if self._cls else None

    def _apply(self, time: int, keys: Keys, override: Override) -> None:
        redirected = self._redirection(keys[0], override.keys)
        target = redirected or override.keys
        path = canonical_keys(target)
        if path[0] in LIST_KEYS:
            reached = self._transforms.set(target, override.value, time, is_short=bool(redirected))
        elif self._has_lost_its_transform(path[0], time):
            reached = None
        else:
            self._refuse_near_miss(path[0], target[0])
            self._set(target, override.value)
            reached = path
        if reached is None:
            self._overruled.append(override)
            return
        if redirected:
            self._spellings[reached] = override.keys
        self._note(reached, override)

    def _redirection(self, key: str, written: Keys) -> Keys | None:
        """Where else an override goes: as a rule says, or to the one transform that has its key."""
        if rule := self._rules.get(key):
            if rule.refused and (rule.beside is None or self._transforms.places_of(rule.beside)):
                raise ConfigError(rule.refused, written[0])
            if rule.means:
                first, *rest = (*split_key(rule.means), *written[1:])
                if self._has(first):
                    return (first, *rest)
                if places := self._transforms.places_of(first):
                    return ("transforms", str(places[0]), *rest)
        if key in LIST_KEYS or self._has(key):
            return None
        paths = [("transforms", str(at), *written) for at in self._transforms.owners_of(key)]
        if len(paths) > 1:
            choices = " or ".join(map(".".join, paths))
            raise ConfigError(f"several transforms have this key; write {choices}", written[0])
        return paths[0] if paths else None

    def _refuse_near_miss(self, key: str, written: str) -> None:
        """Validation would suggest only the schedule's own keys."""
        if self._cls and not self._has(key) and not our_name(key):
            meant = nearest(key, {*self._cls.model_fields, *self._transforms.keys()})
            if meant and not self._has(meant):
                raise ConfigError(f"unknown key; did you mean {meant}?", written)

    def _has(self, key: str) -> bool:
        return self._cls is None or has_key(self._cls, key)

    def _has_lost_its_transform(self, key: str, time: int) -> bool:
        return not self._has(key) and self._transforms.was_removed(key, time)

    def _set(self, keys: Keys, value: Any) -> None:
        key = spelt_in(self._data, keys[0])
        inner = self._data.get(key)
        is_nested = len(keys) > 1 and canonical(key) == self._nested_key()
        try:
            if not is_nested or (isinstance(inner, str) and not is_address(inner)):
                self._data[key] = with_value(inner, keys[1:], value)
                return
            base = Draft(Use(inner, ())) if isinstance(inner, str) else inner or {}
            draft = draft_of(base, (Override(keys[1:], value),))
        except ConfigError as error:
            raise error.under(key) from None
        is_given = (canonical(key),) in self._applied
        is_inherited = isinstance(inner, str) or (self._draft.is_inherited and not is_given)
        self._data[key] = replace(draft, is_inherited=draft.is_inherited or is_inherited)

    def _note(self, path: Keys, override: Override) -> None:
        is_whole_list = path in _DECISIVE  # those come first, whenever they were given
        for earlier in list(self._applied):
            if earlier == path or (starts_with(earlier, path) and not is_whole_list):
                self._overruled.append(self._applied.pop(earlier))
        self._applied[path] = override

    def _derive(self) -> None:
        """Compute again what follows from an overridden key, unless it was overridden itself."""
        for rule in list(self._rules.values()):
            keys = split_key(rule.key)
            if not rule.equals:
                continue
            if self._is_overridden(keys):
                del self._rules[rule.key]
                self._data["key_rules"] = replace(self._key_rules, rules=(*self._rules.values(),))
            elif any(self._is_overridden(self._home(name)) for name in rule.inputs):
                with suppress(ArithmeticError, TypeError, ValueError):  # validation reports these
                    numbers = {name: self._number(name) for name in rule.inputs}
                    self._set(keys, rule.value(numbers))

    def _is_overridden(self, keys: Keys) -> bool:
        return any(starts_with(keys, path) for path in self._applied)

    def _home(self, key: str) -> Keys:
        """A formula's key is the schedule's own, or else that of the first transform with it."""
        owners = [] if self._has(key) else self._transforms.owners_of(key)
        return ("transforms", str(owners[0]), key) if owners else (key,)

    def _number(self, key: str) -> float:
        home = self._home(key)
        fields = self._data if len(home) == 1 else self._transforms.fields_at(int(home[1]))
        value = plain(fields.get(spelt_in(fields, key)))
        return float(read_number(value) if isinstance(value, str) else value)
