"""Where a scheduler's config comes from: a mapping, an object, a file, a folder or the Hub."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from schedreg._config.inputs import plain
from schedreg._config.messages import show
from schedreg._experiments.experiment import Experiment
from schedreg._importers.toolkit import Block, Data, Imported, Request, refuse_misspellings
from schedreg._stored.disk import read_file
from schedreg._text.addresses import HUB
from schedreg._text.document import Document
from schedreg.diffusers.catalogue import (
    CLASSES,
    INERT,
    NO_PIPELINE,
    PIPELINES,
    READ_UNDECLARED,
    PipelineSettings,
    Settings,
    is_diffusers,
    known_base,
    read_settings,
)
from schedreg.diffusers.configs import Pipeline, Sampling, sample_config, train_config
from schedreg.diffusers.pipelines import is_pipeline, scheduler_of
from schedreg.diffusers.schedulers import (
    CARRIED_KEY,
    carried_schedule,
    class_of,
    declared_settings,
    listed_timesteps,
    live_config,
    running_schedule,
)
from schedreg.errors import ConfigError, nearest, shorten, suggest, warn
from schedreg.schedule import Schedule

KEYS = frozenset((*Settings.model_fields, *INERT, CARRIED_KEY))
_CATALOGUED_VERSION = (0, 44)
_INDEXES = ("model_index.json", "modular_model_index.json")
_CONFIG = "scheduler_config.json"
_CONFIGS = (f"scheduler/{_CONFIG}", _CONFIG)
_CLASS_KEYS = ("_class_name", "_target_")
_OTHER_TOOLS_KEYS = {
    "num_train_timesteps": r"T|(n_|num_)?(diffusion_|train_)?(steps|time_?steps?)",
    "beta_schedule": r"(noise_)?schedule(_type|_name)?",
    "beta_start": r"linear_start|beta_min|min_beta",
}


class Surroundings(NamedTuple):
    """What is known of a scheduler beyond its config."""

    pipeline: Pipeline = Pipeline()
    loads_natively: bool = False
    """Whether it is, or will be loaded as, diffusers' own class, which ignores our schedule."""
    version: tuple[int, ...] | None = None
    """For an object, that of the diffusers that runs it."""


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
        imported = _import(config, _class_name(config, request), request, Surroundings())
    return imported.experiment()


# ---- Files, folders and the Hub


def is_model(location: str) -> bool:
    return location.startswith(HUB) or os.path.isdir(location)


def import_path(location: str, request: Request) -> Imported:
    if location.startswith(HUB):
        return _import_hub(location, request)
    if os.path.isdir(location):
        return _import_folder(location, request, _open_first(location, _INDEXES))
    return import_block(_open(location), request)


def is_index(block: Block) -> bool:
    is_named_so = os.path.basename(block.document.source) in _INDEXES
    return not block.path and (is_named_so or block.text("_class_name").endswith("Pipeline"))


def import_block(block: Block, request: Request, named: str | None = None) -> Imported:
    """`named` is a class that the file gives in a way of its own."""
    source = block.document.source
    if is_index(block):
        if not os.path.isfile(source):
            raise ConfigError.at(source, "lists a model's parts; import the model's folder")
        return _import_folder(os.path.dirname(source), request, block)
    index = None
    folder, file = os.path.split(source)
    if file == _CONFIG:
        if os.path.basename(os.path.abspath(folder)) == "scheduler":
            folder = os.path.normpath(os.path.join(folder, os.pardir))
        index = _open_first(folder, _INDEXES)
    return _import_file(block, request, index, named)


def _open(path: str, source: str | None = None) -> Block:
    return Block.at(Document(read_file(path), source or path))


def _open_first(folder: str, names: tuple[str, ...]) -> Block | None:
    paths = (os.path.join(folder, name) for name in names)
    return next((_open(path) for path in paths if os.path.lexists(path)), None)


def _import_folder(folder: str, request: Request, index: Block | None) -> Imported:
    if (config := _open_first(folder, _CONFIGS)) is None:
        message = f"has no {' or '.join(_CONFIGS)}; name a model's folder, or a file in this one"
        raise ConfigError.at(folder or os.curdir, message)
    return _import_file(config, request, index) if index else import_block(config, request)


def _import_hub(location: str, request: Request) -> Imported:
    repository = location.removeprefix(HUB).rstrip("/")
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository):
        raise ConfigError.at(shorten(location), "write it as hf://ORG/MODEL")
    if (config := _download_first(repository, _CONFIGS)) is None:
        raise ConfigError.at(location, f"has no {' or '.join(_CONFIGS)}; is it a diffusers model?")
    return _import_file(config, request, _download_first(repository, _INDEXES))


