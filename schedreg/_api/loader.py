"""From a config file to an `Experiment`.

Each schedule's `use`, `model` and `table` are followed first, so that validation reads no file.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

from pydantic import BaseModel

from schedreg._api.readers import IMPORT_OPTIONS, KIND_OPTION, File, Query, read
from schedreg._config.base import Config
from schedreg._config.inheritance import class_in, crediting, flatten
from schedreg._config.inputs import count_listed, nested_models
from schedreg._config.kind_bases import BoundedSigmaConfig, kind_of
from schedreg._config.overrides import Draft, Use, draft_of, has_use
from schedreg._config.parsing import Resolved, nested_draft, parse, parse_flat
from schedreg._config.roles import ScheduleConfig
from schedreg._discovery.catalogue import Catalogue
from schedreg._experiments.config_file import ConfigFile
from schedreg._experiments.entries import Choice, Entry, FromHere
from schedreg._experiments.experiment import Experiment, source_of
from schedreg._experiments.limits import Limits, OverLimit
from schedreg._experiments.links import Link, OpenConfig, Outcome, locate_by_name
from schedreg._experiments.stray_keys import stray_keys
from schedreg._kinds import KINDS
from schedreg._stored.arrays import Numbers, explicit_config
from schedreg._text.addresses import HUB, is_path, pick_entry, split_entry
from schedreg._text.document import Document
from schedreg._text.spelling import canonical, spelt_in
from schedreg.errors import MOST_PROBLEMS_SHOWN, ConfigError, Problem, shorten, warn
from schedreg.schedule import Schedule

Shelf = dict[str, File | OpenConfig]
"""The files that `use` has opened, by their real path. Several loads may share one."""


class _Foreign(NamedTuple):
    """A schedule from a file that is no config of ours."""

    config: ScheduleConfig
    took: set[str]
    """The keys beside `use` that said how to read it."""


def folder_of(path: str) -> str:
    """Where a file's relative paths start. A link counts as the file that it leads to."""
    return os.path.dirname(os.path.realpath(path) if os.path.islink(path) else path)


