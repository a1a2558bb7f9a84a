"""Plugins as real distributions, installed by pip and found by a new interpreter."""

import json
import shutil
from zipfile import ZipFile

import pytest

from tests.support import ROOT, pip_install, python

HOOK = "@schedreg.hookimpl\ndef schedreg_schedules():\n    return [Halving]\n"


def plugin(name, formula="80 * self.ratio ** np.arange(self.steps)", hook=HOOK):
    return f"""\
from typing import Literal
import numpy as np
import schedreg

class Halving(schedreg.SigmaConfig):
    type: Literal["{name}"] = "{name}"
    ratio: float = 0.5

    def compute(self):
        return {formula}

{hook}"""


FUNCTION = """
import schedreg

@schedreg.register(kind="flow", name="lab.even")
def even(steps: int):
    return [1 - i / steps for i in range(steps)]
"""
WORKING = {
    "function": FUNCTION,
    "good": plugin("halving"),
    "rival": plugin("halving"),
    "shadow": plugin("karras"),
    "rising": plugin("rising", "np.arange(1, self.steps + 1)"),
    "eager": plugin("eager", hook=f"schedreg.build(type='halving', steps=2)\n{HOOK}"),
}
FAILING = {
    "raises": ("import no_such_thing", "No module named 'no_such_thing'"),
    "exits": ("import sys; sys.exit(0)", "SystemExit"),
    "signature": (plugin("a", hook=HOOK.replace("()", "(extra)")), "extra"),
    "misspelt": (plugin("b", hook=HOOK.replace("schedules", "schedule")), "schedreg_schedule'"),
    "undecorated": (plugin("c", hook=HOOK.replace("@schedreg.hookimpl", "")), "provides nothing"),
    "marker": (
        plugin(
            "d",
            hook="import pluggy\n"
            + HOOK.replace("schedreg.hookimpl", "pluggy.HookimplMarker('x')"),
        ),
        "provides nothing",
    ),
    "hook_raises": (plugin("e", hook=HOOK.replace("[Halving]", "1 / 0")), "ZeroDivisionError"),
    "no_list": (plugin("f", hook=HOOK.replace("[Halving]", "Halving")), "a list of classes"),
    "wrong_hook": (
        plugin("i", hook=HOOK.replace("schedules", "transforms")),
        "belongs in schedreg_schedules()",
    ),
    "unfinished": (plugin("g").replace("def compute", "def computer"), "implement compute()"),
    "a_class": (plugin("h"), "provides nothing"),
}
SOURCES = WORKING | {name: source for name, (source, _) in FAILING.items()}


