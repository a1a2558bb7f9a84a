"""Training noise against peers' numbers, and against SciPy's distributions."""

import json
import math
import random

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

import schedreg
from schedreg import ConfigError, build, training
from schedreg.testing import check_plugin
from tests.support import DATA, SD, assert_call_matches

CASES = [json.loads(line) for line in (DATA / "training.jsonl").read_text().splitlines()]
U = np.linspace(0.001, 0.999, 41)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_recorded_numbers(case):
    assert_call_matches(build(case["config"]), case)


def inverse(function):
    return np.vectorize(lambda level: brentq(lambda u: function(u) - level, 0, 1))


def interpolated(u):
    def x(k):
        a, b = math.atan(0.001 / k), math.atan(1000 / k)
        return math.log(k * math.tan(a + u * (b - a)))

    return math.exp(u * x(4) + (1 - u) * x(0.5))


CDFS = [
    ({"type": "train_log_normal"}, stats.lognorm(1.2, scale=math.exp(-1.2)).cdf),
    ({"type": "train_logit_normal", "mu": 1, "std": 2}, stats.johnsonsb(-0.5, 0.5).cdf),
    ({"type": "train_uniform"}, stats.uniform.cdf),
    ({"type": "train_uniform", "levels": "sigma"}, stats.lomax(1).cdf),
    ({"type": "train_beta_distribution", "alpha": 2, "beta": 0.5}, stats.beta(2, 0.5).cdf),
    ({"type": "train_beta_distribution", "beta": 3}, stats.beta(1, 3).cdf),
    ({"type": "train_beta_distribution", "alpha": 3}, stats.beta(3, 1).cdf),
    ({"type": "train_log_uniform"}, stats.loguniform(0.002, 80).cdf),
    ({"type": "train_log_logistic", "mu": 1}, stats.fisk(2, scale=math.e).cdf),
    (
        {
            "type": "train_mixture",
            "parts": [{"type": "train_cosine"}, {"type": "train_log_uniform"}],
            "shares": [1, 3],
        },
        lambda sigma: (
            (stats.halfcauchy.cdf(sigma) + 3 * stats.loguniform.cdf(sigma, 0.002, 80)) / 4
        ),
    ),
    ({"type": "train_cosine"}, stats.halfcauchy.cdf),
    (
        {"type": "train_cosine_interpolated", "shift_noisy": 4, "shift_clean": 0.5},
        inverse(interpolated),
    ),
    ({"type": "train_mode"}, inverse(lambda u: u + 1.29 * (u - math.sin(math.pi * u / 2) ** 2))),
    (
        {"type": "train_histogram", "weights": [0, 1, 0, 3, 0]},
        stats.rv_histogram(([0, 1, 0, 3, 0], np.linspace(0, 1, 6))).cdf,
    ),
    (
        {
            "type": "train_log_normal",
            "mu": 0,
            "std": 1,
            "transforms": [{"type": "truncate", "min": math.e}],
        },
        lambda sigma: stats.truncnorm(1, np.inf).cdf(np.log(sigma)),
    ),
    (
        {
            "type": "train_uniform",
            "levels": "sigma",
            "transforms": [{"type": "rescale", "min": 1, "max": 3}],
        },
        lambda sigma: stats.uniform(0.5, 0.25).cdf(sigma / (1 + sigma)),
    ),
    (
        {"type": "train_cosine", "transforms": [{"type": "resolution_shift", "seq_len": 256}]},
        stats.halfcauchy(scale=math.exp(0.5)).cdf,
    ),
]


@pytest.mark.parametrize(("config", "cdf"), CDFS, ids=[config["type"] for config, _ in CDFS])
@pytest.mark.parametrize("draw", ["independent", "stratified"])
def test_draws_follow_the_distribution(config, cdf, draw):
    noise = build(config, draw=draw)
    levels = noise.draw(1500, np.random.default_rng(7)).values
    assert stats.kstest(levels, cdf).pvalue > 0.01
    assert stats.spearmanr(levels, range(1500)).pvalue > 0.001  # in no order
    np.testing.assert_allclose(cdf(noise.at(U).values), U, 1e-6 if "parts" in config else 1e-8)


@pytest.mark.parametrize(("config", "cdf"), CDFS, ids=[config["type"] for config, _ in CDFS])
def test_per_log_snr_divides_by_the_density(config, cdf):
    noise = build(config, target="v", weighting={"type": "mse", "per_log_snr": True})
    batch, is_flow = noise.at(U + 1e-4), noise.config["levels"] == "flow"
    low, high = (np.exp(-(batch.log_snr + step) / 2) for step in (1e-5, -1e-5))
    if is_flow:
        low, high = low / (1 + low), high / (1 + high)
    np.testing.assert_allclose(batch.weights, 2e-5 / (cdf(high) - cdf(low)), 1e-4)
    np.testing.assert_allclose(noise.weights_at(batch.values), batch.weights, 1e-6)


