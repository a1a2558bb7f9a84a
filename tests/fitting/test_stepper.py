import numpy as np
import pytest

from schedreg import ConfigError, build

ROWS = [[1.1, -0.5], [0.9, -0.4, 0.1], [1.0, -0.3, 0.2, -0.05]]
WEIGHTED = build(type="explicit_flow", values=[1, 0.6, 0.2], step_weights=ROWS)
X = np.linspace(-1, 1, 8, dtype=np.float32).reshape(2, 4)


def loop(x, schedule=WEIGHTED):
    step = schedule.stepper()
    for i, level in enumerate((1, 0.6, 0.2)):
        x = step(i, x, x * x - level)
    return x


def by_hand(x):
    slopes = []
    for (on_x, *on_slopes), level in zip(ROWS, WEIGHTED, strict=False):
        slopes.insert(0, x * x - level)
        x = on_x * x + sum(map(np.multiply, on_slopes, slopes))
    return x


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_step_is_the_weighted_sum_in_the_type_of_x(dtype):
    stepped = loop(X.astype(dtype))
    assert stepped.dtype == dtype
    np.testing.assert_allclose(stepped, by_hand(X.astype(float)), atol=4 * np.finfo(dtype).eps)


def test_without_weights_it_is_eulers():
    step = build(type="explicit_sigmas", values=[5, 2]).stepper()
    assert (step(0, 1.0, 2.0), step(1, 1.0, 2.0)) == (-5, -3)


def test_a_network_may_write_each_slope_into_one_array():
    x, step, slope = X, WEIGHTED.stepper(), np.empty_like(X)
    for i, level in enumerate(WEIGHTED[:-1]):
        x = step(i, x, np.subtract(x * x, level, out=slope))
    np.testing.assert_array_equal(x, loop(X))


@pytest.mark.parametrize(
    ("steps", "message"),
    [([1], "step 0 comes next"), ([0, 1, 2, 0], "new stepper"), ([0, 1, 2, 3], "only 3 steps")],
)
def test_steps_out_of_order_are_refused(steps, message):
    step = WEIGHTED.stepper()
    for i in steps[:-1]:
        step(i, X, X)
    with pytest.raises(ConfigError, match=message):
        step(steps[-1], X, X)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 1, 1], [1]], "has 3 weights"),
        ([[1, float("nan")], [1]], "finite"),
        ([[1], [1], [1]], "lists 3; list one for each of the 2 steps"),
    ],
)
def test_bad_rows_are_refused(rows, message):
    with pytest.raises(ConfigError, match=message):
        build(type="explicit_flow", values=[1, 0.5], step_weights=rows)
