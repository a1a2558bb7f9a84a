"""The sorts of config that there are: a base class for each, and the table of them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from inspect import isabstract
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    field_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import core_schema

from schedreg._config.base import Config, ConfigT
from schedreg._config.key_rules import read_key_rules
from schedreg._config.overrides import draft_of, overrides_in
from schedreg._config.parsing import parse
from schedreg._discovery.catalogue import Catalogue
from schedreg._discovery.plugins import Role
from schedreg._kinds import KINDS
from schedreg._kinds.kind import Kind
from schedreg._numbers.distribution import Distribution
from schedreg._numbers.targets import Target
from schedreg.errors import ConfigError
from schedreg.maths import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MAX_STEPS = 10**7
MAX_DECIMALS = 340  # enough for the smallest float


class _ChosenByType(Config):
    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: Any, handler: GetCoreSchemaHandler, /
    ) -> core_schema.CoreSchema:
        """An abstract class validates to whichever of its subclasses `type` names."""
        if not isabstract(cls):
            return handler(source)
        return core_schema.with_info_after_validator_function(
            lambda data, info: parse(cls, data, catalogue_of(info)), core_schema.any_schema()
        )


class TransformConfig(_ChosenByType):
    """A step that reshapes a schedule. Declare `kinds` and implement `apply`."""

    role: ClassVar[str] = "transform"
    kinds: ClassVar[Collection[str]] = ()
    """The kinds of schedule that it accepts."""
    result_kind: ClassVar[Kind | None] = None
    """The kind that it gives, if that differs."""

    @abstractmethod
    def apply(self, values: Array, kind: Kind) -> ArrayLike:
        """The new values. Neither they nor `values` include a final 0."""

    def own_columns(self, values: Array, columns: Mapping[str, Any]) -> Mapping[str, ArrayLike]:
        """The columns to add or renew, given `apply`'s `values` and the columns so far."""
        return {}

    def reshape(self, noise: Distribution) -> Distribution:
        """For the kind `training`. By default, `apply` takes each drawn level by itself."""
        return noise.mapped(lambda levels: np.asarray(self.apply(levels, noise.kind)))

    @classmethod
    def plugin_flaw(cls) -> str | None:
        if cls.kinds and {*cls.kinds, cls.result_kind} <= {*KINDS, None}:
            return super().plugin_flaw()
        return f"draw its `kinds` (a tuple) and any `result_kind` from {', '.join(KINDS)}"


def _check_decimals(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value)
    except ValidationError:  # one message, not one for each member of the union
        raise ConfigError(f"expected auto, null or a whole number to {MAX_DECIMALS}") from None


Decimals = Annotated[
    Annotated[int, Field(ge=0, le=MAX_DECIMALS)] | Literal["auto"] | None,
    WrapValidator(_check_decimals),
]


class ScheduleConfig(_ChosenByType):
    """Any schedule's config. As a field type it validates to the subclass that `type` names."""

    # A slot, unlike an attribute, stays out of `==`, copies and pickles.
    __slots__ = ("_built",)

    role: ClassVar[str] = "schedule"
    kind: ClassVar[Kind]
    auto_decimals: ClassVar[int | None] = None
    """The places that `decimals: auto` starts from, in a config with no model or transforms."""

    steps: int = Field(ge=1, le=MAX_STEPS, description="How many levels, without the final 0.")
    decimals: Decimals = Field(
        default="auto",
        validate_default=False,
        description="Places to round to; auto chooses safe ones, null does not round.",
    )
    transforms: tuple[TransformConfig, ...] = Field(
        default=(), validate_default=False, description="Applied in order, before rounding."
    )

    key_rules: SkipJsonSchema[Annotated[Any, AfterValidator(read_key_rules)]] = Field(
        default=None,
        validate_default=False,
        exclude=True,
        repr=False,
        description="What an override of each key does.",
    )

    @abstractmethod
    def compute(self) -> ArrayLike:
        """`steps` values, with no final 0 and no rounding."""

    @classmethod
    def plugin_flaw(cls) -> str | None:
        if getattr(cls, "kind", None) in KINDS:
            return super().plugin_flaw()
        return "inherit from the base class of a kind, such as BetaConfig or SigmaConfig"

    def replace(self: ConfigT, **changes: Any) -> ConfigT:
        """A changed copy. Unlike `model_copy`, it is validated, and obeys any `key_rules`."""
        if vars(self)["key_rules"] is None:
            return Config.replace(self, **changes)
        return parse(type(self), draft_of(self, overrides_in(changes)), DEFAULT_CATALOGUE)

    def own_columns(self) -> Mapping[str, ArrayLike]:
        """Columns to go with the values, each with a row for every step."""
        return {}

    def remark(self) -> str | None:
        """A warning for each build, where the numbers are as asked for but rarely meant."""
        return None

    def own_timesteps(self) -> ArrayLike | None:
        """For a sigma type: a timestep for each level, in place of its position in the table."""
        return None

    def _model_table(self) -> Array | None:
        """The sigmas that timesteps index, if there are any."""
        return None

    @field_validator("transforms", mode="wrap")
    @classmethod
    def _transforms_suit_the_kind(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        transforms = validate(() if value is None else value)
        final_kind(cls.kind, transforms)
        return transforms


def final_kind(kind: Kind, transforms: Collection[TransformConfig]) -> Kind:
    """The kind after all `transforms`, each of which must accept what it is handed."""
    for index, transform in enumerate(transforms):
        if kind not in transform.kinds:
            accepted = " and ".join(sorted(transform.kinds))
            message = f"{transform.type} is for {accepted} schedules, but this one is {kind} here"
            raise ConfigError(f"{message}; remove or move it", index)
        kind = transform.result_kind or kind
    return kind


class WeightingConfig(_ChosenByType):
    """How much a training loss counts at each noise level. Implement `weight`."""

    role: ClassVar[str] = "weighting"

    scale: float = Field(default=1.0, gt=0, description="Multiplies every weight.")
    snr_max: float | None = Field(
        default=None, gt=0, description="Cleaner levels get the weight of this SNR."
    )
    per_log_snr: bool = Field(
        default=False, description="Also divide by the noise's density over log-SNR."
    )

    @abstractmethod
    def weight(self, snr: Array, target: Target) -> Array | float:
        """W(r): the weight on the squared error of the clean sample, at each SNR r."""

    def table_scale(self, snr: Array) -> float:
        """A factor on every weight, for a `table` whose entries have these SNRs."""
        return 1.0


ROLES = (
    Role("schedule", ScheduleConfig, "schedreg_schedules", "schedules", ("TYPE", "KIND")),
    Role("transform", TransformConfig, "schedreg_transforms", "transforms", ("TRANSFORM", "KINDS")),
    Role("weighting", WeightingConfig, "schedreg_weightings", "weighting", ("WEIGHTING", "KIND")),
)
DEFAULT_CATALOGUE: Catalogue = Catalogue(ROLES)


def catalogue_of(info: ValidationInfo) -> Catalogue:
    """It travels in Pydantic's context, unless users start a validation, as by making a config."""
    return info.context if isinstance(info.context, Catalogue) else DEFAULT_CATALOGUE
