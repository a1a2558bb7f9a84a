"""The commands that write and check lock files."""

import os
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from schedreg._api.resolver import Resolver
from schedreg._comparison.drift import describe_drift
from schedreg._config.roles import DEFAULT_CATALOGUE, ScheduleConfig
from schedreg._experiments.experiment import build_in_passing, each_of, source_of
from schedreg._stored.disk import read_file
from schedreg._stored.lock_files import key_to_lock, lock_path, orphaned_locks, write_lock
from schedreg._stored.lock_format import dump_lock
from schedreg._text.addresses import split_entry
from schedreg.cli.sources import expand_patterns, standard_input
from schedreg.cli.terminal import FINE, FOUND, count, progress, report, say, show
from schedreg.errors import ConfigError, SchedregError, listing
from schedreg.schedule import Schedule


def check(arguments: Namespace) -> int:
    orphans = cache(lambda folder: [str(path) for path in orphaned_locks(folder)])
    return _for_each_file(
        partial(_check, Resolver(DEFAULT_CATALOGUE), arguments, orphans), arguments
    )


def lock(arguments: Namespace) -> int:
    resolver = Resolver(DEFAULT_CATALOGUE)
    for word in expand_patterns(arguments.words):  # before any lock is written
        if "=" in word and not os.path.exists(split_entry(word)[0]):
            raise ConfigError(f"{word}: a lock records the file as it is; make this change there")
        if word == "-" or (place := resolver.place(word)).named or place.entry:
            hint = "give a file, which may `use` this"
            raise ConfigError(f"{word}: a lock is of a whole file, and lies beside it; {hint}")
        if not place.is_file:
            read_file(word)  # says why it cannot be read
    return _for_each_file(partial(_lock, resolver, arguments.key), arguments)


def _for_each_file(action: Callable[[str], int], arguments: Namespace) -> int:
    for conflict in DEFAULT_CATALOGUE.conflicts():
        say(f"warning: {conflict}")
    worst = FINE
    for file in expand_patterns(arguments.words):
        try:
            status = action(file)
        except SchedregError as error:
            status = report(error)
        worst = max(worst, status)
    return worst


def _check(
    resolver: Resolver, arguments: Namespace, orphans: Callable[[Path], list[str]], word: str
) -> int:
    watch, file = partial(progress, activity="building"), None
    if word == "-":
        word, comparison = "<stdin>", None
        experiment = resolver.open(standard_input(), arguments.key)
    else:
        place = resolver.place(word)
        experiment, comparison = resolver.open_locked(place, arguments.key, watch=watch)
        file = Path(place.location) if place.is_file else None
    schedules = count(len(experiment), "schedule")
    if comparison is None:
        deque(each_of(watch(experiment), partial(build_in_passing, experiment)), maxlen=0)
        if file and (strays := orphans(file.parent)):
            hint = f"if it is this file's, rename it {lock_path(file)}, or else delete it"
            show(f"{word}: no lock, but {listing(strays)} belongs to no config file; {hint}")
            return FOUND
        if arguments.locked:
            show(f"{word}: no lock; run `schedreg lock {file or 'FILE'}`")
            return FOUND
        show(f"{word}: ok, {schedules}, no lock")
    elif not comparison.same:
        show(describe_drift(comparison, word))
        say(f"If this is meant, run `schedreg lock {file}`.")
        return FOUND
    else:
        verdict = f"{schedules}, as locked" if comparison.pairs else f"a whole lock of {schedules}"
        show(f"{word}: ok, {verdict}")
    return FINE


def _lock(resolver: Resolver, key: str | None, file: str) -> int:
    path = Path(file)
    key = key_to_lock(path, key)
    experiment = resolver.open(path, key)

    def build(name: str) -> tuple[str, ScheduleConfig, Schedule]:
        if not isinstance(config := source_of(experiment, name), ScheduleConfig):
            hint = "give the config that it was made from"
            raise ConfigError(f"{file} is a lock or a result already; {hint}")
        return name, config, build_in_passing(experiment, name)

    write_lock(path, dump_lock(each_of(progress(experiment, "locking"), build), path.suffix, key))
    show(f"{lock_path(path)}: locked {count(len(experiment), 'schedule')}")
    return FINE
