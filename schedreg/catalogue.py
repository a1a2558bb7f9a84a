"""Which class answers to which `type`."""

from collections.abc import Collection
from functools import cache, partial
from importlib import import_module
from typing import get_args

from schedreg import __version__
from schedreg.config import Config, Role, Scope, type_name
from schedreg.errors import ConfigError, PluginError, shorten, suggest
from schedreg.origins import Origin, origin_of
from schedreg.plugins import (
    BUILTIN_MODULE,
    Plugin,
    check_class,
    is_half_imported,
    load_installed,
    load_loose,
    load_plugin,
)
from schedreg.spelling import canonical
from schedreg.synonyms import our_name

Name = tuple[Role, str]


def _name(cls: type[Config]) -> Name:
    return cls.role, canonical(type_name(cls))


@cache
def builtin_plugin() -> Plugin:
    """The built-ins, found by name so that they work whatever state the metadata is in."""
    origin = Origin("schedreg", __version__)
    plugin = load_plugin(origin, BUILTIN_MODULE, partial(import_module, BUILTIN_MODULE))
    if plugin.failure:
        raise PluginError(f"the built-in schedules failed to load: {plugin.failure}")
    return plugin


@cache
def _builtin_classes() -> dict[Name, type[Config]]:
    return {_name(cls): cls for cls in builtin_plugin().classes}


class Catalogue:
    """The built-in, installed and registered types of one registry.

    It holds no lock, since importing a plugin under one can deadlock. Threads that race each load
    a whole list of plugins, and either list will do.
    """

    def __init__(self) -> None:
        self.scope = Scope(self.find)
        self._installed: list[Plugin] | None = None
        self._registered: dict[tuple[str, str, Name], type[Config]] = {}

    def register(self, cls: type[Config]) -> None:
        check_class(cls)
        if _builtin_classes().get(_name(cls), cls) is not cls:
            raise PluginError(_hidden(cls))
        self._registered[_identity(cls)] = cls

    def add_plugin(self, reference: str) -> None:
        """Load a module or file whose classes come by hook, by `register`, or both."""
        before = dict(self._registered)
        plugin = load_loose(reference)
        for cls in plugin.classes:
            self.register(cls)
        if plugin.failure and not (plugin.is_empty and self._registered != before):
            raise PluginError(f"the plugin {reference} failed: {plugin.failure}")

    def find(self, role: Role, name: str) -> type[Config]:
        """The class for a `type`. Other plugins load only if no built-in has that name."""
        builtins = _builtin_classes()
        if cls := builtins.get((role, name)) or builtins.get((role, canonical(name))):
            return cls
        rivals = self._others().get((role, canonical(name)))
        if not rivals:
            if role == "schedule" and ("transform", canonical(name)) in builtins:
                raise ConfigError(f"{name} is a transform; list it under `transforms`", "type")
            raise ConfigError(self._unknown(f"{role} type", name, [role]), "type")
        if len(rivals) > 1:
            raise PluginError(_clash(rivals))
        return rivals[0]

    def find_any(self, name: str) -> list[type[Config]]:
        """The schedule and the transform of a name; an error if there is neither."""
        wanted = [(role, canonical(name)) for role in get_args(Role)]
        for known in (_builtin_classes, self._others):
            if found := [self.find(*each) for each in wanted if each in known()]:
                return found
        raise ConfigError(self._unknown("type", name, get_args(Role)))

    def classes(self) -> list[type[Config]]:
        """Every class that `find` can return, built-ins first."""
        builtins, others = _builtin_classes(), sorted(self._others().items())
        usable = [rivals[0] for name, rivals in others if len(rivals) == 1 and name not in builtins]
        return [*builtins.values(), *usable]

    def plugins(self) -> list[Plugin]:
        """Every plugin, the failed ones too. Registered classes count as one for each module."""
        modules: dict[str, list[type[Config]]] = {}
        for cls in self._registered.values():
            modules.setdefault(cls.__module__, []).append(cls)
        loose = [Plugin(origin_of(own[0]), module, tuple(own)) for module, own in modules.items()]
        return [builtin_plugin(), *self._installed_plugins(), *loose]

    def conflicts(self) -> list[str]:
        """A complaint for each name that a built-in hides or that plugins share."""
        complaints = []
        for name, rivals in sorted(self._others().items()):
            if builtin := _builtin_classes().get(name):
                complaints += [_hidden(cls) for cls in rivals if cls is not builtin]
            elif len(rivals) > 1:
                complaints.append(_clash(rivals))
        return complaints

    def _installed_plugins(self) -> list[Plugin]:
        plugins = self._installed
        if plugins is None:
            plugins = load_installed()
            if not any(map(is_half_imported, plugins)):
                self._installed = plugins
        return plugins

    def _others(self) -> dict[Name, list[type[Config]]]:
        installed = (cls for plugin in self._installed_plugins() for cls in plugin.classes)
        distinct = {_identity(cls): cls for cls in installed} | self._registered
        rivals: dict[Name, list[type[Config]]] = {}
        for (_, _, name), cls in distinct.items():
            rivals.setdefault(name, []).append(cls)
        return rivals

    def _unknown(self, noun: str, name: str, roles: Collection[Role]) -> str:
        known = [each for role, each in (*_builtin_classes(), *self._others()) if role in roles]
        failures = [
            f"\n  It may come from {plugin.origin}, which failed to load: {plugin.failure}"
            for plugin in self._installed_plugins()
            if plugin.failure
        ]
        mend = our_name(name) or suggest(canonical(name), known)
        return f"unknown {noun} {shorten(name)!r}; {mend}" + "".join(failures)


def _identity(cls: type[Config]) -> tuple[str, str, Name]:
    """Equal for a class and its redefinition, as when a notebook cell runs again."""
    return cls.__module__, cls.__qualname__, _name(cls)


def _hidden(cls: type[Config]) -> str:
    name = type_name(cls)
    return (
        f"the {cls.role} {name} from {origin_of(cls)} is hidden by the built-in of that name; "
        f"give it its own `type` with a dot, such as mylab.{name}"
    )


def _clash(rivals: list[type[Config]]) -> str:
    owners = " and ".join(f"{origin_of(cls)} ({cls.__qualname__})" for cls in rivals)
    name = type_name(rivals[0])
    return f"the {rivals[0].role} {name} is defined by both {owners}; uninstall or rename one"
