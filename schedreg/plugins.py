"""Loading plugins through pluggy, each on its own, so that one failure costs only itself."""

import importlib.util
import sys
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import EntryPoint, distributions
from inspect import isabstract
from pathlib import Path
from typing import NamedTuple

import pluggy

from schedreg.config import Config, Role, ScheduleConfig, TransformConfig
from schedreg.errors import ConfigError, PluginError, cause
from schedreg.kinds import KINDS
from schedreg.origins import Origin, record_origin
from schedreg.spelling import canonical

GROUP = "schedreg"
BUILTIN_MODULE = "schedreg.builtin"

hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)

_HOOKS: dict[str, Role] = {"schedreg_schedules": "schedule", "schedreg_transforms": "transform"}
_NOTHING = (
    "it provides nothing; it must be a module in which schedreg_schedules() or "
    "schedreg_transforms(), decorated with @schedreg.hookimpl, returns its classes"
)


class _HookSpecs:
    @_hookspec
    def schedreg_schedules(self) -> Iterable[type[ScheduleConfig]] | None:
        """The schedule classes that a plugin provides."""

    @_hookspec
    def schedreg_transforms(self) -> Iterable[type[TransformConfig]] | None:
        """The transform classes that a plugin provides."""


class Plugin(NamedTuple):
    """What came of loading one plugin: its classes, or why it failed."""

    origin: Origin
    module: str
    classes: tuple[type[Config], ...] = ()
    failure: str | None = None

    @property
    def is_empty(self) -> bool:
        """Whether it imported, but no hook gave a class."""
        return self.failure == _NOTHING


def load_plugin(origin: Origin, module: str, importer: Callable[[], object]) -> Plugin:
    try:
        classes = _ask_hooks(importer())
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, PluginError) else cause(error)
        return Plugin(origin, module, failure=reason)
    if not classes:
        return Plugin(origin, module, failure=_NOTHING)
    for cls in classes:
        record_origin(cls, origin)
    return Plugin(origin, module, classes)


def _ask_hooks(plugin: object) -> tuple[type[Config], ...]:
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(_HookSpecs)
    manager.register(plugin)
    manager.check_pending()
    classes = []
    for hook, role in _HOOKS.items():
        for answer in getattr(manager.hook, hook)():
            if not isinstance(answer, Iterable):
                raise PluginError(f"{hook}() must return a list of classes")
            for cls in answer:
                check_class(cls)
                if cls.role != role:
                    raise PluginError(f"{cls.__name__} belongs in schedreg_{cls.role}s()")
                classes.append(cls)
    return tuple(dict.fromkeys(classes))


def check_class(cls: object) -> None:
    """Raise a PluginError unless `cls` is a complete schedule or transform class."""
    if not (isinstance(cls, type) and issubclass(cls, ScheduleConfig | TransformConfig)):
        bases = "BetaConfig, SigmaConfig, FlowConfig or TransformConfig"
        raise PluginError(f"{cls!r} must be a class that inherits from schedreg's {bases}")
    if isabstract(cls):
        mend = f"implement {', '.join(sorted(cls.__abstractmethods__))}()"
    elif not isinstance(cls.model_fields["type"].default, str):
        mend = 'name itself, as in `type: Literal["my_name"] = "my_name"`'
    elif len(set(map(canonical, cls.model_fields))) < len(cls.model_fields):
        mend = "not have parameters that differ only in letter case, which configs ignore"
    elif issubclass(cls, ScheduleConfig) and getattr(cls, "kind", None) not in KINDS:
        mend = "inherit from BetaConfig, SigmaConfig or FlowConfig"
    elif issubclass(cls, TransformConfig) and not (
        cls.kinds and {*cls.kinds, cls.result_kind or "beta"} <= set(KINDS)
    ):
        mend = f"draw its `kinds` (a tuple) and any `result_kind` from {', '.join(KINDS)}"
    else:
        return
    raise PluginError(f"{cls.__module__}.{cls.__qualname__} must {mend}")


def load_installed() -> list[Plugin]:
    """Load every installed plugin but the built-in one, in an order that no folder decides."""
    plugins = []
    origins: dict[str, Origin] = {}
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
            plugins.append(Plugin(folder, "entry_points.txt", failure=failure))
            continue
        # As with imports, the first copy on the path hides any later one.
        if origins.setdefault(origin.package, origin) is origin:
            for entry_point in found:
                entry_points.setdefault(entry_point.value, (origin, entry_point))
    entry_points.pop(BUILTIN_MODULE, None)
    for module, (origin, entry_point) in sorted(entry_points.items()):
        plugins.append(load_plugin(origin, module, entry_point.load))
    return plugins


def is_half_imported(plugin: Plugin) -> bool:
    """Whether discovery was started by this plugin's own top level, which has yet to finish."""
    module = sys.modules.get(plugin.module.partition(":")[0])
    return bool(getattr(getattr(module, "__spec__", None), "_initializing", False))


def load_loose(reference: str) -> Plugin:
    """Load a plugin that is not packaged, from a `.py` file or by its module's name."""
    path = Path(reference)
    if path.suffix == ".py":
        if not path.is_file():
            raise ConfigError(f"{reference}: no such plugin file")
        return load_plugin(Origin(path.stem), reference, partial(_import_file, path))
    package = reference.partition(".")[0]
    if not (package.isidentifier() and importlib.util.find_spec(package)):
        raise ConfigError(f"{reference}: no such plugin; give a module's name or a .py file")
    return load_plugin(Origin(reference), reference, partial(importlib.import_module, reference))


def _import_file(path: Path) -> object:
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
