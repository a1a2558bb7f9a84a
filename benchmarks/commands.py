"""Whole commands on a usual input and larger ones, with 300 other distributions installed."""

import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import SCHEDREG, duration, heading, process, race, row

SCALES = (1, 10, 100)
COMMANDS = [
    "build exp.yaml",
    "lock exp.yaml",
    "check exp.yaml",
    "diff exp.yaml exp.yaml sample.steps=31",
    "plot exp.yaml",
    "plot exp.yaml -o plot.png",
    "import scheduler.json --steps 30",
    "schema",
    "--help",
]
LOAD = "import schedreg; dict(schedreg.load('exp.yaml'))"


def install_bystanders(site):
    for number in range(300):
        folder = site / f"other{number}-1.0.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: other{number}\nVersion: 1.0\n"
        )
        (folder / "entry_points.txt").write_text(f"[console_scripts]\nother{number} = other:main\n")


def write_inputs(folder, scale):
    folder.mkdir()
    sweep = {"rho": [3 + i / scale for i in range(10 * scale)]}
    schedules = {
        "train": {"type": "scaled_linear", "steps": 1000},
        "sample": {"type": "karras", "steps": 30, "model": "train", "sweep": sweep},
    }
    (folder / "exp.yaml").write_text(json.dumps({"schedules": schedules}))
    size = 1000 * scale
    betas = [(1 + i / size) * 5 / size for i in range(size)]
    config = {"_class_name": "DDIMScheduler", "num_train_timesteps": size, "trained_betas": betas}
    (folder / "scheduler.json").write_text(json.dumps(config))


def main():
    heading("command", "usual", "10x", "100x")
    commands = {"`load`, and build all": [sys.executable, "-c", LOAD]}
    commands |= {f"`{words}`": [SCHEDREG, *words.split()] for words in COMMANDS}
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name) / str(scale) for scale in SCALES]
        install_bystanders(Path(name) / "site")
        environment = os.environ | {"PYTHONPATH": str(Path(name) / "site")}
        for folder, scale in zip(folders, SCALES, strict=True):
            write_inputs(folder, scale)
        for label, command in commands.items():
            runs = [process(*command, cwd=folder, env=environment) for folder in folders]
            row(label, *map(duration, race(*runs, rounds=3)))
