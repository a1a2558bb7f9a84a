"""An override changes what its name says and nothing more, or it is refused."""

import json
import math
import pickle
import random
from itertools import permutations

import numpy as np
import pytest

from schedreg import ConfigError, build, load, loads
from schedreg.schedules import FlowLinear
from schedreg.transforms import Denoise

HALF = {"type": "denoise", "strength": 0.5}


def shifted(steps, factor):
    levels = np.linspace(1, 0, steps + 1)
    return list(factor * levels / (1 + (factor - 1) * levels))


def flux(steps, seq_len=4096):
    return shifted(steps, math.exp(0.5 + 0.65 * (seq_len - 256) / (4096 - 256)))


def only(text, **overrides):
    (schedule,) = loads(text, overrides=overrides).values()
    return schedule


@pytest.mark.parametrize(
    "make",
    [
        lambda: build("flux-dev", steps=4, then=[HALF]),
        lambda: build("flux-dev", steps=4, then=(Denoise(strength=0.5),)),
        lambda: build({"use": "flux-dev", "steps": 4, "Then": [HALF]}),
        lambda: build(build("flux-dev", steps=4), then=[HALF]),
        lambda: build(build("flux-dev", steps=4).config | {"then": [HALF]}),
        lambda: build("flux-dev", steps=4, then=[{"type": "denoise"}], strength=0.5),
        lambda: build("flux-dev", strength=0.5, steps=4, then=[{"type": "denoise"}]),
        lambda: only(f"{{use: flux-dev, steps: 4, sweep: {{then: [[{HALF}]]}}}}"),
        lambda: only("{use: flux-dev, steps: 4, then: [{type: denoise}]}", strength=0.5),
        lambda: only("{use: flux-dev, steps: 4, then: [{type: shift, mu: 9}]}", then=[HALF]),
        lambda: only("{use: flux-dev, steps: 4, then: [{type: denoise}]}", **{"then.0": HALF}),
        lambda: only(
            "{use: flux-dev, steps: 4, then: [{type: denoise}]}", **{"transforms.1.strength": 0.5}
        ),
    ],
)
def test_then_adds_to_what_the_schedule_has(make):
    schedule = make()
    assert schedule[:] == pytest.approx(flux(4)[2:])
    assert "then" not in schedule.config
    assert build(schedule.config) == schedule


def test_the_command_prints_fluxs_last_two_levels(cli):
    out = cli("build", "flux-dev", "steps=4", "then=[{type: denoise, strength: 0.5}]").out
    assert json.loads(out) == pytest.approx(flux(4)[2:])


def test_then_follows_an_inherited_then(write):
    write("{type: flow_linear, steps: 4, then: [{type: shift, factor: 2}]}", "base.yaml")
    path = write("{use: base.yaml, then: [{type: shift, factor: 3}]}")
    assert build(path)[:] == pytest.approx(shifted(4, 6))
    assert build(path, then=[{"type": "shift", "factor": 5}])[:] == pytest.approx(shifted(4, 10))
    assert build(path.with_name("base.yaml"), then=[])[:] == shifted(4, 1)


def test_then_reaches_a_model():
    shift = [{"type": "shift", "factor": 2}]
    expected = 2 * build("sd15:train").sigmas[-1]
    for source in ({"use": "sd15:karras"}, {"type": "karras", "steps": 3, "model": "sd15:train"}):
        assert build(source, **{"model.then": shift})[0] == pytest.approx(expected, rel=1e-5)


def test_a_mistake_in_then_is_reported_there():
    with pytest.raises(ConfigError, match=r"^<text>:3:21: then\.0\.strngth: unknown key"):
        loads("use: flux-dev\nthen:\n  - {type: denoise, strngth: 1}")
    with pytest.raises(ConfigError, match="thn: .*did you mean then"):
        build("flux-dev", thn=[HALF])
    with pytest.raises(ConfigError, match="then: expected a list"):
        build("flux-dev", then=HALF)
    with pytest.raises(ConfigError, match="has no item 1.*use `then`"):
        build("flux-dev", **{"transforms.1": HALF})


RESPACE = [{"type": "respace", "steps": 10}]
SMALL = {"type": "resolution_shift", "seq_len": 256}


@pytest.mark.parametrize(
    ("attempt", "lost"),
    [
        (lambda: build("flux-dev", transforms=[HALF]), "resolution_shift"),
        (lambda: build({"use": "flux-dev", "transforms": [HALF]}), "resolution_shift"),
        (lambda: build(build("flux-dev"), transforms=[HALF]), "resolution_shift"),
        (
            lambda: loads(f"{{use: flux-dev, sweep: {{transforms: [[{HALF}]]}}}}"),
            "resolution_shift",
        ),
        (lambda: build("cogvideox:train", transforms=RESPACE), "shift, zero_terminal_snr"),
        (lambda: build(use="cogvideox:sample", **{"model.transforms": RESPACE}), "shift, zero"),
        (lambda: build("flux2", transforms=[SMALL]), "rule of resolution_shift"),
        (lambda: build("flux2", **{"transforms.0": SMALL}), "rule of resolution_shift"),
    ],
)
def test_an_inherited_transform_is_never_lost(attempt, lost):
    with pytest.raises(ConfigError, match=f"would lose the inherited {lost}.*`then`"):
        attempt()


