"""`per_log_snr`, against densities that are worked out by hand."""

import math
import random
from typing import Literal

import numpy as np
import pytest
from scipy import special, stats

from schedreg import ConfigError, Registry, WeightingConfig, build

ONE_OVER_DENSITY = {"target": "v", "weighting": {"type": "mse", "per_log_snr": True}}


class Likelihood(WeightingConfig):
    """With per_log_snr, the weight is Q'(u) / s."""

    type: Literal["lab.likelihood"] = "lab.likelihood"

    def weight(self, snr, target):
        return 0.5 / (1 + snr**-0.5)


@pytest.mark.parametrize(("levels", "top"), [("flow", 1.0), ("sigma", math.inf)])
def test_the_ends_get_their_limits(levels, top):
    sigmoid = {"type": "sigmoid", "per_log_snr": True}
    noise = build(type="train_uniform", levels=levels, target="sample", weighting=sigmoid)
    assert noise.weights_at([top, 0]).tolist() == [0, math.inf]


@pytest.mark.parametrize(
    ("config", "limit"),
    [
        ({"type": "train_uniform"}, 1),
        ({"type": "train_uniform", "transforms": [{"type": "rescale", "min": 0.1}]}, 0.9),
        ({"type": "train_uniform", "transforms": [{"type": "shift", "factor": 4}]}, 0.25),
        ({"type": "train_beta_distribution", "alpha": 0.5}, 2),
        ({"type": "train_beta_distribution", "beta": 0.5}, 0),
        ({"type": "train_beta_distribution", "beta": 2}, math.inf),
        ({"type": "train_mode", "scale": -1}, 0),
        ({"type": "train_logit_normal"}, math.inf),
    ],
)
def test_the_limit_at_zero_snr_is_the_quantiles_last_slope(config, limit):
    registry = Registry()
    registry.register(Likelihood)
    weighting = {"type": "lab.likelihood", "per_log_snr": True}
    noise = registry.build(config, target="sample", weighting=weighting)
    assert noise.weights_at(1) == pytest.approx(limit, 1e-6, 0)


@pytest.mark.parametrize(
    ("config", "level"),
    [
        ({"type": "train_histogram", "weights": [1, 0, 1]}, 0.5),
        ({"type": "train_log_normal"}, 1e9),
        ({"type": "train_log_uniform"}, 0),
        ({"type": "train_uniform", "transforms": [{"type": "truncate", "max": 0.9}]}, 1),
    ],
)
def test_a_level_that_is_never_drawn_has_no_weight(config, level):
    with pytest.raises(ConfigError, match="never drawn"):
        build(config | ONE_OVER_DENSITY).weights_at([level])


def test_a_density_survives_transforms_that_round_its_levels_together():
    rng, u = random.Random(0), np.array([1e-6, 1e-3, 0.1, 0.5, 0.9, 0.999, 1 - 1e-6])
    for _ in range(60):
        a, b = (rng.choice([1, 10 ** rng.uniform(-1, 1)]) for _ in "ab")
        k, levels = 10 ** rng.uniform(-1, 1), rng.choice(["flow", "sigma"])
        low, high = (0.2, 0.8) if levels == "flow" else (0.25, 4)
        transforms = [{"type": "rescale", "min": low, "max": high}, {"type": "shift", "factor": k}]
        config = {"alpha": a, "beta": b, "levels": levels, "transforms": transforms}
        noise = build(type="train_beta_distribution", **config, **ONE_OVER_DENSITY)
        drawn, rest = stats.beta.ppf(u, a, b), stats.beta.ppf(1 - u, b, a)
        density = drawn ** (a - 1) * rest ** (b - 1) / special.beta(a, b) / 0.6
        s = 0.2 + 0.6 * drawn  # a shift only moves the density along the log-SNR
        np.testing.assert_allclose(noise.at(u).weights, 2 / (density * s * (1 - s)), 2e-4)


@pytest.mark.parametrize("transforms", [[], [{"type": "shift", "factor": 3}]])
def test_flow_levels_spelt_as_sigmas_have_the_same_weights(transforms):
    config = {"type": "train_histogram", "weights": [1, 3], "transforms": transforms}
    noise = build(config | ONE_OVER_DENSITY, levels="sigma")
    s = np.array([0.25, 0.75, 1 - 1e-9])
    weights = noise.at([0.125, 0.625, 1 - 1.5e-9, 1]).weights
    np.testing.assert_allclose(weights[:3], 2 / ([0.5, 1.5, 1.5] * s * (1 - s)), 1e-5)
    assert np.isfinite(weights[3])


def halved(u):
    u *= 0.5
    return u


class SquaresInPlace(WeightingConfig):
    type: Literal["lab.squares"] = "lab.squares"

    def weight(self, snr, target):
        snr *= snr
        return snr


def test_plugins_may_work_in_place():
    registry = Registry()
    registry.register(halved, kind="training", name="lab.halved")
    registry.register(SquaresInPlace)
    noise = registry.build(type="lab.halved", **ONE_OVER_DENSITY)
    batch = noise.at([0.5])
    assert (batch.values, batch.weights) == (0.25, pytest.approx(16 / 3))
    noise = registry.build(type="train_cosine", target="epsilon", weighting={"type": "lab.squares"})
    assert noise.weights_at(0.5) == 4
