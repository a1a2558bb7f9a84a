"""The kinds of schedule, and the rule that each obeys."""

import math
from typing import Literal, NamedTuple

import numpy as np

from schedreg.maths import Array

Kind = Literal["beta", "sigma", "flow", "training"]
KINDS: tuple[Kind, ...] = ("beta", "sigma", "flow", "training")
FEWEST_STEPS = {"beta": 2, "sigma": 1, "flow": 1}
RULES = {
    "beta": "betas lie between 0 and 1, and only the last may be 1",
    "sigma": "sigmas are finite and positive, and fall strictly",
    "flow": "flow levels are positive and at most 1, and fall strictly",
    "training": "a quantile function rises, through positive sigmas or through flow levels up to 1",
}

BLOCK = 2**15
"""Long arrays are worked through in blocks, whose temporaries stay in the processor's cache."""


class Fault(NamedTuple):
    """The first value that breaks its kind's rule."""

    position: int
    message: str


def close(levels: Array, kind: Kind) -> Array:
    """A new float64 array of the whole schedule: sigma and flow levels gain their final 0."""
    values = np.empty(len(levels) + (kind != "beta"))
    values[-1] = 0.0
    values[: len(levels)] = levels
    return values


def levels_of(values: Array, kind: Kind) -> Array:
    """The inverse of `close`."""
    return values[:-1] if kind in ("sigma", "flow") else values


def margin(values: Array, kind: Kind) -> float:
    """How near a whole schedule is to breaking its rule: above 0 only if it obeys.

    For levels that is the smallest fall, the last one to 0 included. For betas it is the least
    distance to 0 or 1, a last beta of exactly 1 aside. A NaN anywhere gives NaN or 0.
    """
    # On a short array, `argmin` takes a tenth of the time of `min`. It stops at a NaN.
    if kind == "beta":
        betas = values[:-1] if values.item(-1) == 1 else values
        return float(min(betas.item(betas.argmin()), 1 - betas.item(betas.argmax())))
    if len(values) > BLOCK + 1:  # blocks overlap by one, so that each fall is in one of them
        starts = range(0, len(values) - 1, BLOCK)
        return float(np.min([margin(values[at : at + BLOCK + 1], kind) for at in starts]))
    top = values.item(0)
    if not (top <= 1 if kind == "flow" else top < math.inf):
        return 0.0
    falls = values[:-1] - values[1:]
    smallest: float = falls.item(falls.argmin())
    return smallest


def obeys_rule(values: Array, kind: Kind) -> bool:
    with np.errstate(all="ignore"):
        return margin(values, kind) > 0


def find_fault(values: Array, kind: Kind) -> Fault:
    """Explain why a whole schedule does not obey its rule."""
    levels = levels_of(values, kind)
    checks = [(np.isfinite(levels), "is not finite"), (levels > 0, "is not positive")]
    if kind != "sigma":
        checks.append((levels <= 1, "is above 1"))
    if kind == "beta":
        checks.append((levels[:-1] < 1, "is allowed only as the last beta"))
    else:
        falls = np.append(True, levels[1:] < levels[:-1])
        checks.append((falls, "is not below the level before it"))
    position, complaint = min(
        ((int(passed.argmin()), complaint) for passed, complaint in checks if not passed.all()),
        key=lambda found: found[0],
    )
    return Fault(position, f"the value at index {position}, {levels[position]:.12g}, {complaint}")


def gains_zero_snr(exact: Array, coarse: Array, kind: Kind) -> bool:
    """Whether the noisiest value of a coarser copy has become 1, which is pure noise."""
    noisiest = -1 if kind == "beta" else 0
    return kind != "sigma" and bool(coarse.item(noisiest) == 1 > exact.item(noisiest))


def find_damage(exact: Array, coarse: Array, kind: Kind) -> str | None:
    """What a coarser copy of a schedule has lost that a sampler would trip over."""
    if kind == "training":
        return None if np.isfinite(coarse).all() else "a level overflows"
    if obeys_rule(exact, kind) and not obeys_rule(coarse, kind):
        return find_fault(coarse, kind).message
    if gains_zero_snr(exact, coarse, kind):
        return f"{exact.max():.12g} becomes 1, which is zero SNR"
    return None
