"""From a document to an `Experiment`: find its entries, override, sweep and validate them."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from schedreg._config.base import Scope
from schedreg._config.inputs import plain
from schedreg._config.kind_bases import BetaConfig
from schedreg._config.messages import show
from schedreg._config.overrides import Keys, split_key
from schedreg._config.parsing import parse
from schedreg._config.roles import ScheduleConfig, TransformConfig
from schedreg._files.entries import Choice, Entry
from schedreg._files.experiment import Experiment
from schedreg._text.document import Document, Member
from schedreg._text.spelling import canonical, spelt_in
from schedreg.errors import (
    MOST_PROBLEMS_SHOWN,
    ConfigError,
    KeyPath,
    Problem,
    dotted,
    nearest,
    suggest,
)

MAX_SCHEDULES = 100_000
MAX_SWEPT_VALUES = 10**7
_LONGEST_MODEL_CHAIN = 20
_ANY_SCHEDULE = {"type": "linear", "steps": 2}


def load_document(
    document: Document,
    scope: Scope,
    stem: str,
    key: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    focus: str | None = None,
) -> Experiment:
    """`stem` names a lone schedule. Overrides that name no entry apply to `focus`."""
    loader = _Loader(document, scope)
    loader.find_entries(key, stem)
    for dotted_key, value in (overrides or {}).items():
        loader.override(dotted_key, value, focus)
    return loader.validate()


def load_type(name: str, scope: Scope, overrides: Mapping[str, Any]) -> Experiment:
    """A type with nothing but overrides, which may include a sweep."""
    document = Document(json.dumps({"type": name}).encode(), source="")
    return load_document(document, scope, name, overrides=overrides)


class _Loader:
    def __init__(self, document: Document, scope: Scope) -> None:
        self.document = document
        self.scope = Scope(scope.catalogue, self._resolve_model)
        self.entries: dict[str, Entry] = {}
        self.is_lone = False
        self.problems: dict[Problem, None] = {}  # a sweep repeats each of its mistakes
        self.configs: dict[tuple[str, Choice], ScheduleConfig | None] = {}
        self.betas: dict[ScheduleConfig, ScheduleConfig] = {}
        self.chain: list[str] = []

    def find_entries(self, key: str | None, stem: str) -> None:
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
        elif any(spelt_in(members, each) in members for each in ("type", "steps", "sweep")):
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
                    self._note([Problem(f"applies to nothing here; {mend}", (*path, key))])

    def _add_entries(self, section: Any, path: KeyPath) -> None:
        if not isinstance(section, dict) or not section:
            mend = "write named schedules under it, such as `train: {type: linear, steps: 1000}`"
            raise self.document.error([Problem(f"holds no names; {mend}", path)])
        for name, data in section.items():
            if "." in name or not name:
                message = "a name must not be empty or hold a dot, since overrides split at dots"
                self._note([Problem(f"{message}; rename it", (*path, name))])
            self.entries[name] = Entry(name, (*path, name), data)

    def override(self, dotted_key: str, value: Any, focus: str | None) -> None:
        path: KeyPath = ()
        try:
            entry, keys = self._target(split_key(dotted_key), focus)
            path = entry.path
            entry.override(keys, plain(value))
        except ConfigError as error:
            self._note(each._replace(place="override") for each in error.under(*path).problems)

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
        raise ConfigError(f"must start with a schedule's name; {mend}", dotted(keys))

    def validate(self) -> Experiment:
        self._take_sweeps()
        configs: dict[str, ScheduleConfig] = {}
        homes: dict[str, tuple[Entry, Choice]] = {}
        for entry in self.entries.values():
            for choice in entry.choices():
                name = entry.name_of(choice)
                if name in homes:
                    self._note([Problem(f"{name} is named twice; rename it", entry.path)])
                homes[name] = entry, choice
                if (config := self._config(entry, choice)) is not None:
                    configs[name] = config
                elif len(self.problems) > MOST_PROBLEMS_SHOWN:  # nobody would see the rest
                    raise self.document.error(self.problems)
        document = self.document
        if self.problems or document.problems:
            raise document.error(self.problems)

        def locate(name: str, error: ConfigError) -> ConfigError:
            entry, choice = homes[name]
            variant = f" (in {name})" if choice else ""
            problems = (each._replace(message=each.message + variant) for each in error.problems)
            return document.error(entry.trace(each, choice) for each in problems)

        return Experiment(configs, locate, is_lone=self.is_lone)

    def _note(self, problems: Iterable[Problem]) -> None:
        self.problems.update(dict.fromkeys(problems))

    def _take_sweeps(self) -> None:
        schedules = listed = 0
        for entry in self.entries.values():
            self._note(map(entry.trace, entry.take_sweep()))
            schedules += entry.size()
            listed += entry.listed()
            if schedules > MAX_SCHEDULES or listed > MAX_SWEPT_VALUES:
                limit = f"{MAX_SCHEDULES:,} schedules or {MAX_SWEPT_VALUES:,} listed values"
                message = f"expands past the limit of {limit} a file; sweep fewer values"
                raise self.document.error([entry.trace(Problem(message, ("sweep",)))])

    def _config(self, entry: Entry, choice: Choice) -> ScheduleConfig | None:
        """The entry's config; or None, its problems having been noted."""
        if (entry.name, choice) not in self.configs:
            self.chain.append(entry.name)
            try:
                config = self._shared(parse(ScheduleConfig, entry.data_of(choice), self.scope))
            except ConfigError as error:
                self._note(entry.trace(each, choice) for each in error.problems)
                config = None
            self.chain.pop()
            self.configs[entry.name, choice] = config
        return self.configs[entry.name, choice]

    def _shared(self, config: ScheduleConfig) -> ScheduleConfig:
        """One object for all equal beta configs, so that a model is computed once."""
        if config.kind == "beta":
            with suppress(TypeError):  # a plugin's config need not be hashable
                return self.betas.setdefault(config, config)
        return config

    def _resolve_model(self, value: Any) -> ScheduleConfig:
        if not isinstance(value, str) or self.is_lone:
            return self._shared(parse(BetaConfig, value, self.scope))
        if value not in self.entries:
            raise ConfigError(f"no schedule is named {show(value)}; {suggest(value, self.entries)}")
        if value in self.chain or len(self.chain) > _LONGEST_MODEL_CHAIN:
            shape = "a cycle" if value in self.chain else "a chain"
            route = " -> ".join([*self.chain, value])
            raise ConfigError(f"models form {shape} ({route}); name a beta schedule")
        if self.entries[value].axes:
            mend = "write the model in place, and sweep keys such as model.steps here"
            raise ConfigError(f"{value} is swept, so it is several schedules; {mend}")
        config = self._config(self.entries[value], ())
        if config is None:
            raise ConfigError.of([])  # that entry reports its own mistakes
        return config


def _nothing_here(keys: list[str], path: KeyPath) -> Problem:
    if "_class_name" in keys:
        return Problem("this is a diffusers config; convert it with `schedreg import`", path)
    for wanted in ("schedules", "type"):
        if misspelt := nearest(wanted, keys, cutoff=0.8):
            return Problem(f"unknown key; did you mean {wanted}?", (*path, misspelt))
    mend = "add one, or pick a part of the file with `key` (--key on the command line)"
    return Problem(f"has neither `type` nor `schedules`; {mend}", path)
