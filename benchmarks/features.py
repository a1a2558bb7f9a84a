"""Presets, `use`, numbers, training, importing and fitting, at three sizes."""

import json
import tempfile
from pathlib import Path

import numpy as np

import schedreg
from benchmarks.timing import SCHEDREG, duration, heading, process, race, row

SCALES = (1, 10, 100)
SAMPLER = """
import numpy as np

noise = np.random.default_rng(0).standard_normal((16, {size}), np.float32)
variances = np.geomspace(0.01, 10, {size}, dtype=np.float32)

def run(schedule):  # Euler on Gaussian data, which takes next to no time
    s = schedule.values.astype(np.float32)[:, None]
    return noise * s[0] * np.prod((variances + s[:-1] * s[1:]) / (variances + s[:-1] ** 2), 0)

def stepped(schedule):
    x, step = schedule[0] * noise, schedule.stepper()
    for i, sigma in enumerate(schedule[:-1]):
        x = step(i, x, x * (sigma / (variances + sigma**2)))
    return x
"""


def write_inputs(folder, scale):
    def write(name, data):
        (folder / name).write_text(json.dumps(data))

    table = {"type": "cosine", "steps": 1000 * scale}
    write("base.yaml", {"type": "karras", "steps": 25, "model": "sdxl:train"})
    for i in range(10 * scale):
        write(f"run{i}.yaml", {"use": "base.yaml", "rho": 3 + i / 100})
    write("table.yaml", table)
    np.save(folder / "saved.npy", schedreg.build(table).alphas_cumprod.astype(np.float32))
    weighted = {"target": "v", "weighting": {"type": "min_snr"}}
    write("noise.yaml", {"type": "train_logit_normal", "table": table, **weighted})
    write("skewed.yaml", {"type": "train_beta_distribution", "alpha": 2, "beta": 3, "table": table})
    parts = [{"type": "train_logit_normal", "mu": mu} for mu in (-1, 1)]
    write("mix.yaml", {"type": "train_mixture", "parts": parts, "shares": [1, 2], "table": table})
    levels = schedreg.build(type="karras", steps=6 * scale, decimals=None).tolist()
    rows = [[1, -0.9, 0.2, 0.1][: step + 2] for step in range(6 * scale)]
    write("fitted.yaml", {"type": "explicit_sigmas", "values": levels, "step_weights": rows})
    others = {f"part{i}": {"_target_": "my.Part", "size": i} for i in range(30 * scale)}
    write("hydra.yaml", others | {"noise": {"_target_": "diffusers.DDIMScheduler"}})
    (folder / "sample.py").write_text(SAMPLER.format(size=3072 * scale))


def jobs(folder, scale):
    """Each job in Python, and as a command."""
    sampler = {}
    exec((folder / "sample.py").read_text(), sampler)
    runs, steps = sorted(folder.glob("run*.yaml")), 28 * scale
    saved, view = folder / "saved.npy", {"view": "alphas_cumprod", "rtol": 1e-5}
    betas, six = schedreg.build(folder / "table.yaml"), {"type": "karras", "steps": 6}
    flow, noise = schedreg.build("wan22", steps=steps), schedreg.build(folder / "noise.yaml")
    return {
        "a preset (28 steps)": (
            lambda: schedreg.build("qwen-image", steps=steps),
            f"build qwen-image steps={steps}",
        ),
        "a preset with `then` (28 steps)": (
            lambda: schedreg.build(
                "sd3", steps=steps, shift=5, then=[{"type": "drop_penultimate"}]
            ),
            f'build sd3 steps={steps} shift=5 then=[{{"type":"drop_penultimate"}}]',
        ),
        "`split` (28 steps)": (lambda: flow.split(0.875), None),
        "a file with step weights, to JSON (6 steps)": (
            lambda: schedreg.build(folder / "fitted.yaml").columns["step_weights"].tolist(),
            "build fitted.yaml --format json",
        ),
        "configs on one base (10)": (
            lambda: [schedreg.build(each) for each in runs],
            "check run*.yaml",
        ),
        "`diff` with an `.npy` (1,000 numbers)": (
            lambda: schedreg.diff(folder / "table.yaml", saved, **view),
            "diff table.yaml saved.npy --view alphas_cumprod --rtol 1e-5",
        ),
        "logit-normal noise on a table (1,000)": (
            lambda: schedreg.build(folder / "noise.yaml"),
            "build noise.yaml",
        ),
        "Beta(2, 3) noise on a table (1,000)": (
            lambda: schedreg.build(folder / "skewed.yaml"),
            "build skewed.yaml",
        ),
        "a mixture of two on a table (1,000)": (
            lambda: schedreg.build(folder / "mix.yaml"),
            "build mix.yaml",
        ),
        "a draw with weights (64 x 16 frames)": (
            lambda: noise.draw((64, 16 * scale)).weights,
            None,
        ),
        "`coefficients()` (1,000)": (lambda: schedreg.build(betas).coefficients(), None),
        "importing from a Hydra file (30 nodes)": (
            lambda: dict(schedreg.load(folder / "hydra.yaml", overrides={"steps": 30})),
            "import hydra.yaml --steps 30",
        ),
        "`score` (16 samples of 3,072 numbers)": (
            lambda: schedreg.score(sampler["run"], six, six | {"rho": 3}),
            "score karras steps=6 karras steps=6 rho=3 --run sample.py:run",
        ),
        "`fit` (the same)": (
            lambda: schedreg.fit(sampler["run"], six),
            "fit karras steps=6 --run sample.py:run",
        ),
        "`fit` with step weights (the same)": (
            lambda: schedreg.fit(sampler["stepped"], six),
            "fit karras steps=6 --run sample.py:stepped",
        ),
    }


def main():
    heading("work (usual size)", "Python: usual", "10x", "100x", "command: usual", "10x", "100x")
    with tempfile.TemporaryDirectory() as name:
        folders = {Path(name) / str(scale): scale for scale in SCALES}
        for folder, scale in folders.items():
            folder.mkdir()
            write_inputs(folder, scale)
        sized = {folder: jobs(folder, scale) for folder, scale in folders.items()}
        for label in next(iter(sized.values())):
            pairs = [(folder, *own[label]) for folder, own in sized.items()]
            calls = [lambda _, call=call: call() for _, call, _ in pairs]
            commands = [
                process(SCHEDREG, *words.split(), cwd=at) for at, _, words in pairs if words
            ]
            cells = [*map(duration, race(*calls, *commands, rounds=3)), "", "", ""]
            row(label, *cells[:6])
