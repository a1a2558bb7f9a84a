"""What every config has, and how a mapping finds its class by `type`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from inspect import isabstract
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticSerializationError, core_schema

from schedreg.cleaning import clean, plain
from schedreg.errors import ConfigError, PluginError, SchedregError, cause, nearest
from schedreg.explaining import explain, show
from schedreg.kinds import Kind
from schedreg.maths import Array
from schedreg.origins import origin_of
from schedreg.spelling import canonical

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MAX_STEPS = 10**7
MAX_DECIMALS = 340  # enough for the smallest float
NOT_PLAIN_DATA = "has a parameter that JSON cannot hold; use numbers, text and tuples"

Role = Literal["schedule", "transform"]
ConfigT = TypeVar("ConfigT", bound="Config")

# Pydantic scans all installed packages for its own plugins once, and fails that once if any of
# them has damaged metadata. Let it happen here, where it harms nobody.
with suppress(Exception):
    TypeAdapter(int)


@dataclass(frozen=True)
class Scope:
    """Travels in Pydantic's validation context, so that nested configs can be resolved."""

    find: Callable[[Role, str], type[Config]]
    resolve_model: Callable[[Any], ScheduleConfig] | None = None
    """Set inside an experiment, where a `model` may be another entry's name."""

    @staticmethod
    def of(info: ValidationInfo) -> Scope:
        if isinstance(info.context, Scope):
            return info.context
        # Validation that users start has no scope. This is the one import that runs upwards.
        from schedreg.registry import DEFAULT_REGISTRY

        return DEFAULT_REGISTRY.catalogue.scope


class Config(BaseModel):
    """The shared base of schedule and transform configs."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        hide_input_in_errors=True,
    )

    role: ClassVar[Role]
    advice: ClassVar[str | None] = None
    """What users should change if valid parameters still give values that break the kind's rule.

    With it, such a result is a `ConfigError`; without it, a `PluginError`.
    """

    type: str

    @model_validator(mode="before")
    @classmethod
    def _keys_and_numbers_are_tidy(cls, data: Any) -> Any:
        return clean(cls, data)

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: Any, handler: GetCoreSchemaHandler, /
    ) -> core_schema.CoreSchema:
        """An abstract class validates to whichever of its subclasses `type` names."""
        if not isabstract(cls):
            return handler(source)
        return core_schema.with_info_after_validator_function(
            lambda data, info: parse(cls, data, Scope.of(info)), core_schema.any_schema()
        )

    def replace(self: ConfigT, **changes: Any) -> ConfigT:
        """A changed copy. Unlike `model_copy`, it is validated."""
        cls = self.__class__
        return cls.model_validate(clean(cls, given_fields(self)) | clean(cls, changes))

    def to_dict(self) -> dict[str, Any]:
        """The config as plain data, with every default filled in."""
        try:
            return self.model_dump(mode="json", by_alias=True)
        except PydanticSerializationError as error:
            raise blame(self.__class__, f"{NOT_PLAIN_DATA} ({error})") from error


class TransformConfig(Config):
    """A step that reshapes a schedule. Declare `kinds` and implement `apply`."""

    role: ClassVar[Role] = "transform"
    kinds: ClassVar[Collection[str]] = ()
    """The kinds of schedule that it accepts."""
    result_kind: ClassVar[Kind | None] = None
    """The kind that it gives, if that differs."""

    @abstractmethod
    def apply(self, values: Array, kind: Kind) -> ArrayLike:
        """The new values. Neither they nor `values` include a final 0."""


def _check_decimals(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value)
    except ValidationError:  # one message, not one for each member of the union
        raise ConfigError(f"expected auto, null or a whole number to {MAX_DECIMALS}") from None


Decimals = Annotated[
    Annotated[int, Field(ge=0, le=MAX_DECIMALS)] | Literal["auto"] | None,
    WrapValidator(_check_decimals),
]


class ScheduleConfig(Config):
    """Any schedule's config. As a field type it validates to the subclass that `type` names."""

    role: ClassVar[Role] = "schedule"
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

    @abstractmethod
    def compute(self) -> ArrayLike:
        """`steps` values, with no final 0 and no rounding."""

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


def parse(base: type[ConfigT], data: Any, scope: Scope) -> ConfigT:
    """Validate a mapping as the subclass of `base` that its `type` names."""
    if type(data) is not dict:
        if isinstance(data, Config):
            # `model_copy` and `model_construct` skip validation, so no instance is trusted.
            _require_own_type(type(data), scope)
            checked = _validate(base, type(data), vars(data), scope)
            return data if checked == data else checked
        if not isinstance(data, Mapping):
            raise ConfigError(f"expected a mapping such as {{type: ...}}, got {show(data)}")
        data = plain(data)
    name = data.get("type")
    if type(name) is not str:
        name = _type_name(data, base.role)
    return _validate(base, scope.find(base.role, name), data, scope)


def _validate(base: type[ConfigT], cls: type[Config], data: Any, scope: Scope) -> ConfigT:
    if base not in cls.__mro__:
        wanted = getattr(base, "kind", base.role)
        raise ConfigError(f"{type_name(cls)} is not a {wanted} type; see `schedreg list`", "type")
    try:
        config: ConfigT = cls.__pydantic_validator__.validate_python(data, context=scope)
    except ValidationError as error:
        raise explain(error, cls, type_name(cls)) from None
    except SchedregError:
        raise
    except Exception as error:
        raise blame(cls, f"failed to validate its parameters: {cause(error)}") from error
    return config


def _require_own_type(cls: type[Config], scope: Scope) -> None:
    """Under its parent's `type`, a class's `config` would build the parent's numbers."""
    if parent := _namesake_parent(cls):
        with suppress(ConfigError):
            if scope.find(cls.role, type_name(cls)) is cls:
                return
        raise PluginError(
            f"{cls.__qualname__} shares the type {type_name(cls)} with {parent.__qualname__}; "
            'give it its own `type`, as in `type: Literal["mylab.name"] = "mylab.name"`'
        )


@cache
def _namesake_parent(cls: type[Config]) -> type[Config] | None:
    parents = (each for each in cls.__mro__[1:] if issubclass(each, Config))
    namesakes = (each for each in parents if type_name(each) == type_name(cls))
    return next((each for each in namesakes if not isabstract(each) and each is not Config), None)


def _type_name(data: dict[Any, Any], role: Role) -> str:
    for key, name in data.items():
        if canonical(key) == "type":
            if not isinstance(name, str):
                raise ConfigError(f"expected the name of a {role} type, got {show(name)}", key)
            return name
    if misspelt := nearest("type", map(str, data), cutoff=0.7):
        raise ConfigError("unknown key; did you mean type?", misspelt)
    raise ConfigError(f"missing; name a {role} type from `schedreg list`", "type")


def given_fields(config: Config) -> dict[str, Any]:
    """A config's type, and the parameters that were not left to their defaults."""
    given = {"type", *config.model_fields_set}
    return {name: value for name, value in vars(config).items() if name in given}


def type_name(cls: type[Config]) -> str:
    """The name that configs give as `type`."""
    return str(cls.model_fields["type"].default)


def blame(cls: type[Config], fault: str) -> PluginError:
    return PluginError(f"the {cls.role} {type_name(cls)} from {origin_of(cls)} {fault}")
