"""YAML as people really save and type it."""

import contextlib
import json
import random

import pytest
import yaml

from schedreg import ConfigError, load, loads
from tests import oracle
from tests.support import CONFIGS, python

CONFIG = {"type": "karras", "steps": 10, "sigma_min": 0.0001, "sigma_max": 14.6}
CLEAN = "type: karras\nsteps: 10\nsigma_min: 0.0001\nsigma_max: 14.6\n"

SAME_AS_CLEAN = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "accents": f"# réglé à la main\u00a0!\n{CLEAN}",
    "case": CLEAN.upper().replace("_", "-"),
    "quoted": CLEAN.replace("10", '"10"').replace("0.0001", "'1e-4'"),
    "exponents": CLEAN.replace("10", "1e1").replace("0.0001", "1e-4").replace("14.6", ".146e2"),
    "leading zero": CLEAN.replace("10", "010"),
    "underscore": CLEAN.replace("10", "1_0"),
    "tabs after colons": CLEAN.replace(": ", ":\t").replace("\n", "\t\n"),
    "tab-indented json": json.dumps(CONFIG, indent="\t"),
    "json with an emoji": json.dumps({"note": "\U0001f680", "schedules": {"exp": CONFIG}}),
    "compact json": json.dumps(CONFIG, separators=(",", ":")),
    "document marks": f"---\n{CLEAN}...\n",
    "emptied lists": f"{CLEAN}transforms:\n  # - type: to_flow\nsweep:\n",
    "merge": f"<<: [{{rho: 7, Steps: 3}}, {{rho: 1}}]\n{CLEAN}",
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_it_gives_the_clean_files_result(content, write):
    assert dict(load(write(content))) == {"exp": oracle.schedule(CONFIG, 4)}


HEAD = "type: karras\nsteps: 10\n"
LIST = "type: explicit_sigmas\nvalues: "
MISTAKES = [
    ("type: karras\nsteps: 1.000", "2:1: steps: 1.000 is ambiguous; write 1 or 1000"),
    ("type: karras\nsteps: '2.000'", "2:1: steps: 2.000 is ambiguous"),
    ("type: karras\nsteps: 1e-1", "2:1: steps: expected a whole number"),
    ("type: karras\nsteps: 0o10", "no prefix"),
    ("type: karras\nsteps: 0x_", "no prefix"),
    ("type: karras\nsteps: true", "2:1: steps: expected a number, got true"),
    ("type: karras\nsteps: yes", "2:1: steps: expected a whole number, got 'yes'"),
    ("type: karras\nsteps: " + "9" * 5000, "2:1: steps: "),
    ("type: karras\nsteps: 2024-13-45", "2:1: steps: expected a whole number"),
    ("typ: karras\nsteps: 5", "1:1: typ: unknown key; did you mean type?"),
    ("type: karras\nsteps:10", "put a space after the colon"),
    (HEAD + "rho: 1:30", "3:1: rho: expected a number, got '1:30'; a colon is no part"),
    (HEAD + "rho: .nan", "3:1: rho: expected a number, got '.nan'; it must be finite"),
    (HEAD + "rho: 1.0e+999", "3:1: rho: expected a finite number"),
    (HEAD + "rho: 1.0e-999", "3:1: rho: must be above 0"),
    (HEAD + "rho: ${a.b}", "${...} is not resolved"),
    (HEAD + "rho:", "3:5: rho: has no value"),
    (HEAD + "rho: !!bool x", "3:6: rho: tags are not supported"),
    (HEAD + "rho: !!python/object/apply:os.getpid []", "3:6: rho: tags are not supported"),
    (HEAD + "steps: 11", "3:1: steps: duplicate key, first given on line 2"),
    (HEAD + "<<: {rho: 1}\n<<: {rho: 2}", "4:1: <<: duplicate key, first given on line 3"),
    (HEAD + "<<: 3", "3:5: <<: << takes a mapping"),
    (HEAD + "on: 1", "3:1: on: unknown key"),
    (HEAD + "[a]: 1", "3:1: a key must be plain text"),
    (HEAD + "rho: *a", "3:6: no anchor &a"),
    (LIST + "&a [*a]", "2:9: this anchor's alias refers to itself"),
    ("&a {<<: *a, type: karras}", "refers to itself"),
    (HEAD + "model:\n\ttype: linear", "4:1: not valid YAML: found character that cannot start"),
    (HEAD + "model:\n\ttype: linear", "not a tab"),
    (HEAD + "\u00a0\u00a0rho: 3", "3:1: \u00a0\u00a0rho: found U+00A0 NO-BREAK SPACE"),
    (HEAD + "rho:\u00a03", "U+00A0 NO-BREAK SPACE"),
    ("type:\u00a0karras", "U+00A0 NO-BREAK SPACE"),
    (HEAD + "r\u200bho: 3", "U+200B ZERO WIDTH SPACE"),
    ("schedules:\n  a: {type: linear, steps: 2}\n\u00a0\u00a0b: {type: linear}", "3:1"),
    (
        HEAD + "sigma_min: 1e\u22124",
        "3:1: sigma_min: expected a number, got '1e\u22124'; it holds U+2212",
    ),
    (HEAD + "sigma_min: 0,002", "3:1: sigma_min: expected a number, got '0,002'; write a decimal"),
    ("{type: karras, steps: 9, sigma_max: 14,6}", "1:40: 6: write a decimal point"),
    ("{type: karras, steps: 9, rho:3}", "1:26: rho:3: put a space after the colon"),
    (LIST + "[14,6, 3,5]", "2:10: values: write a decimal point"),
    (LIST + "\n- 3\n- 4", "4:3: values.1: the value at index 1"),
    (f"```yaml\n{HEAD}```", "delete the Markdown fence"),
    ('// mine\n{"type": "karras"}', "a comment starts with #"),
    (HEAD + "---", "3:1: a second document"),
    ("# nothing\n", "holds no config"),
    ("exp.yaml", "expected a mapping"),
    ("shedules: {}", "did you mean schedules?"),
    ("lr: 3", "has neither `type` nor `schedules`"),
    ((HEAD + "# é\n").encode("latin-1"), "3: not UTF-8 text"),
    (HEAD.encode("utf-16-le"), "save the file as UTF-8"),
]


