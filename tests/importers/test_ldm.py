import numpy as np
import pytest

from schedreg import ConfigError


def config(settings="", target="ldm.models.diffusion.ddpm.LatentDiffusion"):
    return f"""
model:
  target: {target}
  params:
    linear_start: 0.00085
    linear_end: 0.0120
    scheduler_config: {{target: ldm.lr_scheduler.LambdaLinearScheduler, params: {{f_max: [1.]}}}}
    low_scale_config: {{target: ldm.modules.Augmentation, params: {{linear_start: 0.1}}}}
    {settings}
"""


def cosine_betas(offset):
    alpha_bar = np.cos((np.linspace(0, 1, 51) + offset) / (1 + offset) * np.pi / 2) ** 2
    return np.minimum(1 - alpha_bar[1:] / alpha_bar[:-1], 0.999)


@pytest.mark.parametrize(
    ("settings", "betas"),
    [
        ("", np.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2),
        ("beta_schedule: sqrt_linear", np.linspace(0.00085, 0.012, 1000)),
        ("beta_schedule: sqrt", np.linspace(0.00085, 0.012, 1000) ** 0.5),
        ("beta_schedule: cosine\n    timesteps: 50\n    cosine_s: 0.02", cosine_betas(0.02)),
        ("given_betas: [0.1, 0.3]", [0.1, 0.3]),
    ],
)
def test_betas(read, settings, betas):
    experiment = read(config(settings)).experiment()
    assert list(experiment) == ["train"]
    np.testing.assert_allclose(experiment["train"], betas, rtol=0, atol=1e-10)


@pytest.mark.parametrize("key", [None, "model", "model.params"])
def test_the_uniform_grid(read, key):
    sample = read(config(), steps=20, key=key).experiment()["sample"]
    assert sample.timesteps.tolist() == list(range(951, 0, -50))


def test_a_count_that_does_not_divide_the_table_takes_more_steps(read):
    imported = read(config(), steps=30)
    assert imported.experiment()["sample"].timesteps.tolist() == list(range(991, 0, -33))
    assert "it takes 31" in imported.notes[-1]


def test_a_forks_class_gets_a_note(read):
    assert "video.Model is not LDM's own" in read(config(target="video.Model")).notes[0]


def test_unknown_keys_that_may_move_the_noise_are_named(read):
    own = "scale_factor: 0.18\n    scale_by_std: true\n    num_timesteps_cond: 1\n    use_ema: true"
    assert read(config(own)).notes == []
    forks = "noise_offset: 0.1\n    video_length: 16\n    use_scale: false\n    Sigma_Shift: [2]"
    (note,) = read(config(forks)).notes
    assert "may change the noise: noise_offset, Sigma_Shift." in note


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ("beta_schedule: quad", {}, "9:5: model.params.beta_schedule: 'quad' is not allowed"),
        ("timestep: 500", {}, "9:5: model.params.timestep: .*did you mean timesteps"),
        ("rescale_betas_zero_snr: true", {}, "zero_terminal_snr"),
        ("use_scale: true\n    scale_b: 0.7", {}, "9:5: model.params.use_scale: .*scales the data"),
        ("use_dynamic_rescale: True", {}, "use_dynamic_rescale: .*scales the data"),
        ("", {"steps": 3}, "runs off its table"),
        ("", {"steps": 2000}, "runs off its table"),
        ("", {"scheduler": "DDIMScheduler"}, "an LDM config; leave out pipeline and scheduler"),
    ],
)
def test_refusals(read, settings, options, message):
    with pytest.raises(ConfigError, match=message):
        read(config(settings), **options)
