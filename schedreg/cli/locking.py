"""The commands that write and check lock files."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from schedreg.cli.sources import build_all, read_source
from schedreg.cli.terminal import FINE, FOUND, count, progress, report, say, show
from schedreg.config import ScheduleConfig
from schedreg.errors import ConfigError, SchedregError
from schedreg.files.disk import read_file, write_file
from schedreg.files.drift import find_drift
from schedreg.files.experiment import source_of
from schedreg.files.lock import Lock, NewerLockError, dump_lock, is_lock, lock_path, parse_lock
from schedreg.files.reading import read_experiment
from schedreg.registry import DEFAULT_REGISTRY
from schedreg.schedule import Schedule


def check(arguments: Namespace) -> int:
    return _for_each_file(_check, arguments)


def lock(arguments: Namespace) -> int:
    return _for_each_file(_lock, arguments)


def _for_each_file(action: Callable[[str, str | None], int], arguments: Namespace) -> int:
    for conflict in DEFAULT_REGISTRY.catalogue.conflicts():
        say(f"warning: {conflict}")
    worst = FINE
    for file in arguments.words:
        try:
            status = action(file, arguments.key)
        except SchedregError as error:
            status = report(error)
        worst = max(worst, status)
    return worst


def _check(file: str, key: str | None) -> int:
    content, source = read_source(file)
    if is_lock(content, source):
        stored = parse_lock(content, source).schedules
        show(f"{source}: ok, a whole lock of {count(len(stored), 'schedule')}")
        return FINE
    locked = _existing_lock(file)
    built = _build(content, source, _key(key, locked, file))
    if locked is None:
        show(f"{source}: ok, {count(len(built), 'schedule')}, no lock")
        return FINE
    if drift := list(find_drift(locked, progress(built, "comparing"))):
        show("\n".join(f"{source}: {each}" for each in drift))
        say(f"If this is meant, run `schedreg lock {file}`.")
        return FOUND
    show(f"{source}: ok, {count(len(built), 'schedule')}, as locked")
    return FINE


def _lock(file: str, key: str | None) -> int:
    if file == "-":
        raise ConfigError("a lock is written beside its config; give a file, not standard input")
    content, source = read_source(file)
    if is_lock(content, source):
        raise ConfigError(f"{file} is a lock already; give the config that it was made from")
    try:
        locked = _existing_lock(file)
    except NewerLockError:
        raise
    except ConfigError:  # locking again is how a damaged lock is mended
        locked = None
    key = _key(key, locked, file)
    built, path = _build(content, source, key), lock_path(Path(file))
    write_file(path, dump_lock(progress(built, "locking"), Path(file).suffix, key))
    show(f"{path}: locked {count(len(built), 'schedule')}")
    return FINE


def _existing_lock(file: str) -> Lock | None:
    if file == "-" or not (path := lock_path(Path(file))).exists():
        return None
    return parse_lock(read_file(path), str(path))


def _key(given: str | None, locked: Lock | None, file: str) -> str | None:
    """A lock remembers its key, and is never compared with or replaced by another config's."""
    if locked is None:
        return given
    owner = Path(file).parent / (Path(file).stem + locked.ending)
    if owner != Path(file) and owner.exists():
        raise ConfigError(f"{lock_path(owner)} is the lock of {owner}; rename it or {file}")
    if given not in (None, locked.key):
        part = f"--key {locked.key}" if locked.key else "the whole file"
        mend = "a file has one lock, so drop --key or delete the lock"
        raise ConfigError(f"{lock_path(Path(file))} was made for {part}; {mend}")
    return locked.key


def _build(
    content: bytes, source: str, key: str | None
) -> list[tuple[str, ScheduleConfig, Schedule]]:
    experiment = read_experiment(content, source, DEFAULT_REGISTRY.catalogue.scope, key)
    return [
        (name, config, schedule)
        for name, schedule in build_all(experiment, list(experiment)).items()
        if isinstance(config := source_of(experiment, name), ScheduleConfig)
    ]
