"""A plain function as a whole plugin."""

import pickle
from typing import Annotated

import numpy as np
import pytest
from pydantic import Field

import schedreg
from schedreg import ConfigError, PluginError, Registry
from schedreg.testing import check_plugin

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


def test_types_maps_names_to_classes():
    assert schedreg.types()["karras"] is schedreg.schedules.Karras
    assert "shift" not in schedreg.types()
    assert {cls.kind for cls in schedreg.types("flow").values()} == {"flow"}
    assert REGISTRY.types(kind="beta")["constant"] is constant
    with pytest.raises(ConfigError, match="did you mean beta"):
        schedreg.types("betas")
