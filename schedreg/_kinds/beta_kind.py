"""Betas: the variance that each training step adds."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from schedreg import maths
from schedreg._kinds.kind import Check, ScheduleKind, Tolerance
from schedreg._numbers.columns import TIMESTEP_MAP, Column, Traits
from schedreg.errors import ConfigError
from schedreg.maths import Array

_KEEP_EVERY_TIMESTEP = ("shift", "zero_terminal_snr")


class BetaKind(ScheduleKind):
    name = "beta"
    rule = "betas lie between 0 and 1, and only the last may be 1"
    label = "beta"
    timesteps_hint = "use it as the `model` of a sigma schedule, such as timestep_spacing"
    explicit_type = "explicit_betas"
    fewest_steps = 2
    highest = 1.0
    is_model = True
    # Many betas are differences, so their error does not shrink with them.
    tolerances: ClassVar[Mapping[str, Tolerance]] = {"values": Tolerance(absolute=1e-14)}

    def margin(self, values: Array) -> float:
        """The least distance to 0 or 1, a last beta of exactly 1 aside."""
        betas = values[:-1] if values.item(-1) == 1 else values
        return float(min(betas.item(betas.argmin()), 1 - betas.item(betas.argmax())))

    def own_checks(self, levels: Array) -> list[Check]:
        return [(levels[:-1] < 1, "is allowed only as the last beta")]

    def sigmas(self, values: Array, traits: Traits) -> Array:
        log_alpha_bars = maths.with_snr_floor(maths.log_alpha_bar(values))
        sigmas: Array = np.sqrt(-np.expm1(log_alpha_bars)) * np.exp(-0.5 * log_alpha_bars)
        if not sigmas[-1] < np.inf:
            raise ConfigError(
                "these betas leave so little signal that sigma overflows; "
                "use fewer steps or smaller betas, or read log_snr"
            )
        return sigmas

    def alphas_cumprod(self, values: Array, traits: Traits) -> Array:
        return np.exp(maths.log_alpha_bar(values))

    def log_snr(self, values: Array, traits: Traits) -> Array:
        return maths.log_snr(maths.log_alpha_bar(values))

    def implied_columns(self, steps: int) -> dict[str, Column]:
        return {TIMESTEP_MAP: np.arange(steps, dtype=np.int64)}

    def from_config(
        self, config: Mapping[str, Any], steps: int
    ) -> tuple[dict[str, Column], Traits]:
        size = config.get("steps") or len(config.get("values", ()))
        kept, is_sure = np.arange(size, dtype=np.int64), True
        for transform in config.get("transforms", ()):
            if transform["type"] != "respace":
                is_sure &= transform["type"] in _KEEP_EVERY_TIMESTEP
            elif is_sure:
                counts = transform["sections"] or [transform["steps"]]
                kept = kept[maths.kept_timesteps(len(kept), counts, transform["spacing"])]
            else:
                return {}, {}
        return ({TIMESTEP_MAP: kept} if len(kept) == steps < size else {}), {}