class Loader:
    """One load of one file."""

    def __init__(self, root: OpenConfig, catalogue: Catalogue, shelf: Shelf) -> None:
        self._root = root
        self._catalogue = catalogue
        self._shelf = shelf
        self._limits = Limits(root.written.document)
        self._models: dict[ScheduleConfig, ScheduleConfig] = {}
        self._foreign: dict[str, _Foreign] = {}
        self._notes: dict[str, None] = {}
        self._problems_elsewhere: dict[Problem, None] = {}

    def experiment(self) -> Experiment:
        try:
            configs, homes = self._validate_all()
        except OverLimit as error:
            raise cast(ConfigError, error.__cause__) from None
        written = self._root.written
        if written.other_members:
            written.note(stray_keys(written, configs.values(), self._catalogue))
        if written.problems or written.document.problems or self._problems_elsewhere:
            own = written.document.error(written.problems).problems
            raise ConfigError.of([*own, *self._problems_elsewhere])
        if len(written.entries) > 1:
            _warn_of_unused_betas(written, {homes[name][0]: configs[name] for name in configs})
        locate = partial(locate_by_name, self._root, homes)
        return Experiment(configs, locate, tuple(self._notes), written.is_lone)

    def _validate_all(self) -> tuple[dict[str, ScheduleConfig], dict[str, tuple[Entry, Choice]]]:
        written = self._root.written
        self._settle_sweeps()
        configs: dict[str, ScheduleConfig] = {}
        homes: dict[str, tuple[Entry, Choice]] = {}
        for entry in written.entries.values():
            for choice in entry.choices():
                name = entry.name_of(choice)
                if name in homes:
                    written.note([Problem(f"{name} is named twice; rename it", entry.path)])
                homes[name] = entry, choice
                outcome = self._outcome(Link(self._root, entry), choice)
                if isinstance(outcome, ScheduleConfig):
                    configs[name] = outcome
                    continue
                written.note(outcome)
                if len(written.problems) > MOST_PROBLEMS_SHOWN:  # nobody would see the rest
                    raise written.document.error(written.problems)
        return configs, homes

    def _settle_sweeps(self) -> None:
        """Drop each axis that an override overrules by another spelling, and apply the limits."""
        entries = self._root.written.entries.values()
        for entry in entries:
            link, inherited = Link(self._root, entry), 0
            if entry.axes or len(entries) > 1:
                with self._limits.following(link), suppress(ConfigError):  # validation reports it
                    inherited = self._try_first_choice(entry)
            self._limits.count_entry(link, inherited)

    def _try_first_choice(self, entry: Entry) -> int:
        """Return how many listed values each of its schedules takes from another file."""
        draft = self._draft(Link(self._root, entry), (0,) * len(entry.axes))
        if not (isinstance(draft.base, Use) or entry.may_overrule_an_axis()):
            return 0
        used = self._with_base(self._root, draft)
        if entry.may_overrule_an_axis():
            overruled = flatten(used, self._catalogue).overruled
            entry.stop_sweeping([each.keys for each in overruled if each.is_swept])
        is_alike = isinstance(used.base, Config) and ("use",) not in entry.axes
        return count_listed(used.base) if is_alike else 0

    # From an entry to a config

    def _outcome(self, link: Link, choice: Choice = (), as_model: bool = False) -> Outcome:
        file, entry = link
        if (known := file.outcomes.get((entry, choice))) is not None:
            return known
        outcome: Outcome
        with self._limits.following(link, as_model):
            try:
                outcome = self._config(file, ScheduleConfig, self._draft(link, choice))
                outcome = self._shared(outcome) if KINDS[outcome.kind].is_model else outcome
            except ConfigError as error:
                outcome = [entry.trace(each, choice) for each in error.problems]
        if outcome or file is self._root:  # else its mistakes lie elsewhere, for each load to find
            file.outcomes[entry, choice] = outcome
        return outcome

    def _draft(self, link: Link, choice: Choice) -> Draft:
        """Users cannot see inside a preset, so it is all inherited, even keys beside `use`."""
        file, entry = link
        if file.preset is None or not isinstance(entry.data, dict):
            return draft_of(entry.data, entry.overrides(choice))
        data = entry.data
        if has_use(data):
            data = flatten(draft_of(data), self._catalogue).data
        return Draft(crediting(data, file.preset), entry.overrides(choice), is_inherited=True)

    def _config(self, file: OpenConfig, base: type[ScheduleConfig], draft: Draft) -> ScheduleConfig:
        used = self._with_base(file, draft)
        if used is not draft:
            self._limits.count_inherited(count_listed(used.base))
        flat = flatten(used, self._catalogue)
        cls = flat.cls or class_in(flat.data, self._catalogue)
        linked = flat._replace(data=self._linked(file, cls, flat.data))
        return parse_flat(base, linked, self._catalogue)

    def _with_base(self, file: OpenConfig, draft: Draft) -> Draft:
        if not isinstance(use := draft.base, Use):
            return draft
        try:
            folder = self._folder_for(file, use.address)
            return (
                draft if folder is None else self._with_used_file(file, folder, use.address, draft)
            )
        except ConfigError as error:
            raise error.under(*use.path) from None

    def _linked(self, file: OpenConfig, cls: type[BaseModel] | None, data: dict[Any, Any]) -> Any:
        """`data`, with each schedule inside it resolved."""
        nested = nested_models(cls) if cls else {}
        linked = dict(data)
        for key, value in data.items():
            if not isinstance(value, int | float) and (base := nested.get(canonical(key))):
                linked[key] = self._nested(file, base, value)
        return linked

    def _nested(self, file: OpenConfig, base: type[BaseModel], value: Any) -> Any:
        if type(value) in (list, tuple):
            return [self._nested(file, base, member) for member in value]
        if issubclass(base, ScheduleConfig):
            if value is None or isinstance(value, Schedule):
                return value
            try:
                return Resolved(self._nested_schedule(file, base, value))
            except ConfigError as error:
                return Resolved(error)
        if not isinstance(value, dict):
            return value
        name = value.get(spelt_in(value, "type"))
        is_named = issubclass(base, Config) and isinstance(name, str)
        cls = self._catalogue.get(cast(Config, base).role, str(name)) if is_named else base
        return self._linked(file, cls, value)

    def _nested_schedule(
        self, file: OpenConfig, base: type[ScheduleConfig], value: Any
    ) -> ScheduleConfig:
        siblings = {} if file.written.is_lone else file.written.entries
        if isinstance(value, str) and value in siblings:
            return self._needed(Link(file, siblings[value]), value, as_model=True)
        if isinstance(value, str):
            value = nested_draft(value, self._catalogue, siblings)
        if isinstance(value, Config):
            return self._shared(parse(base, value, self._catalogue))
        return self._shared(self._config(file, base, draft_of(value)))

    def _needed(self, link: Link, source: str, as_model: bool = False) -> ScheduleConfig:
        """An entry that another one names. Its mistakes are reported here, and not there."""
        if link.entry.axes:
            hint = "write the schedule in place, and sweep its keys here"
            raise ConfigError(f"{source} is swept, so it is several schedules; {hint}")
        outcome, written = self._outcome(link, (), as_model), link.file.written
        problems = [*written.problems, *(outcome if isinstance(outcome, list) else ())]
        if link.file is not self._root and (problems or written.document.problems):
            self._problems_elsewhere |= dict.fromkeys(written.document.error(problems).problems)
        if isinstance(outcome, list):
            raise ConfigError.of([])
        return outcome

    def _shared(self, config: ScheduleConfig) -> ScheduleConfig:
        """One object for all equal configs, so that a model is computed once."""
        try:
            return self._models.setdefault(config, config)
        except TypeError:  # a plugin's config need not be hashable
            return config

    # Other files

    def _folder_for(self, file: OpenConfig, address: object) -> str | None:
        """Where `address` starts, if it names a file that may be used. `flatten` has the rest."""
        if not isinstance(address, str) or not address:
            return None
        word = address.partition(":")[0]
        if not is_path(word) and self._catalogue.named(word):
            return None
        folder = "" if isinstance(address, FromHere) and file.folder is not None else file.folder
        exists = folder is not None and os.path.exists(os.path.join(folder, word))
        if is_path(address) or is_path(word) or exists:
            return folder
        if word in file.written.entries and not file.written.is_lone:
            raise ConfigError(f"{word} is an entry of this file; copy it with a YAML anchor")
        return None

    def _with_used_file(self, file: OpenConfig, folder: str, address: str, draft: Draft) -> Draft:
        """The draft, with the other file's schedule as its base."""
        if address.startswith(HUB):
            raise ConfigError("a config never downloads; convert it with `schedreg import`")
        location, name = split_entry(address, folder)
        query = _query_for(name, draft)
        with self._reporting_lines_elsewhere():
            used = self._open(os.path.join(folder, location))
            found = self._read(used, query) if isinstance(used, File) else used
        if isinstance(found, _Foreign):
            others = (each for each in draft.overrides if canonical(each.keys[0]) not in found.took)
            return replace(draft, base=found.config, overrides=tuple(others))
        entries = found.written.entries
        link = Link(found, entries[pick_entry(list(entries), name, location)])
        config = self._needed(link, address)
        file.uses.setdefault(self._limits.current, {})[link] = None
        return replace(draft, base=config)

    def _open(self, path: str) -> File | OpenConfig:
        real = self._limits.real_path(path)
        if real == self._root.written.real_path:
            return self._root
        if real not in self._shelf:
            if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
                raise ConfigError(f"{shorten(path)} is no regular file")
            self._shelf[real] = File(path)
        if isinstance(used := self._shelf[real], OpenConfig):
            self._limits.count_document(used.written.document)
        return used

    def _read(self, file: File, query: Query) -> OpenConfig | _Foreign:
        label = json.dumps([file.source, *query], default=str)
        if label not in self._foreign:
            found, reader = read(file, query, self._catalogue)
            if isinstance(found, Document):
                opened = OpenConfig(ConfigFile(found, file.stem), folder_of(file.source))
                self._shelf[self._limits.real_path(file.source)] = opened
                self._limits.count_document(found)
                return opened
            self._notes |= dict.fromkeys(found.notes)
            name = pick_entry(list(found), query.entry, file.source)
            config = _config_in(found, name, self._catalogue)
            self._foreign[label] = _Foreign(config, query.options.keys() & reader.options)
        return self._foreign[label]

    @contextmanager
    def _reporting_lines_elsewhere(self) -> Iterator[None]:
        """A mistake with a line of its own is reported there, and a missing file at the `use`."""
        try:
            yield
        except ConfigError as error:
            if not all(re.search(r":[0-9]+$", each.place) for each in error.problems):
                raise ConfigError(str(error)) from None
            self._problems_elsewhere |= dict.fromkeys(error.problems)
            raise ConfigError.of([]) from None


