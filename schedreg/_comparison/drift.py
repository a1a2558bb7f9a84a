"""What has changed between a lock and the schedules that its file gives now."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from schedreg._comparison.pairs import Comparison, Names, Pair, compare_pair, match_names
from schedreg._config.evaluation import TIMESTEP_PLACES, evaluate
from schedreg._config.kind_bases import MODEL_KEYS, built_model, model_of
from schedreg._config.roles import ScheduleConfig
from schedreg._discovery.origins import Origin
from schedreg._experiments.experiment import Experiment, Watch, each_of, source_of
from schedreg._stored.lock_format import Lock, packages_of
from schedreg.errors import ConfigError
from schedreg.maths import Array
from schedreg.schedule import Schedule, stored_timesteps

# How far two machines' unrounded numbers may lie apart: a last bit of exp, log or pow, as
# magnified by the formulas. Betas and timesteps come from differences, so they need a floor.
RELATIVE_NOISE = 1e-11
BETA_NOISE = 1e-14
TIMESTEP_NOISE = 1e-9


def compare_with_lock(lock: Lock, experiment: Experiment, watch: Watch = iter) -> Comparison:
    """The lock is the first side. Numbers that another machine could have got are the same."""

    def compare_named(names: Names) -> Pair:
        then, now = names
        if now is None:
            return Pair(*names)
        config, schedule = source_of(experiment, now), experiment._build_in_passing(now)
        if then is None:
            return Pair(*names)
        if not isinstance(config, ScheduleConfig):  # a stored result, beside its config's lock
            return compare_pair(names, lock.schedules[then], schedule)
        if _agrees(config, schedule, lock.schedules[then], lock.models.get(then)):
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
    if _shape(schedule) != _shape(locked):
        return False
    is_training = config.kind == "training"
    changes: dict[str, object] = {} if is_training else {"decimals": None}
    model = model_of(config)
    if isinstance(model, ScheduleConfig) and locked_model is not None:
        # One beta rounded the other way moves every level built on it by far more than a bit.
        if not _agrees(model, built_model(model), locked_model, None):
            return False
        changes[MODEL_KEYS[config.kind]] = locked_model
    try:
        exact = evaluate(config.model_copy(update=changes))
    except ConfigError:
        return False
    if is_training:
        return bool(cast(Any, locked)._agrees_with(exact))
    places, floor = locked.decimals, BETA_NOISE if locked.kind == "beta" else 0.0
    if not _rounds_to(exact.values, locked.values, places, floor):
        return False
    now, then = stored_timesteps(exact), stored_timesteps(locked)
    places = None if places is None else TIMESTEP_PLACES
    return now is None or then is None or _rounds_to(now, then, places, TIMESTEP_NOISE)


def _shape(schedule: Schedule) -> tuple[object, ...]:
    return schedule.kind, len(schedule), schedule.decimals, schedule.has_timesteps


def _rounds_to(exact: Array, rounded: Array, places: int | None, floor: float) -> bool:
    half_unit = 0.0 if places is None else 0.5 * 10.0**-places
    return bool(np.allclose(rounded, exact, rtol=RELATIVE_NOISE, atol=half_unit + floor))


def _changed_packages(lock: Lock, name: str, config: ScheduleConfig) -> Iterator[str]:
    for type_name, now in packages_of(config).items():
        if (then := lock.packages[name].get(type_name, now)) != now:
            old, new = (Origin(str(p.get("package")), p.get("version")) for p in (then, now))
            yield f"{type_name} came from {old}, and now comes from {new}"
