"""How two schedules differ."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from schedreg.errors import shorten
from schedreg.kinds import levels_of
from schedreg.maths import Array, ramp
from schedreg.schedule import Schedule, stored_timesteps


def same_numbers(a: Schedule, b: Schedule) -> bool:
    return a.fingerprint == b.fingerprint


def changed_parameters(a: Schedule, b: Schedule) -> Iterator[str]:
    """A line for each parameter that differs. One that only a side has reads as `-` there."""
    ours, theirs = _flatten(a.config), _flatten(b.config)
    for key in ours | theirs:
        if ours.get(key) != theirs.get(key):
            old, new = (_text(side[key]) if key in side else "-" for side in (ours, theirs))
            yield f"{key}: {old} -> {new}"


def differences(a: Schedule, b: Schedule) -> Iterator[str]:
    """A line for each way in which the numbers differ, with the largest difference."""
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
    progress = np.append(ramp(len(a)), ramp(len(b)))
    with np.errstate(invalid="ignore"):
        gaps = np.abs(np.interp(progress, ramp(len(a)), a) - np.interp(progress, ramp(len(b)), b))
    gaps[~np.isfinite(gaps)] = 0
    at = int(gaps.argmax())
    yield f"log-SNR: differs by up to {gaps[at]:.3g}, {progress[at]:.0%} of the way from noisiest"
    yield f"  range: {a[0]:.4g} to {a[-1]:.4g} -> {b[0]:.4g} to {b[-1]:.4g}"


def _noisiest_first(schedule: Schedule) -> Array:
    log_snr = levels_of(schedule.log_snr, schedule.kind)
    return log_snr[::-1] if schedule.kind == "beta" else log_snr


def _flatten(data: Any, prefix: str = "") -> dict[str, Any]:
    if isinstance(data, list) and all(isinstance(item, dict) for item in data):
        data = dict(enumerate(data))
    if not isinstance(data, dict):
        return {prefix.removesuffix("."): data}
    nested = (_flatten(value, f"{prefix}{key}.") for key, value in data.items())
    return {key: value for members in nested for key, value in members.items()}


def _text(value: Any) -> str:
    return shorten(value if isinstance(value, str) else json.dumps(value), 30)