def test_an_inherited_list_can_be_restated_or_cleared():
    assert build("flux-dev", steps=4, transforms=[SMALL])[:] == pytest.approx(flux(4, 256))
    assert build("flux-dev", steps=4, transforms=[], then=[HALF]) == [0.5, 0.25, 0]


def test_a_list_that_the_user_spelt_out_is_replaced_whole(write):
    own = {"type": "flow_linear", "steps": 4, "transforms": [SMALL]}
    beside_use = {"use": "flux-dev", "steps": 4, "transforms": [SMALL]}
    for source in (own, FlowLinear(**own), beside_use, write(str(own))):
        assert build(source, transforms=[HALF]) == [0.5, 0.25, 0]
    with pytest.raises(ConfigError, match="would lose"):
        build(write("use: exp.yaml", "heir.yaml"), transforms=[HALF])


def spelt(spelling, seq_len):
    whole = {"type": "resolution_shift", "seq_len": seq_len}
    return {"transforms": [whole], "transforms.0": whole}.get(spelling, seq_len)


SPELLINGS = ["seq_len", "Seq-Len", "transforms.0.seq_len", "transforms.0", "transforms"]


@pytest.mark.parametrize(("first", "last"), list(permutations(SPELLINGS, 2)))
def test_the_last_word_wins_by_any_spelling(first, last):
    earlier, later = {first: spelt(first, 256)}, {last: spelt(last, 1024)}
    in_a_file = str({"use": "flux-dev", "steps": 3} | earlier)
    swept = str({"use": "flux-dev", "steps": 3, "sweep": {first: [spelt(first, 256)]}})
    for schedule in (
        build("flux-dev", steps=3, **earlier, **later),
        build(build("flux-dev", steps=3), **earlier, **later),
        only(in_a_file, **later),
        only(swept, **later),
        only(in_a_file, **{f"sweep.{last}": [later[last]]}),
    ):
        assert schedule[:] == pytest.approx(flux(3, 1024))


def test_any_order_of_overrides_gives_the_last_of_each_value():
    rng = random.Random(19)
    for _ in range(100):
        overrides = [(each, spelt(each, rng.randint(256, 4096))) for each in SPELLINGS]
        overrides = rng.sample([*overrides, ("steps", 5), ("then", [HALF])], 7)
        value = next(value for key, value in reversed(overrides) if key in SPELLINGS)
        seq_len = value if isinstance(value, int) else np.ravel(value)[0]["seq_len"]
        assert build("flux-dev", **dict(overrides))[:] == pytest.approx(flux(5, seq_len)[-3:])


def test_clearing_the_list_overrules_the_files_short_key():
    assert only("{use: flux-dev, steps: 2, seq_len: 256}", transforms=[]) == [1, 0.5, 0]
    with pytest.raises(ConfigError, match="seq_len: unknown key"):
        build("flux-dev", transforms=[], seq_len=256)


@pytest.mark.parametrize("key", ["sweep.seq_len", "sweep"])
def test_a_sweep_can_be_added_beside_use(key):
    values = [256, 4096] if "." in key else {"seq_len": [256, 4096]}
    found = loads("{use: flux-dev, steps: 3}", overrides={key: values})
    assert [each[:] for each in found.values()] == [pytest.approx(flux(3, n)) for n in (256, 4096)]


def test_a_later_outer_sweep_keeps_an_inner_one():
    text = "{type: karras, steps: 2, sweep: {model.steps: [10, 20]}}"
    found = loads(text, overrides={"sweep.model": [{"type": "linear", "steps": 5}]})
    assert [each.timesteps[0] for each in found.values()] == [9, 19]


@pytest.mark.parametrize(
    "word", ["model=./b.yaml", "model={use: b.yaml}", "sweep.model=[./b.yaml]", "model.use=b.yaml"]
)
def test_a_path_in_an_override_starts_at_the_working_folder(cli, write, tmp_path, word):
    (tmp_path / "d").mkdir()
    write("{type: linear, steps: 10}", "b.yaml")
    write("{type: linear, steps: 20}", "d/b.yaml")
    write("{type: karras, steps: 2, model: ./b.yaml}", "d/k.yaml")
    assert cli("build", "d/k.yaml", word, "-o", "out.json").status == 0
    assert [each.timesteps[0] for each in load("out.json").values()] == [9]
    assert build("d/k.yaml").timesteps[0] == 19


def test_a_source_that_is_overridden_is_never_opened(write):
    path = write("{type: karras, steps: 2, model: ./gone.yaml}")
    assert build(path, model=None) == [80, 0.002, 0]
    assert build(write("use: ./gone.yaml"), use="flux-schnell").steps == 4


