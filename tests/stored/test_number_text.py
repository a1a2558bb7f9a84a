"""Text that holds only numbers."""

import json
import random
from pathlib import Path

import pytest

from schedreg import ConfigError, build, load

HEADINGS = "name,index,value,sigma,alpha_cumprod,log_snr,timestep"
CSV = f"""\
{HEADINGS},timestep_map,step_weights.0,step_weights.1
fast,0,3.0,3.0,0.1,-2.2,700.0,,1.0,-2.0
fast,1,1.0,1.0,0.5,0.0,350.5,,0.5,-1.0
fast,2,0.0,0.0,1.0,inf,,,,
'-b,0,0.5,1.0,0.5,0.0,,0,,
'-b,1,0.8,3.0,0.1,-2.2,,4,,
"""


@pytest.mark.parametrize(
    "content",
    [
        "14.6 # top\r3.5\r0\r",
        "14.6\n\n\n3.5\n0",
        "14.6,3.5,0",
        "tensor([14.6, 3.5, 0.0])",
        "tensor([14.6000,  3.5000,\n         0.0000], device='cuda:0', dtype=torch.float64)\n",
        "Array([1.46e+01, 3.5, 0.], dtype=float32)",
        "np.array([14.6, 3.5, 0])",
    ],
)
@pytest.mark.parametrize("name", ["levels.txt", "levels"])
def test_a_bare_list(write, content, name):
    assert build(write(content, name)) == [14.6, 3.5, 0]


@pytest.mark.parametrize("content", ["14, 6", "[14,6]", "14,6.0", "14\n6", "14,6,0"])
def test_whole_numbers_that_are_plainly_several(write, content):
    assert build(write(content, "levels.txt")) == [14, 6, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",3.5,1.25", ":1: a number is missing before the first comma"),
        ("\n[3.5,\n,1.25]", ":2: a number is missing between two commas"),
        ("14,6", "decimal comma"),
        ("1,5e-3\n", "decimal comma"),
        ("", "is empty"),
        ("# nothing yet\n\n", "is empty"),
        ("tensor([])", "is empty"),
        ("3\n1_0\n", ":2: '1_0' is not a number"),
        ("tensor([14.6, ..., 0.0])", "'...' is not a number"),
        ("tensor([[14.6], [3.5]])", "not a number"),
        ("a: [3, 1]\na: [2, 1]", ":2: a is given twice"),
        (HEADINGS, "is empty"),
        (CSV.replace("fast,1,1.0,", "fast,1,1.5,"), "`value` and `sigma` disagree"),
        (CSV.replace("fast,1,1.0,", "fast,1,,"), "cannot be read"),
        (CSV.replace("700.0", ""), "cannot be read"),
        (CSV.replace("fast,0", "Fast,0"), "line 3 has the index 1, not 0"),
        (CSV.replace("fast,1,1.0,1.0,0.5,0.0,350.5,,0.5,-1.0\n", ""), "the index 2, not 1"),
        (CSV[:-4], "8 cells under 10 headings"),
    ],
)
def test_refusals(write, content, message):
    with pytest.raises(ConfigError, match=message):
        load(write(content, "levels.txt"))


@pytest.mark.parametrize("ending", ["txt", "csv"])
def test_the_levels_of_a_training_schedule_are_no_source(cli, write, ending):
    both = write("schedules: {a: {type: karras, steps: 3}, t: {use: train-sit}}")
    for source, entry in (("train-sit", ""), (both, ":t")):
        cli("build", source, "-o", out := f"out.{ending}")
        status, _, err = cli("build", out + entry)
        assert (status, "is a training schedule" in err, "JSON or NPZ" in err) == (2, True, True)
        assert cli("diff", out + entry, "train-sit").status == 2
        assert cli("diff", out + entry, "train-sit", "--view", "values").status == 0
    assert build(f"{out}:a") == build("karras", steps=3)


