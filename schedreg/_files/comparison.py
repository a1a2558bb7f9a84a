"""How two schedules, or two sets of them, differ."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from schedreg._files.experiment import Experiment, Watch, each_of
from schedreg._numbers.kinds import BLOCK, levels_of
from schedreg._text.spelling import canonical, read_number
from schedreg.errors import ConfigError, listing, shorten
from schedreg.maths import Array, ramp
from schedreg.schedule import Schedule, stored_timesteps

Names = tuple[str | None, str | None]


class Pair(NamedTuple):
    """What was found about one schedule of each side. A side that has none has no name."""

    first: str | None
    second: str | None
    same: bool = False
    verdict: str = "different"
    numbers: tuple[str, ...] = ()
    """A line for each way in which the numbers differ."""
    parameters: tuple[str, ...] = ()
    """A line for each parameter that differs."""


@dataclass(frozen=True)
class Comparison:
    """The result of a comparison. `same` is the verdict, and `str()` the report."""

    pairs: tuple[Pair, ...]
    labels: tuple[str, str] = ("the first", "the second")

    @property
    def same(self) -> bool:
        return all(pair.same for pair in self.pairs)

    def __str__(self) -> str:
        return "\n".join(map(self._report, self.pairs))

    def _report(self, pair: Pair) -> str:
        a, b = pair.first, pair.second
        if a is None or b is None:
            return f"{a or b}: only in {self.labels[a is None]}"
        name = a if a == b else f"{a} -> {b}"
        return "\n  ".join([f"{name}: {pair.verdict}", *pair.parameters, *pair.numbers])


def compare(
    first: Experiment, second: Experiment, labels: tuple[str, str], watch: Watch = iter
) -> Comparison:
    def compare_named(names: Names) -> Pair:
        a, b = names
        if a is None or b is None:
            return Pair(a, b)
        return compare_pair(names, first._build_in_passing(a), second._build_in_passing(b))

    return Comparison(tuple(each_of(watch(_pairs(first, second, labels)), compare_named)), labels)


def compare_pair(names: Names, a: Schedule, b: Schedule) -> Pair:
    parameters = tuple(_changed_parameters(a, b))
    if a.fingerprint == b.fingerprint:
        return Pair(*names, True, f"the same numbers (fingerprint {a.fingerprint})", (), parameters)
    return Pair(*names, numbers=tuple(_differences(a, b)), parameters=parameters)


def match_names(ours: Collection[str], theirs: Collection[str], lone: bool = False) -> list[Names]:
    """Pair equal names, and then those that spell the same swept values in another way."""
    spare = {_meaning(name, lone): name for name in theirs if name not in ours}
    pairs: list[Names] = [
        (name, name if name in theirs else spare.pop(_meaning(name, lone), None)) for name in ours
    ]
    taken = {name for _, name in pairs}
    return [*pairs, *((None, name) for name in theirs if name not in taken)]


def _meaning(name: str, lone: bool) -> tuple[Any, ...]:
    entry, _, choices = name.partition("[")
    axes = sorted(re.split(r",(?=[\w.]+=)", choices.removesuffix("]")))
    words = map(read_number, re.split(r"([=,:{}\[\]])", ",".join(axes)))
    return lone or entry, *(canonical(word) if isinstance(word, str) else word for word in words)


def _pairs(first: Experiment, second: Experiment, labels: tuple[str, str]) -> list[Names]:
    """Experiments pair up by name. A single schedule meets its namesake, or the one of its kind."""
    if _is_single(first):
        return [(next(iter(first)), _partner(second, first, labels[1]))]
    if _is_single(second):
        return [(_partner(first, second, labels[0]), next(iter(second)))]
    return match_names(first, second, first._is_lone and second._is_lone)


def _is_single(experiment: Experiment) -> bool:
    return experiment._is_lone and len(experiment) == 1 and not experiment._is_swept


def _partner(own: Experiment, single: Experiment, label: str) -> str:
    (name,) = single
    if len(own) == 1 or name in own:
        return name if name in own else next(iter(own))
    alike = [each for each in own if own._kind_of(each) == single._kind_of(name)]
    if len(alike) != 1:
        raise ConfigError(f"{label} holds {listing(own)}; pick one as {label}:NAME")
    return alike[0]


def _changed_parameters(a: Schedule, b: Schedule) -> Iterator[str]:
    """One that only a side has reads as `-` on the other."""
    ours, theirs = _flatten(a.config), _flatten(b.config)
    for key in ours | theirs:
        if ours.get(key) != theirs.get(key):
            old, new = (_text(side[key]) if key in side else "-" for side in (ours, theirs))
            yield f"{key}: {old} -> {new}"


def _differences(a: Schedule, b: Schedule) -> Iterator[str]:
    if a.kind != b.kind or a.steps != b.steps:
        yield f"shape: {a.steps} {a.kind} steps -> {b.steps} {b.kind} steps"
    else:
        yield from _largest("values", a.values, b.values)
        ours, theirs = stored_timesteps(a), stored_timesteps(b)
        if ours is not None and theirs is not None:
            yield from _largest("timesteps", ours, theirs)
        elif ours is not theirs:
            yield f"timesteps: only the {'second' if ours is None else 'first'} has them"
    yield from _log_snr_differences(_noisiest_first(a), _noisiest_first(b))


def _largest(view: str, a: Array, b: Array) -> Iterator[str]:
    gaps = np.abs(a - b)
    if gaps.any():
        at = int(gaps.argmax())
        yield f"{view}: {np.count_nonzero(gaps)} of {len(a)} differ, by up to {gaps[at]:.3g}"
        yield f"  at index {at}: {a.item(at)} -> {b.item(at)}"


def _log_snr_differences(a: Array, b: Array) -> Iterator[str]:
    """Compare at equal progress from noisiest to cleanest, which suits any kinds and lengths."""
    if (a[0] == -np.inf) != (b[0] == -np.inf):
        yield f"log-SNR: only the {'first' if a[0] == -np.inf else 'second'} reaches zero SNR"
    gap, progress = max([*_widest_gaps(a, b), *_widest_gaps(b, a)], key=lambda found: found[0])
    yield f"log-SNR: differs by up to {gap:.3g}, {progress:.0%} of the way from noisiest"
    yield f"  range: {a[0]:.4g} to {a[-1]:.4g} -> {b[0]:.4g} to {b[-1]:.4g}"


def _widest_gaps(own: Array, other: Array) -> Iterator[tuple[float, float]]:
    """For each block of `own`, its widest finite gap to the other curve, and the progress there."""
    grid, last = ramp(len(other)), max(len(own) - 1, 1)
    for start in range(0, len(own), BLOCK):
        block = own[start : start + BLOCK]
        progress = np.arange(start, start + len(block)) / last
        with np.errstate(invalid="ignore"):
            gaps = np.abs(block - np.interp(progress, grid, other))
        gaps[~np.isfinite(gaps)] = 0
        yield gaps.max(), progress[gaps.argmax()]


def _noisiest_first(schedule: Schedule) -> Array:
    log_snr = levels_of(schedule.log_snr, schedule.kind)
    return log_snr[::-1].copy() if schedule.kind == "beta" else log_snr


def _flatten(data: Any, prefix: str = "") -> dict[str, Any]:
    if isinstance(data, list) and all(isinstance(item, dict) for item in data):
        data = dict(enumerate(data))
    if not isinstance(data, dict):
        return {prefix.removesuffix("."): data}
    nested = (_flatten(value, f"{prefix}{key}.") for key, value in data.items())
    return {key: value for members in nested for key, value in members.items()}


def _text(value: Any) -> str:
    value = value[:30] if isinstance(value, list) else value
    return shorten(value if isinstance(value, str) else json.dumps(value), 30)
