"""Which class answers to which `type`, and which file to which preset's name."""

from collections.abc import Collection, Sequence
from functools import cache, partial
from importlib import import_module

from schedreg._discovery.origins import OURS, origin_of
from schedreg._discovery.plugins import (
    PROVIDES_NOTHING,
    Class,
    Plugin,
    Role,
    is_half_imported,
    load_installed,
    load_loose,
    load_plugin,
    role_of,
)
from schedreg._discovery.presets import Preset, builtin_presets
from schedreg._text.spelling import canonical
from schedreg._text.synonyms import our_name
from schedreg.errors import ConfigError, PluginError, nearest, shorten, suggest

Name = tuple[str, str]
"""A role, and a type's name."""

# Plugins like any other, but found by name, so that they work whatever state the metadata is in.
# Each is imported only if those before it lack the type that is wanted.
BUILTIN_MODULES = ("schedreg.schedules", "schedreg.transforms", "schedreg.training")


class Catalogue:
    """The built-in, installed and registered types and presets of one registry.

    It holds no lock, since importing a plugin under one can deadlock. Threads that race each load
    a whole list of plugins, and either list will do.
    """

    def __init__(self, roles: tuple[Role, ...], default: "Catalogue | None" = None) -> None:
        self.roles = roles
        self._default = default or self
        """The one that `@schedreg.register` adds to, as installed plugins may."""
        self._found: dict[Name, Class] = {}
        self._installed: list[Plugin] | None = None
        self._registered: dict[tuple[str, Name], Class] = {}
        self._loose: list[Plugin] = []

    def register(self, cls: Class) -> None:
        role_of(self.roles, cls)
        if self._is_hidden(cls):
            raise PluginError(_hidden(cls))
        self._registered[_identity(cls)] = cls

    def add_plugin(self, reference: str) -> None:
        """Load a module or file whose classes come by hook, by `register`, or both."""
        before = dict(self._registered)
        plugin = load_loose(self.roles, reference)
        for cls in plugin.classes:
            self.register(cls)
        if plugin.failure or not (plugin.classes or plugin.presets or self._registered != before):
            raise PluginError(
                f"the plugin {reference} failed: {plugin.failure or PROVIDES_NOTHING}"
            )
        self._loose.append(plugin)

    def named(self, word: str) -> Class | Preset | None:
        """The schedule type or the preset that a bare word means. Built-in ones load no plugin."""
        name = "schedule", canonical(word)
        if builtin := builtin_presets().get(name[1]) or self._builtin(name):
            return builtin
        rivals: list[Class | Preset] = [*self._others().get(name, [])]
        rivals += self._other_presets().get(name[1], [])
        if len(rivals) > 1:
            raise PluginError(_clash(rivals))
        return rivals[0] if rivals else None

    def presets(self) -> list[Preset]:
        """Every preset that `named` can return, built-ins first."""
        others = [each for (each, *rivals) in self._other_presets().values() if not rivals]
        usable = [each for each in others if not self._preset_conflict([each])]
        return [*builtin_presets().values(), *usable]

    def find_preset(self, word: str) -> Preset:
        if isinstance(found := self.named(word), Preset):
            return found
        match = nearest(word.lower(), [preset.name for preset in self.presets()])
        hint = f"did you mean {match}?" if match else "`schedreg presets` lists them"
        raise ConfigError(f"unknown preset {shorten(word)!r}; {hint}")

    def get(self, role: str, name: str) -> Class | None:
        """The class for a `type`. Other plugins load only if no built-in has that name."""
        if cls := self._found.get((role, name)) or self._builtin((role, canonical(name))):
            return cls
        rivals = self._others().get((role, canonical(name)), [])
        if len(rivals) > 1:
            raise PluginError(_clash(rivals))
        return rivals[0] if rivals else None

    def find(self, role: str, name: str) -> Class:
        if cls := self._found.get((role, name)) or self.get(role, name):
            return cls
        for other in self.roles[1:]:
            if role == self.roles[0].name and self._builtin((other.name, canonical(name))):
                raise ConfigError(f"{name} is a {other.name}; put it under `{other.key}`", "type")
        raise ConfigError(self.unknown(f"{role} type", name, [role]), "type")

    def find_any(self, name: str) -> list[Class]:
        """The classes of every role that have a name; an error if there is none."""
        roles = [role.name for role in self.roles]
        found = [self._builtin((role, canonical(name))) for role in roles]
        if not any(found):
            found = [self.get(role, name) for role in roles]
        if not any(found):
            raise ConfigError(self.unknown("type", name, roles))
        return [cls for cls in found if cls]

    def loaded(self, role: str, name: str) -> Class | None:
        """The built-in or registered class of a name, without loading any plugin."""
        wanted = role, canonical(name)
        registered = (cls for (_, own), cls in self._registered.items() if own == wanted)
        return self._builtin(wanted) or next(registered, None)

    def classes(self) -> list[Class]:
        """Every class that `find` can return, built-ins first."""
        builtins, others = self._builtins(), sorted(self._others().items())
        usable = [rivals[0] for name, rivals in others if len(rivals) == 1 and name not in builtins]
        return [*builtins.values(), *usable]

    def plugins(self) -> list[Plugin]:
        """Every plugin, the failed ones too. Registered classes count as one for each module."""
        installed = self._installed_plugins()
        modules: dict[str, list[Class]] = {}
        for cls in self._registered.values():
            if not any(cls in plugin.classes for plugin in installed):
                modules.setdefault(cls.__module__, []).append(cls)
        loose = [Plugin(origin_of(own[0]), module, tuple(own)) for module, own in modules.items()]
        return [Plugin(OURS, "built in", tuple(self._builtins().values())), *installed, *loose]

    def conflicts(self) -> list[str]:
        """A complaint for each name that a built-in hides or that plugins share."""
        complaints = []
        for name, rivals in sorted(self._others().items()):
            complaints += [_hidden(cls) for cls in rivals if self._is_hidden(cls)]
            if len(rivals) > 1 and not self._builtin(name):
                complaints.append(_clash(rivals))
        about_presets = map(self._preset_conflict, self._other_presets().values())
        return [*complaints, *filter(None, about_presets)]

    def _is_hidden(self, cls: Class) -> bool:
        role, name = _name(cls)
        is_a_preset = role == "schedule" and name in builtin_presets()
        return is_a_preset or self._builtin((role, name)) not in (None, cls)

    def _preset_conflict(self, namesakes: list[Preset]) -> str | None:
        preset, name = namesakes[0], canonical(namesakes[0].name)
        if name in builtin_presets() or self._builtin(("schedule", name)):
            hidden = f"{preset.name} from {preset.origin} is hidden by the built-in of that name"
            return f"the preset {hidden}; rename its file, such as to mylab.{preset.path.name}"
        rivals: list[Class | Preset] = [*self._others().get(("schedule", name), []), *namesakes]
        return _clash(rivals) if len(rivals) > 1 else None

    def unknown_word(self, word: str) -> str:
        presets = [preset.name for preset in self.presets()]
        return self.unknown("schedule type or preset", word, ["schedule"], also=presets)

    def unknown(
        self, noun: str, name: str, roles: Collection[str], also: Collection[str] = ()
    ) -> str:
        known = [each for role, each in (*self._builtins(), *self._others()) if role in roles]
        failures = [
            f"\n  It may come from {plugin.origin}, which failed to load: {plugin.failure}"
            for plugin in self._installed_plugins()
            if plugin.failure
        ]
        hint = suggest(canonical(name), known)
        if also:
            match = nearest(name.lower(), [*known, *also])
            hint = (
                f"did you mean {match}?" if match else "see `schedreg list` and `schedreg presets`"
            )
        hint = our_name(name) or hint
        if "." in name:  # as only plugins' names have
            hint += "\n  If it is a plugin's, install or import that, or name it with --plugin."
        return f"unknown {noun} {shorten(name)!r}; {hint}" + "".join(failures)

    def _builtin(self, name: Name) -> Class | None:
        for module in () if "." in name[1] else BUILTIN_MODULES:
            if cls := _load_builtins(self.roles, module).get(name):
                self._found[name] = cls
                return cls
        return None

    def _builtins(self) -> dict[Name, Class]:
        modules = (_load_builtins(self.roles, module) for module in BUILTIN_MODULES)
        return {name: cls for classes in modules for name, cls in classes.items()}

    def _installed_plugins(self) -> list[Plugin]:
        plugins = self._installed
        if plugins is None:
            plugins = load_installed(self.roles, lambda: list(self._default._registered.values()))
            if not any(map(is_half_imported, plugins)):
                self._installed = plugins
        return plugins

    def _others(self) -> dict[Name, list[Class]]:
        installed = (cls for plugin in self._installed_plugins() for cls in plugin.classes)
        distinct = {(_identity(cls), cls.__qualname__): cls for cls in installed}
        distinct |= {(key, cls.__qualname__): cls for key, cls in self._registered.items()}
        rivals: dict[Name, list[Class]] = {}
        for cls in distinct.values():
            rivals.setdefault(_name(cls), []).append(cls)
        return rivals

    def _other_presets(self) -> dict[str, list[Preset]]:
        plugins = [*self._loose, *self._installed_plugins()]
        distinct = {preset.path: preset for plugin in plugins for preset in plugin.presets}
        rivals: dict[str, list[Preset]] = {}
        for preset in distinct.values():
            rivals.setdefault(canonical(preset.name), []).append(preset)
        return rivals


