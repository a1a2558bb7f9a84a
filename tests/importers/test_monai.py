import json

import numpy as np
import pytest

from schedreg import ConfigError

MODULE = "monai.networks.schedulers"
MAISI = {"schedule": "scaled_linear_beta", "beta_start": 0.0015, "beta_end": 0.0195}
LEADING, LINSPACE = [750, 500, 250, 0], [999, 666, 333, 0]


def bundle(target=f"{MODULE}.ddpm.DDPMScheduler", **settings):
    rate = {"_target_": "torch.optim.lr_scheduler.PolynomialLR", "power": 2.0}
    node = {"_target_": target, "clip_sample": False, **settings}
    shared = {"sizes": {"steps": "@count"}, "count": 200, "loop": "@loop"}
    return json.dumps({"lr_scheduler": rate, "noise_scheduler": node, **shared}, indent=1)


@pytest.mark.parametrize("key", [None, "noise_scheduler"])
def test_scaled_linear_beta_is_scaled_linear(read, key):
    imported = read(bundle(**MAISI), key=key)
    assert imported.origin == "MONAI's DDPMScheduler"
    assert imported.experiment()["train"].sigmas[-1] == pytest.approx(83.8, abs=0.05)


@pytest.mark.parametrize(
    ("settings", "betas"),
    [
        ({}, np.linspace(1e-4, 0.02, 1000)),
        ({"num_train_timesteps": "@sizes::steps"}, np.linspace(1e-4, 0.02, 200)),
        (
            {"schedule": "sigmoid_beta", "sig_range": 3},
            1e-4 + 0.0199 / (1 + np.exp(-np.linspace(-3, 3, 1000))),
        ),
        ({"schedule": "cosine", "s": 0, "num_train_timesteps": 2}, [0.5, 0.999]),
    ],
)
def test_betas(read, settings, betas):
    np.testing.assert_allclose(
        read(bundle(**settings)).experiment()["train"], betas, rtol=0, atol=1e-10
    )


@pytest.mark.parametrize(
    ("target", "version", "settings", "timesteps", "remark"),
    [
        (f"{MODULE}.DDPMScheduler", None, {}, LINSPACE, "Up to 1.5"),
        ("DDPMScheduler", "1.6.0", {}, LINSPACE, "Up to 1.5"),
        (f"{MODULE}.DDPMScheduler", "1.4.0", {}, LEADING, "From 1.6 on"),
        ("generative.networks.schedulers.DDIMScheduler", None, {}, LEADING, "From 1.6 on"),
        ("DDIMScheduler", None, {"steps_offset": 9}, [999, 669, 339, 9], "Up to 1.5"),
        ("DDIMScheduler", "1.5.1", {"steps_offset": 9}, [759, 509, 259, 9], "From 1.6 on"),
        ("PNDMScheduler", None, {}, LEADING, "repeat"),
    ],
)
def test_the_grid_goes_by_the_version_and_says_so(
    read, write, target, version, settings, timesteps, remark
):
    if version:
        write(json.dumps({"monai_version": version}), "metadata.json")
    imported = read(bundle(target, **settings), steps=4)
    assert imported.experiment()["sample"].timesteps.tolist() == timesteps
    assert remark in imported.notes[0]


def test_rectified_flow(read):
    text = bundle(f"{MODULE}.rectified_flow.RFlowScheduler", use_timestep_transform=True)
    with pytest.raises(ConfigError, match="voxels as seq_len"):
        read(text, steps=4)
    sample = read(text, steps=4, seq_len=96**3).experiment()["sample"]  # a shift of 3
    assert sample == [1, 0.9, 0.75, 0.5, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (bundle(beta_schedule="linear"), "beta_schedule: unknown key .*did you mean schedule"),
        (bundle(_args_=[100]), "_args_: unknown key"),
        (bundle(snr_shift=2), "snr_shift: unknown key"),
        (bundle(schedule="linear"), "did you mean linear_beta"),
        (bundle(beta_end="$0.01 * 2"), r":\d+:\d+: noise_scheduler.beta_end: .*write one"),
        (bundle(beta_end="@loop"), "leads to no value"),
        (bundle(beta_end="@absent::count"), "leads to no value"),
        (bundle(f"{MODULE}.Scheduler"), "_target_: is not supported"),
        (bundle("generative.networks.schedulers.DDPMScheduler", schedule="cosine"), "before MONAI"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(ConfigError, match=message):
        read(text)


def test_it_is_never_read_as_diffusers(read):
    with pytest.raises(ConfigError, match="this is MONAI's DDPMScheduler"):
        read(bundle(**MAISI), scheduler="DDPMScheduler")
