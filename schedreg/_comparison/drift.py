"""What has changed between a lock and the schedules that its file gives now."""

from collections.abc import Iterator

from schedreg._comparison.pairs import Comparison, Names, Pair, compare_pair, match_names
from schedreg._config.evaluation import evaluate
from schedreg._config.kind_bases import built_model, model_of
from schedreg._config.roles import ScheduleConfig
from schedreg._discovery.origins import Origin
from schedreg._experiments.experiment import Experiment, Watch, build_in_passing, each_of, source_of
from schedreg._kinds import KINDS
from schedreg._stored.lock_format import FIRST_WITH_COLUMNS, Lock, packages_of
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule, could_be


def compare_with_lock(lock: Lock, experiment: Experiment, watch: Watch = iter) -> Comparison:
    """The lock is the first side. Numbers that another machine could have got are the same."""

    def compare_named(names: Names) -> Pair:
        then, now = names
        if now is None:
            return Pair(*names)
        config, schedule = source_of(experiment, now), build_in_passing(experiment, now)
        if then is None:
            return Pair(*names)
        if not isinstance(config, ScheduleConfig):  # a stored result, beside its config's lock
            return compare_pair(names, lock.schedules[then], schedule)
        if _agrees(config, schedule, lock.schedules[then], lock.models.get(then)):
            return Pair(*names, same=True)
        if _holds_all_it_can(lock, lock.schedules[then], schedule):
            return Pair(*names, same=True)
        pair = compare_pair(names, lock.schedules[then], schedule)
        return pair._replace(parameters=(*pair.parameters, *_changed_packages(lock, then, config)))

    pairs = [(then, now) for now, then in match_names(experiment, lock.schedules)]
    return Comparison(tuple(each_of(watch(pairs), compare_named)))


def describe_drift(comparison: Comparison, source: str) -> str:
    return "\n".join(f"{source}: {_report(pair)}" for pair in comparison.pairs if not pair.same)


def _report(pair: Pair) -> str:
    if pair.first is None:
        return f"{pair.second}: added, and not in the lock"
    if pair.second is None:
        return f"{pair.first}: removed, but still in the lock"
    return "\n  ".join([f"{pair.second}: changed", *pair.numbers, *pair.parameters])


def _agrees(
    config: ScheduleConfig, schedule: Schedule, locked: Schedule, locked_model: Schedule | None
) -> bool:
    """Whether another machine could have got `locked` from the same formulas."""
    if schedule.fingerprint == locked.fingerprint:
        return True
    if (schedule.kind, schedule.decimals) != (locked.kind, locked.decimals):
        return False
    kind = KINDS[config.kind]
    changes: dict[str, object] = {"decimals": None} if kind.has_steps else {}
    model = model_of(config)
    if isinstance(model, ScheduleConfig) and locked_model is not None:
        # One beta rounded the other way moves every level built on it by far more than a bit.
        if not _agrees(model, built_model(model), locked_model, None):
            return False
        changes[str(kind.base_key)] = locked_model
    try:
        return could_be(locked, evaluate(config.model_copy(update=changes)))
    except ConfigError:
        return False


def _holds_all_it_can(lock: Lock, locked: Schedule, schedule: Schedule) -> bool:
    """Whether the only news is a column that the lock's format had no room for."""
    is_older = lock.version < FIRST_WITH_COLUMNS and locked.config == schedule.config
    is_alike = locked.tolist() == schedule.tolist() and locked.kind == schedule.kind
    return is_older and is_alike and not locked.columns and not schedule.has_timesteps


def _changed_packages(lock: Lock, name: str, config: ScheduleConfig) -> Iterator[str]:
    for type_name, now in packages_of(config).items():
        if (then := lock.packages[name].get(type_name, now)) != now:
            old, new = (Origin(str(p.get("package")), p.get("version")) for p in (then, now))
            yield f"{type_name} came from {old}, and now comes from {new}"
