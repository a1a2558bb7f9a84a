"""Weightings for every target, at zero SNR too."""

import math

import numpy as np
import pytest
from scipy.integrate import quad

from schedreg import ConfigError, build
from tests.support import SD

ZERO_SNR = SD | {"transforms": [{"type": "zero_terminal_snr"}]}
SCALES = {
    "sample": lambda r: 1,
    "epsilon": lambda r: r,
    "v": lambda r: 1 + r,
    "flow": lambda r: (1 + r**0.5) ** 2,
    "edm": lambda r: r + 1 / 0.8**2,
}


def level(r):
    return 1 / (1 + r**0.5)


def bell(s):
    return math.exp(-2 * (s - 0.5) ** 2) - math.exp(-0.5)


MEAN_BELL = quad(bell, 0, 1)[0]
WEIGHTINGS = [
    ({"type": "mse", "space": "v", "power": 2}, lambda r: (1 + r) * level(r) ** 2, math.inf),
    ({"type": "mse", "space": "epsilon"}, lambda r: r, 1),
    (
        {"type": "cosmap", "space": "epsilon"},
        lambda r: r * 2 / math.pi / (level(r) ** 2 + (1 - level(r)) ** 2),
        2 / math.pi,
    ),
    ({"type": "bell", "space": "v"}, lambda r: (1 + r) * bell(level(r)) / MEAN_BELL, math.inf),
    ({"type": "min_snr", "gamma": 2}, lambda r: min(r, 2), 1),
    ({"type": "max_snr", "gamma": 2}, lambda r: max(r, 2), math.inf),
    ({"type": "sigmoid", "bias": 1}, lambda r: r / (1 + r / math.e), 1),
    ({"type": "p2", "k": 4, "gamma": 0.5}, lambda r: r / (4 + r) ** 0.5, 0.5),
]


@pytest.mark.parametrize("target", SCALES)
@pytest.mark.parametrize(("weighting", "formula", "epsilon_limit"), WEIGHTINGS)
def test_the_weight_is_scale_w_over_c(target, weighting, formula, epsilon_limit):
    capped = weighting | {"scale": 3, "snr_max": 50}
    noise = build(type="train_uniform", target=target, sigma_data=0.8, weighting=capped)
    levels = [0.01, 0.2, 0.5, 0.9, 0.999]
    ratios = [min((1 / s - 1) ** 2, 50) for s in levels]
    expected = [3 * formula(r) / SCALES[target](r) for r in ratios]
    np.testing.assert_allclose(noise.weights_at(levels), expected, 1e-9)
    np.testing.assert_allclose(noise.at(levels).weights, expected, 1e-9)
    limit = epsilon_limit if target == "epsilon" else formula(0) / SCALES[target](0)
    assert noise.weights_at(1) == pytest.approx(3 * limit, rel=1e-12, abs=0)


def test_zero_snr_uses_the_exact_ratio():
    config = {"type": "train_uniform", "table": ZERO_SNR, "weighting": {"type": "min_snr"}}
    assert build(config, target="epsilon").weights_at(999) == 1
    batch = build(config, target="v").at([1])
    assert (batch.weights, batch.alphas_cumprod, batch.log_snr) == (0, 0, -math.inf)
    assert batch.sigmas == pytest.approx(4096)


@pytest.mark.parametrize("table", [ZERO_SNR, {"type": "flow_linear", "steps": 1000}])
@pytest.mark.parametrize("weighting", [{"type": "max_snr"}, {"type": "p2", "k": 0, "gamma": 0.01}])
def test_an_infinite_weight_is_refused_only_where_it_can_be_drawn(cli, write, table, weighting):
    config = {"type": "train_uniform", "table": table, "target": "epsilon", "weighting": weighting}
    with pytest.raises(
        ConfigError, match=f"{weighting['type']} weight is inf.*`truncate`.*`target`"
    ):
        build(config)
    config["transforms"] = [{"type": "truncate", "max": 0.999}]
    assert np.isfinite(build(config).at([1]).weights)
    path = write(str(config).replace("'", '"'))
    assert cli("lock", path).status == cli("check", "--locked", path).status == 0
    assert build("exp.lock.json").weights[-1] == math.inf


def test_without_a_weighting_every_weight_is_one():
    assert build(type="train_cosine", target="v").at([0, 0.3, 1]).weights.tolist() == [1, 1, 1]
