"""The lock file: every number of an experiment, with the configs and packages behind them."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from schedreg.bases import built_model
from schedreg.config import Config, ScheduleConfig
from schedreg.errors import ConfigError, dotted
from schedreg.evaluation import timesteps_caveat
from schedreg.files.disk import MAX_READ
from schedreg.kinds import Kind
from schedreg.origins import origin_of
from schedreg.schedule import Schedule

LOCK_VERSION = 1
SUFFIX = ".lock.json"


class NewerLockError(ConfigError):
    """A lock of a later format, which must not be mistaken for a damaged one."""


class Lock(NamedTuple):
    ending: str
    """That of the config file, since exp.yaml and exp.json have the same lock path."""
    key: str | None
    """The part of the config file that was locked."""
    schedules: dict[str, Schedule]
    models: dict[str, Schedule]
    """The model that each schedule was built on, by that schedule's name."""
    packages: dict[str, dict[str, dict[str, str | None]]]


class _Stored(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    config: dict[str, Any]
    kind: Kind
    decimals: int | None
    fingerprint: str
    values: list[float] = Field(min_length=2)
    timesteps: list[float] | None


class _StoredEntry(_Stored):
    packages: dict[str, dict[str, str | None]]
    model: str | None


class _StoredLock(BaseModel):
    model_config = _Stored.model_config

    lock_version: int = Field(ge=1)
    ending: str
    key: str | None
    schedules: dict[str, _StoredEntry] = Field(min_length=1)
    models: dict[str, _Stored]


def lock_path(config_path: Path) -> Path:
    return config_path.with_name(config_path.stem + SUFFIX)


def is_lock(content: bytes, source: str) -> bool:
    return source.endswith(SUFFIX) or bool(re.match(rb'\s*\{\s*"lock_version"', content))


def record_of(schedule: Schedule) -> dict[str, Any]:
    """A schedule as JSON data."""
    return {
        "kind": schedule.kind,
        "decimals": schedule.decimals,
        "fingerprint": schedule.fingerprint,
        "config": schedule.config,
        "values": schedule.tolist(),
        "timesteps": schedule.timesteps.tolist() if schedule.has_timesteps else None,
    }


def json_lines(records: Mapping[str, Mapping[str, Any]], indent: str = "") -> str:
    """A JSON object of records with one field a line, which keeps diffs short."""
    blocks = []
    for name, record in records.items():
        fields = (f'\n{indent}    "{key}": {json.dumps(value)}' for key, value in record.items())
        blocks.append(f"\n{indent}  {json.dumps(name)}: {{{','.join(fields)}\n{indent}  }}")
    return f"{{{','.join(blocks)}\n{indent}}}" if blocks else "{}"


def dump_lock(
    built: Iterable[tuple[str, ScheduleConfig, Schedule]], ending: str, key: str | None
) -> bytes:
    entries, models = {}, {}
    for name, config, schedule in built:
        fingerprint = None
        if (model := model_of(config)) is not None:
            fingerprint = built_model(model).fingerprint
            if fingerprint not in models:
                models[fingerprint] = record_of(built_model(model))
        entries[name] = {
            "packages": packages_of(config),
            "model": fingerprint,
            **record_of(schedule),
        }
    content = (
        f'{{\n  "lock_version": {LOCK_VERSION},\n'
        f'  "ending": {json.dumps(ending)},\n  "key": {json.dumps(key)},\n'
        f'  "schedules": {json_lines(entries, "  ")},\n  "models": {json_lines(models, "  ")}\n}}\n'
    ).encode()
    if len(content) > MAX_READ:
        raise ConfigError(f"the lock would pass the limit of {MAX_READ >> 20} MB; split the file")
    return content


def parse_lock(content: bytes, source: str) -> Lock:
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise _damaged(source, str(error)) from None
    version = data.get("lock_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > LOCK_VERSION:
        message = f"lock format {version} is newer than this release's {LOCK_VERSION}"
        raise NewerLockError.at(source, f"{message}; upgrade schedreg")
    try:
        stored = _StoredLock.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(source, f"{dotted(first['loc'])}: {first['msg']}") from None
    models = {name: _restore(each, name, source) for name, each in stored.models.items()}
    lock = Lock(stored.ending, stored.key, {}, {}, {})
    for name, entry in stored.schedules.items():
        if entry.model is not None:
            if entry.model not in models:
                raise _damaged(source, f"the model of {name} is missing")
            lock.models[name] = models[entry.model]
        lock.schedules[name] = _restore(entry, name, source, lock.models.get(name))
        lock.packages[name] = entry.packages
    return lock


def schedule_of(record: Any) -> Schedule:
    """The inverse of `record_of`. A damaged record is a ValueError."""
    return _restore(_Stored.model_validate(record), "the schedule", source="")


def model_of(config: ScheduleConfig) -> Any:
    """A sigma config's `model`, or None."""
    return getattr(config, "model", None) if config.kind == "sigma" else None


def packages_of(config: Config) -> dict[str, dict[str, str | None]]:
    """The package and version behind each type that a config uses."""
    packages = {config.type: origin_of(type(config))._asdict()}
    if isinstance(config, ScheduleConfig):
        for part in (model_of(config), *config.transforms):
            if isinstance(part, Config):
                packages |= packages_of(part)
    return packages


def _restore(stored: _Stored, name: str, source: str, model: Schedule | None = None) -> Schedule:
    timesteps = None if stored.timesteps is None else np.array(stored.timesteps)
    values = np.array(stored.values)
    caveat = None if model is None else timesteps_caveat(values[:-1], model.sigmas)
    schedule = Schedule(values, stored.kind, stored.decimals, stored.config, timesteps, caveat)
    if schedule.fingerprint != stored.fingerprint:
        raise _damaged(source, f"the numbers of {name} do not match their fingerprint")
    if "type" not in stored.config:
        raise _damaged(source, f"the config of {name} has no type")
    return schedule


def _damaged(source: str, reason: str) -> ConfigError:
    mend = "restore it from version control, or write it again with `schedreg lock`"
    message = f"the lock file is damaged or truncated ({reason}); {mend}"
    return ConfigError.at(source, message)