@pytest.mark.parametrize(("content", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_gives_one_message_with_its_place(content, message, write):
    path = write(content)
    with pytest.raises(ConfigError) as caught:
        load(path)
    assert message in str(caught.value)
    assert str(caught.value).startswith(str(path))
    assert len(caught.value.problems) == 1


@pytest.mark.parametrize("values", ["[80,10,1]", "[80, 10, 1]", "[80,10,\n 1]", "[80.0,10, 1.000]"])
def test_commas_that_are_not_decimal(values):
    assert loads(LIST + values)["schedule"] == [80, 10, 1, 0]


def test_all_mistakes_come_together_in_file_order():
    text = """\
schedules:
  train: {type: linear, steps: true, beta_end: 1, beta_end: 2}
  sample:
    type: karras
    sigma_mx: 3
    steps: 1
    model: train
  other: {type: nothing}
"""
    with pytest.raises(ConfigError) as caught:
        loads(text)
    places = [problem.place.removeprefix("<text>:") for problem in caught.value.problems]
    assert places == ["2:25", "2:51", "5:5", "6:5", "8:11"]
    line = "<text>:5:5: schedules.sample.sigma_mx: unknown key for karras; did you mean sigma_max?"
    assert line in str(caught.value).splitlines()


def test_a_missing_file_suggests_its_neighbour():
    with pytest.raises(ConfigError, match="karas.yaml: no such file; did you mean .*karras.yaml"):
        load(CONFIGS / "karas.yaml")
    with pytest.raises(ConfigError, match="name a model's folder, or a file in this one"):
        load(CONFIGS)


def layers(first, template, count):
    return "\n".join([f"a0: &a0 {first}", *(template(i, f"*a{i - 1}") for i in range(1, count))])


ALIAS_BOMB = layers("[1]", lambda i, last: f"a{i}: &a{i} [{', '.join([last] * 9)}]", 10)
ALIAS_TOWER = layers("[1]", lambda i, last: f"a{i}: &a{i} [{last}]", 2000)
MERGE_TOWER = layers("{}", lambda i, last: f"a{i}: &a{i} {{<<: {last}}}", 2000)
WIDE_SWEEP = "".join(f"\n  k{i}: [1, 2, 3, 4, 5, 6, 7, 8, 9]" for i in range(30))
LIMITS = {
    "larger than the limit": "#" * (9 * 2**20),
    "nested too deeply; the limit": "[" * 50_000,
    "keys and values": LIST + "[" + "1," * 200_000 + "]",
    "aliases expand past": f"{ALIAS_BOMB}\nschedules: {{a: *a9}}",
    "nested too deeply": f"{ALIAS_TOWER}\nschedules: {{a: *a1999}}",
    "merged too deeply": f"{MERGE_TOWER}\nschedules: {{a: *a1999}}",
    "expand past the limit": f"a: &a {'x' * 10**6}\nschedules: {{a: [{'*a,' * 100}]}}",
    "100,000 schedules": f"{HEAD}sweep:{WIDE_SWEEP}",
}


@pytest.mark.parametrize("message", LIMITS)
def test_limits(message):
    with pytest.raises(ConfigError, match=message):
        loads(LIMITS[message])


def test_repeated_merges_do_not_multiply():
    text = layers("{type: karras}", lambda i, last: f"a{i}: &a{i} {{<<: [{last}, {last}]}}", 30)
    assert loads(text + "\nschedules: {a: {<<: *a29, steps: 2}}")["a"] == [80, 0.002, 0]


def test_only_the_chosen_part_has_to_follow_our_rules():
    text = f"""\
{ALIAS_BOMB}
net: !!python/name:torch.nn.Linear
lr: ${{eval:'1e-3'}}
lr: 0,1
loop: &loop [*loop]
base: &base {{type: flow_linear}}
diffusion:
  runs:
    - schedule: {{<<: *base, steps: 2}}
"""
    assert loads(text, key="diffusion.runs.0.schedule")["schedule"] == [1, 0.5, 0]
    with pytest.raises(ConfigError, match="has no key 'difusion'; did you mean diffusion"):
        loads(text, key="difusion.runs")
    with pytest.raises(ConfigError, match="diffusion: duplicate key"):
        loads(text + "diffusion: {}", key="diffusion.runs.0.schedule")


def test_pyyaml_is_left_as_it_was():
    loads(CLEAN)
    assert yaml.safe_load("1e-4") == "1e-4"


PIECES = [
    *"{}[]:,-?&*!|>'\"#%@.= \n\t\0\u00a0\ufeff\udc80é",
    *[
        "<<: ",
        "&a ",
        "*a",
        "!!int ",
        "---\n",
        "null",
        "true",
        "1e999",
        "-1",
        "0",
        "{}",
        "[]",
        "[[]]",
    ],
    *["sweep", "model", "transforms", "type", "steps", "rho", "schedules", "train", "sample", ": "],
    *["{type: shift}", "{rho: [1]}", "{model: [train, 1]}", "karras", "linear", "decimals"],
]


def test_fuzzed_files_raise_only_config_errors():
    rounds = 3000
    rng, loaded = random.Random(3), 0
    texts = [
        (CONFIGS / f"{n}.yaml").read_text() for n in ("rho-sweep", "improved-ddpm", "cogvideox")
    ]
    for _ in range(rounds):
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 0, 1, 5, 20]) :]
        with contextlib.suppress(ConfigError):
            loaded += bool(loads(text, key=rng.choice([None, None, None, "schedules.train"])))
    assert 0 < loaded < rounds


