import os
import subprocess
import sys

import pytest

import schedreg
from tests.fitting.mixture import Mixture
from tests.support import ROOT

SAMPLER = """
import os, signal, sys
from tests.fitting.mixture import Mixture

{preamble}
mixture, calls = Mixture(), []

def run(schedule):
    calls.append(schedule)
    if len(calls) == {stop}:
        raise {error}
    return mixture.{loop}(schedule)
"""
START = ("karras", "steps=5", "model=ddpm:ddpm")


@pytest.fixture
def sampler(write, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def make(stop=0, error="KeyboardInterrupt", preamble="", loop="told"):
        sys.modules.pop("my_sampler", None)
        text = SAMPLER.format(stop=stop, error=error, preamble=preamble, loop=loop)
        return "--run", f"{write(text, 'my_sampler.py')}:run"

    return make


def test_fit_saves_what_python_fits_and_it_locks(cli, sampler):
    expected = schedreg.fit(Mixture().told, "karras", steps=5, model="ddpm:ddpm", budget=30)
    for _ in range(2):  # it replaces its own file
        result = cli("fit", *START, *sampler(), "--budget", 30, "-o", "fitted.yaml")
        assert tuple(result) == (0, "", f"{expected}\n")
    assert cli("lock", "fitted.yaml").status == 0
    assert schedreg.build("fitted.lock.json").fingerprint == expected.schedule.fingerprint


def test_without_a_file_the_config_is_printed(cli, sampler):
    result = cli("fit", *START, *sampler(), "--budget", 12, "--reference", "sd15:karras")
    assert schedreg.loads(result.out)["schedule"].steps == 5


def test_overrides_after_the_reference_are_its_own(cli, sampler):
    result = cli("score", *START, *sampler(), "--reference", *START, "steps=40")
    assert "the samples of 40 steps from 157.4 to 0.01" in result.err
    assert "steps=40" not in result.out


def test_score_prints_the_best_first(cli, sampler):
    result = cli("score", *START, *START, "steps=20", *sampler())
    names = [line.rpartition("  ")[0].strip() for line in result.out.splitlines()]
    assert names == ["schedule", " ".join([*START, "steps=20"]), " ".join(START)]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("missing/fitted.yaml", "folder does not exist"),
        ("exp.yaml", "no fit"),
        ("fitted.json", "end the name in .yaml"),
        ("my_sampler.py", "end the name in .yaml"),
        (".", "names a folder"),
    ],
)
def test_the_output_is_checked_before_the_sampler_is_loaded(cli, write, output, message):
    write("type: karras\nsteps: 3"), write("raise AssertionError", "my_sampler.py")
    result = cli("fit", *START, "--run", "my_sampler.py:run", "-o", output)
    assert result.status == 2
    assert message in result.err


def test_ctrl_c_saves_the_best_so_far(cli, sampler):
    result = cli("fit", *START, *sampler(stop=15), "-o", "fitted.yaml")
    assert result.status == 130
    assert "best so far" in result.err
    start = schedreg.build("karras", steps=5, model="ddpm:ddpm")
    errors = schedreg.score(Mixture().told, "fitted.yaml", {"start": start})
    assert list(errors) == ["fitted", "start"]


def test_a_failing_sampler_keeps_its_error_and_the_best_so_far(cli, sampler):
    with pytest.raises(ZeroDivisionError):
        cli("fit", *START, *sampler(15, "ZeroDivisionError"), "-o", "fitted.yaml")
    assert schedreg.build("fitted.yaml").steps == 5


def test_a_stopped_fit_replaces_nothing(cli, sampler, tmp_path):
    cli("fit", *START, *sampler(), "--budget", 20, "-o", "fitted.yaml")
    before = (tmp_path / "fitted.yaml").read_text()
    for stop in (1, 12, 12):
        result = cli("fit", *START, *sampler(stop), "-o", "fitted.yaml")
        assert result.status == 130
    assert (tmp_path / "fitted.yaml").read_text() == before
    assert "saved as fitted-stopped-2.yaml" in result.err
    assert schedreg.build("fitted-stopped.yaml") == schedreg.build("fitted-stopped-2.yaml")


@pytest.mark.parametrize(
    ("error", "status"), [("signal.raise_signal(signal.SIGTERM)", 130), ("SystemExit(0)", 1)]
)
def test_a_time_limit_or_an_exit_saves_the_best_and_fails(cli, sampler, error, status):
    assert cli("fit", *START, *sampler(15, error), "-o", "fitted.yaml").status == status
    assert schedreg.build("fitted.yaml").config["type"] == "explicit_sigmas"


def test_step_weights_are_fitted_unless_they_are_turned_off(cli, sampler):
    command = "fit", *START, *sampler(loop="stepped"), "--budget", 12
    assert "step_weights" in schedreg.loads(cli(*command).out)["schedule"].columns
    assert "step_weights" not in cli(*command, "--no-step-weights").out


def test_the_sampler_has_its_own_folder_and_arguments(cli, sampler, tmp_path):
    preamble = "import argparse; argparse.ArgumentParser().parse_args(); os.chdir('other')"
    (tmp_path / "other").mkdir()
    result = cli("fit", *START, *sampler(preamble=preamble), "--budget", 12, "-o", "fitted.yaml")
    assert result.status == 0
    assert (tmp_path / "fitted.yaml").exists()


def test_the_sampler_may_register_the_start_and_its_prints_spoil_nothing(sampler):
    preamble = """
import schedreg
print("loading"), os.write(1, b"from native code"), sys.__stdout__.write("buffered")

@schedreg.register(kind="sigma")
def halving(steps: int):
    return [80 / 2**i for i in range(steps)]
"""
    run = sampler(preamble=preamble, loop="euler")
    command = [sys.executable, "-m", "schedreg", "fit", "halving", "steps=4", *run, "--budget=12"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    assert schedreg.loads(done.stdout)["schedule"].steps == 4
    assert all(text in done.stderr for text in ("loading", "native", "buffered"))


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("my_sampler.py", "write --run as FILE.py:NAME"),
        ("my_sampler.py:rum", "did you mean run?"),
        ("my_sampler.py:calls", "must be a function"),
        ("my_samler.py:run", "no such file"),
    ],
)
def test_a_bad_run_option_is_explained(cli, sampler, address, message):
    sampler()
    result = cli("score", *START, "--run", address)
    assert result.status == 2
    assert message in result.err


def test_fitting_imports_neither_torch_nor_diffusers():
    code = "import schedreg, sys; schedreg.fit, schedreg.score; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "diffusers"} & set(loaded)
