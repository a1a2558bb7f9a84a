import json

import numpy as np
import pytest
from scipy.special import ndtri

from schedreg import ConfigError


def config(**settings):
    model = {"type": "image_v1", "input_size": [32, 32], "sigma_min": 1e-2, "sigma_max": 80}
    return json.dumps({"model": model | settings, "lr_sched": {"type": "constant"}}, indent=1)


@pytest.mark.parametrize("steps", [1, 20])
def test_it_samples_on_karras_levels(read, steps):
    expected = np.linspace(80 ** (1 / 7), 0.01 ** (1 / 7), steps) ** 7
    np.testing.assert_allclose(read(config(), steps=steps).experiment()["sample"][:-1], expected)


def test_a_bad_bound_is_reported_where_it_stands(read):
    with pytest.raises(ConfigError, match="their.yaml:8:3: model.sigma_min: must be above 0"):
        read(config(sigma_min=0), steps=4)


U = np.array([0.01, 0.3, 0.5, 0.8, 0.99])


def tangent(low, high, shift):
    return shift * np.tan(np.arctan(low / shift) * (1 - U) + np.arctan(high / shift) * U)


@pytest.mark.parametrize(
    ("density", "expected"),
    [
        ({"type": "lognormal", "mean": -1.2, "std": 1.1}, np.exp(-1.2 + 1.1 * ndtri(U))),
        ({"type": "lognormal", "loc": 0, "scale": 2}, np.exp(2 * ndtri(U))),
        ({"type": "loguniform"}, 0.01 * 8000**U),
        ({"type": "loguniform", "max_value": 1}, 0.01 * 100**U),
        ({"type": "loglogistic", "scale": 1}, 0.5 * U / (1 - U)),
        ({"type": "loglogistic"}, 0.5 * np.sqrt(U / (1 - U))),
        ({"type": "loglogistic", "loc": 0, "min_value": 1}, np.sqrt((1 + U) / (1 - U))),
        ({"type": "cosine"}, tangent(1e-3, 1e3, 0.5)),
        ({"type": "v-diffusion", "min_value": 0, "max_value": 9}, tangent(0, 9, 0.5)),
        (
            {"type": "cosine-interpolated", "noise_d_low": 8},
            tangent(1e-3, 1e3, 2) ** U * tangent(1e-3, 1e3, 0.5) ** (1 - U),
        ),
    ],
)
def test_noise_follows_the_sample_density(read, density, expected):
    noise = read(config(sigma_data=0.5, sigma_sample_density=density)).experiment()["noise"]
    np.testing.assert_allclose(noise.at(U).sigmas, expected)


@pytest.mark.parametrize(
    ("loss", "weight"),
    [
        ({}, lambda s: s**0),
        ({"loss_weighting": "snr"}, lambda s: 0.36 / (s**2 + 0.36)),
        ({"loss_weighting": "soft-min-snr"}, lambda s: (0.6 * s / (s**2 + 0.36)) ** 2),
        ({"loss_weighting": "snr", "has_variance": True}, lambda s: s**0),
        ({"loss_weighting": "snr", "loss_config": "simple"}, lambda s: s**0),
    ],
)
def test_noise_has_the_weights_of_the_loss(read, loss, weight):
    text = config(sigma_data=0.6, sigma_sample_density={"type": "cosine"}, **loss)
    batch = read(text).experiment()["noise"].at(U)
    np.testing.assert_allclose(batch.weights, weight(batch.sigmas))


@pytest.mark.parametrize("keys", [("mean", "std_1", "std_2"), ("loc", "scale_1", "scale_2")])
def test_split_lognormal_has_its_own_deviation_on_each_side(read, keys):
    density = {"type": "split-lognormal", **dict(zip(keys, (-1, 0.8, 1.2), strict=True))}
    noise = read(config(sigma_sample_density=density)).experiment()["noise"]
    logs = np.where(U < 0.4, 0.8 * ndtri(U / 0.8), -1.2 * ndtri((1 - U) / 1.2)) - 1
    np.testing.assert_allclose(noise.at(U).sigmas, np.exp(logs), 1e-6)
    with pytest.raises(ConfigError, match="needs mean, std_1 and std_2"):
        read(config(sigma_sample_density={"type": "split-lognormal", keys[0]: 0}))


def test_unknown_keys_that_may_move_the_noise_are_named(read):
    density = {"type": "cosine", "tilt": 2}
    (note,) = read(config(sigma_sample_density=density, noise_offset=0.1, depths=[2])).notes
    assert "noise: noise_offset, sigma_sample_density.tilt." in note
    assert not read(config(sigma_sample_density={"type": "cosine"}, loss_scales=1)).notes


def test_a_misspelt_density_key_is_refused(read):
    with pytest.raises(ConfigError, match="min_valeu: unknown setting; did you mean min_value"):
        read(config(sigma_sample_density={"type": "cosine", "min_valeu": 0.1}))
