import csv
import io
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import schedreg
from schedreg.cli import terminal
from tests import oracle
from tests.support import CONFIGS, python

COMMANDS = [
    "build",
    "list",
    "describe",
    "plugins",
    "check",
    "lock",
    "plot",
    "diff",
    "schema",
    "import",
]
SD15 = CONFIGS / "sd15.yaml"


def test_text_is_one_list_of_plain_decimals(cli):
    assert cli("build", "karras", "steps=5") == (
        0,
        "[80.0, 17.5278, 2.5152, 0.1698, 0.002, 0.0]\n",
        "",
    )
    out = cli("build", "explicit_sigmas", "values=[1e17, 1e-5]").out
    assert out == "[100000000000000000.0, 0.00001, 0.0]\n"


def test_several_schedules_are_named_and_one_can_be_picked(cli):
    names = [line.partition(": ")[0] for line in cli("build", SD15).out.splitlines()]
    assert names == ["train", "ddim", "karras"]
    by_option = cli("build", SD15, "--name", "karras", "steps=3")
    assert by_option == cli("build", f"{SD15}:karras", "karras.steps=3")
    assert len(json.loads(by_option.out)) == 4
    assert len(cli("build", CONFIGS / "rho-sweep.yaml", "--name", "sample").out.splitlines()) == 3


def test_standard_input():
    result = python("-m", "schedreg", "build", "-", "steps=2", input="type: flow_linear")
    assert result == (0, "[1.0, 0.5, 0.0]\n", "")


def test_json_npz_csv_and_table_hold_the_same_numbers(cli):
    schedule = schedreg.load(SD15)["ddim"]
    timesteps = [float(t + 1) for t in oracle.grid(25, 1000, "leading")]
    for ending in ("json", "npz", "csv"):
        assert cli("build", SD15, "-o", f"out.{ending}") == (0, "", "")
    with open("out.json") as stream:
        assert json.load(stream)["ddim"] == {
            **{"kind": "sigma", "decimals": 10, "fingerprint": schedule.fingerprint},
            **{"config": schedule.config, "values": schedule.tolist(), "timesteps": timesteps},
        }
    with np.load("out.npz") as arrays:
        assert (arrays["ddim"].tolist(), arrays["ddim.timesteps"].tolist()) == (schedule, timesteps)
    with open("out.csv") as stream:
        rows = [row for row in csv.DictReader(stream) if row["name"] == "ddim"]
    assert [float(row["value"]) for row in rows] == schedule
    assert [row["timestep"] for row in rows[-2:]] == ["1.0", ""]
    table = cli("build", f"{SD15}:ddim", "--format", "table").out.splitlines()
    assert [float(line.split()[1]) for line in table[2:]] == schedule


def test_names_stay_text(cli, write):
    names = ["=1+1", 'a,"b', "file"]
    path = write(json.dumps({"schedules": {n: {"type": "linear", "steps": 2} for n in names}}))
    rows = csv.DictReader(io.StringIO(cli("build", path, "--format", "csv").out))
    assert [row["name"] for row in rows][::2] == ["'=1+1", *names[1:]]
    cli("build", path, "-o", "out.npz")
    with np.load("out.npz") as arrays:
        assert list(arrays) == names