def make_wheel(folder, name):
    module, path = f"lab_{name}", folder / f"lab_{name}-1.2-py3-none-any.whl"
    target = f"{module}:Halving" if name == "a_class" else module
    with ZipFile(path, "w") as wheel:
        wheel.writestr(f"{module}.py", SOURCES[name])
        for file, text in {
            "METADATA": f"Metadata-Version: 2.1\nName: lab-{name}\nVersion: 1.2\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            # Every distribution shares these entry-point names, and has one module under both.
            "entry_points.txt": f"[schedreg]\nlab = {target}\nagain = {target}\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"{module}-1.2.dist-info/{file}", text)
    return path


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    wheels, site = tmp_path_factory.mktemp("wheels"), tmp_path_factory.mktemp("site")
    pip_install(site, *(make_wheel(wheels, name) for name in SOURCES))
    return site


@pytest.fixture
def site(everything, tmp_path):
    """Make a folder with just some of the installed distributions."""

    def make(*names, folder="site"):
        for name in names:
            metadata = f"lab_{name}-1.2.dist-info"
            shutil.copytree(everything / metadata, tmp_path / folder / metadata)
            shutil.copy(everything / f"lab_{name}.py", tmp_path / folder)
        return tmp_path / folder

    return make


def run(path, *words):
    return python("-B", "-m", "schedreg", *words, path=path)


HALVED = (0, "[80.0, 40.0, 20.0, 0.0]\n", "")


def test_a_plugin_gets_every_command(site):
    path = [site("good"), site("good", folder="second copy")]
    assert run(path, "build", "Halving", "steps=3") == HALVED
    assert "lab-good" in run(path, "list").out
    assert "ratio = 0.5" in run(path, "describe", "halving").out
    assert "Halving" in json.loads(run(path, "schema").out)["$defs"]
    status, out, _ = run(path, "plugins")
    assert (status, out.count("lab-good 1.2")) == (0, 1)


def test_each_failure_is_recorded_and_the_others_work(site):
    path = [site("good", *FAILING)]
    assert run(path, "build", "halving", "steps=3") == HALVED
    status, out, _ = run(path, "plugins")
    reports = [" ".join(report.split()) for report in out.split("\nlab-")[1:]]
    assert status == 1
    assert reports == sorted(reports)
    for name, (_, cause) in FAILING.items():
        (report,) = (each for each in reports if each.startswith(f"{name} 1.2"))
        assert "FAILED" in report
        assert cause in report
    status, _, err = run(path, "build", "unheard_of")
    assert status == 2
    assert "lab-raises 1.2, which failed to load: ModuleNotFoundError" in err


def test_a_built_in_name_imports_no_plugin(everything):
    code = "import sys, schedreg; schedreg.build(type='karras', steps=2); print(*sys.modules)"
    modules = python("-c", code, path=[everything]).out
    assert "schedreg.schedules" in modules
    assert "lab_" not in modules


def test_a_clash_is_an_error_on_use_that_names_both(site):
    path = [site("good", "rival")]
    status, _, err = run(path, "build", "halving", "steps=3")
    assert status == 1
    assert "both lab-good 1.2 (Halving) and lab-rival 1.2 (Halving)" in err
    assert run(path, "list").status == 0


def test_a_built_in_hides_a_plugin_and_says_so(site, write):
    path, config = [site("shadow")], write("{type: karras, steps: 2}")
    assert run(path, "build", config).out == "[80.0, 0.002, 0.0]\n"
    for words, status in ((["plugins"], 1), (["lock", config], 0), (["check", config], 0)):
        result = run(path, *words)
        assert result.status == status
        assert "lab-shadow 1.2 is hidden" in result.out + result.err


def test_bad_numbers_blame_the_package(site):
    status, out, err = run([site("rising")], "build", "rising", "steps=3")
    assert (status, out) == (1, "")
    assert err.startswith("the schedule rising from lab-rising 1.2 gave an unusable schedule")


def test_damaged_metadata_elsewhere_costs_nothing(site):
    folder = site("good")
    (folder / "other-1.dist-info").mkdir()
    (folder / "other-1.dist-info" / "METADATA").write_text("Name: other\nVersion: 1\n")
    (folder / "other-1.dist-info" / "entry_points.txt").write_text("[pydantic]\nno equals sign\n")
    assert run([folder], "build", "karras", "steps=2").status == 0
    assert run([folder], "build", "halving", "steps=3") == HALVED
    status, out, _ = run([folder], "plugins")
    assert (status, "other-1.dist-info" in out) == (1, True)


@pytest.mark.parametrize("first", ["pass", "import lab_eager"])
def test_a_plugin_may_build_as_it_is_imported(site, first):
    code = f"{first}; import schedreg; print(schedreg.build(type='eager', steps=3).tolist())"
    assert python("-c", code, path=[site("good", "eager")]) == HALVED


def test_first_use_from_many_threads(site):
    code = """
import importlib, sys, schedreg
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
def work(number):
    if number == 0:
        importlib.import_module("lab_eager")
    name = ["eager", "halving", "karras"][number % 3]
    return schedreg.build(type=name, steps=3)[0]
print(set(ThreadPoolExecutor(8).map(work, range(8))))
"""
    assert python("-c", code, path=[site("good", "eager")]) == (0, "{80.0}\n", "")


def test_a_lock_sees_a_changed_formula_and_outlives_the_plugin(site, write):
    folder, config = site("good"), write("schedules: {mine: {type: halving, steps: 3}}")
    assert run([folder], "lock", config).status == 0
    (folder / "lab_good.py").write_text(WORKING["good"].replace("80 *", "80.001 *"))
    status, out, _ = run([folder], "check", config)
    assert status == 1
    assert "mine: changed\n  values: 3 of 4 differ, by up to 0.001" in out
    assert run([], "build", config.with_name("exp.lock.json")) == HALVED


@pytest.mark.parametrize("hook", [HOOK, "schedreg.register(Halving)"], ids=["hook", "register"])
@pytest.mark.parametrize("reference", ["mine.py", "mine", "sub/json.py"])
def test_a_plugin_without_packaging(write, tmp_path, hook, reference):
    (tmp_path / "sub").mkdir()
    write(plugin("halving", hook=hook), reference.removesuffix(".py") + ".py")
    words = ["--plugin", reference, "build", "halving", "steps=3"]
    assert python("-m", "schedreg", *words, cwd=tmp_path) == HALVED


def test_a_plugin_file_is_one_plugin_however_it_is_reached(site, write):
    folder, config = site("good"), write("{type: halving, steps: 3}")
    assert run([folder], "build", config, "--plugin", folder / "lab_good.py") == HALVED
    write("", "neighbour.py")
    file = write(plugin("halving", hook="import neighbour; schedreg.register(Halving)"), "own.py")
    assert run([], "lock", config, "--plugin", file).status == 0
    assert '"package": "own"' in config.with_name("exp.lock.json").read_text()


def test_the_example_plugin_installs_and_passes_its_own_tests(tmp_path):
    project = shutil.copytree(ROOT / "plugins" / "schedreg-example", tmp_path / "project")
    pip_install(tmp_path / "site", project)
    result = python("-m", "pytest", "-q", cwd=project, path=[tmp_path / "site"])
    assert result.status == 0, result.out


@pytest.mark.parametrize("first", ["pass", "import lab_function"])
def test_register_stands_in_for_the_hooks(site, write, first):
    path, config = [site("function", "good")], write("{type: lab.even, steps: 2}")
    code = f"{first}; import schedreg; print(schedreg.Registry().build({str(config)!r}).tolist())"
    assert python("-c", code, path=path).out == "[1.0, 0.5, 0.0]\n"
    status, out, _ = run(path, "plugins")
    assert (status, out.count("lab.even")) == (0, 1)
    assert "lab-function 1.2 (lab_function)\n  1 schedule: lab.even" in out
    assert run(path, "lock", config).status == 0
    assert '"package": "lab-function"' in config.with_name("exp.lock.json").read_text()
