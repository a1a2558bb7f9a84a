import math
import pickle
from types import MappingProxyType

import numpy as np
import pydantic
import pytest

import schedreg
from schedreg import ConfigError, build
from schedreg.schedules import Exponential, Karras, ScaledLinear
from schedreg.transforms import Denoise, Shift
from tests import oracle
from tests.support import CONFIGS, SD, python

KARRAS = {"type": "karras", "steps": 18}


@pytest.mark.parametrize(
    ("config", "keywords"),
    [
        (KARRAS, {}),
        (None, KARRAS),
        (MappingProxyType(KARRAS), {}),
        (Karras(steps=18), {}),
        (Karras(steps=3), {"steps": 18}),
        (Exponential(steps=3).replace(steps=18), {"type": "karras"}),
        ({"type": "exponential", "steps": 3}, KARRAS),
        (CONFIGS / "karras.yaml", {}),
        (str(CONFIGS / "karras.yaml"), {"Steps": 18}),
        ({"Type": "KARRAS", "STEPS": 3, "Sigma-Max": 80, "decimals": "Auto"}, {"steps": 18}),
        ({"type": "karras", "steps": np.int64(18), "rho": np.float32(7)}, {}),
        ({"type": "karras", "steps": 18.0, "sigma_min": "2e-3"}, {}),
        ({"type": "karras", "steps": "1.8e1", "_target_": "schedreg.build"}, {}),
    ],
)
def test_every_way_to_give_a_config(config, keywords):
    assert build(config, **keywords) == oracle.schedule(KARRAS, 4)


def test_keywords_on_a_typed_config_may_be_spelt_either_way():
    assert build(Karras(steps=3), RHO=1, **{"sigma-min": 20}) == [80, 50, 20, 0]
    config = Karras(steps=2, model=ScaledLinear(steps=9))
    assert build(config, **{"Model.Beta-Start": 0.01})[1] == pytest.approx(math.sqrt(1 / 99))


def test_keywords_leave_the_given_config_alone():
    config = {"type": "karras", "steps": 5, "model": dict(SD)}
    assert build(config, **{"model.steps": 10}).timesteps[0] == 9
    assert build(**config, **{"model.steps": 10}).timesteps[0] == 9
    assert config["model"] == SD


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sigma_mx": 3}, "sigma_mx: unknown key for karras; did you mean sigma_max?"),
        ({"zzz": 3}, "zzz: unknown key for karras; its keys are type, steps"),
        ({"steps": 1}, "steps: must be at least 2, got 1"),
        ({"steps": 10**7 + 1}, "steps: must be at most 10000000"),
        ({"steps": 10**5000}, "steps: must be at most 10000000"),
        ({"steps": 2.5}, "steps: expected a whole number, got 2.5"),
        ({"steps": True}, "steps: expected a number, got true"),
        ({"rho": np.True_}, "rho: expected a number, got true"),
        ({"rho": math.nan}, "rho: expected a finite number"),
        ({"rho": "inf"}, "rho: expected a finite number"),
        ({"rho": 1e9}, "rho: must be at most 10000, got"),
        ({"rho": 0.001}, "bring rho nearer to 7"),
        ({"sigma_min": -1}, "sigma_min: must be above 0, got -1"),
        ({"sigma_min": 90}, "sigma_min: sigma_min (90) must be below sigma_max (80)"),
        ({"sigma_min": 20, "model": SD}, "must be below sigma_max (14.61"),
        ({"decimals": True}, "decimals: expected auto, null or a whole number"),
        ({"decimals": -1}, "decimals: expected auto, null or a whole number"),
        ({"type": "karas"}, "type: unknown schedule type 'karas'; did you mean karras?"),
        ({"type": ["karras"]}, "type: expected the name of a schedule type"),
        ({"type": "shift"}, "type: shift is a transform"),
        ({"STEPS": 3}, "STEPS: steps is given twice"),
        ({"sweep": {"rho": [1]}}, "schedreg.load"),
        ({"model": KARRAS}, "model.type: karras is not a beta type"),
        ({"model": build(KARRAS)}, "model: is a sigma schedule"),
        ({"model": "train"}, "model: expected a mapping"),
        ({"model": SD | {"powr": 1}}, "model.powr: unknown key for scaled_linear"),
        ({"transforms": [{"type": "shift"}]}, "transforms.0: give exactly one of factor, mu"),
        ({"transforms": [{"type": "zero_terminal_snr"}]}, "transforms.0: zero_terminal_snr is for"),
        ({"transforms": [{"type": "to_flow"}] * 2}, "transforms.1: to_flow is for sigma"),
        ({"transforms": {"type": "to_flow"}}, "transforms: expected a list"),
        ({"transforms": [{"type": "denoise", "keep": 19}]}, "transforms.0.keep: must be at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_mistake_gives_one_message(change, message):
    with pytest.raises(ConfigError) as caught:
        build(KARRAS | change)
    assert message in str(caught.value)
    assert len(caught.value.problems) == 1
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("key", ["N", "T", "num_steps", "num_inference_steps", "step"])
def test_other_names_for_steps(key):
    with pytest.raises(
        ConfigError, match=rf"^{key}: unknown key for karras; did you mean steps\?$"
    ):
        build({"type": "karras", key: 18})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({3.0, 2.0}, "values: a set has no order"),
        ([3, True], "values.1: expected a number, got true"),
        ([1, 5, 0], "values.1: the value at index 1, 5, is not below"),
        ([5, math.nan], "values.1: expected a finite number"),
        ([1, 0, 0], "values.1: the value at index 1, 0, is not positive"),
        ([0], "values: list at least 1"),
    ],
)
def test_bad_lists(values, message):
    with pytest.raises(ConfigError, match=f"^{message}[^\n]*$"):
        build(type="explicit_sigmas", values=values)