@pytest.mark.filterwarnings("default")
def test_a_view_that_overflows_is_left_out(cli):
    status, out, err = cli("build", "linear", "steps=3000", "beta_end=0.9", "--format", "csv")
    assert (status, len(out.splitlines())) == (0, 3001)
    assert err.startswith("warning: sigmas is left out")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["build", "exp.yaml"], "exp.yaml:2:1: steps: must be at least 2, got 1"),
        (["build", "nothing.yaml"], "nothing.yaml: no such file"),
        (["build", "runs/lr=3.yaml"], "runs/lr=3.yaml: no such file"),
        (["build", "karas", "steps=3"], "did you mean karras?"),
        (["build", "karras"], "steps: missing"),
        (["build", "karras", "steps="], "override: steps: has no value"),
        (["build", "karras", "steps=[1"], "override: steps: not valid YAML"),
        (["build", "karras", "steps", "3"], "takes one source"),
        (["build", "steps=3"], "follows its source"),
        (["build", SD15, "--name", "dim"], "did you mean ddim?"),
        (
            ["build", "exp.yaml", "steps=3", "--format=text", "-o", "exp.yaml"],
            "would overwrite the input",
        ),
        (["build", "karras", "steps=3", "-o", "no/folder.txt"], "cannot write it"),
        (["build", "karras", "--plugin", "nothing.py"], "no such plugin file"),
        (["build", "karras", "--plugin", "no_such_module"], "no such plugin"),
        (["describe", "shfit"], "did you mean shift?"),
        (["diff", "karras", "steps=3"], "two sources"),
        (["diff", SD15, "exponential", "steps=3"], "pick one as"),
        (["plot", "karras", "steps=3", "--view", "snr"], "did you mean log_snr?"),
        (["plot", "karras", "steps=3", "-o", "a.gif"], ".png, .svg or .pdf"),
        (["lock", "-"], "give a file"),
        (["build", "karras", "steps=3", "-o", "a.npy"], ".npz"),
    ],
)
def test_bad_input_is_one_line_and_status_2(cli, write, words, message):
    write("type: karras\nsteps: 1")
    status, out, err = cli(*words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_closed_pipe_is_silent():
    command = [sys.executable, "-m", "schedreg", "build", "karras", "steps=200000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(5) == b"[80.0"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("words", "status"), [("diff karras steps=2 karras steps=3", 1), ("check nothing.yaml", 2)]
)
def test_a_closed_pipe_keeps_the_verdict(words, status):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "schedreg", *words.split()]
    assert subprocess.run(command, stdout=writing, stderr=writing).returncode == status
    os.close(writing)


@pytest.mark.skipif(os.name != "posix", reason="needs permissions and links")
def test_output_keeps_a_files_mode_and_follows_a_link(cli, write):
    target = write("old", "target.txt")
    target.chmod(0o640)
    os.symlink(target, "link.txt")
    cli("build", "flow_linear", "steps=1", "-o", "link.txt")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("[1.0, 0.0]\n", 0o640)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_fits_80_columns(cli, command):
    status, out, _ = cli(command, "--help")
    assert status == 0
    assert f"\n  schedreg {command}" in out
    assert max(map(len, out.splitlines())) <= 80


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_imports_neither_numpy_nor_pydantic(option):
    status, out, imports = python("-X", "importtime", "-m", "schedreg", option)
    assert (status, "schedreg" in out, "schedreg.cli" in imports) == (0, True, True)
    assert "numpy" not in imports
    assert "pydantic" not in imports


def test_list_and_describe(cli):
    rows = [line.split()[:3] for line in cli("list").out.splitlines()]
    assert ["karras", "sigma", "schedreg"] in rows
    assert ["to_flow", "sigma", "schedreg"] in rows
    out = cli("describe", "Karras").out
    for part in ("sigma_i = (a + i/(N-1) (b - a))^rho", "Karras et al.", ">>> ", "rho = 7.0"):
        assert part in out


def test_diff_names_parameters_and_the_largest_difference(cli):
    first, second = ("explicit_sigmas", "values=[8, 2, 1]"), ("explicit_sigmas", "values=[8, 4, 1]")
    status, out, _ = cli("diff", *first, *second)
    assert status == 1
    assert "at index 1: 2.0 -> 4.0" in out
    assert "log-SNR: differs by up to 1.39, 50%" in out  # 2 ln 2
    assert cli("diff", "karras", "steps=18", CONFIGS / "karras.yaml").status == 0


def test_diff_across_kinds_and_lengths(cli):
    betas = ("explicit_betas", "values=[0.2, 0.375, 0.6]")  # sigmas 0.5, 1 and 2
    out = cli("diff", *betas, "explicit_sigmas", "values=[2, 0.25]").out
    assert "shape: 3 beta steps -> 2 sigma steps" in out
    assert "log-SNR: differs by up to 1.39, 100%" in out
    out = cli("diff", f"{SD15}:train", CONFIGS / "zero-terminal-snr.yaml").out
    assert "only the second reaches zero SNR" in out
    assert "nan" not in out


def test_diff_sees_between_the_shorter_schedules_levels(cli):
    out = cli("diff", "explicit_sigmas", "values=[4, 1]", "explicit_sigmas", "values=[4, 3, 1]").out
    assert "log-SNR: differs by up to 0.811, 50%" in out  # 2 ln(3/2)


def test_diff_pairs_experiments_by_name(cli):
    status, out, _ = cli("diff", SD15, CONFIGS / "sdxl.yaml")
    assert status == 1
    assert "train: the same numbers" in out
    assert f"sample: only in {CONFIGS / 'sdxl.yaml'}" in out


def test_diff_against_a_models_own_scheduler_config(cli, write):
    path = write('{"_class_name": "DDPMScheduler"}', "scheduler_config.json")
    assert cli("diff", CONFIGS / "ddpm.yaml", path).status == 0
    assert cli("diff", SD15, path).status == 1


def test_progress_shows_on_a_terminal_only(cli, monkeypatch):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", -1)
    assert cli("check", SD15).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    status, _, err = cli("check", SD15)
    assert (status, "building" in err, "0/3" in err) == (0, True, True)


def test_progress_starts_late_and_loses_no_item(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=iter([0, 0, 0, 9]).__next__))
    assert "".join(terminal.progress("abcd", "working")) == "abcd"
    assert "2/4" in capsys.readouterr().err


