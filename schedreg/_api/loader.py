"""From a config file, and the files that it uses, to an `Experiment`."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple, cast

from schedreg._config.base import Config, ConfigT, Scope
from schedreg._config.evaluation import evaluate
from schedreg._config.roles import ScheduleConfig
from schedreg._experiments.config_file import ConfigFile
from schedreg._experiments.entries import Choice, Entry
from schedreg._experiments.experiment import Experiment
from schedreg._text.addresses import HUB, is_path, pick_entry, split_entry
from schedreg._text.document import Document
from schedreg._text.nodes import MAX_BYTES, MAX_VALUES
from schedreg.errors import MOST_PROBLEMS_SHOWN, ConfigError, Problem, SchedregError, shorten

MAX_SCHEDULES = 100_000
MAX_LISTED = 10**7
MAX_CHAIN = 50
MAX_FILES = 1000


class OtherFile(NamedTuple):
    """A file of numbers, a lock or another tool's config, as `use` needs it."""

    weight: int
    """About how many values it lists."""
    config: Callable[[str | None, dict[Any, Any]], ScheduleConfig]
    """Gives an entry, and takes the keys that say how to read the file out of a mapping."""


class _OverLimit(SchedregError):
    """No `ConfigError`, since those are collected while the work goes on."""


class _Chain(list[tuple["_File", Entry]]):
    """The entries that are being resolved. Leaving a `with` block ends the innermost one."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.pop()


class Loader:
    """Loads config files. A file that several of them use is read and validated once."""

    def __init__(self, scope: Scope, open_file: Callable[[str], Document | OtherFile]) -> None:
        self.scope = scope
        self._open_file = open_file
        self._opened: dict[str, _File | OtherFile | ConfigError] = {}

    def load(
        self,
        document: Document,
        stem: str,
        folder: str | None,
        key: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        focus: str | None = None,
    ) -> Experiment:
        """Paths start at `folder`, if any may be used. Overrides of no entry go to `focus`."""
        written = ConfigFile(document, self.scope, stem, key)
        for dotted_key, value in (overrides or {}).items():
            written.override(dotted_key, value, focus)
        # The state of one load, over which the limits count.
        self._root = root = _File(self, written, folder)
        self._own_path = document.source if key is None and folder is not None else None
        self._counted: dict[_File, None] = {root: None}
        self._size, self._values, self._listed = document.size, document.value_count, 0
        self.models: dict[Any, Any] = {}
        self._weights: dict[Entry, int] = {}
        self._paths: dict[str, str] = {}
        self._chain = _Chain()
        self.used_problems: dict[Problem, None] = {}
        try:
            return root.experiment()
        except _OverLimit as error:
            raise cast(ConfigError, error.__cause__) from None

    def open(self, path: str) -> "_File | OtherFile":
        if path not in self._paths:
            self._paths[path] = os.path.realpath(path) if "\0" not in path else path
            if len(self._paths) > MAX_FILES:
                raise self._too_much(f"uses more than the limit of {MAX_FILES:,} files")
        real = self._paths[path]
        if self._own_path and real == self._paths.setdefault("", os.path.realpath(self._own_path)):
            return self._root
        if real not in self._opened:
            try:
                self._opened[real] = self._read(path)
            except ConfigError as error:
                self._opened[real] = error
        if isinstance(file := self._opened[real], ConfigError):
            raise file
        if isinstance(file, _File) and file not in self._counted:
            self._counted[file] = None
            self._size += file.document.size
            self._values += file.document.value_count
            if self._size > MAX_BYTES or self._values > MAX_VALUES:
                limit = f"{MAX_BYTES >> 20} MB or {MAX_VALUES:,} keys and values"
                raise self._too_much(f"with {path}, the files pass the limit of {limit}")
        return file

    def _read(self, path: str) -> "_File | OtherFile":
        if isinstance(found := self._open_file(path), OtherFile):
            return found
        return _File(
            self, ConfigFile(found, self.scope, PurePath(path).stem, None), folder_of(path)
        )

    def following(self, file: "_File", entry: Entry, *, as_model: bool = False) -> "_Chain":
        """Note that an entry is being resolved, and refuse to come back to it."""
        if (file, entry) in self._chain:
            cycle = [*self._chain[self._chain.index((file, entry)) :], (file, entry)]
            route = " -> ".join(each.name if as_model else own.label(each) for own, each in cycle)
            if as_model:
                raise ConfigError(f"models form a cycle ({route}); name a beta schedule")
            raise ConfigError(f"`use` forms a cycle ({route}); give one of them a `type`")
        if len(self._chain) > MAX_CHAIN:
            start = " -> ".join(own.label(each) for own, each in self._chain[:3])
            raise self._too_much(f"a chain ({start} ...) passes the limit of {MAX_CHAIN} links")
        self._chain.append((file, entry))
        return self._chain

    def weigh(self, file: "_File", entry: Entry) -> int:
        """Count an entry's listed values, and those of all that it uses, towards the limit."""
        if entry not in self._weights:
            with self.following(file, entry):
                self._weights[entry] = weight = entry.listed(file.weight_of)
                self._listed += weight
                if self._listed > MAX_LISTED:
                    raise self._too_much(f"expands past the limit of {MAX_LISTED:,} listed values")
        return self._weights[entry] + 1

    @property
    def current(self) -> Entry:
        return self._chain[-1][1]

    def _too_much(self, message: str) -> _OverLimit:
        file, entry = self._chain[0] if self._chain else (self._root, None)
        problem = Problem(f"{message}; sweep or use less", entry.path if entry else ())
        error = _OverLimit()
        error.__cause__ = file.document.error([problem])
        return error


