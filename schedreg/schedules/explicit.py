"""Schedules whose numbers are written out."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    BaseModel,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from schedreg import MAX_STEPS, Array, BetaConfig, ConfigError, FlowConfig, SigmaConfig
from schedreg.checks import require_column, require_one, require_rule
from schedreg.maths import log_interpolate

OptionalSteps = Annotated[
    int | None, Field(ge=1, le=MAX_STEPS, description="If given, it must equal the count.")
]
Numbers = Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_STEPS + 1)]
StepWeights = Annotated[
    tuple[Numbers, ...] | None,
    Field(description="For each step, the weights of x, this slope, the one before, and so on."),
]
Columns = Annotated[
    dict[str, Any] | None,
    Field(description="Further columns by name, each with a row for every step."),
]

_USUAL_TRAIN_STEPS = 1000
_COLUMN_KEYS = ("timesteps", "step_weights")


class _Listed(BaseModel):
    """What the explicit types share: a count, and columns that must match it."""

    @abstractmethod
    def _count(self) -> int:
        """How many steps are listed, once those are checked."""

    def own_columns(self) -> dict[str, Any]:
        given = vars(self)
        keyed = {key: given[key] for key in _COLUMN_KEYS if given.get(key) is not None}
        return keyed | (given["columns"] or {})

    @field_validator("columns", check_fields=False)
    @classmethod
    def _columns_are_plain(cls, columns: dict[str, Any] | None) -> dict[str, Any] | None:
        plain = {}
        for name, rows in (columns or {}).items():
            if name in _COLUMN_KEYS:
                raise ConfigError("has a key of its own, where the type takes it at all", name)
            count = len(rows) if hasattr(rows, "__len__") else 0
            plain[name] = require_column(rows, count, name).tolist()
        return plain or None

    @model_validator(mode="after")
    def _all_lists_have_one_length(self) -> Any:
        count, steps = self._count(), vars(self)["steps"]
        if steps not in (None, count):
            hint = f"write {count} or remove it"
            raise ConfigError(f"is {steps}, but {count} are listed; {hint}", "steps")
        for name, rows in self.own_columns().items():
            try:
                require_column(rows, count, name)
            except ConfigError as error:
                raise (error if name in _COLUMN_KEYS else error.under("columns")) from None
        return self

    @model_serializer(mode="wrap")
    def _without_null_columns(self, dump: SerializerFunctionWrapHandler) -> Any:
        """So that a config without them stays readable by releases that lack these keys."""
        optional = (*_COLUMN_KEYS, "columns")
        return {key: v for key, v in dump(self).items() if v is not None or key not in optional}


class ExplicitBetas(_Listed, BetaConfig):
    """The betas that you list (diffusers' `trained_betas`).

        beta_t = values[t]

    >>> schedreg.build(type="explicit_betas", values=[0.1, 0.2, 0.4]).tolist()
    [0.1, 0.2, 0.4]
    """

    type: Literal["explicit_betas"] = "explicit_betas"
    steps: OptionalSteps = None  # type: ignore[assignment]
    values: Numbers = Field(description="At least two betas, cleanest first.")
    columns: Columns = None

    def compute(self) -> Array:
        return np.array(self.values)

    def _count(self) -> int:
        require_rule(self.compute(), self.kind, "values")
        return len(self.values)


class ExplicitSigmas(_Listed, SigmaConfig):
    """The sigmas that you list, or the model's at given timesteps.

        sigma_i = values[i], or the model's table at at_timesteps[i]

    Between entries of the table, ln sigma is interpolated. `timesteps` go with `values`, and
    replace the ones that the table would give them; a fitted schedule has both.

    >>> schedreg.build(type="explicit_sigmas", values=[14.6, 2.5, 0.4]).tolist()
    [14.6, 2.5, 0.4, 0.0]
    """

    advice = "move at_timesteps further apart"

    type: Literal["explicit_sigmas"] = "explicit_sigmas"
    steps: OptionalSteps = None  # type: ignore[assignment]
    values: Numbers | None = Field(
        default=None, description="Falling sigmas; a last 0 is optional."
    )
    at_timesteps: Numbers | None = Field(
        default=None, description="Falling timesteps of `model`, in place of `values`."
    )
    timesteps: Numbers | None = Field(
        default=None, description="What the network is told at each of `values`."
    )
    step_weights: StepWeights = None
    columns: Columns = None

    def compute(self) -> Array:
        if self.values:
            return _without_final_zero(self.values)
        table, timesteps = self.model_sigmas(), np.array(self.at_timesteps)
        if timesteps[0] > len(table) - 1:
            raise ConfigError(f"must be at most {len(table) - 1} for this model", "at_timesteps", 0)
        return log_interpolate(table, timesteps)

    def _count(self) -> int:
        require_one(self, "values", "at_timesteps")
        if not self.at_timesteps:
            require_rule(levels := self.compute(), self.kind, "values")
            return len(levels)
        if self.timesteps:
            raise ConfigError("go with `values`; remove them, or remove at_timesteps", "timesteps")
        if self.model is None:
            raise ConfigError("missing; at_timesteps needs the training betas", "model")
        if self.at_timesteps[-1] < 0 or (np.diff(self.at_timesteps) >= 0).any():
            raise ConfigError("must fall strictly, and not below 0", "at_timesteps")
        return len(self.at_timesteps)


class ExplicitFlow(_Listed, FlowConfig):
    """The flow levels that you list.

        s_i = values[i]

    >>> schedreg.build(type="explicit_flow", values=[1, 0.9, 0.5, 0]).tolist()
    [1.0, 0.9, 0.5, 0.0]
    """

    type: Literal["explicit_flow"] = "explicit_flow"
    steps: OptionalSteps = None  # type: ignore[assignment]
    values: Numbers = Field(description="Falling levels in (0, 1]; a last 0 is optional.")
    step_weights: StepWeights = None
    columns: Columns = None

    def compute(self) -> Array:
        return _without_final_zero(self.values)

    def _count(self) -> int:
        levels = self.compute()
        if levels.size and 1 < levels[0] <= _USUAL_TRAIN_STEPS:
            hint = f"if these are timesteps, divide them by {_USUAL_TRAIN_STEPS:,}"
            raise ConfigError(
                f"{levels[0]:g} is above 1, the highest flow level; {hint}", "values", 0
            )
        require_rule(levels, self.kind, "values")
        return len(levels)


def _without_final_zero(values: tuple[float, ...]) -> Array:
    return np.array(values[:-1] if values[-1] == 0 else values)
