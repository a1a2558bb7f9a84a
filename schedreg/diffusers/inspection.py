"""What can be told of diffusers' live schedulers and pipelines, which have no common type."""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import pairwise
from types import CodeType
from typing import Any

from schedreg._importers.diffusers.classes import CLASSES, ClassRules
from schedreg._importers.toolkit import Data
from schedreg.errors import ConfigError, listing, shorten

Scheduler = Any
Pipe = Any


def known_base(cls: type) -> type[Scheduler]:
    """The class itself, or the base of a user's subclass, that has a row."""
    named = [each for each in cls.__mro__ if each.__name__ in CLASSES]
    own = next((each for each in cls.__mro__ if is_diffusers(each)), None)
    # One of diffusers' own that lacks a row must not pass for its base.
    if named and own in (None, *named):
        return own or named[0]
    hint = f"schedreg knows {listing(CLASSES, most=len(CLASSES))}, and their subclasses"
    raise ConfigError(f"{shorten(cls.__name__)!r} is not supported; {hint}")


def is_diffusers(defined: object) -> bool:
    return str(getattr(defined, "__module__", "")).startswith("diffusers.")


def rules_of(cls: type) -> ClassRules:
    return CLASSES[known_base(cls).__name__]


def live_config(config: Mapping[str, Any]) -> Data:
    """A config as its scheduler reads it: `config.key = value` sets only an attribute."""
    assigned = getattr(config, "__dict__", {})
    return {**config, **{key: value for key, value in assigned.items() if key[0] != "_"}}


@cache
def parameters_of(method: Callable[..., object]) -> Data:
    """A method's named parameters and their defaults, without `self`."""
    _, *parameters = inspect.signature(method).parameters.values()
    unnamed = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return {each.name: each.default for each in parameters if each.kind not in unnamed}


def declared_settings(cls: type[Scheduler]) -> Data:
    """What the constructor takes, with what a subclass passes on to its base."""
    own = parameters_of(cls.__init__)
    if takes_any_keyword(cls.__init__):
        return parameters_of(known_base(cls).__init__) | own
    return own


def own_settings(scheduler: Scheduler) -> Data:
    """Its config, without what other classes have left in it."""
    declared = declared_settings(type(scheduler))
    return {key: value for key, value in live_config(scheduler.config).items() if key in declared}


def is_pipeline(target: object) -> bool:
    return hasattr(target, "scheduler") or hasattr(type(target), "components")


def scheduler_of(pipe: Pipe) -> Scheduler:
    if (scheduler := getattr(pipe, "scheduler", None)) is None:
        hint = "load it, or pass the scheduler itself"
        raise ConfigError(f"this {type(pipe).__name__} has no `scheduler`; {hint}")
    return scheduler


def inner_pipelines(pipe: Pipe) -> dict[str, Pipe]:
    """The stages of a combined pipeline that share its scheduler."""
    return {
        name: part
        for name, part in vars(pipe).items()
        if getattr(part, "__dict__", {}).get("scheduler") is pipe.scheduler and callable(part)
    }


def is_modular(pipe: Pipe) -> bool:
    return hasattr(pipe, "update_components")


def call_parameters(pipe: Pipe) -> Data:
    """The options of its call and their defaults, with those that a subclass passes on."""
    named: Data = {}
    for cls in type(pipe).__mro__:
        if call := vars(cls).get("__call__"):
            named = parameters_of(call) | named
            if not takes_any_keyword(call):
                break
    return named


def takes_any_keyword(method: Callable[..., object]) -> bool:
    return bool(inspect.unwrap(method).__code__.co_flags & inspect.CO_VARKEYWORDS)


@cache
def words_in(cls: type) -> frozenset[object]:
    """The names and constants in a pipeline's methods. No signature says what it supports."""
    return frozenset(
        word
        for code in _code_of(cls)
        for each in (*code.co_names, *code.co_consts)
        for word in _spread(each)
    )


@cache
def output_types(cls: type) -> frozenset[object]:
    """The constants that a pipeline compares its `output_type` with."""
    readers = (
        code for code in _code_of(cls) if "output_type" in code.co_varnames + code.co_cellvars
    )
    return frozenset(
        word
        for code in readers
        for first, second in pairwise(dis.get_instructions(code))
        if "output_type" in _spread(first.argval) and second.opname == "LOAD_CONST"
        for word in _spread(second.argval)
    )


def _spread(constant: object) -> tuple[object, ...]:
    return tuple(constant) if isinstance(constant, tuple | frozenset) else (constant,)


def _code_of(cls: type) -> Iterator[CodeType]:
    members = (member for each in cls.__mro__ for member in vars(each).values())
    waiting = [inspect.unwrap(member).__code__ for member in members if inspect.isfunction(member)]
    while waiting:
        yield (code := waiting.pop())
        waiting += [each for each in code.co_consts if isinstance(each, CodeType)]
