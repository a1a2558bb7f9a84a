"""Loading plugins through pluggy, each on its own, so that one failure costs only itself."""

import importlib.util
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.metadata import EntryPoint, distributions
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pluggy

from schedreg._discovery.origins import Origin, record_origin
from schedreg._discovery.presets import Preset, presets_in
from schedreg.errors import ConfigError, PluginError, cause

GROUP = "schedreg"
PRESETS_HOOK = "schedreg_presets"
PROVIDES_NOTHING = (
    "it provides nothing; it must be a module that uses @schedreg.register, or in which a hook "
    "such as schedreg_schedules(), decorated with @schedreg.hookimpl, returns its classes"
)

hookimpl = pluggy.HookimplMarker(GROUP)

Class = type[Any]
"""A config class. All that discovery asks of one is `role`, `type_name()` and `plugin_flaw()`."""


class Role(NamedTuple):
    """One sort of thing that plugins provide."""

    name: str
    base: Any
    hook: str
    key: str
    """Where it goes in a file."""
    headings: tuple[str, str]
    """Those of its first two columns in `schedreg list`."""


class Plugin(NamedTuple):
    """What came of loading one plugin: its classes and presets, or why it failed."""

    origin: Origin
    module: str
    classes: tuple[Class, ...] = ()
    presets: tuple[Preset, ...] = ()
    failure: str | None = None


def load_plugin(
    roles: Sequence[Role], origin: Origin, module: str, importer: Callable[[], object]
) -> Plugin:
    try:
        hooks = _hooks_of(roles, importer())
        classes = _ask_for_classes(roles, hooks)
        folders = getattr(hooks, PRESETS_HOOK)()
        presets = tuple(preset for folder in folders for preset in presets_in(folder, origin))
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, PluginError) else cause(error)
        return Plugin(origin, module, failure=reason)
    for cls in classes:
        record_origin(cls, origin)
    return Plugin(origin, module, classes, presets)


@pluggy.HookspecMarker(GROUP)
def _specification() -> None:
    """No hook takes arguments. A role's returns a list of classes, and the presets' a folder."""


def _hooks_of(roles: Sequence[Role], plugin: object) -> object:
    names = [PRESETS_HOOK, *(role.hook for role in roles)]
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(type("Hooks", (), dict.fromkeys(names, _specification)))
    manager.register(plugin)
    manager.check_pending()
    return manager.hook


def _ask_for_classes(roles: Sequence[Role], hooks: object) -> tuple[Class, ...]:
    classes = []
    for role in roles:
        for answer in getattr(hooks, role.hook)():
            if not isinstance(answer, Iterable):
                raise PluginError(f"{role.hook}() must return a list of classes")
            for cls in answer:
                if (own := role_of(roles, cls)) is not role:
                    raise PluginError(f"{cls.__name__} belongs in {own.hook}()")
                classes.append(cls)
    return tuple(dict.fromkeys(classes))


def role_of(roles: Sequence[Role], cls: Any) -> Role:
    """Raise a PluginError unless `cls` is a complete class of one of the roles."""
    for role in roles:
        if role.base in getattr(cls, "__mro__", ()):
            if flaw := cls.plugin_flaw():
                raise PluginError(f"{cls.__module__}.{cls.__qualname__} must {flaw}")
            return role
    bases = ", ".join(role.base.__name__ for role in roles)
    raise PluginError(f"{cls!r} must be a class that inherits from one of schedreg's {bases}")


def load_installed(roles: Sequence[Role], registered: Callable[[], list[Class]]) -> list[Plugin]:
    """Load every installed plugin but the built-in ones, in an order that no folder decides."""
    damaged = []
    origins: dict[str, Origin] = {GROUP: Origin(GROUP)}
    entry_points: dict[str, tuple[Origin, EntryPoint]] = {}
    for distribution in distributions():
        try:
            found = distribution.entry_points.select(group=GROUP)
            if not found:
                continue
            origin = Origin(distribution.name, distribution.version)
        except Exception as error:
            folder = Origin(str(getattr(distribution, "_path", "a package")))
            failure = f"its metadata is damaged ({cause(error)}); reinstall or remove it"
            damaged.append(Plugin(folder, "entry_points.txt", failure=failure))
            continue
        # As with imports, the first copy on the path hides any later one.
        if origins.setdefault(origin.package, origin) is origin:
            for entry_point in found:
                entry_points.setdefault(entry_point.value, (origin, entry_point))
    plugins = [
        load_plugin(roles, origin, module, entry_point.load)
        for module, (origin, entry_point) in sorted(entry_points.items())
    ]
    owners = {cls: _owner(cls, plugins) for cls in registered()}
    return damaged + [_with_registered(plugin, owners) for plugin in plugins]


def _owner(cls: Class, plugins: list[Plugin]) -> Plugin | None:
    """The plugin whose module is nearest to that of the class, or else has imported it."""

    def nearness(plugin: Plugin) -> tuple[int, bool]:
        module = plugin.module.partition(":")[0]
        parts = zip(module.split("."), cls.__module__.split("."), strict=False)
        shared = list(takewhile(lambda pair: pair[0] == pair[1], parts))
        members = set(map(id, getattr(sys.modules.get(module), "__dict__", {}).values()))
        return len(shared), bool({id(cls), id(sys.modules.get(cls.__module__, cls))} & members)

    return max((each for each in plugins if any(nearness(each))), key=nearness, default=None)


def _with_registered(plugin: Plugin, owners: dict[Class, Plugin | None]) -> Plugin:
    if plugin.failure:
        return plugin
    classes = tuple(dict.fromkeys([*plugin.classes, *(c for c in owners if owners[c] is plugin)]))
    for cls in classes:
        record_origin(cls, plugin.origin)
    failure = None if classes or plugin.presets else PROVIDES_NOTHING
    return plugin._replace(classes=classes, failure=failure)


def is_half_imported(plugin: Plugin) -> bool:
    """Whether discovery was started by this plugin's own top level, which has yet to finish."""
    module = sys.modules.get(plugin.module.partition(":")[0])
    return bool(getattr(getattr(module, "__spec__", None), "_initializing", False))


def load_loose(roles: Sequence[Role], reference: str) -> Plugin:
    """Load a plugin that is not packaged, from a `.py` file or by its module's name."""
    path = Path(reference)
    if path.suffix == ".py":
        if not path.is_file():
            raise ConfigError(f"{reference}: no such plugin file")
        return load_plugin(roles, Origin(path.stem), reference, partial(import_file, path))
    package = reference.partition(".")[0]
    if not (package.isidentifier() and importlib.util.find_spec(package)):
        raise ConfigError(f"{reference}: no such plugin; give a module's name or a .py file")
    importer = partial(importlib.import_module, reference)
    return load_plugin(roles, Origin(reference), reference, importer)


def import_file(path: Path) -> object:
    """Import a file under its own name, beside its neighbours, as running it would."""
    sys.path.append(str(path.parent.resolve()))
    name = path.stem.replace(".", "_")
    if found := importlib.util.find_spec(name):
        if found.has_location and path.samefile(str(found.origin)):
            return importlib.import_module(name)
        name += "_plugin"  # a plugin called random.py must not replace that module
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
