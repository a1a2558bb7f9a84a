"""Turning Pydantic's errors into problems that each name a key and its hint."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from schedreg._config.inputs import Refused
from schedreg._text.spelling import canonical, why_no_number
from schedreg._text.synonyms import our_name
from schedreg.errors import (
    MOST_PROBLEMS_SHOWN,
    ConfigError,
    KeyPath,
    Problem,
    nearest,
    shorten,
    suggest,
)

_OTHER_NAMES_FOR_STEPS = frozenset(
    ("n", "t", "n_steps", "num_steps", "num_inference_steps", "num_train_timesteps", "timesteps")
)
_BOUNDS = {
    "greater_than": "must be above {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be below {lt}",
    "less_than_equal": "must be at most {le}",
}
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "tuple": "a list in square brackets",
    "list": "a list in square brackets",
}


def explain(error: ValidationError, cls: type[BaseModel], owner: str) -> ConfigError:
    """Restate `error`, which came from validating a `cls` that users know as `owner`."""
    details = error.errors(include_url=False)[: 2 * MOST_PROBLEMS_SHOWN]
    keys = [field.alias or name for name, field in cls.model_fields.items() if not field.exclude]
    meant = {
        detail["loc"]: _meant(detail["loc"][0], keys)
        for detail in details
        if detail["type"] == "extra_forbidden" and len(detail["loc"]) == 1
    }
    misspelt = {(key,) for key in meant.values()}
    holders = {detail["loc"][:-1] for detail in details}
    problems: list[Problem] = []
    for detail in details:
        path = detail["loc"]
        if path in meant:
            problems.append(Problem(_unknown_key(path, meant[path], owner, keys), path))
        elif detail["type"] == "missing":
            if path not in misspelt:
                problems.append(Problem(f"missing; {owner} needs `{path[-1]}`", path))
        elif not (detail["type"] == "too_short" and path in holders):  # short of its bad members
            problems.extend(_restate(detail))
    return ConfigError.of(problems)


def show(value: Any) -> str:
    """A short account of a value for a message."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int) and abs(value) > 10**30:
        return "a huge number"
    if isinstance(value, str | int | float):
        return shorten(repr(value))
    return "a mapping" if isinstance(value, dict) else f"a {type(value).__name__}"


def _meant(key: str | int, keys: list[str]) -> str | None:
    if canonical(key) in _OTHER_NAMES_FOR_STEPS and "steps" in keys:
        return "steps"
    return nearest(canonical(key), [*keys, "then"] if "transforms" in keys else keys)


def _unknown_key(path: KeyPath, meant: str | None, owner: str, keys: list[str]) -> str:
    if canonical(path[0]) == "sweep":
        return "a sweep belongs at the top of a schedule in a file; read that with schedreg.load"
    if canonical(path[0]) == "then" and "transforms" in keys:
        return "a typed config holds only `transforms`; give `then` to build, or in a file"
    if canonical(path[0]) == "use":
        return "`use` stands in place of `type`; keep one of them"
    hint = f"did you mean {meant}?" if meant else f"its keys are {', '.join(keys)}"
    if canonical(path[0]) == "timesteps" and "model" in keys:
        hint += " To list timesteps, use `type: explicit_sigmas` with `at_timesteps`"
    if canonical(path[0]) in ("height", "width", "resolution") and owner.startswith("flow"):
        hint = "a resolution_shift transform takes the image's size as seq_len, its token count"
    return f"unknown key for {owner}; {our_name(path[0]) or hint}"


def _restate(detail: ErrorDetails) -> Iterator[Problem]:
    raised = detail.get("ctx", {}).get("error")
    if isinstance(raised, ConfigError):
        yield from raised.under(*detail["loc"]).problems
    else:
        yield Problem(str(raised) if raised else _complaint(detail), detail["loc"])


def _complaint(detail: ErrorDetails) -> str:
    sort, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    if isinstance(given, Refused):
        return given.reason
    if sort in _BOUNDS:
        bounds = {name: str(bound).removesuffix(".0") for name, bound in context.items()}
        return f"{_BOUNDS[sort].format(**bounds)}, got {show(given)}"
    if sort == "literal_error":
        words = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{show(given)} is not allowed; {suggest(str(given), words)}"
    if expected := _EXPECTED.get(sort.partition("_")[0]):
        hint = why_no_number(given) if isinstance(given, str) else None
        return f"expected {expected}, got {show(given)}" + (f"; {hint}" if hint else "")
    return detail["msg"][:1].lower() + detail["msg"][1:]