@pytest.mark.parametrize("name", ["a.yaml", "a.YML"])
@pytest.mark.parametrize("content", ["values: [14.6, 3.5, 0]", "betas: [0.9, 0.999]\nb: [3, 1]"])
def test_a_config_is_never_named_lines(write, content, name):
    with pytest.raises(ConfigError, match="`type`|type: missing"):
        load(write(content, name))
    assert load(write(content, "a.txt"))


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n") + ",,,,,,,,,\r\n",
        CSV.replace(",", ";"),
        CSV.replace(",", ", ") + "  \n",
        CSV.replace(HEADINGS, HEADINGS.upper()),
        CSV.replace("fast,1,", "fast,1.0,"),
        "\n".join('"' + line.replace(",", '","') + '"' for line in CSV.splitlines()),
    ],
)
def test_our_csv_keeps_its_columns(write, content):
    found = load(write(content, "out.csv"))
    fast, betas = found["fast"], found["-b"]
    assert (fast.tolist(), fast.kind, betas.kind) == ([3, 1, 0], "sigma", "beta")
    assert {name: column.tolist() for name, column in fast.columns.items()} == {
        "timesteps": [700, 350.5],
        "step_weights": [[1, -2], [0.5, -1]],
    }
    assert betas.timestep_map.tolist() == [0, 4]


def test_our_csv_reads_back_whole(cli, write):
    path = write("""
schedules:
  zero_snr: {type: linear, steps: 20, transforms: [{type: zero_terminal_snr}]}
  respaced: {use: "dit:respaced"}
  halves: {type: explicit_betas, values: [0.5, 0.5]}
  'a, "b"': {type: explicit_sigmas, values: [0.5]}
  half: {type: explicit_flow, values: [0.5], step_weights: [[1]]}
  swept: {type: flow_linear, sweep: {steps: [1, 4], shift: [1, 3]}}
  timed: {type: karras, steps: 4, model: "sd15:train"}
""")
    assert cli("build", path, "-o", "out.csv").status == 0
    found, built = ({n: s.fingerprint for n, s in load(each).items()} for each in ("out.csv", path))
    assert found == built


def test_our_json_with_its_keys_reversed(cli):
    records = json.loads(cli("build", "sd15", "--format", "json").out)
    turned = {name: dict(reversed(record.items())) for name, record in records.items()}
    Path("out.json").write_text(json.dumps(turned))
    assert dict(load("out.json")) == dict(load("sd15"))


@pytest.mark.parametrize(
    ("numbers", "kind", "doubt"),
    [([0.25, 0.5, 0.75, 1], "beta", "flow times"), ([999, 749, 499, 249], "sigma", "timesteps")],
)
def test_numbers_that_are_usually_something_else_need_a_kind(numbers, kind, doubt):
    with pytest.raises(ConfigError, match=f"give kind={kind}. If they are {doubt}"):
        build(numbers)
    assert build(numbers, kind=kind).tolist()[:4] == numbers


def test_the_hints_for_those_numbers_work():
    assert build([1 - time for time in (0.25, 0.5, 0.75, 1)], kind="flow") == [0.75, 0.5, 0.25, 0]
    timed = build("explicit_sigmas", at_timesteps=[999, 749], model="sd15:train")
    assert timed.timesteps.tolist() == [999, 749]


@pytest.mark.parametrize("source", ["ddpm", "cogvideox:train", "dit:respaced", "sdxl:sample"])
def test_real_schedules_need_no_kind(source):
    assert build(build(source).tolist()).kind == build(source).kind


@pytest.mark.parametrize("whole", [CSV, "# top\ntensor([14.6, 3.5,\n 1e-1], dtype=f)", "a: [3, 1]"])
def test_random_damage_is_never_a_traceback(write, whole):
    rng, refused = random.Random(0), 0
    for _ in range(200):
        at = rng.randrange(len(whole))
        damaged = whole[:at] + rng.choice('\0\n\r ",.;#-e1[]\xa0\u0663') + whole[at + 1 :]
        try:
            dict(load(write(damaged, "levels.txt")))
        except ConfigError:
            refused += 1
    assert refused > 10
