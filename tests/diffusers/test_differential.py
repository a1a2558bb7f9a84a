"""Imports against the installed diffusers, over classes, settings and step counts."""

import inspect
import random

import numpy as np
import pytest

from schedreg import ConfigError
from schedreg.diffusers import from_config
from schedreg.diffusers.classes import CLASSES

diffusers = pytest.importorskip("diffusers")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# Every class gets every setting, as real files keep those of other classes.
SETTINGS = {
    "num_train_timesteps": [1000, 1000, 500, 777],
    "beta_start": [0.00085, 0.001],
    "beta_end": [0.012, 0.015],
    "beta_schedule": ["linear", "scaled_linear", "squaredcos_cap_v2", "sigmoid", "exp", "laplace"],
    "rescale_betas_zero_snr": [True, False],
    "snr_shift_scale": [1.0, 2.0],
    "timestep_spacing": ["linspace", "leading", "trailing"],
    "steps_offset": [0, 1],
    "original_inference_steps": [50, 100, 70],
    "lambda_min_clipped": [-float("inf"), -2.0],
    "interpolation_type": ["linear", "linear", "log_linear"],
    "final_sigmas_type": ["zero", "sigma_min"],
    "sigma_min": [0.05, 0.07],
    "sigma_max": [0.9, 5.0],
    "sigma_schedule": ["karras", "exponential"],
    "rho": [3.0, 9.0],
    "use_flow_sigmas": [True, False],
    "use_lu_lambdas": [True, False],
    "flow_shift": [3.0, 5.0],
    "shift": [1.0, 3.0],
    "shift_terminal": [None, 0.02],
    "use_dynamic_shifting": [True, False],
    "time_shift_type": ["exponential", "linear"],
    "max_shift": [0.9, 2.05],
}
CONVERSIONS = ["use_karras_sigmas", "use_exponential_sigmas", "use_beta_sigmas", None, None, None]
REFUSALS = ("interpolation_type:", "lambda_min_clipped:", "use_flow_sigmas:")


def run_native(name, config, steps, seq_len):
    scheduler, options = getattr(diffusers, name).from_config(config), {}
    if "mu" in inspect.signature(scheduler.set_timesteps).parameters and config.get(
        "use_dynamic_shifting"
    ):
        options["mu"] = 0.5 + (config.get("max_shift", 1.15) - 0.5) * (seq_len - 256) / 3840
    if name.startswith("FlowMatch") and seq_len:
        options["sigmas"] = np.linspace(1, 1 / steps, steps)
    scheduler.set_timesteps(steps, **options)
    return scheduler


def assert_agrees(name, scheduler, experiment):
    sample, settings = experiment["sample"], scheduler.config
    # diffusers' float32 tables lose the most where alpha-bar is nearest to 0 or 1.
    rough = settings.get("rescale_betas_zero_snr") or settings.get("beta_schedule") in (
        "squaredcos_cap_v2",
        "laplace",
    )
    rtol = 5e-3 if rough else 2e-4
    if "train" in experiment:
        bars = experiment["train"].alphas_cumprod
        np.testing.assert_allclose(bars[:-1], scheduler.alphas_cumprod[:-1], rtol)
    timesteps, stride = scheduler.timesteps.numpy(), 2 if name.startswith("Heun") else 1
    if name.startswith("PNDM"):
        timesteps = scheduler._timesteps[::-1]
    if hasattr(scheduler, "sigmas"):
        np.testing.assert_allclose(sample[:-1], scheduler.sigmas[:-1:stride], rtol)
    if sample.has_timesteps:
        made_whole = sample.config["type"] not in ("timestep_spacing", "explicit_sigmas")
        atol = 1.05 if made_whole and timesteps.dtype.kind == "i" else 0.3
        np.testing.assert_allclose(sample.timesteps, timesteps[::stride], atol=atol)


@pytest.mark.filterwarnings("ignore:the levels run from")
@pytest.mark.parametrize("name", CLASSES)
def test_imports_agree_with_diffusers(name):
    rounds = 120
    rng, compared = random.Random(name), 0
    for _ in range(rounds):
        config = {
            key: rng.choice(values) for key, values in SETTINGS.items() if rng.random() < 0.35
        }
        if conversion := rng.choice(CONVERSIONS):
            config[conversion] = True
        steps = rng.choice([2, 4, 10, 20, 25, 30, 50, rng.randint(4, 50), rng.randint(4, 130)])
        seq_len = rng.choice([1024, 4096] + [None] * (not config.get("use_dynamic_shifting")))
        try:
            scheduler = run_native(name, config, steps, seq_len)
        except (ValueError, NotImplementedError, AssertionError):
            continue  # diffusers itself refuses these settings
        try:
            experiment = from_config(config | {"_class_name": name}, steps, seq_len)
        except ConfigError as error:
            if not str(error).startswith(REFUSALS):
                raise AssertionError((config, steps)) from error
            continue
        if any(
            "this is the exact grid" in note or "keeps rising" in note for note in experiment.notes
        ):
            continue  # known bugs of diffusers
        try:
            assert_agrees(name, scheduler, experiment)
        except AssertionError as error:
            raise AssertionError((config, steps, seq_len)) from error
        compared += 1
    assert compared > rounds / 3


@pytest.mark.parametrize("name", ["DDIMScheduler", "DPMSolverMultistepScheduler", "LCMScheduler"])
def test_whole_timesteps_match_at_every_count(name):
    config = {"timestep_spacing": "linspace", "original_inference_steps": 200}
    for steps in range(2, 201):
        scheduler = run_native(name, config, steps, None)
        assert (
            from_config(scheduler, steps)["sample"].timesteps.tolist()
            == scheduler.timesteps.tolist()
        )
