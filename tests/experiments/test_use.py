"""`use`, sources as a `model`, and overrides that reach a transform."""

import json
import os

import numpy as np
import pydantic
import pytest

import schedreg
from schedreg import ConfigError, build, load, loads
from schedreg.schedules import Karras
from tests import oracle
from tests.support import SD

COMMON = """\
schedules:
  train: {type: linear, steps: 500}
  fast: {type: karras, steps: 4, rho: 3, model: train}
  swept: {type: karras, steps: 4, model: null, sweep: {rho: [1, 2]}}
"""


def flux(steps, seq_len):
    shift = {"type": "resolution_shift", "seq_len": seq_len}
    return pytest.approx(
        oracle.schedule({"type": "flow_linear", "steps": steps, "transforms": [shift]})
    )


@pytest.fixture
def lab(write, tmp_path):
    write(COMMON, "common.yaml")
    (tmp_path / "runs").mkdir()
    return lambda text: write(text, "runs/exp.yaml")


def test_presets_files_and_overrides(lab):
    experiment = load(
        lab("""
schedules:
  train: {use: "sd15:train"}
  sample: {use: flux-dev, steps: 28}
  base: {use: "../common.yaml:fast"}
  mine: {type: karras, steps: 30, model: "sdxl:train"}
  other: {use: "../common.yaml:fast", model: train}
""")
    )
    fast = {"type": "karras", "steps": 4, "rho": 3}
    assert experiment["train"] == build(SD)
    assert experiment["sample"][:] == flux(28, 4096)
    assert experiment["base"] == build(fast, model={"type": "linear", "steps": 500})
    assert experiment["other"] == build(fast, model=SD)
    assert experiment["mine"] == build(type="karras", steps=30, model=SD)
    assert all('"use"' not in json.dumps(each.config) for each in experiment.values())


def test_a_lock_stands_alone_and_sees_a_change_in_the_base(cli, lab, write):
    path = lab('use: "../common.yaml:fast"')
    assert cli("lock", path).status == cli("check", path).status == 0
    write(COMMON.replace("500", "501"), "common.yaml")
    assert cli("check", path).status == 1
    os.remove("common.yaml")
    stored = load("runs/exp.lock.json")["exp"]
    assert build(stored.config) == stored


def test_lists_and_mappings_are_replaced_whole():
    assert build(use="flux-dev", steps=2, transforms=[]) == [1, 0.5, 0]
    model = build(use="sd15:karras", model={"type": "linear", "steps": 9}).config["model"]
    assert (model["type"], model["beta_end"]) == ("linear", 0.02)


@pytest.mark.parametrize(
    "make",
    [
        lambda: build("flux-dev", steps=5, seq_len=256),
        lambda: build({"use": "flux-dev", "Seq-Len": 256, "steps": 5}),
        lambda: build({"use": "flux-dev", "seq_len": 9}, steps=5, **{"transforms.0.seq_len": 256}),
        lambda: build(build("flux-dev"), steps=5, seq_len=256),
        lambda: build(
            seq_len=256, type="flow_linear", steps=5, transforms=[{"type": "resolution_shift"}]
        ),
        lambda: loads("use: flux-dev", overrides={"steps": 5, "transforms.0.seq_len": 256})[
            "schedule"
        ],
        lambda: loads("{use: flux-dev, steps: 5, sweep: {seq_len: [256]}}")[
            "schedule[seq_len=256]"
        ],
        lambda: load("flux-dev", overrides={"steps": 5, "sweep.seq_len": [256]})[
            "flux-dev[seq_len=256]"
        ],
    ],
)
def test_an_override_reaches_a_transform(make):
    assert make()[:] == flux(5, 256)


@pytest.mark.parametrize(
    ("swept", "given"), [("seq_len", "transforms.0.seq_len"), ("transforms.0.seq_len", "seq_len")]
)
def test_an_override_ends_the_sweep_of_its_key_in_either_form(swept, given):
    text = f"{{use: flux-dev, steps: 5, sweep: {{{swept}: [1, 2]}}}}"
    assert [each[:] for each in loads(text, overrides={given: 256}).values()] == [flux(5, 256)]


