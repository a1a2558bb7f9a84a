"""The alpha-bar types against their formulas in 200-digit arithmetic."""

import random

import mpmath
import pytest
from mpmath import mpf

import schedreg


def S(x):
    return 1 / (1 + mpmath.exp(-x))


def laplace(x, mu=0, scale=0.5, power=1):
    sign = 1 if x <= 0.5 else -1
    return S(mu - scale * sign * mpmath.log(1 - 2 * abs(0.5 - x) + mpf(1e-6))) ** power


CURVES = {
    "cosine": lambda x, offset=0.008: mpmath.cospi((x + offset) / (1 + mpf(offset)) / 2) ** 2,
    "alpha_bar_sigmoid": lambda x, start=-3, end=3, tau=1: (
        S(mpf(end) / tau) - S((start + x * (mpf(end) - start)) / tau)
    ),
    "alpha_bar_sqrt": lambda x, offset=1e-4: 1 - mpmath.sqrt(x + offset),
    "alpha_bar_laplace": laplace,
    "alpha_bar_linear": lambda x: 1 - x,
}


def assert_exact(name, steps, parameters):
    betas = schedreg.build(type=name, steps=steps, decimals=None, **parameters)
    ends = {0, 1, steps // 2 - 1, steps // 2, steps - 2, steps - 1}
    for t in ends | set(random.Random(steps).choices(range(steps), k=20)):
        with mpmath.workdps(200):
            now, then = (CURVES[name](mpf(at) / steps, **parameters) for at in (t, t + 1))
            assert betas[t] == pytest.approx(min(float(1 - then / now), 0.999), rel=1e-9, abs=0), t


@pytest.mark.parametrize(
    ("name", "steps", "parameters"),
    [
        ("alpha_bar_sigmoid", 1000, {"tau": 0.1}),
        ("alpha_bar_sigmoid", 1000, {"tau": 0.05}),
        ("alpha_bar_sigmoid", 10**6, {"tau": 1e9}),
        ("alpha_bar_laplace", 1000, {"scale": 3}),
        ("alpha_bar_laplace", 10**5 + 1, {"mu": 20}),
        ("alpha_bar_sqrt", 10**6, {"offset": 0}),
        ("alpha_bar_linear", 10**6, {}),
        ("cosine", 10**7, {"offset": 0}),
    ],
)
def test_small_betas_keep_their_digits(name, steps, parameters):
    assert_exact(name, steps, parameters)


def test_random_parameters():
    rng = random.Random(3)
    for _ in range(12):
        steps, wide = rng.randint(2, 5000), 10 ** rng.uniform(-1.3, 0.7)
        assert_exact("cosine", steps, {"offset": wide / 10})
        assert_exact("alpha_bar_sigmoid", steps, {"start": rng.uniform(-5, 2), "tau": wide})
        assert_exact("alpha_bar_sqrt", steps, {"offset": rng.random() / steps})
        assert_exact("alpha_bar_laplace", steps, {"mu": rng.uniform(-9, 9), "scale": wide})
