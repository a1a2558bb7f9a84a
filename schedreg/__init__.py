"""Exact, validated noise schedules for diffusion models.

>>> import schedreg
>>> schedreg.build(type="karras", steps=5).tolist()
[80.0, 17.5278, 2.5152, 0.1698, 0.002, 0.0]
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from schedreg import checks as checks
    from schedreg import diffusers as diffusers
    from schedreg import maths as maths
    from schedreg import schedules as schedules
    from schedreg import testing as testing
    from schedreg import transforms as transforms
    from schedreg.bases import BetaConfig as BetaConfig
    from schedreg.bases import BoundedSigmaConfig as BoundedSigmaConfig
    from schedreg.bases import FlowConfig as FlowConfig
    from schedreg.bases import SigmaConfig as SigmaConfig
    from schedreg.config import MAX_STEPS as MAX_STEPS
    from schedreg.config import ScheduleConfig as ScheduleConfig
    from schedreg.config import TransformConfig as TransformConfig
    from schedreg.errors import ConfigError as ConfigError
    from schedreg.errors import PluginError as PluginError
    from schedreg.errors import SchedregError as SchedregError
    from schedreg.files.experiment import Experiment as Experiment
    from schedreg.kinds import Kind as Kind
    from schedreg.maths import Array as Array
    from schedreg.plotting import plot as plot
    from schedreg.plugins import hookimpl as hookimpl
    from schedreg.registry import Registry as Registry
    from schedreg.registry import build as build
    from schedreg.registry import load as load
    from schedreg.registry import loads as loads
    from schedreg.registry import register as register
    from schedreg.schedule import Schedule as Schedule
    from schedreg.shortcuts import karras_sigmas as karras_sigmas
    from schedreg.shortcuts import sigmoid_beta_schedule as sigmoid_beta_schedule
else:
    # Names load on first use, so that `schedreg --help` waits for neither NumPy nor Pydantic.
    _SUBMODULES = ("checks", "diffusers", "maths", "schedules", "testing", "transforms")
    _EXPORTS = {
        "bases": ("BetaConfig", "BoundedSigmaConfig", "FlowConfig", "SigmaConfig"),
        "config": ("MAX_STEPS", "ScheduleConfig", "TransformConfig"),
        "errors": ("ConfigError", "PluginError", "SchedregError"),
        "files.experiment": ("Experiment",),
        "kinds": ("Kind",),
        "maths": ("Array",),
        "plotting": ("plot",),
        "plugins": ("hookimpl",),
        "registry": ("Registry", "build", "load", "loads", "register"),
        "schedule": ("Schedule",),
        "shortcuts": ("karras_sigmas", "sigmoid_beta_schedule"),
    }
    _HOMES = {name: home for home, names in _EXPORTS.items() for name in names}
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name in _SUBMODULES:
            return import_module(f"schedreg.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'schedreg' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"schedreg.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__():
        return [*_HOMES, *_SUBMODULES, "__version__"]
