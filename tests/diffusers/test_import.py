"""Importing scheduler configs, which needs neither torch nor diffusers."""

import json
import math

import pytest

import schedreg
from schedreg import ConfigError
from schedreg.diffusers import from_config
from tests.support import REFERENCE, assert_matches

SD = {"beta_schedule": "scaled_linear", "beta_start": 0.00085, "beta_end": 0.012}
SDXL = SD | {"timestep_spacing": "leading", "steps_offset": 1}
EULER, FLOW = "EulerDiscreteScheduler", "FlowMatchEulerDiscreteScheduler"
DPM, UNIPC = "DPMSolverMultistepScheduler", "UniPCMultistepScheduler"
ZERO_SNR = {"rescale_betas_zero_snr": True}

CASES = [
    ("DDPMScheduler", {}, 50, "train", "linear/ddpm-1"),
    ("DDPMScheduler", {"beta_schedule": "sigmoid"}, 50, "train", "sigmoid/raw-1"),
    ("CogVideoXDDIMScheduler", ZERO_SNR, 50, "train", "shift/beta-cogvideox-alphas-cumprod-1"),
    ("LCMScheduler", {}, 4, "sample", "timestep_spacing/lcm-timesteps-1"),
    (EULER, SDXL, 30, "sample", "timestep_spacing/sdxl-leading-1"),
    (EULER, SDXL | {"use_karras_sigmas": True}, 20, "sample", "karras/sdxl-euler-1"),
    (DPM, SD | {"lambda_min_clipped": -math.inf}, 25, "sample", "timestep_spacing/dpm-linspace-1"),
    ("EDMEulerScheduler", {"sigma_max": 700}, 25, "sample", "karras/svd-1"),
    (FLOW, {"shift": 3.0}, 28, "sample", "flow_linear/sd3-1"),
    (UNIPC, {"use_flow_sigmas": True, "flow_shift": 5.0}, 30, "sample", "flow_linear/unipc-wan-1"),
]


@pytest.mark.parametrize(("name", "settings", "steps", "part", "case"), CASES)
def test_the_command_and_the_function_give_recorded_numbers(
    cli, write, name, settings, steps, part, case
):
    config = {"_class_name": name, "_diffusers_version": "0.30.0", "clip_sample": False, **settings}
    path = write(json.dumps(config), "scheduler_config.json")
    status, text, _ = cli("import", path, "--steps", steps, "--pipeline", "none")
    assert (status, len(text.splitlines()) < 25) == (0, True)
    imported = from_config(config, steps, pipeline="none")
    assert schedreg.loads(text) == from_config(path, steps, pipeline="none") == imported
    expected = REFERENCE[case] | {"rtol": max(REFERENCE[case]["rtol"], 1e-5)}
    assert_matches(imported[part], expected)


def test_flux_needs_and_uses_the_sequence_length():
    config = {"_class_name": FLOW, "shift": 3.0, "use_dynamic_shifting": True}
    with pytest.raises(ConfigError, match="--seq-len"):
        from_config(config, 28, pipeline="FluxPipeline")
    experiment = from_config(config, 28, seq_len=1024, pipeline="FluxPipeline")
    assert list(experiment) == ["sample"]
    assert_matches(experiment["sample"], REFERENCE["resolution_shift/flux-pipeline-1"])


@pytest.mark.parametrize(
    ("name", "settings", "steps", "remark"),
    [
        ("PNDMScheduler", {}, 20, "repeats"),
        ("HeunDiscreteScheduler", {}, 20, "repeats"),
        ("DEISMultistepScheduler", {}, 20, "non-zero end"),
        (EULER, {"final_sigmas_type": "sigma_min"}, 20, "non-zero end"),
        (EULER, {"timestep_spacing": "trailing"}, 61, "exact grid"),
        (EULER, ZERO_SNR, 20, "keeps rising"),
    ],
)
def test_the_output_says_what_it_leaves_out(cli, write, name, settings, steps, remark):
    path = write(json.dumps({"_class_name": name, **settings}))
    lines = cli("import", path, "--steps", steps).out.splitlines()
    assert remark in " ".join(line[2:] for line in lines if line.startswith("# "))
    assert from_config(path, steps)["sample"].steps == steps


