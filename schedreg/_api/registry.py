"""The public entry points: `Registry`, and `build`, `load` and `register` on the default one."""

from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, overload

from schedreg._config.base import ConfigT, Scope
from schedreg._config.evaluation import evaluate
from schedreg._config.functions import class_of
from schedreg._config.overrides import split_key, with_value
from schedreg._config.parsing import parse
from schedreg._config.roles import DEFAULT_SCOPE, ROLES, ScheduleConfig
from schedreg._discovery.catalogue import Catalogue
from schedreg._files.disk import read_file
from schedreg._files.drift import compare_with_lock, describe_drift
from schedreg._files.experiment import Experiment
from schedreg._files.lock_files import read_lock
from schedreg._files.lock_format import is_lock
from schedreg._files.reading import TEXT_SOURCE, read_experiment
from schedreg._numbers.kinds import KINDS, Kind
from schedreg.errors import ConfigError, PluginError, listing, suggest
from schedreg.schedule import Schedule

ConfigSource = Mapping[Any, Any] | ScheduleConfig | str | PathLike[str]


class Registry:
    """The built-in and installed types, and any that are registered with this object."""

    def __init__(self) -> None:
        self._scope = Scope(Catalogue(ROLES, DEFAULT_SCOPE.catalogue))

    @overload
    def register(self, cls: type[ConfigT]) -> type[ConfigT]: ...
    @overload
    def register(
        self, *, kind: Kind, name: str | None = None
    ) -> Callable[[Callable[..., Any]], type[Any]]: ...
    def register(self, cls: Any = None, *, kind: Any = None, name: str | None = None) -> Any:
        """Make a config class, or a plain function of a `kind`, available as a `type`.

        It is a decorator, and returns the config class. `name` defaults to the function's.
        """
        if cls is None:
            return partial(self.register, kind=kind, name=name)
        if callable(cls) and not isinstance(cls, type):
            cls = class_of(cls, kind, name)
        elif kind or name:
            raise PluginError("a class states its own kind and `type`; register it without them")
        self._scope.catalogue.register(cls)
        return cls

    def types(self, kind: Kind | None = None) -> dict[str, type[ScheduleConfig]]:
        """Each schedule type's class by its name: all of them, or those of one kind."""
        if kind not in (None, *KINDS):
            raise ConfigError(f"unknown kind {kind!r}; {suggest(str(kind), KINDS)}")
        classes = (cls for cls in self._scope.catalogue.classes() if cls.role == "schedule")
        return {cls._type_name(): cls for cls in classes if kind in (None, cls.kind)}

    def build(self, config: ConfigSource | None = None, **overrides: Any) -> Schedule:
        """Build one schedule from a mapping, a typed config, a file's path or keywords alone.

        Keywords override what `config` says.
        """
        scope = self._scope
        if config is None and "." not in "".join(overrides):
            config, overrides = overrides, {}
        if type(config) is not dict and isinstance(config, str | PathLike):
            return self._build_file(config, overrides)
        data: Any = config
        for dotted_key, value in overrides.items():
            data = with_value(data, split_key(dotted_key), value)
        return evaluate(parse(ScheduleConfig, data, scope))

    def load(
        self,
        path: str | PathLike[str],
        key: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        *,
        locked: bool = False,
    ) -> Experiment:
        """Read a config, experiment or lock file.

        `key` picks a part of a larger file, as in `"diffusion.schedule"`. `overrides` maps dotted
        keys to values, as in `{"sample.steps": 50}`. With `locked`, the file must have a lock, and
        its numbers must be the lock's.
        """
        source, scope = fspath(path), self._scope
        content = read_file(source)
        if not locked or is_lock(content, source):
            return read_experiment(content, source, scope, key, overrides)
        if (lock := read_lock(Path(path), key)) is None:
            raise ConfigError.at(source, f"has no lock; run `schedreg lock {source}`")
        experiment = read_experiment(content, source, scope, lock.key, overrides)
        if not (comparison := compare_with_lock(lock, experiment)).same:
            mend = f"If this is meant, run `schedreg lock {source}`."
            raise ConfigError(f"{describe_drift(comparison, source)}\n{mend}")
        return experiment

    def loads(
        self, text: str, key: str | None = None, overrides: Mapping[str, Any] | None = None
    ) -> Experiment:
        """Like `load`, for the text of a file. A lone schedule is named `schedule`."""
        content = text.encode(errors="surrogatepass")
        return read_experiment(content, TEXT_SOURCE, self._scope, key, overrides)

    def _build_file(self, path: str | PathLike[str], overrides: dict[str, Any]) -> Schedule:
        experiment = self.load(path, overrides=overrides)
        if len(experiment) != 1:
            raise ConfigError(
                f"{fspath(path)} holds {len(experiment)} schedules ({listing(experiment)}); "
                "pick one with schedreg.load(path)[name]"
            )
        return next(iter(experiment.values()))


DEFAULT_REGISTRY = Registry()
DEFAULT_REGISTRY._scope = DEFAULT_SCOPE

build = DEFAULT_REGISTRY.build
load = DEFAULT_REGISTRY.load
loads = DEFAULT_REGISTRY.loads
register = DEFAULT_REGISTRY.register
types = DEFAULT_REGISTRY.types
