import json
import pickle

import pytest

import schedreg
from schedreg import ConfigError, build, load, loads
from schedreg.schedules import ScaledLinear
from tests.support import CONFIGS, SD

SWEEP = CONFIGS / "rho-sweep.yaml"


def test_it_is_a_read_only_mapping_in_file_order():
    experiment = load(SWEEP)
    assert list(experiment) == ["train", "sample[rho=3]", "sample[rho=7]", "sample[rho=12]"]
    assert experiment["sample[rho=12]"] == build(type="karras", steps=30, rho=12, model=SD)
    assert experiment.get("batch_size") is None
    assert pickle.loads(pickle.dumps(experiment)) == experiment
    with pytest.raises(KeyError, match="did you mean train"):
        experiment["trian"]
    with pytest.raises(TypeError):
        experiment["train"] = None


def test_it_is_built_on_access_and_build_errors_have_a_place():
    experiment = loads("type: karras\nsteps: 5\nsweep: {rho: [7, 0.001]}")
    assert experiment["schedule[rho=7]"].steps == 5
    assert "schedule[rho=0.001]" in experiment
    with pytest.raises(ConfigError, match=r"^<text>:1:1: karras .*\(in schedule\[rho=0.001\]\)"):
        experiment["schedule[rho=0.001]"]


def test_a_grid_over_nested_keys():
    experiment = loads("""
type: karras
steps: 2
transforms: [{type: shift, factor: 1}]
sweep:
  model.steps: [10, 20]
  transforms.0.factor: [1, 0.5]
  model: [{type: linear}]
""")
    name = "schedule[model.steps=20,transforms.0.factor=0.5,model={type:linear}]"
    assert len(experiment) == 4
    assert experiment[name][0] == pytest.approx(build(type="linear", steps=20).sigmas[-1] / 2)


def test_overrides_come_after_aliases_and_before_sweeps():
    text = "schedules:\n  a: &a {type: karras, steps: 3, sweep: {rho: [1, 2]}}\n  b: *a"
    experiment = loads(text, overrides={"a.RHO": 5, "schedules.b.steps": 4, "b.sweep.rho": [1, 3]})
    shapes = {name: (each.steps, each.config["rho"]) for name, each in experiment.items()}
    assert shapes == {"a": (3, 5), "b[rho=1]": (4, 1), "b[rho=3]": (4, 3)}


def test_an_override_reaches_into_swept_values():
    text = "{type: karras, steps: 2, sweep: {model: [{type: linear, steps: 5}]}}"
    (schedule,) = loads(text, overrides={"model.steps": 9}).values()
    assert schedule.timesteps[0] == 8


def test_overriding_a_model_moves_what_is_built_on_it():
    assert load(SWEEP, overrides={"train.steps": 50})["sample[rho=3]"].timesteps[0] == 49


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sampel.steps": 3}, "override: sampel.steps: must start with .* did you mean sample"),
        ({"sample.steps": 1}, "override: schedules.sample.steps: must be at least 2"),
        ({"sample.stepz": 1}, "override: schedules.sample.stepz: unknown key"),
        (
            {"sample.model.steps": 9},
            "override: schedules.sample.model: is 'train', which has no key",
        ),
        ({"sample..steps": 9}, "override: 'sample..steps' is no key"),
    ],
)
def test_bad_overrides(overrides, message):
    with pytest.raises(ConfigError, match=f"^{message}[^\n]*$"):
        load(SWEEP, overrides=overrides)