def test_a_yaml_list_can_be_used(write):
    listed = write("- 3\n- 1\n- 0\n", "lv.yaml")
    assert build(write("use: ./lv.yaml")) == build(listed) == [3, 1, 0]


def test_lists_without_a_type_are_no_schedules(write):
    for text in ("values: [14.6, 3.5, 0]\ntimesteps: [999, 500]", "betas: [0.9, 0.999]"):
        with pytest.raises(ConfigError, match="`type` is missing"):
            load(write(text))


OWN_RULES = """
type: karras
steps: 2
sigma_max: 10
sigma_min: 0.1
key_rules:
  sigma_min: {equals: sigma_max / 100}
  rho: {refused: it was distilled at 7}
"""


def test_any_file_can_have_key_rules(write):
    write(OWN_RULES, "base.yaml")
    schedule = build(write("use: base.yaml"))
    assert "key_rules" not in schedule.config
    for source in (schedule, pickle.loads(pickle.dumps(schedule)), write("use: base.yaml")):
        assert build(source, sigma_max="50") == [50, 0.5, 0]
        assert build(source, sigma_min=2, sigma_max=50) == [50, 2, 0]
        with pytest.raises(ConfigError, match="rho: it was distilled"):
            build(source, rho=3)
    assert build(build(schedule, sigma_min=2), sigma_max=50) == [50, 2, 0]


def test_a_formula_follows_a_transforms_key(write):
    text = "{type: flow_linear, steps: 2, start: 0.5, transforms: [{type: shift, factor: 2}], "
    source = write(text + "key_rules: {start: {equals: 1 / factor}}}")
    shifted = {"type": "shift", "factor": 4}
    for overrides in ({"factor": 4}, {"transforms.0.factor": 4}, {"transforms": [shifted]}):
        assert build(source, **overrides).config["start"] == 0.25
    assert build(source, then=[shifted]).config["start"] == 0.5


@pytest.mark.parametrize(
    "rule",
    ["3", "{equal: a}", "{equals: 'open(1)'}", "{equals: a ** 2}", "{equals: 1 / 0}", "{means: 3}"],
)
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(ConfigError, match=r"^<text>:1:\d+: key_rules\.rho"):
        loads(f"{{type: karras, steps: 2, key_rules: {{rho: {rule}}}}}")


def test_the_hint_for_a_diffusers_key_leads_to_then(cli):
    hint = cli("build", "flux-dev", "strength=0.5").err.split("`")[1]
    word = hint.replace("...", "0.5").replace(": ", "=", 1)
    assert json.loads(cli("build", "flux-dev", "steps=4", word).out) == pytest.approx(flux(4)[2:])


def test_each_of_two_inherited_transforms_of_one_type_must_stay():
    shift = {"type": "shift", "factor": 2}
    twice = build(type="flow_linear", steps=2, transforms=[shift, shift])
    with pytest.raises(ConfigError, match="would lose the inherited shift"):
        build(twice, transforms=[shift])


def test_a_model_that_the_user_gave_is_not_inherited():
    model = {"type": "linear", "steps": 100, "transforms": [{"type": "shift", "factor": 2}]}
    changes = {"model": model, "model.transforms": [{"type": "zero_terminal_snr"}]}
    assert build(use="sd15:karras", **changes)[0] == pytest.approx(4096, 1e-6)


def test_a_swept_short_key_reaches_into_swept_lists_in_either_order():
    axes = [f"transforms: [[{SMALL}]]", "seq_len: [1024, 4096]"]
    for order in (axes, axes[::-1]):
        found = loads(f"{{use: flux-dev, steps: 3, sweep: {{{', '.join(order)}}}}}")
        assert [s[:] for s in found.values()] == [pytest.approx(flux(3, n)) for n in (1024, 4096)]


def test_steps_beside_an_import_is_its_option_or_the_entrys_key(write):
    write('{"_class_name": "DDIMScheduler"}', "s.json")
    sample = '{use: "s.json:sample", sweep: {steps: [2, 4]}}'
    found = load(write(f'schedules: {{a: {{use: "s.json:train", steps: 50}}, b: {sample}}}'))
    assert [each.steps for each in found.values()] == [50, 2, 4]


@pytest.mark.parametrize(
    ("source", "key", "message"),
    [
        ("flux-dev", "seqlen", "seqlen: unknown key; did you mean seq_len"),
        ("flux-dev", "stpes", "did you mean steps"),
        ("flux-dev", "mu", "is `shift`, which is e"),
        ("sd15:sample", "steps", "^sd15: no entry is named 'sample'"),
    ],
)
def test_a_slip_is_named(source, key, message):
    with pytest.raises(ConfigError, match=message):
        build(source, **{key: 4})


def test_rules_beside_use_join_the_inherited_ones(write):
    write("{use: sd3, steps: 4, key_rules: {steps: {refused: it was distilled}}}", "base.yaml")
    heir = write("use: base.yaml")
    assert build(heir, shift=6) == build("sd3", steps=4, shift=6)
    with pytest.raises(ConfigError, match="steps: it was distilled"):
        build(heir, steps=5)