def test_a_constant_density_stays_constant_at_the_very_ends():
    noise = build(
        type="train_log_uniform", target="v", weighting={"type": "mse", "per_log_snr": True}
    )
    np.testing.assert_allclose(
        noise.at([0, 1e-12, 1e-6, 1]).weights, 2 * math.log(80 / 0.002), 1e-6
    )


def test_a_stratified_batch_has_one_draw_in_each_slice():
    noise = build(type="train_uniform", draw="stratified")
    assert sorted(np.floor(32 * noise.draw(32, np.random.default_rng(0)).values)) == list(range(32))


def test_a_tables_entries_are_drawn_as_often_as_it_says():
    noise = build(type="train_logit_normal", table={"type": "linear", "steps": 20})
    expected = np.diff(stats.johnsonsb(0, 1).cdf(np.linspace(0, 1, 21)))
    np.testing.assert_allclose(noise.probabilities, expected, 1e-9)
    counts = np.bincount(noise.draw(40_000, np.random.default_rng(1)).timesteps, minlength=20)
    assert stats.chisquare(counts, 40_000 * expected).pvalue > 0.01


@pytest.mark.parametrize("name", ["truncate", "rescale"])
def test_bounds_on_a_table_let_in_no_neighbour(name):
    table = build(SD)
    for first in range(0, 998, 13):
        bounds = {"type": name, "min": first / 1000, "max": (first + 2) / 1000}
        noise = build(type="train_uniform", table=table, transforms=[bounds])
        assert noise.at([0, 0.49, 0.51, 1]).timesteps.tolist() == [
            first,
            first,
            first + 1,
            first + 1,
        ]
        assert np.flatnonzero(noise.probabilities).tolist() == [first, first + 1]


def random_config(rng):
    cls = rng.choice(training.schedreg_schedules())
    wide = lambda: 10 ** rng.uniform(-2, 2)  # noqa: E731
    config = {"type": cls.type_name(), "levels": rng.choice(["sigma", "flow"])}
    for key in set(cls.model_fields) - set(schedreg.TrainingConfig.model_fields):
        config[key] = [rng.choice([0, wide()]) for _ in range(4)] if key == "weights" else wide()
    if "parts" in config:
        parts = [{"type": "train_log_normal", "std": wide()}, {"type": "train_mode"}]
        plain = {"levels": config["levels"]}
        config |= {"parts": [part | plain for part in parts], "shares": [wide(), wide()]}
    bound = rng.random if config["levels"] == "flow" else wide
    options = [
        {"type": "shift", "factor": wide()},
        *(
            {"type": name, key: bound()}
            for name in ("truncate", "rescale")
            for key in ("min", "max")
        ),
    ]
    weighting = {"type": rng.choice(training.schedreg_weightings()).type_name()}
    return config | {
        "transforms": rng.sample(options, rng.randint(0, 2)),
        "table": rng.choice([None, None, None, {"type": "cosine", "steps": 30, "max_beta": 1}]),
        "target": rng.choice(["sample", "epsilon", "v", "flow", "edm"]),
        "weighting": weighting | {"per_log_snr": rng.random() < 0.3},
    }


def test_any_config_draws_finite_rising_levels_within_its_bounds_or_is_refused():
    rng, built = random.Random(4), 0
    u = np.array([0, 1e-300, 1e-12, *U, 1 - 1e-12, 1])
    for _ in range(500):
        config = random_config(rng)
        try:
            noise = build(config)
        except ConfigError:
            continue
        built += 1
        batch, last = noise.at(u), (config["transforms"] or [{}])[-1]
        levels = batch.values
        assert np.isfinite([levels, batch.weights]).all(), config
        assert (levels > 0).all(), config
        assert (np.diff(levels) >= -1e-12 * levels[1:]).all(), config
        if config["table"] is None:
            assert last.get("min", 0) <= levels.min() <= levels.max() <= last.get("max", np.inf), (
                config
            )
        assert build(noise.config) == noise
    assert built > 150


@pytest.mark.parametrize("name", training.__all__)
def test_built_ins_pass_the_plugin_check(name):
    cls = getattr(training, name)
    required = {"weights": [1, 2], "shares": [1, 2], "parts": [{"type": "train_mode"}] * 2}
    check_plugin(cls, [{key: required[key] for key in required.keys() & cls.model_fields.keys()}])
    assert ">>>" in cls.__doc__
    assert all(field.description for key, field in cls.model_fields.items() if key != "type")
