"""Training noise from JAX's keys and traced numbers."""

import pickle

import numpy as np
import pytest
from scipy import stats

from schedreg import ConfigError, build

jax = pytest.importorskip("jax")
jnp = jax.numpy

KEY = jax.random.key(0)
EDM, ON_BETAS = build("train-edm"), build("train-lucidrains")
STRATA = build(type="train_uniform", draw="stratified")


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_a_key_gives_the_same_arrays_in_and_out_of_jit_and_vmap(make_key):
    def draw(key):
        batch = ON_BETAS.draw((2, 3), key)
        return batch.timesteps, batch.weights

    keys = jax.random.split(make_key(1), 4)
    timesteps, weights = jax.jit(jax.vmap(draw))(keys)
    assert (timesteps.shape, timesteps.dtype, weights.dtype) == ((4, 2, 3), jnp.int32, jnp.float32)
    assert len(np.unique(timesteps)) > 20
    np.testing.assert_allclose(weights, ON_BETAS.weights_at(timesteps), 1e-6)
    for each in (draw(keys[2]), jax.jit(draw)(keys[2])):
        assert isinstance(each[0], jax.Array)
        np.testing.assert_array_equal(each[0], timesteps[2])


def test_draws_follow_the_distribution_and_their_strata():
    sigmas = jax.jit(lambda key: EDM.draw(5000, key).sigmas)(KEY)
    assert stats.kstest(np.log(sigmas), stats.norm(-1.2, 1.2).cdf).pvalue > 0.01
    rows = jax.vmap(lambda key: STRATA.draw((2, 8), key).values)(jax.random.split(KEY, 3))
    strata = np.floor(16 * rows).reshape(3, 16)
    assert np.sort(strata).tolist() == [list(range(16))] * 3 != strata.tolist()


def test_the_uniform_numbers_are_finer_than_float32s():
    levels = np.asarray(build(type="train_uniform").draw(5000, KEY).values, float)
    assert (levels[levels < 0.01] * 2**24 % 1 > 0).mean() > 0.8


def test_at_takes_traced_numbers_and_checks_them():
    u, weights = jnp.array([[0.1, 0.5], [0.9, 1.0]]), jax.jit(lambda u: EDM.at(u).weights)
    np.testing.assert_allclose(weights(u), EDM.at(np.asarray(u)).weights, 1e-6)
    np.testing.assert_array_equal(jax.vmap(jax.vmap(weights))(u), weights(u))
    with pytest.raises(Exception, match="must be numbers from 0 to 1"):
        weights(u + 1).block_until_ready()


def test_a_batch_is_shaped_indexed_and_differentiated_around():
    def loss(x, key, rank):
        batch = EDM.draw((2, len(x)), key, like=x)[rank].shaped_like(x)
        return (batch.sigmas * x).sum()

    slopes = jax.jit(jax.grad(loss))(jnp.ones((3, 1)), KEY, 1)
    batch = pickle.loads(pickle.dumps(EDM.draw((2, 3), KEY)))
    np.testing.assert_array_equal(slopes[:, 0], batch[1, [0, 1, 2]].sigmas)
    assert repr(batch[0]).startswith("Batch([")


def test_float64_follows_jaxs_own_setting():
    with jax.enable_x64():
        assert ON_BETAS.draw(2, KEY).weights.dtype == jnp.float64
        assert ON_BETAS.draw(2, KEY, like=jnp.ones(2, jnp.bfloat16)).weights.dtype == jnp.float32


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda x: EDM.draw(4, like=x), r"same on every call.*draw\(len\(x\), key\)"),
        (lambda x: EDM.draw(4).shaped_like(x), "same on every call"),
        (lambda x: EDM.at(np.random.random(4), like=x), "same on every call"),
        (lambda x: EDM.draw(4)[x.astype(int)], "same on every call"),
        (lambda x: EDM.draw(4, x), "not one JAX key"),
        (lambda x: EDM.draw(4, jax.random.split(KEY)), "not one JAX key"),
        (lambda x: EDM.draw(x.argmax(), KEY), "whole number"),
        (lambda x: EDM.draw(4, KEY)[4], "cannot index"),
        (lambda x: EDM.draw(4, KEY).timesteps, "add `table`"),
        (lambda x: EDM.weights_at(x), "cannot be traced"),
    ],
)
def test_mistakes(attempt, message):
    with pytest.raises(ConfigError, match=message):
        jax.jit(attempt)(jnp.ones(4))