class _File:
    """Validates a file's entries as they are needed, and answers for the names in them."""

    def __init__(self, loader: Loader, written: ConfigFile, folder: str | None) -> None:
        self.document, self.folder = written.document, folder
        self._loader, self._written, self._entries = loader, written, written.entries
        self._scope = Scope(loader.scope.catalogue, self)
        self._results: dict[tuple[str, Choice], ScheduleConfig | list[Problem]] = {}
        self._needs: dict[str, dict[tuple[_File, Entry], None]] = {}
        for entry in self._entries.values():
            written.note(map(entry.trace, entry.take_sweep()))

    def experiment(self) -> Experiment:
        self._check_limits()
        written, document, used = self._written, self.document, self._loader.used_problems
        configs: dict[str, ScheduleConfig] = {}
        homes: dict[str, tuple[Entry, Choice]] = {}
        for entry in self._entries.values():
            for choice in entry.choices():
                name = entry.name_of(choice)
                if name in homes:
                    written.note([Problem(f"{name} is named twice; rename it", entry.path)])
                homes[name] = entry, choice
                if isinstance(result := self._validate(entry, choice), ScheduleConfig):
                    configs[name] = result
                    continue
                written.note(result)
                if len(written.problems) > MOST_PROBLEMS_SHOWN:  # nobody would see the rest
                    raise document.error(written.problems)
        if written.problems or document.problems or used:
            raise ConfigError.of([*document.error(written.problems).problems, *used])

        def locate(name: str, error: ConfigError) -> ConfigError:
            return self._locate(*homes[name], error)

        return Experiment(configs, locate, is_lone=written.is_lone)

    def _check_limits(self) -> None:
        schedules = 0
        for entry in self._entries.values():
            if (schedules := schedules + entry.size()) > MAX_SCHEDULES:
                message = (
                    f"expands past the limit of {MAX_SCHEDULES:,} schedules; sweep fewer values"
                )
                raise self.document.error([entry.trace(Problem(message, ("sweep",)))])
        for entry in self._entries.values():
            if entry.axes:
                with self._loader.following(self, entry):
                    entry.drop_rerouted_axes(self._scope)
            self._loader.weigh(self, entry)

    def _validate(
        self, entry: Entry, choice: Choice, as_model: bool = False
    ) -> ScheduleConfig | list[Problem]:
        result = self._results.get((entry.name, choice))
        if result is None:
            with self._loader.following(self, entry, as_model=as_model):
                try:
                    result = entry.parse(choice, self._scope)
                    result = self.shared(result) if result.kind == "beta" else result
                except ConfigError as error:
                    result = [entry.trace(each, choice) for each in error.problems]
            if result or self is self._loader._root:
                self._results[entry.name, choice] = result
        return result

    def _needed(self, entry: Entry, source: str, as_model: bool = False) -> ScheduleConfig:
        """An entry that another one names. Its mistakes are reported here, and not there."""
        if entry.axes:
            mend = "write the schedule in place, and sweep its keys here"
            raise ConfigError(f"{source} is swept, so it is several schedules; {mend}")
        result, written = self._validate(entry, (), as_model), self._written
        problems = [*written.problems, *(result if isinstance(result, list) else ())]
        if self is not self._loader._root and (problems or self.document.problems):
            self._loader.used_problems |= dict.fromkeys(self.document.error(problems).problems)
        if isinstance(result, list):
            raise ConfigError.of([])
        return result

    def _locate(self, entry: Entry, choice: Choice, error: ConfigError) -> ConfigError:
        """A failed build is the fault of a used entry, if that one fails by itself."""
        for file, used in self._needs.get(entry.name, ()):
            try:
                evaluate(cast(ScheduleConfig, file._results[used.name, ()]))
            except ConfigError as own:
                return file._locate(used, (), own)
        variant = f" (in {entry.name_of(choice)})" if choice else ""
        problems = (each._replace(message=each.message + variant) for each in error.problems)
        return self.document.error(entry.trace(each, choice) for each in problems)

    def _find(self, address: str) -> tuple["_File | OtherFile", str, str | None]:
        if address.startswith(HUB):
            raise ConfigError("a config never downloads; convert it with `schedreg import`")
        location, name = split_entry(address, self.folder or "")
        path = os.path.join(self.folder or "", location)
        if (
            "\0" not in path
            and os.path.exists(path)
            and not (os.path.isfile(path) or os.path.isdir(path))
        ):
            raise ConfigError(f"{shorten(location)} is no regular file")
        return self._loader.open(path), location, name

    def _pick(self, location: str, name: str | None) -> Entry:
        entries = self._entries
        return entries[name if name in entries else pick_entry(list(entries), name, location)]

    def label(self, entry: Entry) -> str:
        return self.document.source + ("" if self._written.is_lone else f":{entry.name}")

    def weight_of(self, address: Any) -> int:
        if (
            isinstance(address, str)
            and self.folder is not None
            and is_path(address.partition(":")[0])
        ):
            with suppress(ConfigError):  # validation will report it
                file, location, name = self._find(address)
                if isinstance(file, OtherFile):
                    return file.weight
                return self._loader.weigh(file, file._pick(location, name))
        return 0

    # What configs ask of their file.

    @property
    def names(self) -> Collection[str]:
        return () if self._written.is_lone else self._entries

    def sibling(self, name: str) -> Config | None:
        return self._needed(self._entries[name], name, True) if name in self.names else None

    def used_file(self, address: str, keys: dict[Any, Any]) -> Config:
        try:
            file, location, name = self._find(address)
            if isinstance(file, OtherFile):
                return file.config(name, keys)
        except ConfigError as error:
            # A mistake with a line of its own is reported there, and a missing file here.
            if not all(re.search(r":[0-9]+$", each.place) for each in error.problems):
                raise ConfigError(str(error)) from None
            self._loader.used_problems |= dict.fromkeys(error.problems)
            raise ConfigError.of([]) from None
        entry = file._pick(location, name)
        config = file._needed(entry, address)
        self._needs.setdefault(self._loader.current.name, {})[file, entry] = None
        return config

    def shared(self, config: ConfigT) -> ConfigT:
        with suppress(TypeError):  # a plugin's config need not be hashable
            return cast(ConfigT, self._loader.models.setdefault(config, config))
        return config


def folder_of(path: str) -> str:
    """Where a file's relative paths start. A link counts as the file that it leads to."""
    return os.path.dirname(os.path.realpath(path) if os.path.islink(path) else path)
