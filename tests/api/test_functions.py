"""A plain function as a whole plugin."""

import json
import pickle
from functools import partial
from typing import Annotated

import numpy as np
import pytest
from pydantic import Field

import schedreg
from schedreg import ConfigError, PluginError, Registry
from schedreg.testing import check_plugin
from tests.support import python

REGISTRY = Registry()


@REGISTRY.register(kind="sigma", name="lab.halving")
def halving(steps: int, ratio: "Annotated[float, Field(gt=0, lt=1)]" = 0.5, *, top=80.0):
    """Scale the noise by a fixed ratio at every step."""
    return top * ratio ** np.arange(steps)


@REGISTRY.register(kind="beta")
def constant(beta: float, steps: Annotated[int, Field(le=50)] = 3):
    return [beta] * steps


def test_the_signature_is_the_schema():
    assert REGISTRY.build(type="lab.halving", steps=3, Ratio="0.25") == [80, 20, 5, 0]
    assert REGISTRY.build(type="constant", beta=0.1) == [0.1] * 3
    assert halving.__doc__ == "Scale the noise by a fixed ratio at every step."


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"type": "lab.halving", "steps": 3, "ratio": 1}, "ratio: must be below 1"),
        ({"type": "lab.halving", "steps": 3, "top": True}, "top: expected a number"),
        ({"type": "lab.halving", "steps": 3, "ration": 1}, "did you mean ratio"),
        ({"type": "lab.halving", "steps": 0}, "steps: must be at least 1"),
        ({"type": "constant"}, "beta: missing"),
        ({"type": "constant", "beta": 0.1, "steps": 1}, "steps: must be at least 2"),
        ({"type": "constant", "beta": 0.1, "steps": 51}, "steps: must be at most 50"),
    ],
)
def test_bad_parameters_are_refused(config, message):
    with pytest.raises(ConfigError, match=message):
        REGISTRY.build(config)


def test_the_result_is_a_config_class_like_any_other():
    config = halving(steps=2, model={"type": "linear", "steps": 1000})
    assert pickle.loads(pickle.dumps(config)) == config
    assert schedreg.build(config).has_timesteps
    assert check_plugin(halving) is None
    assert check_plugin(constant, examples=[{"beta": 0.2}]) is None


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda steps: [1], None, "needs `kind=`"),
        (lambda steps: [1], "sigmas", "did you mean sigma"),
        (lambda n: [1], "flow", "a parameter called steps"),
        (lambda steps, **rest: [1], "flow", "no \\*args"),
        (lambda steps, decimals=1: [1], "flow", "cannot have a parameter called decimals"),
        (lambda steps, ratio: [1], "flow", "give ratio a type"),
    ],
)
def test_a_function_that_cannot_be_a_plugin_says_why(function, kind, message):
    with pytest.raises(PluginError, match=message):
        Registry().register(function, kind=kind)


def ladder(steps, top=80, repeats=1) -> "NotImported":  # noqa: F821
    return np.linspace(top, 1, steps) / len(range(repeats))


def capped(steps, cap: "Annotated[float, Field(gt=0)]" = None):  # noqa: RUF013
    return np.linspace(cap or 8, 1, steps)


class Ladder:
    def __call__(self, steps: int, top: "Annotated[float, Field(gt=1)]" = 5):
        return np.linspace(top, 1, steps)


def registered(function):
    return Registry().register(function, kind="sigma", name="lab.f")


@pytest.mark.parametrize(("given", "top"), [(14.6, 14.6), ("14.6", 14.6), (9, 9), (9.0, 9)])
def test_a_whole_default_takes_any_number_and_stays_whole(given, top):
    schedule = schedreg.build(registered(ladder)(steps=2, top=given, repeats=2.0))
    assert schedule == [top / 2, 0.5, 0]
    assert json.dumps([schedule.config["top"], schedule.config["repeats"]]) == f"[{top}, 2]"


@pytest.mark.parametrize("top", [True, "high", float("nan")])
def test_a_whole_default_takes_nothing_else(top):
    registry = Registry()
    registry.register(ladder, kind="sigma")
    with pytest.raises(ConfigError, match="^top: ") as raised:
        registry.build(type="ladder", steps=2, top=top)
    assert len(raised.value.problems) == 1


def test_a_default_of_none_is_optional():
    cls = registered(capped)
    assert [schedreg.build(cls(steps=2, **each))[0] for each in ({}, {"cap": 3})] == [8, 3]
    with pytest.raises(ValueError, match="cap"):
        cls(steps=2, cap=-1)


@pytest.mark.parametrize("function", [partial(ladder, top=5), Ladder(), Ladder().__call__])
def test_any_callable_serves_and_pickles(function):
    config = registered(function)(steps=3)
    for each in (config, pickle.loads(pickle.dumps(config))):
        assert schedreg.build(each) == [5, 3, 1, 0]


@pytest.mark.parametrize("annotation", [np.ndarray, "the ratio", "Ratio", "np.nothing"])
def test_an_unusable_annotation_is_named(annotation):
    def function(steps, x):
        return [sum(x)]

    function.__annotations__["x"] = annotation
    with pytest.raises(PluginError, match=r"annotation on x .*`x: list\[float\]`"):
        registered(function)
    function.__annotations__["x"] = list[float]
    assert schedreg.build(registered(function)(steps=1, x=[1, 2])) == [3, 0]


def test_calling_a_decorated_function_points_to_build():
    with pytest.raises(ConfigError, match=r'use build\("lab.halving", ...\)'):
        halving(3)
    assert REGISTRY.build("lab.halving", steps=1) == [80, 0]


def test_the_config_of_a_function_that_keeps_its_name_pickles():
    config = registered(ladder)(steps=2, top=3.5)
    assert pickle.loads(pickle.dumps(config)) == config
    code = (
        f"import pickle, schedreg; print(schedreg.build(pickle.loads({pickle.dumps(config)}))[0])"
    )
    assert python("-c", code).out == "3.5\n"


def test_types_maps_names_to_classes():
    assert schedreg.types()["karras"] is schedreg.schedules.Karras
    assert "shift" not in schedreg.types()
    assert {cls.kind for cls in schedreg.types("flow").values()} == {"flow"}
    assert REGISTRY.types(kind="beta")["constant"] is constant
    with pytest.raises(ConfigError, match="did you mean beta"):
        schedreg.types("betas")
