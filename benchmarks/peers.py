"""schedreg beside the code that people would otherwise run, on the same work."""

import sys
import tempfile
import tracemalloc
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import schedreg
from benchmarks.timing import SCHEDREG, duration, heading, process, race, row

SD = {"beta_start": 0.00085, "beta_end": 0.012}
IMPORTS = "import numpy, pluggy, yaml; from pydantic import BaseModel, Field"
ONE_LINER = (
    "from diffusers import EDMEulerScheduler as S; s = S(); s.set_timesteps(18); print(s.sigmas)"
)


def ours(steps, k):
    return schedreg.build(
        {"type": "karras", "steps": steps, "sigma_min": 0.002, "sigma_max": 80 * k, "rho": 7.0}
    )


def scalar_loop(steps, sigma_min, sigma_max, rho=7.0):
    a, b = sigma_max ** (1 / rho), sigma_min ** (1 / rho)
    return [round((a + i / (steps - 1) * (b - a)) ** rho, 4) for i in range(steps)] + [0.0]


def bare_numpy(steps, sigma_min, sigma_max, rho=7.0):
    a, b = sigma_max ** (1 / rho), sigma_min ** (1 / rho)
    return np.append(np.round((a + np.arange(steps) / (steps - 1) * (b - a)) ** rho, 4), 0.0)


def report(work, peer, our_function, their_function, **options):
    we, they = race(our_function, their_function, **options)
    row(work, peer, duration(we), duration(they), f"{they / we:.3g}x")


def against_torch():
    import torch

    def formula(steps, sigma_min, sigma_max, rho=7.0):
        a, b = sigma_max ** (1 / rho), sigma_min ** (1 / rho)
        sigmas = (a + torch.linspace(0, 1, steps) * (b - a)) ** rho
        return torch.cat([sigmas, sigmas.new_zeros([1])]).round(decimals=4).tolist()

    as_lists("the formula in torch", formula, (18, 50, 500, 1000))


def as_lists(peer, function, counts):
    for steps in counts:
        report(
            f"mapping to list, {steps:,} steps",
            peer,
            lambda k, steps=steps: ours(steps, k).tolist(),
            lambda k, steps=steps: function(steps, 0.002, 80 * k),
        )


def against_diffusers():
    from diffusers import EDMEulerScheduler, EulerDiscreteScheduler

    def our_sd(k):
        model = {"type": "scaled_linear", "steps": 1000, **SD, "beta_end": 0.012 * k}
        return schedreg.build({"type": "karras", "steps": 50, "model": model}).timesteps

    def their_sd(k):
        settings = SD | {"beta_end": 0.012 * k, "beta_schedule": "scaled_linear"}
        EulerDiscreteScheduler(use_karras_sigmas=True, **settings).set_timesteps(50)

    def their_edm(k):
        EDMEulerScheduler(sigma_max=80 * k).set_timesteps(50)

    report("mapping to `Schedule`, 50 steps", "diffusers' EDM", lambda k: ours(50, k), their_edm)
    report("Karras on SD with timesteps, 50 steps", "diffusers' Euler", our_sd, their_sd)


def against_hydra(folder):
    from hydra.utils import instantiate
    from omegaconf import OmegaConf

    # Writing a new file for each call would outweigh reading it, so the number is overridden.
    body = "steps: 50\nsigma_min: 0.002\nsigma_max: 80\nrho: 7\n"
    (folder / "ours.yaml").write_text(f"type: karras\n{body}")
    (folder / "theirs.yaml").write_text(f"_target_: {__name__}.scalar_loop\n{body}")
    report(
        "YAML file to `Schedule`",
        "OmegaConf and Hydra",
        lambda k: schedreg.build(folder / "ours.yaml", rho=7 * k),
        lambda k: instantiate(OmegaConf.load(folder / "theirs.yaml"), rho=7 * k),
    )


def main():
    heading("work", "peer", "schedreg", "peer's time", "our speed")
    # First, since the peers' imports fragment the heap and both sides then time page faults.
    million = (lambda k: ours(10**6, k), lambda k: bare_numpy(10**6, 0.002, 80 * k))
    report("1,000,000 steps", "NumPy with no checks", *million)
    if find_spec("torch"):
        against_torch()
    as_lists("NumPy with no checks", lambda *given: bare_numpy(*given).tolist(), (50,))
    as_lists("a loop with `round`", scalar_loop, (50, 1000, 100_000))
    if find_spec("diffusers"):
        against_diffusers()
    if find_spec("hydra"):
        with tempfile.TemporaryDirectory() as folder:
            against_hydra(Path(folder))
    work, command = "`schedreg build FILE`", process(SCHEDREG, "build", "configs/karras.yaml")
    imports = process(sys.executable, "-c", IMPORTS)
    report(work, "importing our dependencies", command, imports, rounds=21)
    if find_spec("diffusers"):
        one_liner = process(sys.executable, "-c", ONE_LINER)
        report(work, "a diffusers one-liner", command, one_liner, rounds=3)
    tracemalloc.start()
    size = ours(10**6, 1).values.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"\nPeak memory at 1,000,000 steps: {peak / size:.1f}x the result.")
