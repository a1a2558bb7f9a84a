"""Reading a diffusers scheduler config as an experiment."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from schedreg._config.inputs import plain
from schedreg._config.messages import show
from schedreg._config.roles import MAX_STEPS
from schedreg._files.disk import read_file
from schedreg._files.experiment import Experiment
from schedreg._files.imported import Imported
from schedreg._text.document import Document
from schedreg.diffusers.carrying import unpack
from schedreg.diffusers.classes import CARRIED_KEY, CLASSES
from schedreg.diffusers.job import Data
from schedreg.diffusers.overriding import SetTimesteps
from schedreg.diffusers.settings import check_keys, class_name, live_config, read_settings
from schedreg.diffusers.translation import translate
from schedreg.errors import ConfigError


def from_config(
    mapping_or_path: Mapping[str, Any] | str | PathLike[str] | Any,
    steps: int,
    seq_len: int | None = None,
) -> Experiment:
    """A scheduler's config as `train` (where it has betas) and `sample`, at `steps` steps.

    It takes a `scheduler_config.json`, its content as a mapping, or the scheduler itself, and
    needs neither torch nor diffusers. `seq_len`, the image's token count, selects the grid and
    shift of Flux-style pipelines. The result's `notes` say what the solver adds to these schedules.
    """
    source = mapping_or_path
    if isinstance(source, str | PathLike):
        document = Document(read_file(Path(source)), fspath(source))
        return import_document(document, steps, seq_len).experiment()
    if isinstance(source, dict):
        source = live_config(source)
    elif not isinstance(source, Mapping) and hasattr(source, "config"):
        source = _config_of(source)
    return _import(plain(source), steps, seq_len).experiment()


def _config_of(scheduler: Any) -> dict[str, Any]:
    config = live_config(scheduler.config) | {"_class_name": type(scheduler).__name__}
    if isinstance(scheduler.set_timesteps, SetTimesteps):
        return config
    if getattr(scheduler, "shift", None) not in (None, config.get("shift")):
        mend = "construct the scheduler with that shift"
        raise ConfigError(f"was changed by set_shift, which no config records; {mend}", "shift")
    return config | {CARRIED_KEY: None}  # left by a class swap, and not running


def import_document(
    document: Document, steps: int | None, seq_len: int | None, key: str | None = None
) -> Imported:
    node, path = document.select(key)
    config = document.read(node, path)
    if document.problems:
        raise document.error([])
    try:
        return _import(config, steps, seq_len)
    except ConfigError as error:
        raise document.error(error.under(*path).problems) from None


def _import(config: Any, steps: int | None, seq_len: int | None) -> Imported:
    steps, seq_len = _count("steps", steps), _count("seq_len", seq_len)
    if not isinstance(config, dict):
        raise ConfigError(f"expected a scheduler's config, which is a mapping; got {show(config)}")
    name = class_name(config)
    check_keys(config)
    carried = config.get(CARRIED_KEY) if CLASSES[name].takes_levels else None
    settings = read_settings(config, name)
    schedules, notes = translate(settings, CLASSES[name], None if carried else steps, seq_len)
    if carried:
        schedules["sample"] = _carried(carried, steps, has_model="train" in schedules)
        notes.append("`sample` is the schedule that schedreg.diffusers.apply gave this scheduler.")
    if not schedules:
        raise ConfigError(f"{name} has no training betas here; give steps to get its levels")
    return Imported(f"diffusers' {name}", schedules, notes)


def _carried(carried: Any, steps: int | None, has_model: bool) -> Data:
    schedule = unpack(carried)
    if steps not in (None, schedule.steps):
        raise ConfigError(f"fixes a schedule of {schedule.steps} steps; ask for that", CARRIED_KEY)
    name = "explicit_flow" if schedule.kind == "flow" else "explicit_sigmas"
    sample = {"type": name, "values": schedule.tolist(), "decimals": schedule.decimals}
    return sample | {"model": "train"} if has_model else sample


def _count(name: str, value: Any) -> int | None:
    count = plain(value)
    if count is None or (type(count) is int and 1 <= count <= MAX_STEPS):
        return count
    message = f"must be a whole number from 1 to {MAX_STEPS}, got {show(count)}"
    raise ConfigError.at(name, message)