KARRAS = "{type: karras, steps: 3}"


@pytest.mark.parametrize(
    ("first", "second", "only"),
    [
        (f"schedules: {{a: {KARRAS}, b: {KARRAS}}}", f"schedules: {{a: {KARRAS}}}", ["b"]),
        (f"schedules: {{a: {KARRAS}}}", f"schedules: {{b: {KARRAS}}}", ["a", "b"]),
        (
            "{type: karras, steps: 3, sweep: {rho: [3, 7]}}",
            "{type: karras, steps: 3, sweep: {rho: [3]}}",
            ["first[rho=7]"],
        ),
    ],
)
def test_diff_names_the_entries_that_one_side_lacks(cli, write, first, second, only):
    files = [write(first, "first.yaml"), write(second, "second.yaml")]
    for status, out, _ in (cli("diff", *files), cli("diff", *files[::-1])):
        lacking = [line.partition(": only in")[0] for line in out.splitlines() if "only in" in line]
        assert (status, sorted(lacking)) == (1, only)


def test_diff_pairs_a_single_schedule_with_its_namesake(cli, write):
    path = write(f"schedules: {{a: {KARRAS}, b: {{type: karras, steps: 4}}}}")
    assert cli("diff", path, write(KARRAS, "a.yaml")).status == 0
    assert cli("diff", f"{path}:b", path).status == 0


def test_diff_sees_timesteps(cli):
    words = ["explicit_sigmas", "values=[3, 1]", "model={type: linear, steps: 1000}"]
    status, out, _ = cli("diff", *words, *words, "model.steps=900")
    assert (status, "timesteps: 2 of 2 differ" in out) == (1, True)
    assert "only the first has them" in cli("diff", *words, *words[:2]).out


def test_a_side_without_the_key_is_read_whole(cli, write):
    nested, plain = write(f"diffusion: {{schedule: {KARRAS}}}"), write(KARRAS, "c.yaml")
    assert cli("diff", nested, plain, "--key", "diffusion.schedule").status == 0
    for other in (nested, plain):
        status, _, err = cli("diff", other, plain, "--key", "difusion")
        assert (status, "has no key 'difusion'" in err) == (2, True)


@pytest.mark.skipif(os.name != "posix", reason="needs a colon in a file's name")
@pytest.mark.parametrize("file", ["C:\\x.yaml", "run:1/exp.yaml"])
def test_a_colon_may_be_part_of_a_path(cli, write, file):
    os.mkdir("run:1")
    write(f"schedules: {{name: {KARRAS}, other: {KARRAS}}}", file)
    assert cli("build", f"{file}:name").out == "[80.0, 2.5152, 0.002, 0.0]\n"


def test_patterns_are_expanded_where_the_shell_does_not(cli, write):
    for name in ("a.yaml", "b.yaml", "[ab].yaml"):
        write(KARRAS, name)
    assert cli("check", "?.yaml").out.count(": ok") == 2
    assert cli("check", "[ab].yaml").out.startswith("[ab].yaml: ok")
    assert cli("check", "*.yml").status == 2


def test_running_out_of_memory_blames_no_plugin(cli, monkeypatch):
    monkeypatch.setattr(schedreg.schedules.Karras, "compute", lambda self: np.empty(2**59))
    status, _, err = cli("build", "karras", "steps=3")
    assert (status, err.startswith("out of memory")) == (2, True)