@pytest.mark.parametrize(
    ("name", "settings", "culprit"),
    [
        ("DDPMWuerstchenScheduler", {}, "_class_name: 'DDPMWuerstchenScheduler' is not supported"),
        (None, {}, "_class_name: missing"),
        ("DDIMSchedular", {}, "_class_name: .*did you mean DDIMScheduler"),
        (EULER, {"timesteps": 500}, "timesteps: .*num_train_timesteps"),
        (EULER, {"schedule": "cosine"}, "schedule: .*beta_schedule"),
        (EULER, {"interpolation_type": "log_linear"}, "interpolation_type"),
        (EULER, {"beta_schedule": "sigmoid"}, "beta_schedule"),
        (EULER, {"timestep_spacing": "trailng"}, "timestep_spacing.*did you mean trailing"),
        (EULER, {"use_karas_sigmas": True}, "use_karas_sigmas.*did you mean use_karras_sigmas"),
        (EULER, {"use_karras_sigmas": True, "use_beta_sigmas": True}, "use_beta_sigmas"),
        (EULER, {"trained_betas": [0.1, 0.2]}, "trained_betas"),
        (EULER, {"beta_end": True}, "beta_end"),
        (EULER, {"beta_end": None, "use_karras_sigmas": None}, "beta_end: .* got null$"),
        (DPM, {"lambda_min_clipped": -3, "timestep_spacing": "trailing"}, "lambda_min_clipped"),
        (DPM, {"use_flow_sigmas": True, "use_karras_sigmas": True}, "use_flow_sigmas"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(write, name, settings, culprit):
    path = write(json.dumps({"_class_name": name, **settings}, indent=1), "config.json")
    with pytest.raises(ConfigError, match=rf"config.json:\d+:\d+: {culprit}"):
        from_config(path, 10)


@pytest.mark.parametrize(
    ("name", "settings", "first"),
    [
        (EULER, SD | {"use_karras_sigmas": True}, 14.614641),
        (EULER, SD | {"use_karras_sigmas": True, "timestep_spacing": "trailing"}, 14.614641),
        (DPM, SD | {"use_beta_sigmas": True, "sigma_max": 9}, 9),
        ("EDMEulerScheduler", {"rho": 3}, 80),
        (FLOW, {"use_karras_sigmas": True}, 1),
    ],
)
def test_one_step_starts_at_the_top(name, settings, first):
    assert from_config({"_class_name": name, **settings}, 1, pipeline="none")[
        "sample"
    ] == pytest.approx([first, 0])


@pytest.mark.parametrize("steps", [0, True, 2.5, 10**9])
def test_bad_step_counts(steps):
    with pytest.raises(ConfigError, match="^steps: must be a whole number"):
        from_config({"_class_name": EULER}, steps)


def test_a_scheduler_inside_a_hydra_config(cli, write):
    text = "n: ${x}\nnoise: {_target_: diffusers.DDIMScheduler, num_train_timesteps: 100}"
    out = cli("import", write(text), "--key", "noise", "--steps", 4).out
    assert schedreg.loads(out)["sample"].timesteps.tolist() == [75, 50, 25, 0]


@pytest.mark.parametrize("carried", ["text", {"note": ""}, {"schedule": {"values": [1, 0]}}])
def test_a_damaged_carried_schedule(carried):
    with pytest.raises(ConfigError, match="is damaged; apply it again"):
        from_config({"_class_name": EULER, "schedreg": carried}, 5)


def test_without_steps_only_the_betas_come_back(cli, write):
    path = write(json.dumps({"_class_name": "PNDMScheduler", **SD}), "sd15.json")
    for imported in (from_config(path), schedreg.loads(cli("import", path).out)):
        assert list(imported) == ["train"]
        assert imported["train"].sigmas[-1] == pytest.approx(14.614641)
    with pytest.raises(ConfigError, match="no training betas here; give steps"):
        from_config({"_class_name": FLOW})


LATENT, DDPM, COSINE = (0.00085, 0.012), (1e-4, 0.02), (4.128422e-5, 0.999)


@pytest.mark.parametrize(
    ("name", "ends"),
    [
        *((name, LATENT) for name in ("KDPM2Discrete", "KDPM2AncestralDiscrete", "DPMSolverSDE")),
        *((name, DDPM) for name in ("SASolver", "RePaint", "DDIMParallel", "DDPMParallel")),
        *((name, DDPM) for name in ("DDIMInverse", "DPMSolverMultistepInverse")),
        ("UnCLIP", COSINE),
    ],
)
@pytest.mark.parametrize("steps", [None, 10])
def test_every_class_with_betas_gives_its_default_ones(name, ends, steps):
    train = from_config({"_class_name": f"{name}Scheduler"}, steps)["train"]
    assert (len(train), train[0], train[-1]) == pytest.approx((1000, *ends))


def test_an_omegaconf_node_is_resolved():
    omegaconf = pytest.importorskip("omegaconf")
    node = {"_target_": "diffusers.DDIMScheduler", "num_train_timesteps": "${size}"}
    config = omegaconf.OmegaConf.create({"size": 100, "noise": node})
    assert len(from_config(config.noise)["train"]) == 100


def test_a_given_class_wins_and_brings_its_own_defaults():
    config = {"_class_name": "PNDMScheduler", **SD}
    assert from_config(config, 4)["sample"].timesteps.tolist() == [750, 500, 250, 0]
    swapped = from_config(config, 4, scheduler=EULER)
    assert swapped["sample"].timesteps.tolist() == [999, 666, 333, 0]
    assert "written for PNDMScheduler" in swapped.notes[0]
    with pytest.raises(ConfigError, match="^scheduler: 'Euler' is not supported"):
        from_config(config, 4, scheduler="Euler")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"_target_": "monai.networks.schedulers.DDPMScheduler"}, "MONAI's class"),
        ({"num_diffusion_timesteps": 500, "beta_schedule": "linear"}, "is no setting of diffusers"),
        ({"_class_name": "FluxPipeline"}, "pass the pipeline, or its folder"),
        ([1, 2], "expected a scheduler's config"),
    ],
)
def test_other_things_are_never_read_as_a_scheduler(source, message):
    with pytest.raises(ConfigError, match=message):
        from_config(source, 4, scheduler="DDPMScheduler")


