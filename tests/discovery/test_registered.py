"""Registering classes, what the core does for them, and `check_plugin`."""

import itertools
import math
from collections.abc import Callable
from typing import Literal

import numpy as np
import pytest
from pydantic import ConfigDict, Field, field_validator, model_validator

import schedreg
from schedreg import ConfigError, PluginError, Registry
from schedreg._config.schema import file_schema
from schedreg.testing import check_plugin


class Halving(schedreg.SigmaConfig):
    type: Literal["test.halving"] = "test.halving"
    ratio: float = 0.5

    def compute(self):
        return 80 * self.ratio ** np.arange(self.steps)


def returning(answer, base=schedreg.SigmaConfig):
    class Fixed(base):
        type: Literal["fixed"] = "fixed"

        def compute(self):
            return answer()

    return Fixed


def test_registries_are_separate():
    registry = Registry()
    assert registry.register(Halving) is Halving
    assert registry.build(type="Test.Halving", steps=2) == [80, 40, 0]
    assert registry.loads("{type: karras, steps: 2}")["schedule"] == [80, 0.002, 0]
    with pytest.raises(ConfigError, match="unknown schedule type"):
        schedreg.build(type="test.halving", steps=2)


def test_nested_configs_use_the_same_registry():
    registry = Registry()
    registry.register(returning(lambda: [0.2, 0.75], schedreg.BetaConfig))
    assert registry.build(type="karras", steps=2, model={"type": "fixed", "steps": 2}) == [
        2,
        0.5,
        0,
    ]


def test_a_typed_config_needs_no_registration():
    assert schedreg.build(Halving(steps=5), steps=2) == [80, 40, 0]


def test_running_a_cell_again_replaces_its_class_but_another_modules_clashes():
    registry = Registry()
    registry.register(returning(lambda: [1]))
    registry.register(returning(lambda: [2]))
    assert registry.build(type="fixed", steps=1) == [2, 0]

    @registry.register
    class Renamed(Halving):
        type: Literal["fixed"] = "fixed"

    assert registry.types()["fixed"] is Renamed

    @registry.register
    class Other(Halving):
        __module__ = "elsewhere"
        type: Literal["fixed"] = "fixed"

    with pytest.raises(PluginError, match="Renamed.* and .*Other"):
        registry.build(type="fixed", steps=1)


def test_built_in_names_are_reserved():
    class Mine(schedreg.schedules.Karras):
        pass

    with pytest.raises(PluginError, match="mylab.karras"):
        Registry().register(Mine)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda: [2, 1, 0], "returned 3 values for 2 steps"),
        (lambda: [1, 2], "index 1, 2, is not below"),
        (lambda: [math.nan, 1], "index 0, nan, is not finite"),
        (lambda: [math.inf, 1], "index 0, inf, is not finite"),
        (lambda: [1, -1], "index 1, -1, is not positive"),
        (lambda: [2j, 1j], "complex128"),
        (lambda: ["2", "1"], "real numbers"),
        (lambda: [[2], [1]], "2-dimensional"),
        (lambda: None, "real numbers"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: {}["key"], "raised KeyError"),
    ],
)
def test_every_result_is_checked(answer, message):
    with pytest.raises(PluginError, match=f"fixed from {__name__} .*{message}"):
        schedreg.build(returning(answer)(steps=2))


@pytest.mark.parametrize(
    ("base", "values"),
    [
        (schedreg.BetaConfig, [1, 0.5]),
        (schedreg.BetaConfig, [0.5, 2]),
        (schedreg.FlowConfig, [2, 1]),
    ],
)
def test_each_kind_has_its_range(base, values):
    with pytest.raises(PluginError, match="unusable"):
        schedreg.build(returning(lambda: values, base)(steps=2))


def test_a_plugins_own_array_is_not_frozen_or_shared():
    own = np.array([0.1, 0.2])
    schedule = schedreg.build(returning(lambda: own, schedreg.BetaConfig)(steps=2, decimals=None))
    own[0] = 0.5
    assert schedule == [0.1, 0.2]


class Assorted(schedreg.FlowConfig):
    type: Literal["assorted"] = "assorted"
    rate: float = Field(default=1, alias="lambda")
    flag: bool = False
    label: str = "Text"

    def compute(self):
        return [1 / (1 + self.rate * i) for i in range(self.steps)]

    @field_validator("rate")
    @classmethod
    def _divides(cls, rate):
        return rate + 0 / rate


def test_aliases_booleans_and_text_in_a_plugins_fields():
    registry = Registry()
    registry.register(Assorted)
    text = "{type: assorted, steps: 2, Lambda: 3, flag: yes, label: TEXT}"
    schedule = registry.loads(text)["schedule"]
    assert schedule == registry.build(schedule.config) == [1, 0.25, 0]
    assert (schedule.config["flag"], schedule.config["label"]) == (True, "TEXT")
    with pytest.raises(PluginError, match="assorted from .* ZeroDivisionError"):
        registry.build(type="assorted", steps=2, rate=0)


