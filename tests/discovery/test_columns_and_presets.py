"""A plugin's column and preset, through everything that stores or compares a schedule."""

import csv
import io
import json
import pickle

import pytest

import schedreg
from schedreg import ConfigError
from tests.support import python

PLUGIN = """
from pathlib import Path
from typing import Literal
import schedreg

class Guide(schedreg.TransformConfig):
    kinds = ("flow",)
    type: Literal["lab.guide"] = "lab.guide"
    scale: float = 4

    def apply(self, values, kind):
        return values

    def own_columns(self, values, columns):
        return {"guidance": self.scale * values}

@schedreg.hookimpl
def schedreg_transforms():
    return [Guide]

@schedreg.hookimpl
def schedreg_presets():
    return Path(__file__).parent / f"{__name__}_presets"
"""
PRESET = "# Our lab's model.\nuse: flux-schnell\nthen: [{type: lab.guide}]\n"
GUIDANCE = [4, 3, 2, 1]


def install(site, package, presets, code=PLUGIN):
    (folder := site / f"{package}_presets").mkdir(parents=True)
    for name, text in presets.items():
        (folder / f"{name}.yaml").write_text(text)
    (site / f"{package}.py").write_text(code)
    (info := site / f"{package}-1.2.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text(f"[schedreg]\n{package} = {package}\n")


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install(tmp_path / "site", "lab", {"lab-fast": PRESET})
    return tmp_path / "site"


def run(site, *commands):
    """Each command's status and output, from one interpreter that has the plugins."""
    code = (
        "import json, sys, schedreg.cli\n"
        "for words in json.loads(sys.argv[1]):\n"
        "    print('status', schedreg.cli.main(words.split()), end='\\0', flush=True)"
    )
    done = python(
        "-c", f"import sys; sys.stderr = sys.stdout\n{code}", json.dumps(commands), path=[site]
    )
    parts = [each.rpartition("status ") for each in done.out.split("\0")[:-1]]
    assert len(parts) == len(commands), done.out
    return [(int(status), text) for text, _, status in parts]


def test_they_pass_through_every_format_and_outlive_the_plugin(site, write, cli):
    write("use: lab-fast")
    write("{use: lab-fast, scale: 5}", "other.yaml")
    results = run(
        site,
        "lock exp.yaml",
        "check --locked exp.yaml",
        "build exp.yaml -o out.json",
        "build exp.yaml -o out.npz",
        "build exp.yaml -o out.csv",
        "diff exp.yaml out.npz",
        "diff exp.yaml other.yaml",
        "build exp.yaml",
        "presets",
    )
    assert [status for status, _ in results] == [0, 0, 0, 0, 0, 0, 1, 0, 0]
    assert "guidance: 4 of 4 differ" in results[6][1]
    assert "guidance" in results[7][1]  # text says what it leaves out
    assert results[8][1].splitlines()[-1].split(None, 2) == ["lab-fast", "lab", "Our lab's model."]

    lock = json.loads(site.with_name("exp.lock.json").read_text())
    assert lock["lock_version"] == 3
    assert lock["schedules"]["exp"]["packages"]["preset lab-fast"]["version"] == "1.2"
    code = "import pickle, schedreg; print(pickle.dumps(schedreg.build('exp.yaml')).hex())"
    pickled = pickle.loads(bytes.fromhex(python("-c", code, path=[site]).out))
    files = ["exp.lock.json", "out.json", "out.npz", "out.csv"]
    used = [write(f"use: {file}", f"use{at}.yaml") for at, file in enumerate(files)]
    for stored in (pickled, *map(schedreg.build, files + used)):  # this interpreter has no plugin
        assert stored.columns["guidance"].tolist() == GUIDANCE
        assert (
            stored.fingerprint == pickled.fingerprint != schedreg.build("flux-schnell").fingerprint
        )
    rows = csv.DictReader(io.StringIO(cli("build", "out.npz", "--format", "csv").out))
    assert [row["guidance"] for row in rows] == ["4.0", "3.0", "2.0", "1.0", ""]
    assert "guidance" in cli("build", "out.json", "--format", "table").out
    with pytest.raises(ConfigError, match="denoise would make the column guidance untrue"):
        schedreg.build("out.npz", then=[{"type": "denoise", "keep": 2}])
    with pytest.raises(TypeError):
        pickled.columns["guidance"] = None
    with pytest.raises(ValueError, match="read-only"):
        pickled.columns["guidance"][0] = 0

    write(f"{PRESET}scale: 5", "site/lab_presets/lab-fast.yaml")
    ((status, report),) = run(site, "check exp.yaml")
    assert (status, "guidance: 4 of 4 differ" in report) == (1, True)


ONLY_PRESETS = PLUGIN.replace("return [Guide]", "return []")


def test_presets_follow_the_rules_of_names(site):
    flow = "{type: flow_linear, steps: 1}"
    presets = {"lab_fast": flow, "sdxl": flow, "karras": flow, "loop": "use: loop", "own": flow}
    install(site, "rival", presets, ONLY_PRESETS)
    clash, builtin, own, loop, plugins, listed = run(
        site, "build lab-fast", "build sdxl:train", "build OWN", "build loop", "plugins", "presets"
    )
    assert clash[0] != 0
    assert "lab 1.2 (lab-fast.yaml) and rival 1.2 (lab_fast.yaml)" in clash[1]
    assert (builtin[0], builtin[1][:9], own) == (0, "[0.00085,", (0, "[1.0, 0.0]\n"))
    assert "forms a cycle" in loop[1]
    assert (plugins[0], plugins[1].count("CONFLICT")) == (1, 3)
    from_plugins = [line.split()[0] for line in listed[1].splitlines() if " rival" in line]
    assert from_plugins == ["loop", "own"]


def test_a_built_in_preset_imports_no_plugin(site):
    code = "import sys, schedreg; schedreg.build('flux-dev'); print('lab' in sys.modules)"
    assert python("-c", code, path=[site]).out == "False\n"


def test_an_empty_folder_fails_its_plugin_alone(site):
    install(site, "empty", {}, ONLY_PRESETS)
    plugins, built = run(site, "plugins", "build lab-fast")
    assert "holds no .yaml files" in " ".join(plugins[1].split())
    assert built[0] == 0


def test_a_preset_that_uses_another_keeps_its_own_then(site):
    install(
        site,
        "more",
        {"tripled": "{use: flux-schnell, then: [{type: shift, factor: 3}]}"},
        ONLY_PRESETS,
    )
    (result,) = run(site, 'build tripled then=[{"type":"denoise","keep":2}]')
    assert result == (0, "[0.75, 0.5, 0.0]\n")
