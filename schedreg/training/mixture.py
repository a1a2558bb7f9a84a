"""A distribution made of others."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg._numbers.distribution import LARGEST, Distribution, Levels
from schedreg._numbers.mixing import mix
from schedreg.errors import ConfigError
from schedreg.maths import Array
from schedreg.training.config import TrainingConfig
from schedreg.training.draws import RECORDED_U

_MOST_PARTS = 16
_KEYS_OF_THE_WHOLE = ("table", "draw", "target", "sigma_data", "weighting")


class TrainMixture(TrainingConfig):
    """Several distributions, each with its own transforms, drawn in the shares that you give.

        F = sum of p_j F_j

    F is the share of draws below a level, and p are the shares over their sum. The level at u is
    the inverse of F, to within a millionth of itself.

    >>> noisy = {"type": "train_uniform", "transforms": [{"type": "rescale", "min": 0.5}]}
    >>> parts = [{"type": "train_uniform"}, noisy]
    >>> noise = schedreg.build(type="train_mixture", parts=parts, shares=[1, 1])
    >>> noise.at([0.25, 0.625]).values.round(4).tolist()
    [0.5, 0.75]
    """

    advice = "bring the shares nearer to each other"

    type: Literal["train_mixture"] = "train_mixture"
    levels: Levels | None = Field(  # type: ignore[assignment]
        default=None, description="Sigmas or flow levels; if null, as in the parts."
    )
    parts: tuple[TrainingConfig, ...] = Field(
        min_length=1, max_length=_MOST_PARTS, description="Distributions with the same `levels`."
    )
    shares: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        description="How often to draw each part; only their ratios count."
    )

    def quantile(self, u: Array) -> Array:
        return self._own_distribution().quantile(u)

    def drawn_levels(self) -> Levels:
        return self.levels or self.parts[0].drawn_levels()

    def own_columns(self) -> dict[str, Array]:
        """Each part's quantiles, since a small one can hide between those of the whole."""
        if self.table is not None:  # its probabilities tell all
            return {}
        levels = [each.quantile(RECORDED_U).clip(0, LARGEST) for each in self._distributions()]
        return {"parts": np.column_stack(levels)}

    def _distributions(self) -> list[Distribution]:
        distributions = []
        for index, part in enumerate(self.parts):
            try:
                distributions.append(part.distribution())
            except ConfigError as error:
                raise error.under("parts", index) from None
        return distributions

    def _own_distribution(self) -> Distribution:
        shares = np.array(self.shares) / max(self.shares)
        return mix(self._distributions(), shares / shares.sum())

    @model_validator(mode="after")
    def _parts_and_shares_agree(self) -> "TrainMixture":
        if len(self.shares) != len(self.parts):
            hint = f"list one for each of the {len(self.parts)} parts"
            raise ConfigError(f"lists {len(self.shares)}; {hint}", "shares")
        levels = self.parts[0].drawn_levels()
        for index, part in enumerate(self.parts):
            if isinstance(part, TrainMixture):
                raise ConfigError("is a mixture itself; list its parts here", "parts", index)
            if part.drawn_levels() != levels:
                fault = f"must be {levels}, as in the first part; write `levels: {levels}`"
                raise ConfigError(fault, "parts", index, "levels")
            for key in _KEYS_OF_THE_WHOLE:
                default = TrainingConfig.model_fields[key].default
                if getattr(part, key) not in (default, getattr(self, key)):
                    hint = f"give it beside `parts`, and leave it {default or 'null'} here"
                    raise ConfigError(f"belongs to the whole mixture; {hint}", "parts", index, key)
        return self