@pytest.mark.parametrize(
    ("named", "options"),
    [
        ({"_class_name": "DDIMScheduler"}, {}),
        ({"_target_": "diffusers.DDIMScheduler"}, {}),
        ({"_class_name": "ForkedScheduler"}, {"scheduler": "DDIMScheduler"}),
        ({}, {"scheduler": "DDIMScheduler"}),
    ],
)
def test_a_forks_keys_that_may_move_the_noise_are_named(named, options, write):
    config = named | SD | {"scale_b": 0.7, "use_scale": True, "use_noise_offset": False}
    for source in (config, write(json.dumps(config), "fork.json")):
        (note,) = from_config(source, **options).notes
        assert "may change the noise: scale_b, use_scale." in note


def test_minimax_counts_the_final_zero_as_a_step():
    config = {"_class_name": "MiniMaxH3Scheduler", "euler_update_form": "blend"}
    imported = from_config(config, 5, pipeline="MiniMaxH3ModularPipeline")
    assert imported["sample"] == pytest.approx([1, 36 / 37, 12 / 13, 4 / 5, 0])
    assert "takes 4" in imported.notes[0]
    with pytest.raises(ConfigError, match="steps: must be at least 2"):
        from_config(config, 1)
    with pytest.raises(ConfigError, match="explicit_flow"):
        from_config(config, 5, pipeline="PikaH3FlexModularPipeline")
