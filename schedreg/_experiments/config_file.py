"""One config file as its entries, with any overrides applied."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from schedreg._config.base import Scope
from schedreg._config.inputs import plain
from schedreg._config.messages import show
from schedreg._config.overrides import Keys, split_key
from schedreg._config.parsing import parse
from schedreg._config.roles import ScheduleConfig, TransformConfig
from schedreg._experiments.entries import Entry
from schedreg._text.document import Document, Member
from schedreg._text.spelling import canonical, spelt_in
from schedreg.errors import ConfigError, KeyPath, Problem, dotted, nearest, suggest

_ANY_SCHEDULE = {"type": "linear", "steps": 2}


class ConfigFile:
    """What a document says, before any of it is validated. `stem` names a lone schedule."""

    def __init__(self, document: Document, scope: Scope, stem: str, key: str | None) -> None:
        self.document = document
        self.scope = scope
        self.entries: dict[str, Entry] = {}
        self.is_lone = False
        self.problems: dict[Problem, None] = {}  # a sweep repeats each of its mistakes
        self._find_entries(key, stem)

    def note(self, problems: Iterable[Problem]) -> None:
        self.problems.update(dict.fromkeys(problems))

    def _find_entries(self, key: str | None, stem: str) -> None:
        document = self.document
        node, path = document.select(key)
        if not node.is_mapping:
            found = document.read(node, path)
            mend = "put a space after each colon" if ":" in (node.text or "") else "add `type: ...`"
            raise document.error([Problem(f"expected a mapping, got {show(found)}; {mend}", path)])
        members = document.members(node, path)
        if (section := spelt_in(members, "schedules")) in members:
            if sum(canonical(each) == "schedules" for each in members) > 1:
                raise document.error([Problem("is given twice; keep one", (*path, section))])
            self._refuse_stray_keys(members, path)
            path = (*path, section)
            self._add_entries(document.read(members[section].value, path), path)
        elif any(spelt_in(members, each) in members for each in ("type", "use", "steps", "sweep")):
            self.is_lone = True
            self.entries[stem] = Entry(stem, path, document.read(node, path))
        else:
            raise document.error([_nothing_here(list(members), path)])

    def _refuse_stray_keys(self, members: dict[str, Member], path: KeyPath) -> None:
        """Keys beside `schedules` are the user's own, unless they can only be meant for us."""
        for key, (_, node) in members.items():
            if canonical(key) in ("decimals", "transforms") and not node.holds_anchor():
                with suppress(ConfigError):
                    value = self.document.read_aside(node)
                    if canonical(key) == "decimals":
                        parse(ScheduleConfig, _ANY_SCHEDULE | {key: value}, self.scope)
                    elif not (
                        isinstance(value, list)
                        and [parse(TransformConfig, each, self.scope) for each in value]
                    ):
                        continue
                    mend = "move it into each schedule that needs it"
                    self.note([Problem(f"applies to nothing here; {mend}", (*path, key))])

    def _add_entries(self, section: Any, path: KeyPath) -> None:
        if not isinstance(section, dict) or not section:
            mend = "write named schedules under it, such as `train: {type: linear, steps: 1000}`"
            raise self.document.error([Problem(f"holds no names; {mend}", path)])
        for name, data in section.items():
            if "." in name or not name:
                message = "a name must not be empty or hold a dot, since overrides split at dots"
                self.note([Problem(f"{message}; rename it", (*path, name))])
            self.entries[name] = Entry(name, (*path, name), data)

    def override(self, dotted_key: str, value: Any, focus: str | None) -> None:
        path: KeyPath = ()
        try:
            entry, keys = self._target(split_key(dotted_key), focus)
            path = entry.path
            entry.override(keys, plain(value))
        except ConfigError as error:
            self.note(each._replace(place="override") for each in error.under(*path).problems)

    def _target(self, keys: Keys, focus: str | None) -> tuple[Entry, Keys]:
        if not self.is_lone:
            if len(keys) > 1 and canonical(keys[0]) == "schedules" and keys[0] not in self.entries:
                keys = keys[1:]
            if keys[0] in self.entries:
                return self.entries[keys[0]], keys[1:]
        if len(self.entries) == 1:
            return next(iter(self.entries.values())), keys
        if focus in self.entries:
            return self.entries[focus], keys
        mend = suggest(keys[0], self.entries)
        example = f"{list(self.entries)[-1]}.{keys[-1]}" if self.entries else "sample.steps"
        raise ConfigError(f"must start with an entry's name, as in {example}; {mend}", dotted(keys))


def _nothing_here(keys: list[str], path: KeyPath) -> Problem:
    for wanted in ("schedules", "type", "use"):
        if misspelt := nearest(wanted, keys, cutoff=0.8):
            return Problem(f"unknown key; did you mean {wanted}?", (*path, misspelt))
    mend = "add one, or pick a part of the file with `key` (--key on the command line)"
    return Problem(f"has neither `type` nor `schedules`; {mend}", path)


def is_config(document: Document, key: str | None) -> bool:
    """Whether the part at `key` is meant as ours. One with `steps` may only lack its `type`."""
    node, path = document.select(key)
    keys = set(map(canonical, document.members(node, path))) if node.is_mapping else set()
    if "_class_name" in keys or keys & {"schedules", "type", "use"}:
        return "_class_name" not in keys
    is_flat = not any(child.is_mapping for child in node.children)
    return "steps" in keys and (is_flat or "sweep" in keys) and "_target_" not in keys
