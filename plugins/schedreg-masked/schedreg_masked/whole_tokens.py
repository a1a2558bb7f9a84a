"""From mask rates to the number of tokens that each step unmasks."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

import schedreg
from schedreg import Array, ConfigError, Kind

Counts = NDArray[np.int64]

COLUMN = "unmask_counts"
MAX_LENGTH = 10**6
_FLOOR_SLACK = 1e-8  # above the float error of MAX_LENGTH tokens, so that 2.999... counts as 3
_TIE = 5e-7  # fractions this close agree to six places


class WholeTokens(schedreg.TransformConfig):
    """Round mask rates to whole tokens, and add the column `unmask_counts`.

    With x_i = length s_i/s_0, M_i tokens are masked before step i:

        floor:    M_i = floor(x_i + offset)
        maskgit:  M_i = max(1, min(M_(i-1) - 1, floor(x_i + offset)))
        dream:    M_i = M_(i-1) - floor(M_(i-1) (1 - x_i/x_(i-1)))
        llada:    step i unmasks floor(x_i - x_(i+1)); the rest go to the
                  largest fractions, and on a tie to the earliest step

    M_0 = length, and the last step takes all that are left. The new levels
    are s_0 M_i/length. A step that would unmask nothing is dropped.

    >>> tokens = {"type": "masked.whole_tokens", "length": 10}
    >>> schedule = schedreg.build(type="flow_linear", steps=4, transforms=[tokens])
    >>> schedule.tolist(), schedule.columns["unmask_counts"].tolist()
    ([1.0, 0.7, 0.5, 0.2, 0.0], [3, 2, 3, 2])
    """

    kinds = ("flow",)
    advice = "start from a higher level"

    type: Literal["masked.whole_tokens"] = "masked.whole_tokens"
    length: int = Field(ge=1, le=MAX_LENGTH, description="The tokens that are masked at the start.")
    rule: Literal["floor", "maskgit", "dream", "llada"] = Field(
        default="floor", description="Whose rounding to follow."
    )
    offset: float = Field(
        default=0.0, gt=-1, lt=1, description="Added before the floor of `floor` and `maskgit`."
    )

    def apply(self, values: Array, kind: Kind) -> Array:
        levels: Array = values[0] * (self._masked(values) / self.length)
        return levels

    def own_columns(self, values: Array, columns: Mapping[str, Any]) -> dict[str, Counts]:
        if COLUMN in columns:
            hint = "remove this one, and set `length` or `rule` on the first"
            raise ConfigError(f"the tokens are counted already; {hint}")
        return {COLUMN: _drops(self._masked(values))}

    def _masked(self, levels: Array) -> Counts:
        """The tokens that are masked before each step that unmasks any."""
        exact = self.length * (levels / levels[0])
        match self.rule:
            case "floor":
                masked = self._floors(exact)
            case "maskgit":
                masked = _falling_to_one(self._floors(exact))
            case "dream":
                masked = _by_share_of_the_rest(levels, self.length)
            case "llada":
                masked = _by_largest_fraction(exact, self.length)
        return masked[_drops(masked) > 0]

    def _floors(self, exact: Array) -> Counts:
        masked = _floor(exact + self.offset).clip(0, self.length)
        masked[0] = self.length
        return masked

    @model_validator(mode="after")
    def _offset_suits_the_rule(self) -> "WholeTokens":
        if self.offset and self.rule not in ("floor", "maskgit"):
            raise ConfigError(f"the rule {self.rule} takes no offset; set it to 0", "offset")
        return self


def _falling_to_one(masked: Counts) -> Counts:
    """Each step unmasks at least one token, but one stays for the last step."""
    step = np.arange(len(masked))
    falling: Counts = np.minimum.accumulate(masked + step) - step
    return falling.clip(min=1)


def _by_share_of_the_rest(levels: Array, length: int) -> Counts:
    masked = [length]
    for share in (1 - levels[1:] / levels[:-1]).tolist():
        masked.append(masked[-1] - int(masked[-1] * share + _FLOOR_SLACK))
    return np.array(masked, np.int64)


def _by_largest_fraction(exact: Array, length: int) -> Counts:
    shares = _drops(exact)
    counts = _floor(shares)
    if spare := length - counts.sum():
        # Rounding to six places would split equal fractions such as 1/640 by their float error.
        fractions = shares - counts
        cutoff = np.partition(fractions, -spare)[-spare]
        larger = fractions > cutoff + _TIE
        tied = np.flatnonzero(~larger & (fractions >= cutoff - _TIE))
        counts[larger] += 1
        counts[tied[: spare - larger.sum()]] += 1
    return counts[::-1].cumsum()[::-1]


def _drops(masked: NDArray[Any]) -> NDArray[Any]:
    """How far each entry lies above the next, or the last above 0."""
    return -np.diff(masked, append=0)


def _floor(numbers: Array) -> Counts:
    return np.floor(numbers + _FLOOR_SLACK).astype(np.int64)
