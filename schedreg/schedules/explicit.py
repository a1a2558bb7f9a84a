"""Schedules whose numbers are written out."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from schedreg import MAX_STEPS, Array, BetaConfig, ConfigError, FlowConfig, SigmaConfig
from schedreg.checks import refuse, require_one, require_rule
from schedreg.maths import log_interpolate

OptionalSteps = Annotated[
    int | None, Field(ge=1, le=MAX_STEPS, description="If given, it must equal the count.")
]
Numbers = Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_STEPS + 1)]


class ExplicitBetas(BetaConfig):
    """The betas that you list (diffusers' `trained_betas`).

        beta_t = values[t]

    >>> schedreg.build(type="explicit_betas", values=[0.1, 0.2, 0.4]).tolist()
    [0.1, 0.2, 0.4]
    """

    type: Literal["explicit_betas"] = "explicit_betas"
    steps: OptionalSteps = None  # type: ignore[assignment]
    values: Numbers = Field(description="At least two betas, cleanest first.")

    def compute(self) -> Array:
        return np.array(self.values)

    @model_validator(mode="after")
    def _listed_betas_obey_the_rule(self) -> Any:
        require_rule(self.compute(), self.kind, "values")
        _check_count(self.steps, len(self.values))
        return self


class ExplicitSigmas(SigmaConfig):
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

    def compute(self) -> Array:
        if self.values:
            return _without_final_zero(self.values)
        table, timesteps = self.model_sigmas(), np.array(self.at_timesteps)
        if timesteps[0] > len(table) - 1:
            raise ConfigError(f"must be at most {len(table) - 1} for this model", "at_timesteps", 0)
        return log_interpolate(table, timesteps)

    def own_timesteps(self) -> Array | None:
        return np.array(self.timesteps) if self.timesteps else None

    @model_validator(mode="after")
    def _listed_levels_obey_the_rule(self) -> Any:
        require_one(self, "values", "at_timesteps")
        if self.at_timesteps:
            if self.model is None:
                raise ConfigError("missing; at_timesteps needs the training betas", "model")
            if self.at_timesteps[-1] < 0 or (np.diff(self.at_timesteps) >= 0).any():
                raise ConfigError("must fall strictly, and not below 0", "at_timesteps")
            _check_count(self.steps, len(self.at_timesteps))
        else:
            levels = self.compute()
            require_rule(levels, self.kind, "values")
            _check_count(self.steps, len(levels))
        return self

    @model_validator(mode="after")
    def _timesteps_go_with_the_values(self) -> Any:
        if self.timesteps:
            refuse(self, "at_timesteps", because="`timesteps` go with `values`")
            if len(self.timesteps) != (count := len(self.compute())):
                message = f"lists {len(self.timesteps)}; list one for each of the {count} levels"
                raise ConfigError(message, "timesteps")
            if self.transforms:
                raise ConfigError(
                    "would part the levels from `timesteps`; remove one", "transforms"
                )
        return self

    @model_serializer(mode="wrap")
    def _without_null_timesteps(self, dump: SerializerFunctionWrapHandler) -> Any:
        """So that a config without them stays readable by releases that lack the key."""
        return {key: v for key, v in dump(self).items() if v is not None or key != "timesteps"}


class ExplicitFlow(FlowConfig):
    """The flow levels that you list.

        s_i = values[i]

    >>> schedreg.build(type="explicit_flow", values=[1, 0.9, 0.5, 0]).tolist()
    [1.0, 0.9, 0.5, 0.0]
    """

    type: Literal["explicit_flow"] = "explicit_flow"
    steps: OptionalSteps = None  # type: ignore[assignment]
    values: Numbers = Field(description="Falling levels in (0, 1]; a last 0 is optional.")

    def compute(self) -> Array:
        return _without_final_zero(self.values)

    @model_validator(mode="after")
    def _listed_levels_obey_the_rule(self) -> Any:
        levels = self.compute()
        require_rule(levels, self.kind, "values")
        _check_count(self.steps, len(levels))
        return self


def _without_final_zero(values: tuple[float, ...]) -> Array:
    return np.array(values[:-1] if values[-1] == 0 else values)


def _check_count(steps: int | None, count: int) -> None:
    if steps not in (None, count):
        raise ConfigError(
            f"is {steps}, but {count} are listed; write {count} or remove it", "steps"
        )
