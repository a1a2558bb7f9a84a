"""The classes that schedule plugins inherit from, one for each kind."""

from collections.abc import Collection
from contextlib import suppress
from typing import Annotated, Any, ClassVar

from pydantic import Field, GetPydanticSchema, ValidationInfo, model_validator
from pydantic_core import core_schema

from schedreg._config.evaluation import evaluate
from schedreg._config.parsing import Resolved, nested_draft, parse
from schedreg._config.roles import MAX_STEPS, ScheduleConfig, catalogue_of, final_kind
from schedreg._kinds import KINDS
from schedreg._kinds.kind import Kind
from schedreg._numbers.columns import TIMESTEP_MAP
from schedreg.errors import ConfigError, warn
from schedreg.maths import Array
from schedreg.schedule import Schedule

DEFAULT_BOUNDS = (0.002, 80.0)
_PURE_NOISE = 1000  # above any model's top, unless its last beta is nearly 1


class BetaConfig(ScheduleConfig):
    """A training schedule: `steps` betas in (0, 1), cleanest first. Only the last may be 1."""

    kind: ClassVar[Kind] = "beta"

    steps: int = Field(ge=2, le=MAX_STEPS, description="How many betas.")


class FlowConfig(ScheduleConfig):
    """Flow-matching levels: `steps` falling values s in (0, 1], for (1 - s) data + s noise."""

    kind: ClassVar[Kind] = "flow"

    def review_added_transforms(self, key: str) -> None:
        own = getattr(self, "shift", 1)
        adds_a_shift = any(each.type in ("shift", "resolution_shift") for each in self.transforms)
        if key == "transforms" and own != 1 and adds_a_shift:
            hint = "to set the shift, write `shift`; to add one, list it under `then`"
            warn(f"this shift multiplies the schedule's own shift of {own:g}; {hint}")


def built_model(model: ScheduleConfig | Schedule) -> Schedule:
    """A model's schedule, computed once however many configs share that model object."""
    if isinstance(model, Schedule):
        return model
    try:
        built: Schedule = object.__getattribute__(model, "_built")
    except AttributeError:
        # The copy keeps the schedule from pointing back at the object that holds it.
        built = evaluate(model.model_copy())
        object.__setattr__(model, "_built", built)
    return built


def built_table(model: ScheduleConfig | Schedule) -> Schedule:
    """The schedule of a `model` or a `table`, whose positions are taken for timesteps."""
    schedule = built_model(model)
    if TIMESTEP_MAP in schedule.columns:
        raise ConfigError(
            "is respaced, so its positions are not the timesteps that the network knows; "
            'give the betas from before `respace`, such as "dit:train"'
        )
    return schedule


def forget_model(model: ScheduleConfig) -> None:
    with suppress(AttributeError):
        object.__delattr__(model, "_built")


def nested_schedule(base: type[ScheduleConfig], kinds: Collection[Kind], hint: str) -> Any:
    """Marks a field that holds another schedule: a config, a name, a source or a built one."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        if value is None:
            return None
        catalogue = catalogue_of(info)
        value = nested_draft(value, catalogue) if isinstance(value, str) else value
        wanted = ScheduleConfig if isinstance(value, Resolved) else base  # its kind is told below
        inner = value if isinstance(value, Schedule) else parse(wanted, value, catalogue)
        if (kind := kind_of(inner)) not in kinds:
            raise ConfigError(f"is a {kind} schedule; {hint}")
        return inner

    dump = core_schema.plain_serializer_function_ser_schema(
        lambda inner: inner.config if isinstance(inner, Schedule) else inner
    )
    return GetPydanticSchema(
        lambda source, handler: core_schema.with_info_after_validator_function(
            validate, core_schema.any_schema(), serialization=dump
        )
    )


def kind_of(source: ScheduleConfig | Schedule) -> Kind:
    return (
        source.kind if isinstance(source, Schedule) else final_kind(source.kind, source.transforms)
    )


def model_of(config: ScheduleConfig) -> ScheduleConfig | Schedule | None:
    """The schedule that a config is built on: its `model` or its `table`."""
    key = KINDS[config.kind].base_key
    return getattr(config, key) if key else None


_MODEL_SCHEMA = nested_schedule(
    BetaConfig, ["beta"], "give the betas that the network was trained with"
)


class SigmaConfig(ScheduleConfig):
    """Sampling levels: `steps` positive, falling sigmas, noisiest first."""

    kind: ClassVar[Kind] = "sigma"

    model: Annotated[BetaConfig | Schedule | None, _MODEL_SCHEMA] = Field(
        default=None,
        validate_default=False,
        description="The beta schedule that the network was trained with.",
    )

    def model_sigmas(self) -> Array:
        """The model's table: a read-only, rising sigma for each training timestep."""
        if self.model is None:
            raise ConfigError(f"missing; {self.type} needs the training betas here", "model")
        try:
            schedule = built_table(self.model)
            is_safe = self.model.decimals in ("auto", None)
            if not (is_safe or KINDS[schedule.kind].margin(schedule.values) > 0):
                raise ConfigError("rounds a beta to 0 or 1; use more places, or auto", "decimals")
            return schedule.sigmas
        except ConfigError as error:
            raise error.under("model") from None

    def _model_table(self) -> Array | None:
        return None if self.model is None else self.model_sigmas()


class BoundedSigmaConfig(SigmaConfig):
    """Sampling levels between two bounds, which `bounds()` resolves."""

    sigma_min: float | None = Field(
        default=None, gt=0, description="The lowest level; if null, the model's, or else 0.002."
    )
    sigma_max: float | None = Field(
        default=None, gt=0, description="The highest level; if null, the model's, or else 80."
    )

    def bounds(self) -> tuple[float, float]:
        """(sigma_min, sigma_max): each as given, or else the model's, or else the default."""
        if (low := self.sigma_min) and (high := self.sigma_max):  # validation has ordered them
            return low, high
        if self.model is None:
            low, high = self.default_bounds()
        else:
            table = self.model_sigmas()
            low, high = table.item(0), table.item(-1)
        return self._ordered(self.sigma_min or low, self.sigma_max or high)

    def _ordered(self, low: float, high: float) -> tuple[float, float]:
        if low >= high:
            raise ConfigError(
                f"sigma_min ({low:.9g}) must be below sigma_max ({high:.9g}); swap or change them",
                "sigma_min" if self.sigma_min else "sigma_max",
            )
        return low, high

    def remark(self) -> str | None:
        if self.model is None or self.sigma_max is not None:
            return None
        model = built_model(self.model)
        top = model.sigmas.item(-1)
        if top < _PURE_NOISE or model[-1] == 1:  # zero SNR needs that start
            return None
        return (
            f"{self.type} starts at its model's top, sigma {top:.5g}, so its first steps are spent "
            "on pure noise; give sigma_max, such as 80"
        )

    def has_default_range(self) -> bool:
        """Whether nothing was said of its model or its bounds, so that it has EDM's."""
        is_unsaid = "model" not in self.model_fields_set and not (self.sigma_min or self.sigma_max)
        return is_unsaid and self.default_bounds() == DEFAULT_BOUNDS

    def default_bounds(self) -> tuple[float, float]:
        """The bounds to use where neither the config nor a model gives one."""
        return DEFAULT_BOUNDS

    @model_validator(mode="after")
    def _sigma_min_is_below_sigma_max(self) -> Any:
        # A bound from a model has to wait for the build, since validation computes nothing.
        low, high = self.sigma_min, self.sigma_max
        if low and high:
            self._ordered(low, high)
        elif self.model is None:
            self.bounds()
        return self
