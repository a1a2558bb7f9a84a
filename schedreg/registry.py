"""The public entry points: `Registry`, and `build`, `load` and `register` on the default one."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from schedreg.catalogue import Catalogue
from schedreg.config import ConfigT, ScheduleConfig, parse
from schedreg.errors import ConfigError, listing
from schedreg.evaluation import evaluate
from schedreg.files.disk import read_file
from schedreg.files.drift import compare_with_lock, describe_drift
from schedreg.files.experiment import Experiment
from schedreg.files.lock import is_lock
from schedreg.files.locking import read_lock
from schedreg.files.overrides import split_key, with_value
from schedreg.files.reading import TEXT_SOURCE, read_experiment
from schedreg.schedule import Schedule

ConfigSource = Mapping[Any, Any] | ScheduleConfig | str | PathLike[str]


class Registry:
    """The built-in and installed types, and any that are registered with this object."""

    def __init__(self) -> None:
        self.catalogue = Catalogue()

    def register(self, cls: type[ConfigT]) -> type[ConfigT]:
        """Make a schedule or transform class available by its `type`. Works as a decorator."""
        self.catalogue.register(cls)
        return cls

    def build(self, config: ConfigSource | None = None, **overrides: Any) -> Schedule:
        """Build one schedule from a mapping, a typed config, a file's path or keywords alone.

        Keywords override what `config` says.
        """
        scope = self.catalogue.scope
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
        source, scope = fspath(path), self.catalogue.scope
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
        return read_experiment(content, TEXT_SOURCE, self.catalogue.scope, key, overrides)

    def _build_file(self, path: str | PathLike[str], overrides: dict[str, Any]) -> Schedule:
        experiment = self.load(path, overrides=overrides)
        if len(experiment) != 1:
            raise ConfigError(
                f"{fspath(path)} holds {len(experiment)} schedules ({listing(experiment)}); "
                "pick one with schedreg.load(path)[name]"
            )
        return next(iter(experiment.values()))


DEFAULT_REGISTRY = Registry()

build = DEFAULT_REGISTRY.build
load = DEFAULT_REGISTRY.load
loads = DEFAULT_REGISTRY.loads
register = DEFAULT_REGISTRY.register
