"""How two schedules, or two sets of them, differ."""

import json
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from schedreg._config.evaluation import evaluate
from schedreg._config.messages import show
from schedreg._config.parsing import parse
from schedreg._config.roles import DEFAULT_CATALOGUE, ScheduleConfig
from schedreg._experiments.experiment import (
    Experiment,
    Watch,
    build_in_passing,
    each_of,
    is_lone,
    is_single,
    kind_in,
    source_of,
)
from schedreg._kinds import KINDS
from schedreg._kinds.kind import BLOCK, Kind
from schedreg._numbers.columns import STEP_WEIGHTS, TIMESTEPS
from schedreg._stored.arrays import Numbers
from schedreg._text.spelling import canonical, read_number, view_name
from schedreg.errors import ConfigError, listing, shorten
from schedreg.maths import Array, ramp
from schedreg.schedule import Schedule, numbers_of, traits_of, view_of

Names = tuple[str | None, str | None]

_FLOAT32_ARITHMETIC = 1e-5  # a product of 1,000 float32 numbers is about this exact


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

    def __bool__(self) -> bool:
        raise TypeError("a diff could be true for either verdict; read its `same`")

    def __str__(self) -> str:
        return "\n".join(map(self._report, self.pairs))

    def _report(self, pair: Pair) -> str:
        a, b = pair.first, pair.second
        if a is None or b is None:
            return f"{a or b}: only in {self.labels[a is None]}"
        name = a if a == b else f"{a} -> {b}"
        return "\n  ".join([f"{name}: {pair.verdict}", *pair.parameters, *pair.numbers])


def compare(
    first: Experiment,
    second: Experiment,
    labels: tuple[str, str],
    rtol: float = 0,
    view: str | None = None,
    watch: Watch = iter,
) -> Comparison:
    if isinstance(rtol, bool) or not (isinstance(rtol, Real) and 0 <= rtol < 1):
        raise ConfigError(f"must be a number from 0 to below 1, got {show(rtol)}", "rtol")
    view = view and view_name(view)

    def compare_named(names: Names) -> Pair:
        a, b = names
        if a is None or b is None:
            return Pair(a, b)
        ours = _operand(first, a, kind_in(second, b), view)
        theirs = _operand(second, b, kind_in(first, a), view)
        if view is None and isinstance(ours, Schedule) and isinstance(theirs, Schedule):
            listed = [isinstance(source_of(*side), Numbers) for side in ((first, a), (second, b))]
            return compare_pair(names, ours, theirs, rtol, listed)
        return _compare_view(names, ours, theirs, rtol, view or "values")

    return Comparison(tuple(each_of(watch(_pairs(first, second, labels)), compare_named)), labels)


def compare_pair(
    names: Names, a: Schedule, b: Schedule, rtol: float = 0, listed: Sequence[bool] = (False, False)
) -> Pair:
    """A side that is only `listed` numbers has no parameters, and may lack most columns."""
    parameters = () if any(listed) else tuple(_changes(_flatten(a.config), _flatten(b.config)))
    if a.fingerprint == b.fingerprint:
        return Pair(*names, True, f"the same numbers (fingerprint {a.fingerprint})", (), parameters)
    if a.kind != b.kind or a.steps != b.steps:
        found, gap = [f"shape: {a.steps} {a.kind} steps -> {b.steps} {b.kind} steps"], 0.0
        has_other_levels = True
    else:
        ours, theirs = numbers_of(a), numbers_of(b)
        found, gap = _gaps({key: (ours[key], theirs[key]) for key in ours if key in theirs}, rtol)
        for key in sorted(ours.keys() ^ theirs.keys()):
            if key == STEP_WEIGHTS or not listed[key in ours]:
                found.append(f"{key}: only the {'first' if key in ours else 'second'} has them")
        found += _changes(traits_of(a), traits_of(b))
        has_other_levels = not np.array_equal(a.log_snr, b.log_snr)
    if not found:
        return Pair(*names, True, _same(gap), (), parameters)
    if has_other_levels:
        found += _log_snr_differences(_noisiest_first(a), _noisiest_first(b))
    news = tuple(line for line in parameters if line not in found)
    return Pair(*names, numbers=tuple(found), parameters=news)


