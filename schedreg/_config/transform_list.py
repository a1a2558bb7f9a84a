"""A schedule's transforms while it is being overridden: `transforms`, and after them `then`."""

from collections.abc import Iterator, Mapping
from typing import Any

from schedreg._config.base import Config, given_fields
from schedreg._config.inputs import clean, has_key, plain
from schedreg._config.messages import show
from schedreg._config.overrides import Keys, canonical_keys, with_value
from schedreg._discovery.catalogue import Catalogue
from schedreg._discovery.plugins import Class
from schedreg._text.spelling import canonical, read_index, spelt_in
from schedreg.errors import ConfigError, KeyPath, listing

LIST_KEYS = ("transforms", "then")

_BEFORE_ALL = -1


class TransformList:
    """It takes both lists out of `data`. A `time` is an override's place in their order."""

    def __init__(self, data: dict[Any, Any], is_inherited: bool, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._is_mentioned = False
        self._lists: dict[str, list[Any]] = {"transforms": [], "then": []}
        self._times = dict.fromkeys(LIST_KEYS, _BEFORE_ALL)
        for key in LIST_KEYS:
            if (written := spelt_in(data, key)) in data:
                self._lists[key] = _as_list(data.pop(written), written)
                self._is_mentioned = True
        if is_inherited:  # a new `then` follows an inherited one
            self._lists = {"transforms": self._all(), "then": []}
        self._inherited = self._all() if is_inherited else None
        self._removed: list[tuple[int, Any]] = []

    def replace(self, key: str, value: Any, time: int) -> None:
        if key == "transforms" and self._times[key] != _BEFORE_ALL:
            self._inherited = None  # what goes now is a list that the user wrote
        self._removed += [(time, each) for each in self._lists[key]]
        self._lists[key], self._times[key] = _as_list(value, key), time
        self._is_mentioned = True

    def set(self, keys: Keys, value: Any, time: int, is_short: bool) -> Keys | None:
        """The path that was set, or None if a list that was given later overrules it."""
        key, before = canonical(keys[0]), len(self._lists["transforms"])
        first = before if key == "then" else 0
        index = read_index(keys[1], len(self._all()) - first)
        if index is None and self._times[key] < time:
            count = f"it lists {len(self._all()) - first}, counted from 0"
            raise ConfigError(f"has no item {keys[1]}; {count}. To add one, use `then`", keys[0])
        if index is None:
            return None
        index += first
        key, own_index = ("transforms", index) if index < before else ("then", index - before)
        transform = self._lists[key][own_index]
        fields = _given(transform)
        if self._times[key] > time and (not is_short or spelt_in(fields, keys[2]) in fields):
            return None
        try:
            self._lists[key][own_index] = with_value(transform, keys[2:], value)
        except ConfigError as error:
            raise error.under(key, own_index) from None
        return ("transforms", str(index), *canonical_keys(keys[2:]))

    def places_of(self, name: str) -> list[int]:
        return [at for at, each in enumerate(self._all()) if _type(each) == canonical(name)]

    def owners_of(self, key: str) -> list[int]:
        return [at for at, each in enumerate(self._all()) if self._has(each, key)]

    def fields_at(self, place: int) -> Mapping[Any, Any]:
        return _given(self._all()[place])

    def keys(self) -> list[str]:
        return [key for cls in map(self._class, self._all()) if cls for key in cls.model_fields]

    def was_removed(self, key: str, time: int) -> bool:
        """Whether a transform with this key has been replaced since."""
        return any(when > time and self._has(each, key) for when, each in self._removed)

    def grown_under(self) -> str | None:
        """The key that has made an inherited list longer."""
        if self._inherited is None or len(self._all()) <= len(self._inherited):
            return None
        return "transforms" if len(self._lists["transforms"]) > len(self._inherited) else "then"

    def spellings(self) -> dict[Keys, KeyPath]:
        before = len(self._lists["transforms"])
        places = range(len(self._lists["then"]))
        return {("transforms", str(before + at)): ("then", at) for at in places}

    def result(self) -> list[Any] | None:
        """None if neither list was ever given."""
        if self._inherited and self._lists["transforms"] and (lost := list(self._losses())):
            raise ConfigError(
                f"would lose the inherited {listing(lost)}; to add a transform, list it under "
                "`then`. To start afresh, give `transforms: []` as well",
                "transforms",
            )
        return self._all() if self._is_mentioned else None

    def _losses(self) -> Iterator[str]:
        """Each inherited type, and each of its keys off the default, that the list lacks."""
        heirs = list(self._lists["transforms"])
        for old in self._inherited or ():
            heir = next((each for each in heirs if _type(each) == _type(old)), None)
            if heir is None:
                if self._times["transforms"] != _BEFORE_ALL:  # else an override named its place
                    yield str(_type(old))
                continue
            heirs.remove(heir)
            if heir is not old and (cls := self._class(old)):
                kept = clean(cls, _given(heir))
                for key, value in clean(cls, _given(old)).items():
                    field = cls.model_fields.get(key)
                    if key not in kept and field and not _is_default(value, field):
                        yield f"{key} of {_type(old)}"

    def _all(self) -> list[Any]:
        return self._lists["transforms"] + self._lists["then"]

    def _has(self, transform: Any, key: str) -> bool:
        cls = self._class(transform)
        return cls is not None and has_key(cls, key)

    def _class(self, transform: Any) -> Class | None:
        if isinstance(transform, Config):
            return type(transform)
        name = _type(transform)
        return self._catalogue.get("transform", name) if name else None


def _as_list(value: Any, key: str) -> list[Any]:
    listed = list(value) if isinstance(value, list | tuple) else plain(value)
    if not isinstance(listed, list | None):
        raise ConfigError(f"expected a list in square brackets, got {show(value)}", key)
    return listed or []


def _given(transform: Any) -> Mapping[Any, Any]:
    if isinstance(transform, Config):
        return given_fields(transform)
    return transform if isinstance(transform, Mapping) else {}


def _type(transform: Any) -> str | None:
    fields = _given(transform)
    name = fields.get(spelt_in(fields, "type"))
    return canonical(name) if isinstance(name, str) else None


def _is_default(value: Any, field: Any) -> bool:
    return bool(plain(value) == plain(field.default))
