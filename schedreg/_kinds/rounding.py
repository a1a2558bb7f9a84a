"""Rounding that equals Python's `round`, and the choice of places for `decimals: auto`."""

import math

import numpy as np

from schedreg._kinds.kind import BLOCK, ScheduleKind
from schedreg.maths import Array

USUAL_PLACES = 10
SIGNIFICANT_DIGITS = 7
LARGEST_MOVE = 0.025
"""The share of a value by which `auto` may move it."""

_EXACT_POWERS_OF_TEN = [np.array(float(10**places)) for places in range(23)]  # faster than floats
_NO_FRACTION_FROM = [2.0**52 / 10**places for places in range(23)]
_WINDOW = 16


def round_exactly(values: Array, places: int, largest: float) -> Array:
    """`round(x, places)` for each x, all of which lie between 0 and `largest`.

    Scaling by an exact power of ten can land on a half but never cross one. So `rint` is right
    except on halves and where no fraction is left, and those few go to `round` itself.
    """
    if len(values) > BLOCK:
        whole = np.empty_like(values)
        for start in range(0, len(values), BLOCK):
            block = slice(start, start + BLOCK)
            whole[block] = round_exactly(values[block], places, largest)
        return whole
    if places >= len(_EXACT_POWERS_OF_TEN):
        return np.array([round(value, places) for value in values.tolist()])
    scale, no_fraction = _EXACT_POWERS_OF_TEN[places], _NO_FRACTION_FROM[places]
    distance = values * scale
    rounded: Array = np.rint(distance)
    distance -= rounded
    np.abs(distance, distance)
    rounded /= scale
    if largest >= no_fraction or distance.item(distance.argmax()) == 0.5:
        # Far past that point, the last place is finer than the float and changes nothing.
        unchanged = values >= 4 * no_fraction
        rounded[unchanged] = values[unchanged]
        doubtful = ~unchanged & ((distance == 0.5) | (values >= no_fraction))
        rounded[doubtful] = [round(value, places) for value in values[doubtful].tolist()]
    return rounded


def round_schedule(
    values: Array, kind: ScheduleKind, places: int, margin: float
) -> tuple[Array, bool]:
    """Round a schedule with that `margin`, and tell whether it still obeys its rule."""
    rounded = round_exactly(values, places, values.item(0) if kind.has_final_zero else kind.highest)
    if margin * 0.99 > 10.0**-places:  # no value moves by more than half a unit
        return rounded, True
    gained_zero_snr = kind.is_model and kind.gains_zero_snr(values, rounded)
    return rounded, kind.margin(rounded) > 0 and not gained_zero_snr


def round_automatically(
    values: Array, kind: ScheduleKind, declared: int | None, margin: float
) -> tuple[Array, int]:
    """Round to the usual places, or to the fewest more that keep the rule and move little."""
    smallest = _smallest(values, kind)
    places = _usual_places(smallest) if declared is None else declared
    if margin < 10.0**-places:
        places = max(places, _fewest_possible(values, kind))
    while True:
        rounded, sound = round_schedule(values, kind, places, margin)
        half_unit = 0.5 * 10.0**-places
        if sound and (half_unit <= LARGEST_MOVE * smallest or _moved_little(values, rounded)):
            return rounded, places
        places += 1


def _moved_little(values: Array, rounded: Array) -> bool:
    return bool((np.abs(rounded - values) <= LARGEST_MOVE * values).all())


def _smallest(values: Array, kind: ScheduleKind) -> float:
    return float(values.item(-2 if kind.has_final_zero else values.argmin()))


def _usual_places(smallest: float) -> int:
    if smallest >= 10.0 ** (SIGNIFICANT_DIGITS - 1 - USUAL_PLACES):
        return USUAL_PLACES
    exponent = int(f"{smallest:.{SIGNIFICANT_DIGITS - 1}e}".partition("e")[2])
    return max(USUAL_PLACES, SIGNIFICANT_DIGITS - 1 - exponent)


def _fewest_possible(values: Array, kind: ScheduleKind) -> int:
    """Fewer places are bound to fail. Skipping them saves a pass over the schedule each."""
    coarsest_unit = 2 * _smallest(values, kind)
    if kind.has_final_zero and len(values) > _WINDOW + 3:
        # Levels that stay distinct must span about one unit of the last place each.
        span = values.item(-_WINDOW - 3) - values.item(-2)
        coarsest_unit = min(coarsest_unit, span / _WINDOW)
    return math.ceil(-math.log10(coarsest_unit) - 1e-9)