def _operand(own: Experiment, name: str, kind: Kind | None, view: str | None) -> Schedule | Array:
    """Bare numbers are read as the view, or take the other side's kind if theirs is unclear."""
    source = source_of(own, name)
    if not isinstance(source, Numbers):
        return build_in_passing(own, name)
    if view == "values" or (view and source.is_bare and not source.kind):
        return source.values
    if not (view or source.kind) and kind and not KINDS[kind].has_steps:
        hint = "compare with its JSON or NPZ output, or give --view values for the levels alone"
        raise ConfigError.at(source.source, f"bare numbers cannot be a {kind} schedule; {hint}")
    config = source.config(kind)
    try:
        return evaluate(parse(ScheduleConfig, config, DEFAULT_CATALOGUE))
    except ConfigError as error:
        raise ConfigError.at(source.source, f"as {config['type']}: {error}") from None


def _compare_view(
    names: Names, a: Schedule | Array, b: Schedule | Array, rtol: float, view: str
) -> Pair:
    ours, theirs = _in_view(a, b, view), _in_view(b, a, view)
    found, gap = _gaps({view: (ours, theirs)}, rtol)
    return Pair(*names, numbers=tuple(found)) if found else Pair(*names, True, _same(gap, view))


def _in_view(own: Schedule | Array, other: Schedule | Array, view: str) -> Array:
    if not isinstance(own, Schedule):
        return own
    is_listed_without_the_final_zero = isinstance(other, np.ndarray) and len(other) == own.steps
    return view_of(own, view)[: own.steps if is_listed_without_the_final_zero else None]


def _same(gap: float, what: str = "numbers") -> str:
    return f"the same {what}" + (f", to within {gap:.2g} (relative)" if gap else "")


def _gaps(columns: Mapping[str, tuple[Array, Array]], rtol: float) -> tuple[list[str], float]:
    """Lines on each column that differs by more than `rtol`, and the largest relative gap."""
    lines, widest = [], 0.0
    for name, (a, b) in columns.items():
        if a.shape != b.shape:
            lines.append(f"{name}: {a.size} numbers -> {b.size}")
            widest = math.inf
            continue
        unequal = np.flatnonzero(a != b)
        x, y = a.ravel()[unequal], b.ravel()[unequal]
        least_size = 1.0 if name == TIMESTEPS else 0.0  # a timestep near 0 is no finer than others
        sizes = np.maximum(np.abs(x), np.abs(y)).clip(min=least_size)
        with np.errstate(invalid="ignore"):
            gaps = np.abs(x - y)
            shares = gaps / sizes
        shares[np.isnan(shares)] = np.inf
        widest = max(widest, shares.max(initial=0))
        if count := np.count_nonzero(shares > rtol):
            at = int(np.where(shares > rtol, gaps, 0).argmax())
            lines.append(f"{name}: {count} of {a.size} differ, by up to {gaps[at]:.3g}")
            lines.append(f"  at index {unequal[at] // a[0].size}: {x.item(at)} -> {y.item(at)}")
    if lines and all(_is_float32_noise(a, b, widest) for a, b in columns.values()):
        enough = 10.0 ** math.ceil(math.log10(widest))
        lines.append(f"the difference is only float32's precision; an rtol of {enough:g} allows it")
    return lines, widest


def _is_float32_noise(a: Array, b: Array, gap: float) -> bool:
    """Whether one side is the other in float32: cast at the end, or computed in it throughout."""
    if gap > _FLOAT32_ARITHMETIC:
        return False
    with np.errstate(over="ignore"):
        x, y = a.astype(np.float32), b.astype(np.float32)
    return any(np.array_equal(*pair) for pair in ((x, y), (x, a), (y, b)))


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
    if is_single(first):
        return [(next(iter(first)), _partner(second, first, labels[1]))]
    if is_single(second):
        return [(_partner(first, second, labels[0]), next(iter(second)))]
    return match_names(first, second, is_lone(first) and is_lone(second))


def _partner(own: Experiment, single: Experiment, label: str) -> str:
    (name,) = single
    if len(own) == 1 or name in own:
        return name if name in own else next(iter(own))
    alike = [each for each in own if kind_in(own, each) == kind_in(single, name)]
    if len(alike) != 1:
        raise ConfigError(f"{label} holds {listing(own)}; pick one as {label}:NAME")
    return alike[0]


def _changes(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Iterator[str]:
    """A key that only one side has reads as `-` on the other."""
    for key in {**ours, **theirs}:
        if ours.get(key) != theirs.get(key):
            old, new = (_text(side[key]) if key in side else "-" for side in (ours, theirs))
            yield f"{key}: {old} -> {new}"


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
    kind = KINDS[schedule.kind]
    log_snr = kind.levels_of(schedule.log_snr)
    return log_snr if kind.has_final_zero else log_snr[::-1].copy()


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
