"""The commands that write and check lock files."""

import os
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from schedreg._config.roles import DEFAULT_SCOPE, ScheduleConfig
from schedreg._files.drift import compare_with_lock, describe_drift
from schedreg._files.experiment import each_of, source_of
from schedreg._files.lock_files import key_to_lock, lock_path, orphaned_locks, read_lock, write_lock
from schedreg._files.lock_format import dump_lock, is_lock, parse_lock
from schedreg._files.reading import read_experiment
from schedreg.cli.sources import expand_patterns, read_source
from schedreg.cli.terminal import FINE, FOUND, count, progress, report, say, show
from schedreg.errors import ConfigError, SchedregError, listing
from schedreg.schedule import Schedule


def check(arguments: Namespace) -> int:
    orphans = cache(lambda folder: [str(path) for path in orphaned_locks(folder)])
    return _for_each_file(partial(_check, arguments=arguments, orphans=orphans), arguments)


def lock(arguments: Namespace) -> int:
    for word in expand_patterns(arguments.words):  # before any lock is written
        if word == "-":
            raise ConfigError("a lock is written beside its config; give a file's name")
        if "=" in word and not os.path.exists(word):
            raise ConfigError(f"{word}: a lock records the file as it is; make this change there")
        if not os.path.isfile(word):
            read_source(word)  # says why it cannot be read
    return _for_each_file(partial(_lock, key=arguments.key), arguments)


def _for_each_file(action: Callable[[str], int], arguments: Namespace) -> int:
    for conflict in DEFAULT_SCOPE.catalogue.conflicts():
        say(f"warning: {conflict}")
    worst = FINE
    for file in expand_patterns(arguments.words):
        try:
            status = action(file)
        except SchedregError as error:
            status = report(error)
        worst = max(worst, status)
    return worst


def _check(file: str, arguments: Namespace, orphans: Callable[[Path], list[str]]) -> int:
    content, source = read_source(file)
    if is_lock(content, source):
        stored = parse_lock(content, source).schedules
        show(f"{source}: ok, a whole lock of {count(len(stored), 'schedule')}")
        return FINE
    locked = None if file == "-" else read_lock(Path(file), arguments.key)
    experiment = read_experiment(
        content, source, DEFAULT_SCOPE, locked.key if locked else arguments.key
    )
    watch, schedules = partial(progress, activity="building"), count(len(experiment), "schedule")
    if locked is None:
        deque(each_of(watch(experiment), experiment._build_in_passing), maxlen=0)
        if file != "-" and (strays := orphans(Path(file).parent)):
            mend = f"if it is this file's, rename it {lock_path(Path(file))}, or else delete it"
            show(f"{source}: no lock, but {listing(strays)} belongs to no config file; {mend}")
            return FOUND
        if arguments.locked:
            show(f"{source}: no lock; run `schedreg lock {file}`")
            return FOUND
        show(f"{source}: ok, {schedules}, no lock")
        return FINE
    if not (comparison := compare_with_lock(locked, experiment, watch)).same:
        show(describe_drift(comparison, source))
        say(f"If this is meant, run `schedreg lock {file}`.")
        return FOUND
    show(f"{source}: ok, {schedules}, as locked")
    return FINE


def _lock(file: str, key: str | None) -> int:
    content, source = read_source(file)
    if is_lock(content, source):
        raise ConfigError(f"{file} is a lock already; give the config that it was made from")
    path = Path(file)
    key = key_to_lock(path, key)
    experiment = read_experiment(content, source, DEFAULT_SCOPE, key)

    def build(name: str) -> tuple[str, ScheduleConfig, Schedule]:
        config = source_of(experiment, name)
        assert isinstance(config, ScheduleConfig)
        return name, config, experiment._build_in_passing(name)

    write_lock(path, dump_lock(each_of(progress(experiment, "locking"), build), path.suffix, key))
    show(f"{lock_path(path)}: locked {count(len(experiment), 'schedule')}")
    return FINE
