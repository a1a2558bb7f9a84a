"""What `-o` may replace, and how results are written."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from schedreg.cli import formats
from tests.support import CONFIGS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses links, a shell and /proc")

KARRAS = "{type: karras, steps: 3}"
BUILT = "[80.0, 2.5152, 0.002, 0.0]\n"
PLUGIN = """
import schedreg
@schedreg.register
class Mine(schedreg.FlowConfig):
    type: str = "my.type"
    def compute(self):
        return [1]
"""


@pytest.fixture
def folder(cli, write):
    write(KARRAS, "c.yaml")
    write('{"_class_name": "DDIMScheduler"}', "s.json")
    write(f"schedules:\n  a: {KARRAS}", "exp.yaml")
    write("batch: 2\r\nnoise:\r\n  type: karras".encode("utf-16"), "nested.yaml")
    write(PLUGIN, "plug.py")
    write("old", "kept.txt").chmod(0o444)
    cli("lock", "c.yaml")
    os.link("c.lock.json", "hard.json")
    for link, target in {
        "m.json": "c.lock.json",
        "p.png": "c.yaml",
        "n.json": "x.lock.json",
    }.items():
        os.symlink(target, link)


def shell(command):
    line = command.replace("schedreg", f"{sys.executable} -B -m schedreg")
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        "build c.yaml -o m.json",
        "build c.yaml -o hard.json",
        "build c.yaml -o n.json",
        "plot c.yaml -o p.png",
        "build c.yaml -o c.lock.json/",
        "build c.yaml --format text -o c.yaml/",
        "build c.yaml -o new/",
        "import s.json --steps 3 -o s.json/",
        "import s.json --steps 3 -o exp.yaml",
        "schema -o exp.yaml",
        "schema -o nested.yaml",
        "build c.yaml -o s.json",
        "build c.yaml -o kept.txt",
    ],
)
def test_a_file_that_is_not_ours_to_replace_is_untouched(cli, folder, words):
    before = contents()
    assert cli(*words.split()).status == 2
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "schedreg build - -o c.yaml --format text < c.yaml",
        "schedreg import - --steps 3 -o s.json < s.json",
        "schedreg build my.type steps=1 --plugin plug.py -o plug.py",
    ],
)
def test_standard_input_and_plugins_are_inputs_too(folder, command):
    before, done = contents(), shell(command)
    assert (done.returncode, "overwrite the input" in done.stderr) == (2, True)
    assert contents() == before


@pytest.mark.parametrize("command", ["build edm2", "build edm2 --format npz", "schema", "import"])
@pytest.mark.parametrize(
    "name", ["train.py", "model.safetensors", "last.ckpt", "README.md", "n.ipynb", "Makefile"]
)
def test_a_file_of_another_ending_is_untouched(cli, write, command, name):
    words = command.split()
    if command == "import":
        words.append(write('{"_class_name": "DDIMScheduler"}', "s.json"))
    path = write(b"PK\3\4 a year of work", name)
    status, _, err = cli(*words, "-o", name)
    assert (status, "delete it first" in err) == (2, True)
    assert path.read_bytes() == b"PK\3\4 a year of work"
    path.unlink()
    assert cli(*words, "-o", name).status == 0


@pytest.mark.parametrize("content", [b"import torch", bytes(64)])
def test_the_ending_that_counts_is_that_behind_a_link(cli, write, content):
    path = write(content, "kept.bin")
    for command, link in (("build", "out.txt"), ("plot", "out.png")):
        os.symlink(path, link)
        assert cli(command, "karras", "steps=3", "-o", link).status == 2
    assert path.read_bytes() == content


def test_an_empty_file_may_have_any_name(cli, write):
    path = write("", "tmp.x7Kq")
    assert cli("build", "karras", "steps=3", "-o", path).status == 0
    assert path.read_text() == BUILT


@pytest.mark.parametrize("ending", ["json", "csv", "TXT", "npz"])
def test_earlier_results_are_replaced(cli, write, ending):
    path, out = write(f"schedules: {{type: {KARRAS}, use: {KARRAS}}}"), f"out.{ending}"
    assert [cli("build", path, "-o", out).status for _ in range(2)] == [0, 0]
    assert [cli("schema", "-o", out).status for _ in range(2)] == [0 if ending == "json" else 2] * 2
    assert cli("build", path, "-o", out).status == 0


@pytest.mark.parametrize(("path", "number"), [("stdout", 1), ("stderr", 2), ("fd/3", 3)])
def test_an_open_stream_is_written_and_never_replaced(folder, path, number):
    assert (
        shell(f"echo a > log; schedreg build c.yaml -o /dev/{path} {number}>> log").returncode == 0
    )
    assert Path("log").read_text() == f"a\n{BUILT}"


@pytest.mark.parametrize("words", ["build karras steps=1000", "schema", "list"])
def test_output_that_is_cut_short_is_a_failure(cli, words):
    done = shell(f"ulimit -f 1; PYTHONUNBUFFERED=1 schedreg {words} > out")
    assert (done.returncode, "cannot write the output" in done.stderr) == (2, True)


def test_a_failure_half_way_leaves_the_old_file(cli, write):
    old = write("old", "out.csv")
    assert shell("ulimit -f 400; schedreg build karras steps=50000 -o out.csv").returncode == 2
    assert contents() == {Path(old.name): b"old"}


@pytest.mark.parametrize("chosen", ["text", "csv", "table"])
def test_blocks_leave_no_seams(cli, monkeypatch, chosen):
    whole = cli("build", CONFIGS / "sd15.yaml", "--format", chosen)
    monkeypatch.setattr(formats, "_ROWS", 5)
    assert cli("build", CONFIGS / "sd15.yaml", "--format", chosen) == whole


def test_a_name_too_long_for_npz(cli, write):
    path = write(f"schedules:\n  ? {'x' * 70_000}\n  : {KARRAS}")
    status, _, err = cli("build", path, "-o", "x.npz")
    assert (status, "cannot hold this name" in err, os.listdir()) == (2, True, ["exp.yaml"])


def test_a_file_name_that_is_not_utf8(cli, write):
    path = write(KARRAS, os.fsdecode(b"caf\xe9.yaml"))
    assert cli("build", path, "-o", "x.npz").status == cli("plot", path, "-o", "x.png").status == 0
    with np.load("x.npz") as arrays:
        assert arrays["caf?"].tolist() == [80, 2.5152, 0.002, 0]
