"""What every config has."""

from __future__ import annotations

from contextlib import suppress
from inspect import isabstract
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, model_validator
from pydantic_core import PydanticSerializationError

from schedreg._config.inputs import clean
from schedreg._discovery.origins import origin_of
from schedreg._text.spelling import canonical
from schedreg.errors import PluginError

NOT_PLAIN_DATA = "has a parameter that JSON cannot hold; use numbers, text and tuples"

ConfigT = TypeVar("ConfigT", bound="Config")

# Pydantic scans all installed packages for its own plugins once, and fails that once if any of
# them has damaged metadata. Let it happen here, where it harms nobody.
with suppress(Exception):
    TypeAdapter(int)


class Config(BaseModel):
    """The shared base of all configs."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        hide_input_in_errors=True,
    )

    role: ClassVar[str]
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
    def type_name(cls) -> str:
        """The name that configs give as `type`."""
        return str(cls.__pydantic_fields__["type"].default)

    @classmethod
    def plugin_flaw(cls) -> str | None:
        """What the class must do before it can serve as a plugin."""
        if isabstract(cls):
            return f"implement {', '.join(sorted(cls.__abstractmethods__))}()"
        if not isinstance(cls.model_fields["type"].default, str):
            return 'name itself, as in `type: Literal["my_name"] = "my_name"`'
        if len(set(map(canonical, cls.model_fields))) < len(cls.model_fields):
            return "not have parameters that differ only in letter case, which configs ignore"
        return None

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """A pickle from an earlier release lacks the keys that came later."""
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        super().__setstate__(state | {"__dict__": defaults | state["__dict__"]})

    def review_added_transforms(self, key: str) -> None:
        """Refuse or warn, if those under `key` would mislead a user who cannot see the rest."""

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


def given_fields(config: Config) -> dict[str, Any]:
    """A config's type, and the parameters that were not left to their defaults."""
    given = {"type", *config.model_fields_set}
    return {name: value for name, value in vars(config).items() if name in given}


def blame(cls: type[Config], fault: str) -> PluginError:
    return PluginError(f"the {cls.role} {cls.type_name()} from {origin_of(cls)} {fault}")