def _download_first(repository: str, names: tuple[str, ...]) -> Block | None:
    try:
        hub: Any = __import__("huggingface_hub.utils")
    except ImportError:
        raise ConfigError.at(HUB + repository, "run `pip install huggingface_hub` first") from None
    for name in names:
        try:
            return _open(hub.hf_hub_download(repository, name), f"{HUB}{repository}/{name}")
        except ConfigError:
            raise
        except Exception as error:  # its errors share no base across its releases
            is_offline = isinstance(error, hub.utils.LocalEntryNotFoundError)
            if is_offline and any(_is_cached(hub, repository, each) for each in names):
                continue
            if is_offline or not isinstance(error, hub.utils.EntryNotFoundError):
                reason = shorten(str(error).strip().partition("\n")[0], 200)
                mend = "check the name, your connection and, for a gated model, `hf auth login`"
                raise ConfigError.at(
                    HUB + repository, f"cannot fetch it ({reason}); {mend}"
                ) from None
    return None


def _is_cached(hub: Any, repository: str, name: str) -> bool:
    return isinstance(hub.try_to_load_from_cache(repository, name), str)


def _import_file(
    block: Block, request: Request, index: Block | None, named: str | None = None
) -> Imported:
    around = Surroundings()
    if index:
        names = index.read(("_class_name", "_blocks_class_name", "scheduler"))
        with index.locating():
            settings = PipelineSettings.of(index.read(PipelineSettings.model_fields), "a pipeline")
        entry = names.get("scheduler")
        is_native = isinstance(entry, list) and entry[:1] == ["diffusers"]
        around = Surroundings(Pipeline(_pipeline_name(names), settings), is_native)
    with block.locating():
        if not block.node.is_mapping:
            raise ConfigError("expected a scheduler's config, which is a mapping")
        # The other keys are only looked at, since a block may lie amid a file's own.
        config = dict.fromkeys(block.members) | block.read(KEYS.union(_CLASS_KEYS))
        config.pop("_use_default_values", None)  # written out, a value counts
        name = _class_name(config, request._replace(scheduler=request.scheduler or named))
        return _import(config, name, request, around)


def _pipeline_name(config: Mapping[str, Any]) -> str | None:
    """A modular pipeline runs whatever its blocks do, so those name it."""
    if isinstance(blocks := config.get("_blocks_class_name"), str):
        name = re.sub(r"(Auto)?Blocks$", "ModularPipeline", blocks)
        return name if name in PIPELINES else blocks
    return str(config["_class_name"]) if config.get("_class_name") else None


# ---- Objects


def _import_object(source: Any, request: Request) -> Imported:
    scheduler, pipeline, notes = source, Pipeline(), []
    if is_pipeline(source):
        scheduler, pipeline = scheduler_of(source), _pipeline_of(source)
    cls = class_of(scheduler)
    config = live_config(scheduler.config) | {"_class_name": cls.__name__}
    is_running = running_schedule(scheduler) is not None
    version = None
    if request.scheduler:
        name = _class_name(config, request)
    else:
        base: Any = known_base(cls)
        name = base.__name__
        if is_diffusers(base):
            # An older diffusers keeps the settings that it does not know yet, and ignores them.
            known = declared_settings(base).keys() | READ_UNDECLARED
            config = {k: v for k, v in config.items() if k in known or k not in CLASSES[name].reads}
            version = tuple(map(int, re.findall(r"\d+", sys.modules["diffusers"].__version__)[:2]))
        if not is_running and getattr(cls, "set_timesteps", 0) != getattr(base, "set_timesteps", 0):
            notes.append(f"{cls.__name__} has its own set_timesteps; these are {name}'s levels.")
    if not is_running and vars(scheduler).get("_shift") not in (None, config.get("shift")):
        mend = "construct the scheduler with that shift"
        raise ConfigError(f"was changed by set_shift, which no config records; {mend}", "shift")
    settings = plain({k: v for k, v in config.items() if k in KEYS or k[0] == "_"})
    imported = _import(settings, name, request, Surroundings(pipeline, not is_running, version))
    return imported._replace(notes=imported.notes + notes)


def _pipeline_of(pipe: Any) -> Pipeline:
    config = live_config(getattr(pipe, "config", {}))
    # A subclass runs its base's levels so long as it inherits the call.
    caller = next((cls for cls in type(pipe).__mro__ if "__call__" in vars(cls)), type(pipe))
    name = _pipeline_name(config | {"_class_name": caller.__name__})
    settings = {key: config[key] for key in PipelineSettings.model_fields if key in config}
    return Pipeline(name, PipelineSettings.of(plain(settings), type(pipe).__name__))


# ---- A config of a known class


