"""The stepper and a fit, with JAX and torch and their compilers."""

import numpy as np
import pytest

from schedreg import ConfigError, build, fit
from tests.fitting.test_stepper import WEIGHTED, X, by_hand, loop

jax = pytest.importorskip("jax")
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

FLOW = build(type="flow_linear", steps=3)
NOISE = np.random.default_rng(0).standard_normal((8, 16), np.float32)


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager", **options)


def gaussian(x, schedule):
    step = schedule.stepper()
    for i, s in enumerate(schedule[:-1]):
        x = step(i, x, x * ((2 * s - 1) / (s**2 + (1 - s) ** 2)))
    return x


@pytest.mark.parametrize("schedule", [WEIGHTED, FLOW], ids=["weights", "euler"])
def test_a_whole_loop_compiles(schedule):
    def whole(x):
        return gaussian(x, schedule)

    jitted, graph = jax.jit(whole), compiled(whole, fullgraph=True)
    for x in (X, 2 * X):  # the second call runs no Python of ours
        np.testing.assert_allclose(jitted(x), whole(x), atol=1e-5)
        np.testing.assert_allclose(graph(torch.tensor(x)), whole(x), atol=1e-5)


def test_a_compiled_loop_follows_a_change_of_schedule():
    graph = compiled(gaussian, fullgraph=True)
    for schedule in (WEIGHTED, FLOW, build(FLOW, shift=3)):
        np.testing.assert_allclose(
            graph(torch.tensor(X), schedule), gaussian(X, schedule), atol=1e-5
        )


def test_bfloat16_is_summed_in_float32():
    for stepped in (loop(torch.tensor(X).bfloat16()), loop(jax.numpy.asarray(X, "bfloat16"))):
        assert "bfloat16" in str(stepped.dtype)
        np.testing.assert_allclose(stepped.tolist(), by_hand(X), atol=0.02)


def test_a_traced_step_is_refused():
    step = WEIGHTED.stepper()
    with pytest.raises(ConfigError, match=r"not traced.*step_weights"):
        jax.lax.fori_loop(0, 3, lambda i, x: step(i, x, x), X)


def test_jit_of_single_steps_is_refused():
    step = jax.jit(WEIGHTED.stepper(), static_argnums=0)
    x = step(0, X, X)
    with pytest.raises(ConfigError, match="make it inside the compiled function"):
        step(1, x, x)


def test_torch_compiles_single_steps_and_still_refuses_a_second_batch():
    x, step = torch.tensor(X), compiled(WEIGHTED.stepper())
    for i, level in enumerate(WEIGHTED[:-1]):
        x = step(i, x, x * x - level)
    np.testing.assert_allclose(x, by_hand(X), atol=1e-5)
    with pytest.raises(ConfigError, match="new stepper for each batch"):
        step(0, x, x)


@pytest.mark.parametrize("convert", [jax.numpy.asarray, lambda x: torch.tensor(x).bfloat16()])
def test_a_fit_reads_their_arrays(convert):
    result = fit(lambda each: gaussian(convert(NOISE), each), FLOW, budget=12)
    assert result.error < result.start_error / 10


@pytest.mark.parametrize(
    "run",
    [
        lambda each: jax.jit(lambda x: gaussian(x, each))(NOISE),
        lambda each: jax.jit(gaussian, static_argnums=1)(NOISE, each),
        lambda each: compiled(gaussian)(torch.tensor(NOISE), each),
    ],
)
def test_a_fit_refuses_a_compiled_loop(run):
    with pytest.raises(ConfigError, match="step_weights=False"):
        fit(run, FLOW)