class Unusual(schedreg.BetaConfig):
    type: Literal["unusual"] = "unusual"
    steps: int = Field(ge=2)
    level: float = Field(default=0.1, exclude=True)
    function: Callable = abs

    def compute(self):
        return [self.level] * self.steps


def test_unusual_fields_give_right_numbers_or_clear_errors():
    registry = Registry()
    registry.register(Unusual)
    swept = registry.loads("{type: unusual, steps: 2, sweep: {level: [0.1, 0.2]}}")
    assert list(swept.values()) == [[0.1, 0.1], [0.2, 0.2]]
    with pytest.raises(ConfigError, match="steps: must be at most"):
        registry.build(type="unusual", steps=10**10)
    with pytest.raises(PluginError, match="unusual from .* JSON cannot hold"):
        Unusual(steps=2).to_dict()
    with pytest.warns(UserWarning, match="left out: the schedule unusual"):
        assert "Karras" in file_schema(registry._catalogue.classes())["$defs"]


class TwoCases(Halving):
    RATIO: float = 2.0


def test_parameters_that_differ_only_in_case_are_never_confused():
    assert (TwoCases(steps=2, ratio=0.9).ratio, TwoCases(steps=2, RATIO=3).RATIO) == (0.9, 3)
    with pytest.raises(PluginError, match="letter case"):
        Registry().register(TwoCases)


COUNTER = itertools.count(1)


class Drifts(Halving):
    def compute(self):
        return super().compute() * (1 + 1e-13 * next(COUNTER))


class OneTooMany(Halving):
    def compute(self):
        return 0.5 ** np.arange(self.steps + 1)


class FailsAtOneStep(Halving):
    def compute(self):
        return 2 - np.arange(self.steps) / (self.steps - 1)


class IgnoresTypos(Halving):
    model_config = ConfigDict(extra="ignore")


class TakesNaN(Halving):
    unused: float = Field(default=1.0, allow_inf_nan=True)


class HoldsAList(Halving):
    weights: list[float] = Field(default_factory=list)


class ChangesItsInput(Halving):
    @field_validator("ratio")
    @classmethod
    def _halve(cls, ratio):
        return ratio / 2


class NeedsAnExample(Halving):
    ratio: float


class Reverses(schedreg.TransformConfig):
    kinds = ("beta", "flow")
    type: Literal["reverses"] = "reverses"

    def apply(self, values, kind):
        return values[::-1]


class HasNoKinds(Reverses):
    kinds = ()


def local_class():
    class Local(Halving):
        pass

    return Local


def test_check_plugin_passes_sound_classes():
    assert check_plugin(Halving) is None
    assert check_plugin(Assorted, examples=[{"lambda": 2, "steps": 7}]) is None
    assert check_plugin(NeedsAnExample, examples=[NeedsAnExample(steps=3, ratio=0.9)]) is None


@pytest.mark.parametrize(
    ("cls", "hint"),
    [
        (Drifts, "use no randomness"),
        (OneTooMany, "return one a step"),
        (FailsAtOneStep, "'steps': 1}.*not finite"),
        (IgnoresTypos, "`misspelt_key: 1` must be a ConfigError"),
        (TakesNaN, "`unused: nan` must be a ConfigError"),
        (HoldsAList, "use tuples"),
        (ChangesItsInput, "accept their own output"),
        (NeedsAnExample, "pass working `examples`"),
        (Reverses, "not below the level before it"),
        (HasNoKinds, "`kinds`"),
        (local_class(), "top level of a module"),
        (dict, "must be a class that inherits"),
    ],
)
def test_check_plugin_catches_faults_and_says_what_to_fix(cls, hint):
    with pytest.raises(AssertionError, match=hint):
        check_plugin(cls)


def test_a_subclass_needs_its_own_type():
    class Mine(schedreg.schedules.Karras):
        def compute(self):
            return 2 * super().compute()

    with pytest.raises(PluginError, match="Mine shares the type karras.*its own `type`"):
        schedreg.build(Mine(steps=2))


def test_a_subclass_keeps_its_parents_rules():
    class Mine(schedreg.schedules.Linear):
        type: Literal["mine"] = "mine"

        @model_validator(mode="after")
        def _check(self):
            return self

    with pytest.raises(ValueError, match="must be at most beta_end"):
        Mine(steps=2, beta_start=0.5, beta_end=0.1)


def test_a_class_cannot_borrow_a_built_in_name():
    class Impostor(Halving):
        type: Literal["karras"] = "karras"

    with pytest.raises(PluginError, match="shares the type karras with Karras"):
        schedreg.build(Impostor(steps=2))
