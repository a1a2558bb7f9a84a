"""`from_config`, which takes live objects as well as what the importers read."""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from schedreg._config.inputs import plain
from schedreg._config.messages import show
from schedreg._experiments.experiment import Experiment
from schedreg._importers.diffusers.classes import CLASSES, READ_UNDECLARED
from schedreg._importers.diffusers.conversion import KEYS, Surroundings, class_name, import_config
from schedreg._importers.diffusers.locations import import_path, pipeline_name
from schedreg._importers.diffusers.pipelines import Pipeline, PipelineSettings
from schedreg._importers.toolkit import Imported, Request, note_unknown_keys
from schedreg.diffusers.inspection import (
    Pipe,
    Scheduler,
    declared_settings,
    is_diffusers,
    is_pipeline,
    known_base,
    live_config,
    scheduler_of,
)
from schedreg.diffusers.schedulers import class_of, running_schedule
from schedreg.errors import ConfigError


def from_config(
    mapping_or_path: Mapping[str, Any] | str | os.PathLike[str] | Any,
    steps: int | None = None,
    seq_len: int | None = None,
    *,
    pipeline: str | None = None,
    scheduler: str | None = None,
) -> Experiment:
    """A scheduler's betas as `train`, and its levels at `steps` steps as `sample`.

    It takes a pipeline or scheduler, a config as a mapping, a `scheduler_config.json`, a model's
    folder or `model_index.json`, or `hf://ORG/MODEL`. It needs neither torch nor diffusers.

    A flow-matching config needs its `pipeline`, if the source does not tell it: a class's name, or
    "none" for the scheduler's own grid. `seq_len` is the image's token count, for pipelines that
    shift by it. `scheduler` names the class to read the config as. The result's `notes` say what
    the solver adds to these schedules.
    """
    source, request = mapping_or_path, Request(steps, seq_len, pipeline, scheduler).validated()
    if isinstance(source, str | os.PathLike):
        imported = import_path(os.fspath(source), request)
    elif not isinstance(source, Mapping) and hasattr(source, "config"):
        imported = _import_object(source, request)
    else:
        config = plain(live_config(source) if isinstance(source, dict) else source)
        if not isinstance(config, dict):
            message = f"expected a scheduler's config, which is a mapping; got {show(config)}"
            raise ConfigError(message)
        if "_target_" not in config and str(config.get("_class_name")).endswith("Pipeline"):
            raise ConfigError("this is a pipeline's config; pass the pipeline, or its folder")
        imported = import_config(config, class_name(config, request), request, Surroundings())
    return imported.experiment()


def _import_object(source: Pipe | Scheduler, request: Request) -> Imported:
    scheduler, pipeline, notes = source, Pipeline(), []
    if is_pipeline(source):
        scheduler, pipeline = scheduler_of(source), _pipeline_of(source)
    cls = class_of(scheduler)
    config = live_config(scheduler.config) | {"_class_name": cls.__name__}
    is_running = running_schedule(scheduler) is not None
    version = None
    if request.scheduler:
        name = class_name(config, request)
    else:
        base = known_base(cls)
        name = base.__name__
        if is_diffusers(base):
            # An older diffusers keeps the settings that it does not know yet, and ignores them.
            known = declared_settings(base).keys() | READ_UNDECLARED
            config = {k: v for k, v in config.items() if k in known or k not in CLASSES[name].reads}
            version = tuple(map(int, re.findall(r"\d+", sys.modules["diffusers"].__version__)[:2]))
        if not is_running and getattr(cls, "set_timesteps", 0) != getattr(base, "set_timesteps", 0):
            notes.append(f"{cls.__name__} has its own set_timesteps; these are {name}'s levels.")
    if not is_running and vars(scheduler).get("_shift") not in (None, config.get("shift")):
        hint = "construct the scheduler with that shift"
        raise ConfigError(f"was changed by set_shift, which no config records; {hint}", "shift")
    settings = plain({k: v for k, v in config.items() if k in KEYS or k[0] == "_"})
    imported = import_config(
        settings, name, request, Surroundings(pipeline, not is_running, version)
    )
    notes += note_unknown_keys(key for key in config if key not in settings and config[key])
    return imported._replace(notes=imported.notes + notes)


def _pipeline_of(pipe: Pipe) -> Pipeline:
    config = live_config(getattr(pipe, "config", {}))
    # A subclass runs its base's levels so long as it inherits the call.
    caller = next((cls for cls in type(pipe).__mro__ if "__call__" in vars(cls)), type(pipe))
    name = pipeline_name(config | {"_class_name": caller.__name__})
    settings = {key: config[key] for key in PipelineSettings.model_fields if key in config}
    return Pipeline(name, PipelineSettings.of(plain(settings), type(pipe).__name__))