def test_the_schedules_own_key_wins_and_a_shared_key_is_refused():
    respaced = build(build("improved-ddpm:respaced").config, steps=100).config
    assert (respaced["steps"], respaced["transforms"][0]["steps"]) == (100, 25)
    twice = {"type": "flow_linear", "steps": 2, "transforms": [{"type": "shift", "mu": 1}] * 2}
    with pytest.raises(ConfigError, match="write transforms.0.mu or transforms.1.mu"):
        build(twice, mu=2)
    with pytest.raises(
        ConfigError, match="1:1: mu: unknown key"
    ):  # a file's own key is no override
        loads("mu: 1\ntype: flow_linear\nsteps: 2\ntransforms: [{type: shift, mu: 1}]")


def test_the_type_and_the_source_can_be_overridden_and_swept():
    assert loads("use: sd3", overrides={"use": "flux-schnell"})["schedule"] == [
        1,
        0.75,
        0.5,
        0.25,
        0,
    ]
    assert build({"use": "edm-cifar10"}, type="exponential").config["type"] == "exponential"
    swept = loads("{steps: 2, sweep: {use: [flux-schnell, karras]}}")
    assert list(swept.values()) == [[1, 0.5, 0], [80, 0.002, 0]]
    assert (
        build(Karras(steps=2).to_dict(), model="sd15:train", **{"model.steps": 9}).timesteps[0] == 8
    )


def test_typed_configs_and_the_users_own_models_take_presets():
    class Run(pydantic.BaseModel):
        schedule: schedreg.ScheduleConfig

    assert build(Run(schedule={"use": "flux-dev", "steps": 3}).schedule)[:] == flux(3, 4096)
    assert build(Karras(steps=3, model="sd15:train")) == build(type="karras", steps=3, model=SD)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("use: sdxl", "1:1: use: sdxl holds train, sample; pick one, as in sdxl:train"),
        ("use: sdxl:trian", "did you mean train"),
        ("use: [a]", "expected the name of a preset or a file"),
        ("{use: sd3, type: karras}", "use: `use` stands in place of `type`"),
        ("use: sd3\nshfit: 3", "2:1: shfit: .*did you mean shift"),
        ("use: flux-dev\nseq_len: 0", "2:1: seq_len: must be above 0"),
        ("{use: sd3, steps: 2, Steps: 3}", "given twice"),
        ("use: ../common.yaml:swept", "is swept"),
        (
            "use: ../comon.yaml:fast",
            "exp.yaml:1:1: use: .*no such file; did you mean .*common.yaml",
        ),
        ("use: hf://google/ddpm-cifar10-32", "never downloads"),
        ("{type: karras, steps: 3, model: ddpm}", "for the preset, write .*use: ddpm"),
        ("{type: karras, steps: 3, model: {use: sd3}}", "flow_linear is not a beta type"),
        ("{type: karras, steps: 3, model: ../common.yaml:fast}", "karras is not a beta type"),
        ("schedules: {a: {use: sd3}, b: {use: a}}", "an entry of this file"),
    ],
)
def test_mistakes(lab, text, message):
    with pytest.raises(ConfigError, match=message):
        load(lab(text))


def test_text_and_mappings_never_read_files(cli, lab):
    for attempt in (
        lambda: loads("use: common.yaml:fast"),
        lambda: build({"use": "common.yaml:fast"}),
        lambda: build(type="karras", steps=3, model="common.yaml:train"),
    ):
        with pytest.raises(ConfigError, match="only a file may use another file"):
            attempt()


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("rho: 3", "rho: -3", "common.yaml:3:34: schedules.fast.rho"),
        ("steps: 500", "stpes: 500", "common.yaml:2:25: schedules.train.stpes"),
        ("rho: 3", "rho: [3", "common.yaml:3:"),
        ("rho: 3", "sigma_min: 500", "common.yaml:3:34: schedules.fast.sigma_min"),
    ],
)
def test_a_mistake_is_reported_in_the_file_that_has_it(cli, lab, write, old, new, place):
    write(COMMON.replace(old, new), "common.yaml")
    path = lab('use: "../common.yaml:fast"')
    status, _, err = cli("check", path, write('use: "common.yaml:fast"'))
    assert (status, err.count(place), err.count("\n")) == (2, 2, 2)


