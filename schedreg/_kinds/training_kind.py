"""Training noise: a distribution of levels, with their loss weights."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from schedreg._kinds.kind import ScheduleKind, Tolerance
from schedreg._numbers.columns import TIMESTEPS, Column, Traits
from schedreg.maths import Array, to_sigmas

_DETAIL_PLACES = 12


class TrainingKind(ScheduleKind):
    name = "training"
    rule = "a quantile function rises, through positive sigmas or through flow levels up to 1"
    label = "level"
    timesteps_hint = "a batch from draw() has them, if `table` is a beta schedule"
    base_key = "table"
    has_steps = False
    views = (*ScheduleKind.views, "weights", "probabilities")
    # A weight may rest on a numerical slope or on 1 - level, and a probability is a difference.
    tolerances: ClassVar[Mapping[str, Tolerance]] = {
        "values": Tolerance(1e-10),
        "parts": Tolerance(1e-10),
        "timesteps": Tolerance(1e-10, 2e-6),
        "weights": Tolerance(1e-6),
        "probabilities": Tolerance(1e-9, 1e-13),
    }

    def margin(self, values: Array) -> float:
        return float(np.isfinite(values).all())

    def sigmas(self, values: Array, traits: Traits) -> Array:
        return to_sigmas(values) if self.unit(traits) == "flow" else values

    def unit(self, traits: Traits) -> str:
        return "flow" if traits["levels"] == "flow" else "sigma"

    def agrees(
        self, stored: Mapping[str, Column], exact: Mapping[str, Column], places: int | None
    ) -> bool:
        """0.2.0 did not store a table's timesteps."""
        known = {name: rows for name, rows in exact.items() if name != TIMESTEPS or name in stored}
        return super().agrees(stored, known, places)

    def from_config(
        self, config: Mapping[str, Any], steps: int
    ) -> tuple[dict[str, Column], Traits]:
        """What changes a run, though the recorded levels and weights may not show it."""
        traits: dict[str, str | float | None] = {}
        if config.get("target") == "edm":
            traits["sigma_data"] = config["sigma_data"]
        # A list, such as a histogram's, can hold finer detail than 100 quantiles do.
        if not config.get("table") and (lists := list(_uneven_lists(config))):
            from hashlib import sha256  # slow to import

            traits["detail"] = sha256(json.dumps(lists).encode()).hexdigest()[:12]
        return {}, traits


def _uneven_lists(data: object) -> Iterator[list[float]]:
    """Each list of unequal numbers in a plain config, as shares of its largest."""
    if isinstance(data, Mapping):
        data = [data[key] for key in sorted(data)]
    elif isinstance(data, list) and set(map(type, data)) <= {int, float}:
        if len(set(data)) > 1:
            yield (np.array(data) / np.abs(data).max()).round(_DETAIL_PLACES).tolist()
        return
    for member in data if isinstance(data, list) else ():
        yield from _uneven_lists(member)
