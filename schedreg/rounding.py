"""Rounding that equals Python's `round`, and the choice of places for `decimals: auto`."""

import math

import numpy as np

from schedreg.kinds import Kind, obeys_rule
from schedreg.maths import Array

USUAL_PLACES = 10
SIGNIFICANT_DIGITS = 7

_EXACT_POWERS_OF_TEN = [float(10**places) for places in range(23)]
_NO_FRACTION_LEFT = 2.0**52
_WINDOW = 16


def round_exactly(values: Array, places: int, largest: float) -> Array:
    """`round(x, places)` for each x, all of which lie between 0 and `largest`.

    Scaling by an exact power of ten can land on a half but never cross one. So `rint` is right
    except on halves and where no fraction is left, and those few go to `round` itself.
    """
    if places >= len(_EXACT_POWERS_OF_TEN):
        return np.array([round(value, places) for value in values.tolist()])
    scale = _EXACT_POWERS_OF_TEN[places]
    distance = values * scale
    rounded: Array = np.rint(distance)
    distance -= rounded
    np.abs(distance, distance)
    rounded /= scale
    if largest * scale >= _NO_FRACTION_LEFT or distance.item(distance.argmax()) == 0.5:
        # Far past that point, the last place is finer than the float and changes nothing.
        unchanged = values >= 4 * _NO_FRACTION_LEFT / scale
        rounded[unchanged] = values[unchanged]
        doubtful = ~unchanged & ((distance == 0.5) | (values * scale >= _NO_FRACTION_LEFT))
        rounded[doubtful] = [round(value, places) for value in values[doubtful].tolist()]
    return rounded


def round_schedule(values: Array, kind: Kind, places: int) -> tuple[Array, bool]:
    """Round a sound schedule, and tell whether it is still sound."""
    if kind != "beta":
        rounded = round_exactly(values, places, values.item(0))
        return rounded, obeys_rule(rounded, kind)
    rounded = round_exactly(values, places, 1.0)
    gained_zero_snr = rounded.item(-1) == 1 > values.item(-1)
    return rounded, obeys_rule(rounded, kind) and not gained_zero_snr


def round_automatically(values: Array, kind: Kind, declared: int | None) -> tuple[Array, int]:
    """Round a sound schedule to its usual places, or the fewest more that keep it sound."""
    smallest = float(values.min()) if kind == "beta" else values.item(-2)
    places = _significant_places(smallest) if declared is None else declared
    # Skip places that are bound to fail: each try is a pass over the whole schedule.
    coarsest_unit = 2 * smallest
    if kind != "beta" and len(values) > _WINDOW + 3:
        # Levels that stay distinct must span about one unit of the last place each.
        span = values.item(-_WINDOW - 3) - values.item(-2)
        coarsest_unit = min(coarsest_unit, span / _WINDOW)
    if 0 < coarsest_unit < 10.0**-places:
        places = math.ceil(-math.log10(coarsest_unit) - 1e-9)
    while True:
        rounded, sound = round_schedule(values, kind, places)
        if sound:
            return rounded, places
        places += 1


def _significant_places(smallest: float) -> int:
    exponent = int(f"{smallest:.{SIGNIFICANT_DIGITS - 1}e}".partition("e")[2])
    return max(USUAL_PLACES, SIGNIFICANT_DIGITS - 1 - exponent)
