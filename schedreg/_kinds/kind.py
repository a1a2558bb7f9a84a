"""What every kind of schedule answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schedreg._numbers.columns import TIMESTEP_PLACES, Column, Traits
from schedreg.maths import Array

Kind = Literal["beta", "sigma", "flow", "training"]
Check = tuple[NDArray[np.bool_], str]
"""Which values pass, and what is wrong with one that does not."""

BLOCK = 2**15
"""Long arrays are worked through in blocks, whose temporaries stay in the processor's cache."""


class Fault(NamedTuple):
    """The first value that breaks its kind's rule."""

    position: int
    message: str


class Tolerance(NamedTuple):
    """How far two machines' numbers may lie apart: a last bit, as magnified by the formulas."""

    relative: float = 1e-11
    absolute: float = 0.0


class ScheduleKind(ABC):
    name: ClassVar[Kind]
    rule: ClassVar[str]
    label: ClassVar[str]
    """What one value is called."""
    timesteps_hint: ClassVar[str]
    """What to do when such a schedule has no timesteps."""
    explicit_type: ClassVar[str | None] = None
    """The type that lists such values."""
    base_key: ClassVar[str | None] = None
    """The key that holds the schedule that it is built on."""
    fewest_steps: ClassVar[int] = 1
    highest: ClassVar[float] = np.inf
    """Where it is finite, a value this high is pure noise."""
    has_steps: ClassVar[bool] = True
    """If not, it is a distribution: never rounded, and its values only stand for it."""
    has_final_zero: ClassVar[bool] = False
    """Whether these are a sampler's levels, noisiest first. Other values start at the cleanest."""
    has_timesteps: ClassVar[bool] = False
    """Whether its levels can be looked up in a model's table."""
    is_model: ClassVar[bool] = False
    """Whether a network is trained on these values, so that their indices are its timesteps."""
    is_flow: ClassVar[bool] = False
    """Whether a level is the noise's share of the sample, so that 1 is pure noise."""
    spans_decades: ClassVar[bool] = False
    views: ClassVar[tuple[str, ...]] = ("values", "sigmas", "alphas_cumprod", "log_snr")
    tolerances: ClassVar[Mapping[str, Tolerance]] = {}

    # The rule

    def close(self, levels: Array) -> Array:
        """A new float64 array of the whole schedule, with any final 0."""
        values = np.empty(len(levels) + self.has_final_zero)
        values[-1] = 0.0
        values[: len(levels)] = levels
        return values

    def levels_of(self, values: Array) -> Array:
        """The inverse of `close`."""
        return values[:-1] if self.has_final_zero else values

    @abstractmethod
    def margin(self, values: Array) -> float:
        """How near a whole schedule is to breaking the rule: above 0 only if it obeys."""

    def own_checks(self, levels: Array) -> list[Check]:
        """What the rule asks beyond finite values from above 0 to `highest`."""
        return []

    def obeys_rule(self, values: Array) -> bool:
        with np.errstate(all="ignore"):
            return self.margin(values) > 0

    def find_fault(self, values: Array) -> Fault:
        """Explain why a whole schedule does not obey the rule."""
        levels = self.levels_of(values)
        checks = [
            (np.isfinite(levels), "is not finite"),
            (levels > 0, "is not positive"),
            (levels <= self.highest, f"is above {self.highest:g}"),
            *self.own_checks(levels),
        ]
        failures = [(int(passed.argmin()), why) for passed, why in checks if not passed.all()]
        position, why = min(failures, key=lambda failure: failure[0])
        return Fault(position, f"the value at index {position}, {levels[position]:.12g}, {why}")

    def gains_zero_snr(self, exact: Array, coarse: Array) -> bool:
        """Whether the noisiest value of a coarser copy has become pure noise."""
        noisiest = 0 if self.has_final_zero else -1
        return bool(coarse.item(noisiest) == self.highest > exact.item(noisiest))

    def find_damage(self, exact: Array, coarse: Array) -> str | None:
        """What a coarser copy of a schedule has lost that a sampler would trip over."""
        if self.obeys_rule(exact) and not self.obeys_rule(coarse):
            return self.find_fault(coarse).message
        if self.gains_zero_snr(exact, coarse):
            return f"{exact.max():.12g} becomes 1, which is zero SNR"
        return None

    # The views

    @abstractmethod
    def sigmas(self, values: Array, traits: Traits) -> Array: ...

    def alphas_cumprod(self, values: Array, traits: Traits) -> Array:
        return 1 / (1 + self.sigmas(values, traits) ** 2)

    def log_snr(self, values: Array, traits: Traits) -> Array:
        log_snr: Array = 0.0 - 2 * np.log(self.sigmas(values, traits))  # never -0.0
        return log_snr

    def unit(self, traits: Traits) -> str:
        """The kind whose units the values are in."""
        return self.name

    # Columns, and comparing

    def implied_columns(self, steps: int) -> dict[str, Column]:
        """Those that go without saying. They stay true while the number of steps does."""
        return {}

    def from_config(
        self, config: Mapping[str, Any], steps: int
    ) -> tuple[dict[str, Column], Traits]:
        """The columns and traits that a plain config tells, for files that 0.2.0 stored."""
        return {}, {}

    def agrees(
        self, stored: Mapping[str, Column], exact: Mapping[str, Column], places: int | None
    ) -> bool:
        """Whether another machine could have got `stored` by rounding what gives `exact` here."""
        rounded = {} if places is None else {"values": places, "timesteps": TIMESTEP_PLACES}
        if stored.keys() != exact.keys():
            return False
        for name, numbers in stored.items():
            relative, absolute = self.tolerances.get(name, Tolerance())
            half_unit = 0.5 * 10.0 ** -rounded[name] if name in rounded else 0.0
            if numbers.shape != exact[name].shape:
                return False
            if not np.allclose(numbers, exact[name], relative, absolute + half_unit):
                return False
        return True


class SamplingKind(ScheduleKind):
    """Levels that fall strictly to a final 0."""

    has_final_zero = True

    def margin(self, values: Array) -> float:
        """The smallest fall, the last one to 0 included. A NaN anywhere gives NaN or 0."""
        if len(values) > BLOCK + 1:  # blocks overlap by one, so that each fall is in one of them
            starts = range(0, len(values) - 1, BLOCK)
            return float(np.min([self.margin(values[at : at + BLOCK + 1]) for at in starts]))
        top = values.item(0)
        if not top <= self.highest or top == np.inf:
            return 0.0
        falls = values[:-1] - values[1:]
        # On a short array, `argmin` takes a tenth of the time of `min`. It stops at a NaN.
        smallest: float = falls.item(falls.argmin())
        return smallest

    def own_checks(self, levels: Array) -> list[Check]:
        falls = np.append(True, levels[1:] < levels[:-1])
        return [(falls, "is not below the level before it")]