@cache
def _load_builtins(roles: tuple[Role, ...], module: str) -> dict[Name, Class]:
    plugin = load_plugin(roles, OURS, module, partial(import_module, module))
    if plugin.failure:
        raise PluginError(f"the built-in types failed to load: {plugin.failure}")
    return {_name(cls): cls for cls in plugin.classes}


def _name(cls: Class) -> Name:
    return cls.role, canonical(cls.type_name())


def _identity(cls: Class) -> tuple[str, Name]:
    """Equal for a class and its redefinition, as when a notebook cell is edited and runs again."""
    return cls.__module__, _name(cls)


def _hidden(cls: Class) -> str:
    name = cls.type_name()
    return (
        f"the {cls.role} {name} from {origin_of(cls)} is hidden by the built-in of that name; "
        f"give it its own `type` with a dot, such as mylab.{name}"
    )


def _clash(rivals: Sequence[Class | Preset]) -> str:
    owners = " and ".join(
        f"{each.origin} ({each.path.name})"
        if isinstance(each, Preset)
        else f"{origin_of(each)} ({each.__qualname__})"
        for each in rivals
    )
    first = rivals[0]
    what = f"preset {first.name}" if isinstance(first, Preset) else " ".join(_name(first))
    return f"the {what} is defined by both {owners}; uninstall or rename one"