KARRAS = "type: karras, steps: 3"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (
            [f"a: {{{KARRAS}, model: a}}"],
            r"2:31: schedules.a.model: models form a cycle \(a -> a\)",
        ),
        ([f"a: {{{KARRAS}, model: b}}", f"b: {{{KARRAS}, model: a}}"], r"3:.*\(a -> b -> a\)"),
        ([f"a: {{{KARRAS}, model: b}}", f"b: {{{KARRAS}}}"], "2:31: .*is a sigma schedule"),
        ([f"abc: {{{KARRAS}, model: abd}}"], "no entry is named 'abd'"),
        (
            [f"a: {{{KARRAS}, model: b}}", "b: {type: linear, sweep: {steps: [2, 3]}}"],
            "2:31: .*b is swept",
        ),
        ([f"sd1.5: {{{KARRAS}}}"], "2:3: .*dot"),
        ([f"a: {{{KARRAS}, sweep: {{rho: [1, -1]}}}}"], "2:48: schedules.a.sweep.rho.1: must be"),
        ([f"a: {{{KARRAS}, sweep: {{ro: [1, 2]}}}}"], "schedules.a.sweep.ro: .*did you mean rho"),
        ([f"a: {{{KARRAS}, sweep: {{rho: [1, 1]}}}}"], "listed twice"),
        ([f"a: {{{KARRAS}, sweep: {{rho: []}}}}"], "expected a list of values"),
        ([f"a: {{{KARRAS}, sweep: [1]}}"], "expected keys with lists"),
        ([f"a: {{{KARRAS}, sweep: {{rho: [1]}}}}", f"'a[rho=1]': {{{KARRAS}}}"], "named twice"),
        ([f"a: {{{KARRAS}, model: {SD}, sigma_min: 5, sigma_max: 1}}"], "must be below sigma_max"),
        (["a: 3"], "2:3: schedules.a: expected a mapping"),
        ([], "schedules: has no value"),
    ],
)
def test_bad_experiments(entries, message):
    with pytest.raises(ConfigError, match=message) as caught:
        loads("\n  ".join(["schedules:", *entries]))
    assert len(caught.value.problems) == 1


@pytest.mark.parametrize("model", ["train", SD], ids=["by name", "in place"])
def test_a_sweep_computes_its_model_once(model, monkeypatch):
    calls, compute = [], ScaledLinear.compute
    monkeypatch.setattr(ScaledLinear, "compute", lambda self: calls.append(1) or compute(self))
    rhos = [1 + i / 100 for i in range(1000)]
    experiment = load(SWEEP, overrides={"sample.sweep.rho": rhos, "sample.model": model})
    assert len(set(experiment.values())) == 1001
    assert len(calls) == 1


def test_keywords_apply_to_an_experiments_only_schedule(write):
    assert schedreg.build(write("schedules: {a: {type: flow_linear}}"), steps=2) == [1, 0.5, 0]


def test_an_override_inside_an_entry_that_is_no_mapping():
    with pytest.raises(ConfigError, match="expected a mapping"):
        loads("schedules: {a: [{type: karras}]}", overrides={"a.0.steps": 4})


ENTRY = "schedules: {a: {type: karras, steps: 3}}"


@pytest.mark.parametrize(
    "line",
    [
        "decimals: 2",
        "Decimals: null",
        "transforms: [{type: denoise, keep: 1}]",
        "then: [{type: denoise, keep: 1}]",
        "sweep: {rho: [3, 7]}",
        "sweep: {a.steps: [3, 7]}",
        "use: sdxl",
        "use: ../base.yaml",
        'model: "sd15:train"',
        "model: {type: linear, steps: 1000}",
        "weighting: {type: min_snr}",
        "type: karras",
        "b: {type: karras, steps: 4, model: a}",
        "b: {use: flux-dev}",
    ],
)
def test_our_keys_beside_schedules_are_refused(line):
    with pytest.raises(ConfigError, match=f"1:1: {line.partition(':')[0]}: applies to nothing"):
        loads(f"{line}\n{ENTRY}")


@pytest.mark.parametrize(
    "line",
    [
        "decimals: &places 2",
        "transforms: [&last {type: denoise, keep: 1}]",
        "transforms: [{type: random_crop, size: 32}]",
        "transforms: [!flip {p: 0.5}, crop]",
        "transforms: {train: [flip]}",
        "base: &base {type: karras, steps: 4}",
        "sweep: {lr: [0.1, 0.01]}",
        "model: sdxl",
        "model: {type: unet, channels: 64}",
        "type: finetune",
        "weighting: balanced",
        "lr_schedule: {type: cosine, steps: 1000}",
        "warmup: {type: linear, steps: 500, start_factor: 0.1}",
    ],
)
def test_anchors_and_the_users_own_keys_beside_schedules_are_fine(line):
    assert list(loads(f"{line}\n{ENTRY}")) == ["a"]


BETAS = [0.001] * 8000


@pytest.mark.parametrize(
    "config",
    [
        {
            "type": "karras",
            "steps": 3,
            "model": {"type": "explicit_betas", "values": BETAS},
            "sweep": {"rho": list(range(1, 20_001))},
        },
        {"type": "explicit_betas", "sweep": {"values": [BETAS], "decimals": list(range(1400))}},
    ],
)
def test_nested_and_swept_lists_count_towards_the_limit(config):
    with pytest.raises(ConfigError, match="10,000,000 listed values"):
        loads(json.dumps(config))
