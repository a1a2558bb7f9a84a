"""One call that tests a plugin's class the way that the built-ins are tested."""

import json
import math
import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast, get_args

import numpy as np

from schedreg._api.registry import Registry, catalogue_in
from schedreg._config.base import Config
from schedreg._config.inputs import clean
from schedreg._config.overrides import split_key, with_value
from schedreg._config.parsing import parse
from schedreg._config.roles import ScheduleConfig, TransformConfig, WeightingConfig
from schedreg._kinds import KINDS
from schedreg._numbers.targets import ErrorSpace
from schedreg.errors import ConfigError, PluginError, cause
from schedreg.schedule import Schedule

__all__ = ["PluginCheckError", "check_plugin"]

_STEP_COUNTS = (1, 2, 3, 10, 37, 100)
_HOSTS = {
    "beta": "linear",
    "sigma": "exponential",
    "flow": "flow_linear",
    "training": "train_uniform",
}
_TARGETS = get_args(ErrorSpace)


class PluginCheckError(PluginError, AssertionError):
    """A failed check. The message says what to fix."""


def check_plugin(
    cls: type[ScheduleConfig] | type[TransformConfig] | type[WeightingConfig],
    examples: Iterable[Mapping[str, Any] | Config] | None = None,
) -> None:
    """Check validation, the kind's rule, lengths, determinism, round trips and pickling.

    `examples` are parameters that must work, such as `[{"ratio": 0.8}]`; the default is the
    class's own defaults. Each is tried at several step counts, a transform on each of its kinds,
    and a weighting with each target. A `ConfigError` at some counts or targets is fine; the class
    need not be installed.
    """
    registry = Registry()
    try:
        registry.register(cast(type[Config], cls))
    except PluginError as error:
        raise PluginCheckError(str(error)) from None
    for example in list(examples or ()) or [{}]:
        given = dict(vars(example) if isinstance(example, Config) else example)
        parameters = clean(cls, given) | {"type": cls.type_name()}
        if issubclass(cls, ScheduleConfig):
            _check_example(registry, cls, parameters, prefix="")
        elif issubclass(cls, TransformConfig):
            for kind in sorted(cls.kinds):
                host = {"type": _HOSTS[kind], "transforms": [parameters]}
                _check_example(registry, cls, host, prefix="transforms.0.")
        else:
            host = {"type": "train_log_normal", "weighting": parameters}
            _check_example(registry, cls, host, prefix="weighting.")


def _check_example(
    registry: Registry, cls: type[Config], example: dict[str, Any], prefix: str
) -> None:
    has_steps = "steps" in catalogue_in(registry).find("schedule", example["type"]).model_fields
    configs = [example, *(example | {"steps": steps} for steps in _STEP_COUNTS if has_steps)]
    if issubclass(cls, WeightingConfig):
        configs = [example | {"target": target} for target in _TARGETS]
    built, refusal = [], None
    for config in configs:
        try:
            built.append((config, registry.build(config)))
        except ConfigError as error:
            refusal = error
            if config is example and "steps" in example:
                break
        except PluginError as error:
            hint = "fix the formula, or refuse such parameters with Field bounds or a validator"
            raise _failure(cls, config, f"{error}\nTo pass, {hint}") from error
    if not built:
        raise _failure(cls, example, f"it does not build; pass working `examples`.\n{refusal}")
    for config, schedule in built:
        _check_reproduction(registry, cls, config, schedule)
    _check_validation(registry, cls, *built[-1], prefix)


def _check_reproduction(
    registry: Registry, cls: type[Config], config: dict[str, Any], schedule: Schedule
) -> None:
    has_steps = KINDS[schedule.kind].has_steps
    with _check(cls, config, "two builds differ; use no randomness, clock or shared state"):
        unrounded = config | {"decimals": None} if has_steps else config
        _same(registry.build(unrounded), registry.build(unrounded))
    if not has_steps:
        hint = "compute each level or weight from its own input alone, and leave that unchanged"
        with _check(cls, config, f"a draw depends on the rest of its batch; {hint}"):
            _check_draws(schedule)
    hint = "hold only plain data in fields, and let validators accept their own output unchanged"
    with _check(cls, config, f"its `config` does not build it again through JSON; {hint}"):
        again = registry.loads(json.dumps(schedule.config))["schedule"]
        _same(again, schedule)
        _require(again.config == schedule.config, "the configs differ")
    typed = parse(ScheduleConfig, config, catalogue_in(registry))
    with _check(cls, config, "it is not hashable; use tuples for lists, and leave it frozen"):
        hash(typed)
    hint = "define the class at the top level of a module, with plain data in its fields"
    with _check(cls, config, f"it does not survive pickling; {hint}"):
        _same(registry.build(pickle.loads(pickle.dumps(typed))), schedule)


def _check_draws(noise: Any) -> None:
    u = np.array([0.7, 0.0, 0.01, 1.0, 0.4])
    batch, singles = noise.at(u), [noise.at([each]) for each in u]
    for member in ("values", "weights"):
        together, alone = getattr(batch, member), [getattr(each, member)[0] for each in singles]
        _require(bool(np.allclose(together, alone, 1e-6, 0)), f"the {member} differ")


def _check_validation(
    registry: Registry, cls: type[Config], config: dict[str, Any], schedule: Schedule, prefix: str
) -> None:
    resolved: Any = schedule.config
    for key in prefix.split(".")[:-1]:
        resolved = resolved[int(key) if key.isdigit() else key]
    numeric = [key for key, value in resolved.items() if type(value) in (int, float)]
    mistakes: list[tuple[str, Any]] = [("misspelt_key", 1)]
    mistakes += [(key, value) for key in numeric for value in (math.nan, math.inf, True, "text")]
    for key, value in mistakes:
        hint = "type each parameter as int or float, and keep the inherited model_config"
        with _check(cls, config, f"`{key}: {value}` must be a ConfigError; {hint}"):
            try:
                registry.build(with_value(config, split_key(prefix + key), value))
            except ConfigError:
                continue
            _require(False, "it was accepted")


@contextmanager
def _check(cls: type[Config], config: dict[str, Any], complaint: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _failure(cls, config, f"{complaint} ({cause(error)})") from error


def _same(a: Schedule, b: Schedule) -> None:
    _require(a.fingerprint == b.fingerprint, "the numbers differ")


def _require(condition: bool, complaint: str) -> None:
    if not condition:  # not `assert`, which -O removes
        raise AssertionError(complaint)


def _failure(cls: type[Config], config: dict[str, Any], complaint: str) -> PluginCheckError:
    return PluginCheckError(f"{cls.__name__} with {config}: {complaint}")