def _query_for(entry: str | None, draft: Draft) -> Query:
    given = {canonical(keys[0]): value for keys, value, _ in draft.overrides if len(keys) == 1}
    is_sampling = entry in (None, "sample")  # else `steps` is the entry's own key
    options = (*KIND_OPTION, *(IMPORT_OPTIONS if is_sampling else ["scheduler"]))
    return Query(None, entry, {key: given[key] for key in options if key in given})


def _config_in(experiment: Experiment, name: str, catalogue: Catalogue) -> ScheduleConfig:
    source = source_of(experiment, name)
    if isinstance(source, ScheduleConfig):
        return source
    data = source.config() if isinstance(source, Numbers) else explicit_config(source)
    return parse(ScheduleConfig, data, catalogue)


def _warn_of_unused_betas(written: ConfigFile, configs: dict[Entry, ScheduleConfig]) -> None:
    betas = [entry.name for entry, config in configs.items() if KINDS[kind_of(config)].is_model]
    for entry, config in configs.items() if betas else ():
        if isinstance(config, BoundedSigmaConfig) and config.has_default_range():
            place = written.document.locate(Problem("", entry.path)).place
            warn(
                f"{place}: {entry.name} runs from 80 to 0.002, whatever the betas in this file; "
                f"add `model: {betas[0]}`, or `model: null` if that is meant"
            )