def _class_name(config: Data, request: Request) -> str:
    key = next((key for key in _CLASS_KEYS if isinstance(config.get(key), str)), None)
    module, _, name = config[key].rpartition(".") if key else ("", "", "")
    package = module.partition(".")[0]
    if key == "_target_" and package in ("monai", "generative"):
        raise ConfigError("is MONAI's class, not diffusers'; read it with `schedreg import`", key)
    if key == "_target_" and name.startswith("from_"):
        raise ConfigError("loads its settings from elsewhere; import that model's folder", key)
    if "_args_" in config:
        raise ConfigError("gives settings without their names; write them as keys", "_args_")
    if (given := request.scheduler) is not None:
        if given not in CLASSES:
            meant = suggest(given, CLASSES)
            raise ConfigError.at("scheduler", f"{show(given)} is not supported; {meant}")
        return str(given)
    give = "name its class with scheduler (--scheduler), such as DDIMScheduler"
    if key is None:
        raise ConfigError(f"missing, and the numbers depend on it; {give}", "_class_name")
    if key == "_target_" and package != "diffusers":
        raise ConfigError(f"is no class of diffusers; if it acts as one, {give}", key)
    if name not in CLASSES:
        meant = nearest(name, CLASSES, cutoff=0.9) or ""
        mend = f"write its levels by hand (docs/other-libraries.md), or for a subclass, {give}"
        mend = f"did you mean {meant}?" if meant else mend
        raise ConfigError(f"{show(name)} is not supported; {mend}", key)
    return str(name)


def _check_keys(config: Data, name: str) -> None:
    """Refuse the keys that look like a setting, for which diffusers would use the default."""
    unknown = [key for key in map(str, config) if key not in KEYS and not key.startswith("_")]
    is_classless = not any(key in config for key in _CLASS_KEYS)
    missing = (CLASSES[name].reads if is_classless else Settings.model_fields.keys()) - set(config)
    refuse_misspellings(unknown, missing)
    for key in unknown:
        for setting, pattern in _OTHER_TOOLS_KEYS.items():
            if setting in missing and setting in CLASSES[name].reads and re.fullmatch(pattern, key):
                mend = f"if it means what {setting} does there, rename it"
                raise ConfigError(f"is no setting of diffusers; {mend}", key)
        if not is_classless:
            warn(f"{show(key)} is no setting of this class in diffusers 0.44, which ignores it too")


def _import(config: Data, name: str, request: Request, around: Surroundings) -> Imported:
    _check_keys(config, name)
    rules, pipeline, notes = CLASSES[name], around.pipeline, []
    if request.pipeline is not None:
        pipeline = pipeline._replace(name=request.pipeline, is_named_by_user=True)
    if (written := str(config.get("_class_name"))) in CLASSES and written != name:
        notes.append(f"The config was written for {written}.")
        config = {k: v for k, v in config.items() if k not in config.get("_use_default_values", ())}
        around = around._replace(loads_natively=True)
    if rules.flow_from_one and around.version and around.version < (0, 37):
        rules = replace(rules, flow_from_one=False, takes_grid=False)  # still DPM-Solver's grid
    habits = pipeline.rules or NO_PIPELINE
    if not around.version:  # in an object, the pipeline's constructor has run
        config = config | dict(habits.overwrites)
    settings = read_settings(config, name, habits.line if rules.family == "solver" else None)

    schedules, train = {}, None
    if rules.family not in ("edm", "flow") and not settings.use_flow_sigmas:
        schedules["train"] = train = train_config(settings, rules)
    if rules.levels_by and not around.loads_natively and (applied := _applied(config)):
        schedules["sample"] = _listed(applied, request.steps, has_model=train is not None)
        notes.append(
            "`sample` is the schedule that schedreg.diffusers.apply stored in this config. "
            "A scheduler of diffusers' own class runs it only after restore()."
        )
    elif request.steps and rules.no_sample:
        notes.append(rules.no_sample)
    elif request.steps:
        job = Sampling(settings, rules, pipeline, request.steps, request.seq_len, train)
        schedules["sample"] = sample_config(job)
        notes += dict.fromkeys(job.notes)
        if config.get(CARRIED_KEY):
            notes.append("The config also carries a schedule, which runs only after restore().")
        if habits is not NO_PIPELINE and around.version not in (None, _CATALOGUED_VERSION):
            notes.append("Pipelines are read as in diffusers 0.44; the installed one may differ.")
    return Imported(f"diffusers' {name}", schedules, notes).validated()


def _applied(config: Data) -> Schedule | None:
    """The schedule that a config carries, unless it was applied to another class."""
    if (carried := config.get(CARRIED_KEY)) is None:
        return None
    schedule = carried_schedule(carried)
    return schedule if carried.get("class") in (None, config.get("_class_name")) else None


def _listed(schedule: Schedule, steps: int | None, has_model: bool) -> Data:
    if steps not in (None, schedule.steps):
        raise ConfigError(f"fixes a schedule of {schedule.steps} steps; ask for that", CARRIED_KEY)
    name = "explicit_flow" if schedule.kind == "flow" else "explicit_sigmas"
    sample = {"type": name, "values": schedule.tolist(), "decimals": schedule.decimals}
    if (timesteps := listed_timesteps(schedule)) is not None:
        sample["timesteps"] = timesteps.tolist()
    return sample | {"model": "train"} if has_model else sample
