"""The lock file: every number of an experiment, with the configs and packages behind them."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from schedreg._config.base import Config
from schedreg._config.inputs import count_listed
from schedreg._config.key_rules import KeyRules
from schedreg._config.kind_bases import built_model, model_of
from schedreg._config.roles import ScheduleConfig
from schedreg._discovery.origins import origin_of
from schedreg._kinds import KINDS
from schedreg._numbers.columns import FIRST_FIELDS
from schedreg._stored.disk import MAX_READ
from schedreg._stored.records import Record, json_lines, record_of
from schedreg.errors import ConfigError, dotted
from schedreg.schedule import Schedule

LOCK_VERSION = FIRST_WITH_COLUMNS = 3
MOST_REPEATED_VALUES = 10**6
"""Past this many, format 1's copy of a model's config in every entry is too costly."""
SUFFIX = ".lock.json"

_FEWEST_BYTES_A_VALUE = len("1.0, ")
_TOO_LARGE = f"the lock would pass the limit of {MAX_READ >> 20} MB; split the file"


class Lock(NamedTuple):
    version: int
    ending: str
    """That of the config file, since exp.yaml and exp.json have the same lock path."""
    key: str | None
    """The part of the config file that was locked."""
    schedules: dict[str, Schedule]
    models: dict[str, Schedule]
    """The model that each schedule was built on, by that schedule's name."""
    packages: dict[str, dict[str, dict[str, str | None]]]


class _StoredEntry(Record):
    packages: dict[str, dict[str, str | None]]
    model: str | None


class _StoredLock(BaseModel):
    model_config = Record.model_config | {"extra": "forbid"}

    lock_version: int = Field(ge=1)
    ending: str
    key: str | None
    schedules: dict[str, _StoredEntry] = Field(min_length=1)
    models: dict[str, Record]


def is_lock(content: bytes, source: str) -> bool:
    return source.endswith(SUFFIX) or bool(re.match(rb'\s*\{\s*"lock_version"', content))


def dump_lock(
    built: Iterable[tuple[str, ScheduleConfig, Schedule]], ending: str, key: str | None
) -> bytes:
    """In format 1, which every release reads, unless the content needs a later one."""
    entries: dict[str, dict[str, Any]] = {}
    models: dict[str, dict[str, Any]] = {}
    repeats, room = [], MAX_READ
    for name, config, schedule in built:
        entry = entries[name] = {"packages": packages_of(config), "model": None}
        entry |= record_of(schedule)
        if (room := room - _FEWEST_BYTES_A_VALUE * len(schedule)) < 0:
            raise ConfigError(_TOO_LARGE)
        if (model := model_of(config)) is not None:
            entry["model"] = fingerprint = built_model(model).fingerprint
            if fingerprint not in models:
                models[fingerprint] = record_of(built_model(model))
            key_of_model = str(KINDS[config.kind].base_key)
            if entry["config"][key_of_model] == (shared := models[fingerprint]["config"]):
                entry["config"][key_of_model] = shared
                repeats.append((entry, key_of_model))
    repeated = sum(count_listed(entry["config"][own]) for entry, own in repeats[1:])
    if repeated > MOST_REPEATED_VALUES:
        for entry, own in repeats:
            entry["config"][own] = entry["model"]
    needed = [_version_of(record) for record in (*entries.values(), *models.values())]
    version = max(*needed, 2 if repeated > MOST_REPEATED_VALUES else 1)
    content = (
        f'{{\n  "lock_version": {version},\n'
        f'  "ending": {json.dumps(ending)},\n  "key": {json.dumps(key)},\n'
        f'  "schedules": {json_lines(entries, "  ")},\n  "models": {json_lines(models, "  ")}\n}}\n'
    ).encode()
    if len(content) > MAX_READ:
        raise ConfigError(_TOO_LARGE)
    return content


def _version_of(record: dict[str, Any]) -> int:
    if record.keys() - {*_StoredEntry.model_fields, *FIRST_FIELDS}:
        return FIRST_WITH_COLUMNS
    if KINDS[record["kind"]].has_steps:
        return 1
    return 2 if record.get("timesteps") is None else FIRST_WITH_COLUMNS


def parse_lock(content: bytes, source: str) -> Lock:
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise _damaged(source, str(error)) from None
    version = data.get("lock_version") if isinstance(data, dict) else None
    if isinstance(version, int) and (reason := why_too_new(version)):
        raise ConfigError.at(source, reason)
    try:
        stored = _StoredLock.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(source, f"{dotted(first['loc'])}: {first['msg']}") from None
    models = {name: _restore(each, name, source) for name, each in stored.models.items()}
    lock = Lock(stored.lock_version, stored.ending, stored.key, {}, {}, {})
    for name, entry in stored.schedules.items():
        if entry.model is not None:
            if entry.model not in models:
                raise _damaged(source, f"the model of {name} is missing")
            lock.models[name] = models[entry.model]
            if entry.config.get(own := str(KINDS[entry.kind].base_key)) == entry.model:
                entry.config[own] = stored.models[entry.model].config
        lock.schedules[name] = _restore(entry, name, source, lock.models.get(name))
        lock.packages[name] = entry.packages
    return lock


def why_too_new(version: int) -> str | None:
    if version <= LOCK_VERSION:
        return None
    return f"lock format {version} is newer than this release's {LOCK_VERSION}; upgrade schedreg"


def packages_of(part: Any) -> dict[str, dict[str, str | None]]:
    """The package and version behind each type and plugin's preset that a config uses."""
    packages = {part.type: origin_of(type(part))._asdict()} if isinstance(part, Config) else {}
    if isinstance(part, KeyRules):
        packages = {f"preset {each.name}": each.origin._asdict() for each in part.presets}
    if isinstance(part, BaseModel):
        part = {"model": None} | vars(part)  # stored locks list a model's type before the others
    members = part.values() if isinstance(part, dict) else part
    if isinstance(part, dict | tuple | list) and not set(map(type, members)) <= {int, float}:
        for member in members:
            packages |= packages_of(member)
    return packages


def _restore(record: Record, name: str, source: str, model: Schedule | None = None) -> Schedule:
    try:
        return record.restore(model)
    except ValueError as error:
        raise _damaged(source, f"{name}: {error}") from None


def _damaged(source: str, reason: str) -> ConfigError:
    hint = "restore it from version control, or write it again with `schedreg lock`"
    message = f"the lock file is damaged or truncated ({reason}); {hint}"
    return ConfigError.at(source, message)
