"""A config of a known class, as our schedules."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from schedreg._config.messages import show
from schedreg._importers.diffusers.classes import (
    CLASSES,
    INERT,
    LOG_SIGMA_NOTE,
    ZERO_SNR_WITH_EPSILON,
    Settings,
    read_settings,
)
from schedreg._importers.diffusers.flow_levels import flow_matching, flow_solver
from schedreg._importers.diffusers.pipelines import NO_PIPELINE, Pipeline
from schedreg._importers.diffusers.table_levels import Sampling, from_table, train_config
from schedreg._importers.toolkit import (
    Data,
    Imported,
    Request,
    build,
    curve,
    note_unknown_keys,
    refuse_misspellings,
)
from schedreg._kinds import KINDS
from schedreg._numbers.columns import STEP_WEIGHTS, TIMESTEPS
from schedreg._stored.records import schedule_of
from schedreg.errors import ConfigError, nearest, suggest, warn
from schedreg.schedule import Schedule, listed_columns

CARRIED_KEY = "schedreg"
"""The key of a scheduler's config that keeps its schedule, so that saving does not lose it."""
KEYS = frozenset((*Settings.model_fields, *INERT, CARRIED_KEY))
_CATALOGUED_VERSION = (0, 44)
CLASS_KEYS = ("_class_name", "_target_")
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


def class_name(config: Data, request: Request) -> str:
    key = next((key for key in CLASS_KEYS if isinstance(config.get(key), str)), None)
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
        hint = f"write its levels by hand (docs/other-libraries.md), or for a subclass, {give}"
        hint = f"did you mean {meant}?" if meant else hint
        raise ConfigError(f"{show(name)} is not supported; {hint}", key)
    return str(name)


def _check_keys(config: Data, name: str) -> list[str]:
    """Refuse the keys that look like a setting, and give notes on those that a fork may read."""
    unknown = [key for key in map(str, config) if key not in KEYS and not key.startswith("_")]
    is_classless = not any(key in config for key in CLASS_KEYS)
    missing = (CLASSES[name].reads if is_classless else Settings.model_fields.keys()) - set(config)
    refuse_misspellings(unknown, missing)
    for key in unknown:
        for setting, pattern in _OTHER_TOOLS_KEYS.items():
            if setting in missing and setting in CLASSES[name].reads and re.fullmatch(pattern, key):
                hint = f"if it means what {setting} does there, rename it"
                raise ConfigError(f"is no setting of diffusers; {hint}", key)
        if not is_classless and not note_unknown_keys([key]):
            warn(f"{show(key)} is no setting of this class in diffusers 0.44, which ignores it too")
    return note_unknown_keys(key for key in unknown if config.get(key) not in (None, False))


def import_config(config: Data, name: str, request: Request, around: Surroundings) -> Imported:
    notes = _check_keys(config, name)
    rules, pipeline = CLASSES[name], around.pipeline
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
        is_epsilon = config.get("prediction_type", "epsilon") == "epsilon"
        divides = is_epsilon and rules.family in ("discrete", "lcm")  # the others floor the SNR
        if divides and settings.starts_at_top(rules) and build(train)[-1] == 1:
            notes.append(f"In diffusers, {ZERO_SNR_WITH_EPSILON.format(name)}.")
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
        schedules["sample"] = _sample_config(job)
        notes += dict.fromkeys(job.notes)
        if config.get(CARRIED_KEY):
            notes.append("The config also carries a schedule, which runs only after restore().")
        if habits is not NO_PIPELINE and around.version not in (None, _CATALOGUED_VERSION):
            notes.append("Pipelines are read as in diffusers 0.44; the installed one may differ.")
    return Imported(f"diffusers' {name}", schedules, notes).validated()


def _sample_config(job: Sampling) -> Data:
    settings, rules = job.settings, job.rules
    if rules.family == "edm":
        sample = curve(settings.sigma_schedule, job.steps, settings.sigma_min, settings.sigma_max)
        sample |= {"rho": settings.rho} if sample["type"] == "karras" else {}
    elif rules.family == "flow":
        sample = flow_matching(job)
    else:
        sample = flow_solver(job) if settings.use_flow_sigmas else from_table(job)
    if note := LOG_SIGMA_NOTE if settings.is_continuous else rules.note:
        job.notes.append(note)
    if settings.final_sigmas_type != "zero" or not rules.reaches_zero:
        job.notes.append(
            "This solver stops at a small sigma; a non-zero end is no part of a schedule, "
            "which always ends in 0."
        )
    return sample


def carried_schedule(carried: Any) -> Schedule:
    try:
        return schedule_of(carried["schedule"])
    except (KeyError, TypeError, ValueError):
        message = "the schedule stored in this scheduler's config is damaged; apply it again"
        raise ConfigError(message) from None


def _applied(config: Data) -> Schedule | None:
    """The schedule that a config carries, unless it was applied to another class."""
    if (carried := config.get(CARRIED_KEY)) is None:
        return None
    schedule = carried_schedule(carried)
    return schedule if carried.get("class") in (None, config.get("_class_name")) else None


def _listed(schedule: Schedule, steps: int | None, has_model: bool) -> Data:
    if steps not in (None, schedule.steps):
        raise ConfigError(f"fixes a schedule of {schedule.steps} steps; ask for that", CARRIED_KEY)
    listed = KINDS[schedule.kind].explicit_type
    sample = {"type": listed, "values": schedule.tolist(), "decimals": schedule.decimals}
    columns = listed_columns(schedule)
    sample |= {key: columns[key].tolist() for key in (TIMESTEPS, STEP_WEIGHTS) if key in columns}
    return sample | {"model": "train"} if has_model else sample
