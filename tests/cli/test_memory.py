"""Memory follows one schedule, however many there are and however they are written."""

import sys

import pytest

from tests.support import python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")

PEAK = """
import re, sys
from schedreg.cli import main
status = main(sys.argv[1:])
print(status, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
THIRTY = [1 + i / 10 for i in range(30)]


def peak(*words):
    status, kilobytes = python("-c", PEAK, *words).out.split()[-2:]
    assert status == "0"
    return int(kilobytes)


@pytest.mark.parametrize(
    ("config", "key"),
    [
        ("type: karras, steps: 1000000", "rho"),
        ("type: scaled_linear, steps: 1000000", "power"),
        ("type: karras, steps: 9, model: {type: alpha_bar_sigmoid, steps: 300000}", "model.tau"),
    ],
)
def test_a_sweep_needs_the_memory_of_one_schedule(write, config, key):
    one = peak("check", write(f"{{{config}}}", "one.yaml"))
    swept = write(f"{{{config}, sweep: {{{key}: {THIRTY}}}}}")
    assert peak("check", swept) < 1.5 * one
    assert peak("diff", swept, swept) < 2 * one


def test_csv_streams(write, tmp_path):
    path = write("{type: karras, steps: 1000000}")
    assert peak("build", path, "-o", tmp_path / "out.csv") < 1.5 * peak("check", path)