def test_arrays_and_schedules_work_as_lists():
    for values in (np.array([3.0, 2.0]), (3, 2), build(type="explicit_sigmas", values=[3, 2])):
        assert build(type="explicit_sigmas", values=values) == [3, 2, 0]


def test_a_mapping_that_contains_itself():
    config = dict(KARRAS)
    config["model"] = config
    with pytest.raises(ConfigError, match="not a beta type"):
        build(config)
    with pytest.raises(ConfigError, match="contain itself"):
        build(MappingProxyType(config))


def test_a_path_must_hold_one_schedule():
    with pytest.raises(ConfigError, match=r"\(train, ddim, karras\).*schedreg.load"):
        build(CONFIGS / "sd15.yaml")


def test_typed_configs_are_frozen_hashable_and_validated():
    config = Karras(steps=5, model=ScaledLinear(steps=10), transforms=[Shift(factor=1)])
    build(config)  # which must leave no trace on it
    assert {config} == {config.replace(), pickle.loads(pickle.dumps(config))}
    assert config.replace(rho=3).rho == 3
    for attempt in (lambda: Karras(steps=True), lambda: config.replace(sigma_mx=1)):
        with pytest.raises(pydantic.ValidationError):
            attempt()
    with pytest.raises(pydantic.ValidationError, match="frozen"):
        config.steps = 3


@pytest.mark.parametrize("update", [{"steps": -1}, {"sigma_mx": 3}])
def test_an_unvalidated_copy_is_caught(update):
    with pytest.raises(ConfigError, match=next(iter(update))):
        build(Karras(steps=5).model_copy(update=update))


def test_a_changed_copy_of_a_model_is_computed_anew():
    model = ScaledLinear(steps=10)
    build(Karras(steps=3, model=model))
    assert build(Karras(steps=3, model=model.model_copy(update={"steps": 20}))).timesteps[0] == 19


class Run(pydantic.BaseModel):
    schedule: schedreg.ScheduleConfig
    train: schedreg.BetaConfig | None = None


def test_schedule_config_as_a_field_of_a_users_model():
    run = Run(schedule=KARRAS | {"model": SD, "transforms": [{"type": "denoise", "keep": 3}]})
    assert run.schedule == Karras(steps=18, model=ScaledLinear(**SD), transforms=[Denoise(keep=3)])
    assert Run.model_validate_json(run.model_dump_json()) == Run(**run.model_dump()) == run
    assert "schedule" in Run.model_json_schema()["properties"]
    with pytest.raises(pydantic.ValidationError, match="did you mean rho"):
        Run(schedule=KARRAS | {"rhoo": 1})
    with pytest.raises(pydantic.ValidationError, match="karras is not a beta type"):
        Run(schedule=KARRAS, train=KARRAS)


def test_building_imports_nothing_heavy():
    code = (
        "import sys, schedreg; schedreg.build(type='karras', steps=3); schedreg.diffusers.apply;"
        "print({'torch', 'diffusers', 'scipy', 'matplotlib', 'uniplot'} & set(sys.modules))"
    )
    assert python("-c", code).out == "set()\n"


@pytest.mark.parametrize(
    ("given", "ours"),
    [
        ({"type": "squaredcos_cap_v2"}, "`type: cosine`"),
        ({"type": "trailing"}, "spacing: trailing"),
        ({"type": "AysSchedules"}, "align_your_steps"),
        ({"type": "linear", "rescale_betas_zero_snr": True}, "zero_terminal_snr"),
        ({"type": "linear", "trained_betas": [0.1]}, "explicit_betas"),
        ({"type": "karras", "use_beta_sigmas": True}, "beta_quantile"),
        ({"type": "karras", "timesteps": [9]}, "at_timesteps"),
        ({"type": "karras", "strength": 0.5}, "denoise"),
    ],
)
def test_diffusers_names_get_ours(given, ours):
    with pytest.raises(ConfigError, match=ours):
        build(given, steps=3)


@pytest.mark.filterwarnings("ignore:linear at 2 decimals")
def test_a_model_whose_beta_rounds_to_zero_is_refused():
    with pytest.raises(ConfigError, match="model.decimals: rounds a beta to 0"):
        build(type="karras", steps=3, model={"type": "linear", "steps": 9, "decimals": 2})