@pytest.mark.filterwarnings("ignore:.*avoids this")
def test_fuzzed_overrides_are_built_or_refused(cli):
    rng, statuses = random.Random(4), []
    keys = [
        "sweep",
        "model",
        "transforms",
        "0",
        "type",
        "schedules",
        "",
        *["steps", "decimals"] * 4,
    ]
    sources = {
        ("karras", "steps=3"): [],
        (CONFIGS / "rho-sweep.yaml",): ["sample"],
        (CONFIGS / "flux-dev.yaml",): [],
    }
    for _ in range(600):
        source, entry = rng.choice(list(sources.items()))
        words = []
        for _ in range(rng.randint(1, 2)):
            key = ".".join(entry + rng.choices(keys, k=rng.choice([0, 1, 1, 1, 2, 3])))
            noise = "".join(rng.choices(PIECES, k=rng.randint(1, 3)))
            words.append(f"{key}={rng.choice([noise, noise, 3, 3, [2, 3], 'null'])}")
        statuses.append(cli("build", *source, *words).status)
    assert set(statuses) == {0, 2}


def test_pyyaml_without_libyaml(write):
    code = "import sys; sys.modules['yaml._yaml'] = None; import schedreg.cli; schedreg.cli.start()"
    assert (
        python("-c", code, "build", write("type: flow_linear\nsteps: 2")).out == "[1.0, 0.5, 0.0]\n"
    )
    scheduler = write('{"_class_name": "DDIMScheduler"}', "s.json")
    assert "type: linear" in python("-c", code, "import", scheduler, "--steps", 2).out
    assert "not valid YAML" in python("-c", code, "build", write("type: [")).err


def test_reading_leaves_the_garbage_collector_alone(monkeypatch, write):
    monkeypatch.setattr("gc.disable", lambda: pytest.fail("switched off"))
    assert len(load(write("{type: karras, steps: 3}"))) == 1