def test_a_cycle_names_its_files(write):
    write("use: b.yaml:x", "a.yaml")
    write("schedules: {x: {use: a.yaml}}", "b.yaml")
    with pytest.raises(ConfigError, match=r"cycle \(\S*a.yaml -> \S*b.yaml:x -> \S*a.yaml\)"):
        load(write("use: a.yaml"))
    with pytest.raises(ConfigError, match="cycle"):
        load(write("use: exp.yaml"))


def test_two_files_may_use_each_others_entries(write):
    write("schedules: {x: {use: exp.yaml:a}}", "b.yaml")
    experiment = load(write("schedules: {a: {use: sd3}, b: {use: b.yaml:x}}"))
    assert experiment["b"] == build("sd3")


def test_limits_count_all_files_together(write):
    for number in range(60):
        write(f"use: {number + 1}.yaml" if number < 59 else "use: sd3", f"{number}.yaml")
    assert build(write("use: 20.yaml")) == build("sd3")
    with pytest.raises(ConfigError, match="limit of 50 links"):
        load(write("use: 0.yaml"))
    big = json.dumps({"type": "explicit_betas", "values": [0.00001] * 80_000})
    write(big, "a.json"), write(big, "b.json")
    with pytest.raises(ConfigError, match="150,000 keys and values"):
        load(write("schedules: {a: {use: a.json}, b: {use: b.json}}"))
    fan = {f"e{number}": {"use": "a.json", "decimals": number} for number in range(200)}
    for data in ({"schedules": fan}, {"use": "a.json", "sweep": {"decimals": list(range(200))}}):
        with pytest.raises(ConfigError, match="10,000,000 listed values"):
            load(write(json.dumps(data)))


def test_use_reads_locks_numbers_and_imports(cli, lab, write):
    cli("lock", "common.yaml")
    np.save("betas.npy", [0.3, 0.2, 0.1])
    write('{"_class_name": "DDIMScheduler"}', "s.json")
    experiment = load(
        write("""
schedules:
  locked: {use: common.lock.json:fast}
  listed: {use: betas.npy, kind: beta}
  imported: {use: s.json:sample, steps: 4}
  on_import: {type: karras, steps: 2, model: s.json:train}
""")
    )
    assert experiment["locked"].fingerprint == build("common.yaml:fast").fingerprint
    assert (experiment["listed"].kind, experiment["listed"]) == ("beta", [0.3, 0.2, 0.1])
    assert experiment["imported"].timesteps.tolist() == [750, 500, 250, 0]
    assert experiment["on_import"][0] == pytest.approx(157.407, abs=1e-3)


def test_a_used_file_is_an_input(cli, write):
    listed = write("[3, 1, 0]", "levels.txt")
    assert cli("build", write("use: levels.txt"), "-o", listed).status == 2


def test_one_entrys_sweep():
    experiment = loads(COMMON)
    assert list(experiment.sweep("swept")) == ["swept[rho=1]", "swept[rho=2]"]
    assert dict(experiment.sweep("fast")) == {"fast": experiment["fast"]}
    with pytest.raises(KeyError, match="did you mean swept"):
        experiment.sweep("swep")


def test_a_schedule_at_any_depth_may_use_a_file(write):
    write("{type: train_logit_normal, mu: 1}", "part.yaml")
    path = write("type: train_mixture\nparts: [use: part.yaml, use: train_uniform]\nshares: [1, 2]")
    parts = [{"type": "train_logit_normal", "mu": 1}, {"type": "train_uniform"}]
    assert build(path) == build(type="train_mixture", parts=parts, shares=[1, 2])
    assert build(path, **{"parts.0.mu": 2}).config["parts"][0]["mu"] == 2
    write("{type: train_logit_normal, mu: x}", "part.yaml")
    with pytest.raises(ConfigError, match=r"^\S*part.yaml:1:28: mu: expected a number[^\n]*$"):
        build(path)
