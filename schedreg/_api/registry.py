"""The public entry points: `Registry`, and `build`, `load` and `register` on the default one."""

from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike, fspath
from typing import Any, overload

from schedreg._api.functions import class_of
from schedreg._api.readers import File
from schedreg._api.resolver import (
    UNNAMED,
    Resolver,
    Source,
    is_numbers,
    only_schedule,
    overridden,
    with_notes_as_warnings,
)
from schedreg._comparison.drift import describe_drift
from schedreg._comparison.pairs import Comparison, compare
from schedreg._config.base import ConfigT
from schedreg._config.evaluation import evaluate
from schedreg._config.parsing import parse
from schedreg._config.roles import DEFAULT_CATALOGUE, ROLES, ScheduleConfig
from schedreg._config.transform_list import LIST_KEYS
from schedreg._discovery.catalogue import Catalogue
from schedreg._experiments.experiment import Experiment
from schedreg._kinds import KINDS
from schedreg._kinds.kind import Kind
from schedreg.errors import ConfigError, PluginError, suggest
from schedreg.schedule import Schedule


class Registry:
    """The built-in and installed types, and any that are registered with this object."""

    def __init__(self) -> None:
        self._catalogue = Catalogue(ROLES, DEFAULT_CATALOGUE)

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
        self._catalogue.register(cls)
        return cls

    def types(self, kind: Kind | None = None) -> dict[str, type[ScheduleConfig]]:
        """Each schedule type's class by its name: all of them, or those of one kind."""
        if kind not in (None, *KINDS):
            raise ConfigError(f"unknown kind {kind!r}; {suggest(str(kind), KINDS)}")
        classes = (cls for cls in self._catalogue.classes() if cls.role == "schedule")
        return {cls.type_name(): cls for cls in classes if kind in (None, cls.kind)}

    def presets(self) -> dict[str, str]:
        """Each preset's summary, by its name."""
        return {preset.name: preset.summary() for preset in self._catalogue.presets()}

    def build(self, config: Source | None = None, **overrides: Any) -> Schedule:
        """Build one schedule from any source, or from keywords alone.

        A source is a mapping, a typed config, a preset's or type's name, a file's path, bare
        numbers, or a schedule to build again. Keywords override what it says.
        """
        if type(config) is dict and not overrides:
            return evaluate(parse(ScheduleConfig, config, self._catalogue))
        if (
            config is None
            and overrides.keys().isdisjoint(LIST_KEYS)
            and "." not in "".join(overrides)
        ):
            return evaluate(parse(ScheduleConfig, overrides, self._catalogue))
        if not (isinstance(config, str | PathLike) or is_numbers(config)):
            return evaluate(overridden(config, overrides, self._catalogue))
        found = Resolver(self._catalogue).open(config, None, overrides)
        return only_schedule(with_notes_as_warnings(found), config)

    def load(
        self,
        path: str | PathLike[str],
        key: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        *,
        locked: bool = False,
    ) -> Experiment:
        """All the schedules of a file, a preset or a type.

        `key` picks a part of a larger file, as in `"diffusion.schedule"`. `overrides` maps dotted
        keys to values, as in `{"sample.steps": 50}`. With `locked`, the file must have a lock, and
        its numbers must be the lock's.
        """
        resolver = Resolver(self._catalogue)
        if not locked:
            return resolver.open(path, key, overrides)
        experiment, comparison = resolver.open_locked(place := resolver.place(path), key, overrides)
        hint = f"run `schedreg lock {place.location}`"
        if comparison is None:
            raise ConfigError.at(place.location, f"has no lock; {hint}")
        if not comparison.same:
            drift = describe_drift(comparison, place.location)
            raise ConfigError(f"{drift}\nIf this is meant, {hint}.")
        return experiment

    def loads(
        self, text: str, key: str | None = None, overrides: Mapping[str, Any] | None = None
    ) -> Experiment:
        """Like `load`, for the text of a file. A lone schedule is named `schedule`."""
        content = File("<text>", text.encode(errors="surrogatepass"), UNNAMED)
        return Resolver(self._catalogue).open(content, key, overrides)

    def diff(
        self,
        a: Source | Experiment,
        b: Source | Experiment,
        *,
        rtol: float = 0,
        view: str | None = None,
    ) -> Comparison:
        """Compare two sources. The result's `same` is the verdict, and printing it says why.

        `rtol` is the relative difference to allow. With `view`, such as `"alphas_cumprod"`, only
        that view is compared, and bare numbers are read as it.
        """
        resolver = Resolver(self._catalogue)
        opened = (resolver.open(each, keep_numbers=True) for each in (a, b))
        first, second = map(with_notes_as_warnings, opened)
        labels = [
            fspath(each) if isinstance(each, str | PathLike) else f"the {ordinal}"
            for each, ordinal in ((a, "first"), (b, "second"))
        ]
        return compare(first, second, (labels[0], labels[1]), rtol, view)


def catalogue_in(registry: Registry) -> Catalogue:
    return registry._catalogue


DEFAULT_REGISTRY = Registry()
DEFAULT_REGISTRY._catalogue = DEFAULT_CATALOGUE

build = DEFAULT_REGISTRY.build
load = DEFAULT_REGISTRY.load
loads = DEFAULT_REGISTRY.loads
register = DEFAULT_REGISTRY.register
types = DEFAULT_REGISTRY.types
presets = DEFAULT_REGISTRY.presets
diff = DEFAULT_REGISTRY.diff
