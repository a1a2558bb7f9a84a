import json
import os
import pickle
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
CONFIGS = ROOT / "configs"
DATA = ROOT / "tests" / "data"
SD = {"type": "scaled_linear", "steps": 1000}

# Numbers recorded from other libraries; each case's `peer` says which.
REFERENCE = {
    case["id"]: case
    for case in map(json.loads, (DATA / "reference.jsonl").read_text().splitlines())
}


class Result(NamedTuple):
    status: int
    out: str
    err: str


def python(*arguments, path=(), **options):
    """Run a new interpreter, with `path` ahead of its usual one."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path)), "PYTHONUTF8": "1"}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, env=environment, capture_output=True, encoding="utf-8", timeout=300, **options
    )
    return Result(done.returncode, done.stdout, done.stderr)


def released_objects():
    """What 0.2.0 pickled. It did so under NumPy 2, whose arrays NumPy 1.24 cannot open."""
    pytest.importorskip("numpy", minversion="2")
    return pickle.loads((DATA / "saved-0.2.0" / "objects.pickle").read_bytes())


def pip_install(target, *packages):
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    result = python("-m", "pip", "install", *offline, "--target", target, *packages)
    assert result.status == 0, result.err


def assert_matches(schedule, case, slack=0.0):
    view = getattr(schedule, case["view"])
    assert len(view) == case["length"]
    atol = case["atol"] + slack
    np.testing.assert_allclose(view[case["index"]], case["expected"], case["rtol"], atol)


def is_sound(values, kind):
    """The kind's rule, written without schedreg."""
    *levels, last = values
    if kind == "beta":
        return all(0 < beta < 1 for beta in levels) and 0 < last <= 1
    top = 1 if kind == "flow" else sys.float_info.max
    return last == 0 and levels[0] <= top and all(a > b for a, b in pairwise(values))


def assert_call_matches(schedule, case):
    """A case in the form of training.jsonl."""
    given, expected = case["input"], case["expected"]
    if case["call"] == "at":
        got = {member: getattr(schedule.at(given), member) for member in expected}
    elif case["call"] == "coefficients":
        got = {name: schedule.coefficients()[name][given] for name in expected}
    else:
        got, expected = {"weights": schedule.weights_at(given)}, {"weights": expected}
    for name, numbers in expected.items():
        np.testing.assert_allclose(got[name], np.array(numbers, float), case["rtol"], err_msg=name)
