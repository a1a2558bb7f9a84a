import math
import random

import numpy as np
import pytest

import schedreg
from schedreg._kinds.kind import BLOCK
from schedreg._kinds.rounding import round_exactly
from tests import oracle
from tests.support import SD, is_sound


@pytest.mark.parametrize("places", [0, 1, 4, 6, 10, 15, 16, 22, 23, 40])
def test_rounding_equals_round_on_ties_and_their_neighbours(places):
    rng = random.Random(places)
    ties = [(rng.randrange(10 ** rng.randint(1, 17)) + 0.5) / 10**places for _ in range(3000)]
    values = [math.nextafter(tie, towards) for tie in ties for towards in (0, tie, math.inf)]
    values += [10 ** rng.uniform(-30, 30) for _ in range(3000)] + [0.0, 5e-324, 1e308]
    with np.errstate(all="ignore"):
        rounded = round_exactly(np.array(values), places, max(values))
    assert rounded.tolist() == [round(value, places) for value in values]


def test_linear_betas_land_on_ties_and_still_equal_round():
    for steps in range(2, 400):
        config = {"type": "linear", "steps": steps}
        assert schedreg.build(config, decimals=6) == oracle.schedule(config, 6)


def test_karras_and_sigmoid_agree_digit_for_digit_with_scalar_arithmetic():
    rng = random.Random(1)
    for _ in range(400):
        steps, rho = rng.randint(2, 60), rng.uniform(0.5, 7)
        low, high = rng.uniform(0.002, 1), rng.uniform(5, 200)
        karras = {"type": "karras", "steps": steps, "sigma_min": low, "sigma_max": high, "rho": rho}
        assert schedreg.karras_sigmas(steps, low, high, rho) == oracle.schedule(karras, 4)
        assert schedreg.build(karras) == oracle.schedule(karras, 4)
        start, end = rng.uniform(1e-5, 1e-3), rng.uniform(0.002, 0.9)
        sigmoid = {"type": "sigmoid", "steps": steps, "beta_start": start, "beta_end": end}
        assert schedreg.sigmoid_beta_schedule(steps, start, end) == oracle.schedule(sigmoid, 6)
        assert schedreg.build(sigmoid, decimals=6) == oracle.schedule(sigmoid, 6)


def test_karras_at_18_steps():
    sigmas = schedreg.build(type="karras", steps=18)
    assert sigmas[:3] == [80.0, 57.586, 40.7856]
    assert sigmas[-3:] == [0.0075, 0.002, 0.0]


@pytest.mark.parametrize(
    ("config", "places"),
    [
        ({"type": "karras", "steps": 603}, 4),
        ({"type": "karras", "steps": 604}, 5),
        ({"type": "karras", "steps": 1000}, 5),
        ({"type": "karras", "steps": 18, "sigma_min": 1e-5}, 5),
        ({"type": "karras", "steps": 18, "model": SD}, 10),
        ({"type": "karras", "steps": 18, "transforms": [{"type": "drop_penultimate"}]}, 10),
        ({"type": "sigmoid", "steps": 1000}, 6),
        ({"type": "sigmoid", "steps": 10, "beta_start": 1e-8}, 8),
        ({"type": "sigmoid", "steps": 10, "beta_end": 0.99999999}, 8),
        ({"type": "linear", "steps": 10}, 10),
        ({"type": "linear", "steps": 10, "beta_start": 9e-5}, 11),
        ({"type": "exponential", "steps": 10, "sigma_min": 3e-30}, 36),
    ],
)
def test_auto_places(config, places):
    schedule = schedreg.build(config)
    assert schedule.decimals == places
    assert is_sound(schedule.tolist(), schedule.kind)


def test_auto_takes_the_fewest_places_that_keep_the_rule_and_move_little():
    rng = random.Random(2)
    for _ in range(200):
        config = {"type": "karras", "steps": int(10 ** rng.uniform(0.4, 3.3))}
        config |= {"sigma_min": 10 ** rng.uniform(-9, 0), "rho": 10 ** rng.uniform(-0.3, 2)}
        exact = schedreg.build(config, decimals=None).tolist()
        tries = ((places, [round(value, places) for value in exact]) for places in range(4, 30))
        places, values = next(
            (places, values)
            for places, values in tries
            if is_sound(values, "sigma") and np.allclose(values, exact, rtol=0.025, atol=0)
        )
        schedule = schedreg.build(config)
        assert (schedule.decimals, schedule.tolist()) == (places, values)


def test_fixed_places_are_kept_with_a_warning_at_the_callers_line():
    with pytest.warns(UserWarning, match="decimals: auto") as caught:
        sigmas = schedreg.karras_sigmas(3, 1e-5, 80)
    assert sigmas[-2:] == [0.0, 0.0]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("parameters", [{"rho": 0.1}, {"rho": 0.25}, {"sigma_max": 1e308}])
def test_karras_ends_are_exact_where_the_formula_cancels(parameters):
    sigmas = schedreg.build(type="karras", steps=5, decimals=None, **parameters)
    assert (sigmas[0], sigmas[-2]) == (parameters.get("sigma_max", 80), 0.002)


def test_a_long_schedule_is_rounded_like_a_short_one():
    config = {"type": "karras", "steps": 2 * BLOCK + 7}
    schedule = schedreg.build(config)
    assert schedule == oracle.schedule(config, schedule.decimals)
    assert not is_sound(oracle.schedule(config, schedule.decimals - 1), "sigma")


@pytest.mark.parametrize("index", [1, BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK - 1])
def test_a_fault_is_found_anywhere_in_a_long_schedule(index):
    values = np.arange(2.0 * BLOCK, 0, -1)
    values[index] = values[index - 1]
    with pytest.raises(schedreg.ConfigError, match=f"^values.{index}: "):
        schedreg.build(type="explicit_sigmas", values=values)


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("karras", "sigma_min", 6e-5),
        ("karras", "sigma_min", 2.5e-4),
        ("sigmoid", "beta_start", 1.4e-6),
    ],
)
def test_auto_keeps_a_small_bound(name, key, value):
    assert value in schedreg.build({"type": name, "steps": 2, key: value})


def test_fixed_places_still_round_a_small_bound():
    assert schedreg.karras_sigmas(2, 6e-5, 80) == [80, 0.0001, 0]
    assert schedreg.sigmoid_beta_schedule(2, 1.4e-6, 0.02) == [0.000001, 0.02]


def test_default_karras_and_sigmoid_keep_their_usual_places():
    for steps in range(2, 604):
        assert schedreg.build(type="karras", steps=steps).decimals == 4
        assert schedreg.build(type="sigmoid", steps=steps).decimals == 6
