"""One config file as its entries, with any overrides applied."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from schedreg._config.inputs import plain
from schedreg._config.messages import show
from schedreg._config.overrides import Keys, split_key
from schedreg._experiments.entries import Entry
from schedreg._text.document import Document, Member
from schedreg._text.nodes import Node
from schedreg._text.spelling import canonical, spelt_in
from schedreg.errors import ConfigError, KeyPath, Problem, dotted, nearest, suggest


class ConfigFile:
    """What a document says, before any of it is validated. `stem` names a lone schedule."""

    def __init__(
        self, document: Document, stem: str, key: str | None = None, is_file: bool = False
    ) -> None:
        self.document = document
        self.entries: dict[str, Entry] = {}
        self.other_members: dict[str, Member] = {}
        """Those beside `schedules`."""
        self.is_lone = False
        self._is_whole_file = is_file and key is None
        self.problems: dict[Problem, None] = {}  # a sweep repeats each of its mistakes
        node, self.path = document.select(key)
        self._find_entries(node, stem)
        self._note_bad_sweeps()

    @cached_property
    def real_path(self) -> str | None:
        """By which a `use` that leads back here is known."""
        return os.path.realpath(self.document.source) if self._is_whole_file else None

    def note(self, problems: Iterable[Problem]) -> None:
        self.problems.update(dict.fromkeys(problems))

    def _find_entries(self, node: Node, stem: str) -> None:
        document, path = self.document, self.path
        if not node.is_mapping:
            found = document.read(node, path)
            hint = "put a space after each colon" if ":" in (node.text or "") else "add `type: ...`"
            raise document.error([Problem(f"expected a mapping, got {show(found)}; {hint}", path)])
        members = document.members(node, path)
        keys = set(map(canonical, members))
        if "schedules" in keys:
            section = spelt_in(members, "schedules")
            if sum(canonical(each) == "schedules" for each in members) > 1:
                raise document.error([Problem("is given twice; keep one", (*path, section))])
            self.other_members = {key: each for key, each in members.items() if key != section}
            path = (*path, section)
            self._add_entries(document.read(members[section].value, path), path)
        elif not keys.isdisjoint(("type", "use", "steps", "sweep")):
            self.is_lone = True
            self.entries[stem] = Entry(stem, path, document.read(node, path))
        else:
            raise document.error([_nothing_here(list(members), path)])

    def _add_entries(self, section: Any, path: KeyPath) -> None:
        if not isinstance(section, dict) or not section:
            hint = "write named schedules under it, such as `train: {type: linear, steps: 1000}`"
            raise self.document.error([Problem(f"holds no names; {hint}", path)])
        for name, data in section.items():
            if "." in name or not name:
                message = "a name must not be empty or hold a dot, since overrides split at dots"
                self.note([Problem(f"{message}; rename it", (*path, name))])
            self.entries[name] = Entry(name, (*path, name), data)

    def override(self, overrides: Mapping[str, Any], wanted: str | None) -> None:
        """Those that name no entry go to the `wanted` one."""
        focus = wanted and wanted.partition("[")[0]
        if focus and focus not in self.entries:  # that is the mistake to report
            return
        for dotted_key, value in overrides.items():
            path: KeyPath = ()
            try:
                entry, keys = self._target(split_key(dotted_key), focus)
                path = entry.path
                entry.override(keys, plain(value))
            except ConfigError as error:
                self.note(each._replace(place="override") for each in error.under(*path).problems)
        self._note_bad_sweeps()

    def _note_bad_sweeps(self) -> None:
        for entry in self.entries.values():
            self.note(map(entry.trace, entry.problems))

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
        hint = suggest(keys[0], self.entries)
        example = f"{list(self.entries)[-1]}.{keys[-1]}" if self.entries else "sample.steps"
        raise ConfigError(f"must start with an entry's name, as in {example}; {hint}", dotted(keys))


def _nothing_here(keys: list[str], path: KeyPath) -> Problem:
    for wanted in ("schedules", "type", "use"):
        if misspelt := nearest(wanted, keys, cutoff=0.8):
            return Problem(f"unknown key; did you mean {wanted}?", (*path, misspelt))
    hint = "add one, or pick a part of the file with `key` (--key on the command line)"
    return Problem(f"`type` is missing: this has neither `type` nor `schedules`; {hint}", path)


def is_config(document: Document, key: str | None) -> bool:
    """Whether the part at `key` is meant as ours. One with `steps` may only lack its `type`."""
    node, path = document.select(key)
    keys = set(map(canonical, document.members(node, path))) if node.is_mapping else set()
    if "_class_name" in keys or keys & {"schedules", "type", "use"}:
        return "_class_name" not in keys
    is_flat = not any(child.is_mapping for child in node.children)
    return "steps" in keys and (is_flat or "sweep" in keys) and "_target_" not in keys
