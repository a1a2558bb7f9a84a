"""Mixtures, against SciPy's distributions."""

import json
import math
import random

import numpy as np
import pytest
from scipy import stats

from schedreg import ConfigError, build
from tests.support import SD

U = np.concatenate([[1e-12, 1e-9, 1e-6], np.random.default_rng(0).random(2000), [1 - 1e-6]])
PLAIN, MODE = {"type": "train_uniform"}, {"type": "train_mode"}


def mixture(*parts, **keys):
    return {"type": "train_mixture", "parts": parts, "shares": [1] * len(parts), **keys}


def between(low, high):
    return PLAIN | {"transforms": [{"type": "rescale", "min": low, "max": high}]}


def random_part(rng):
    """A config of flow levels, and its SciPy twin."""
    mu, std = rng.uniform(-5, 5), 10 ** rng.uniform(-1.5, 0.5)
    low, high = sorted(rng.random() for _ in "ab")
    a, b = (10 ** rng.uniform(-0.5, 1) for _ in "ab")
    bins = [1, *(rng.choice([0, 1, 7]) for _ in range(40))]
    histogram = stats.rv_histogram((bins, np.linspace(0, 1, 42)), density=False)
    parts = [
        ({"type": "train_logit_normal", "mu": mu, "std": std}, stats.johnsonsb(-mu / std, 1 / std)),
        ({"type": "train_beta_distribution", "alpha": a, "beta": b}, stats.beta(a, b)),
        ({"type": "train_histogram", "weights": bins}, histogram),
        (between(low, high), stats.uniform(low, high - low)),
    ]
    return rng.choice(parts)


@pytest.mark.parametrize("seed", range(12))
def test_levels_are_within_a_millionth_of_the_exact_quantiles(seed):
    rng = random.Random(seed)
    parts, twins = zip(*(random_part(rng) for _ in range(rng.randint(1, 3))), strict=True)
    shares = [10 ** rng.uniform(-2, 2) for _ in parts]
    levels = build(mixture(*parts, shares=shares)).at(U).values
    below, above = (
        np.average([twin.cdf(levels * factor) for twin in twins], 0, shares)
        for factor in (1 - 1e-6, 1 + 1e-6)
    )
    assert ((below <= U) & (above >= U)).all()
    assert (np.diff(levels[U.argsort()]) >= 0).all()


def test_the_upper_tail_of_sigmas_keeps_its_digits():
    wide = {"type": "train_log_normal", "mu": 2, "std": 2}
    noise, rest = build(mixture({"type": "train_log_normal"}, wide)), 2.0 ** -np.array([20, 30, 36])
    expected = stats.lognorm(2, scale=math.exp(2)).isf(2 * rest)
    np.testing.assert_allclose(noise.at(1 - rest).sigmas, expected, 1e-6)


def test_nothing_is_drawn_between_parts_that_do_not_meet():
    noise = build(mixture(between(0.1, 0.2), between(0.8, 0.9)))
    levels = noise.at([0, 0.5 - 1e-9, 0.5, 0.5 + 1e-9, 1]).values.round(6).tolist()
    assert levels in ([0.1, 0.2, 0.2, 0.8, 0.9], [0.1, 0.2, 0.8, 0.8, 0.9])


def test_a_part_adds_no_density_where_it_has_a_gap():
    gapped = {"type": "train_histogram", "weights": [1, 0, 1]}
    noise = build(
        mixture(PLAIN, gapped, target="v", weighting={"type": "mse", "per_log_snr": True})
    )
    s = np.array([0.2, 0.5])
    np.testing.assert_allclose(noise.weights_at(s), 2 / ([1.25, 0.5] * s * (1 - s)), 1e-5)


def test_its_own_levels_transforms_and_table_come_after_the_mixing():
    config = mixture(PLAIN, between(0.5, 1))
    shifted = build(config, levels="sigma", transforms=[{"type": "shift", "factor": 2}])
    assert shifted.at(0.625).sigmas == pytest.approx(6, 1e-5)
    expected = np.repeat([0.0005, 0.0015], 500)
    np.testing.assert_allclose(build(config, table=SD).probabilities, expected, 1e-3)


@pytest.mark.parametrize(
    "change",
    [
        {"shares": [1000, 1.01]},
        {"parts.1.transforms.0.max": 0.512},
        {"parts.1.type": "train_mode"},
    ],
)
def test_a_change_to_the_smallest_part_fails_the_lock(cli, write, change):
    noise = build(mixture(PLAIN, between(0.51, 0.511), shares=[1000, 1]))
    path = write(json.dumps(noise.config))
    assert cli("lock", path).status == cli("check", "--locked", path).status == 0
    assert build("exp.lock.json").at(0.3).values == noise.at(0.3).values
    for ending in ("json", "npz"):
        assert cli("build", path, "-o", f"out.{ending}").status == 0
        assert build(f"out.{ending}") == noise
    changed = write(json.dumps(build(noise, **change).config))
    assert cli("check", "--locked", changed).status == 1


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (mixture(), "parts: "),
        (mixture(PLAIN, MODE, shares=[1]), "shares: lists 1; list one for each of the 2"),
        (mixture(PLAIN, MODE, shares=[1, 0]), "shares.1: must be above 0"),
        (mixture(PLAIN, MODE, shares=[1, math.nan]), "shares.1: "),
        (mixture(PLAIN, {"type": "train_cosine"}), "parts.1.levels: .* write `levels: flow`"),
        (mixture(PLAIN, {"type": "karras", "steps": 4}), "parts.1.type: .* not a training"),
        (mixture(PLAIN, mixture(MODE)), "parts.1: is a mixture itself"),
        (mixture(PLAIN | {"table": SD}), "parts.0.table: belongs to the whole"),
        (mixture(PLAIN | {"target": "v"}, target="flow"), "parts.0.target: belongs to the whole"),
        (mixture(PLAIN, between(1, 2)), "parts.1.transforms.0.max: is a flow level"),
        (mixture({"type": "train_cosine"}, table=SD), "table: needs flow levels"),
    ],
)
def test_mistakes(config, message):
    with pytest.raises(ConfigError, match=message):
        build(config)


def test_a_part_can_take_the_levels_of_the_others():
    noise = build(mixture(PLAIN, {"type": "train_cosine", "levels": "flow"}))
    assert noise.at(0.5).values == pytest.approx(0.5)
