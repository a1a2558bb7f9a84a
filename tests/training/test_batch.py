"""Shapes, indices, casts and pickles of a `Batch`."""

import json
import pickle
import random

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError, build
from tests.support import DATA, SD, released_objects

UNIFORM = build(type="train_uniform", draw="stratified")
ON_BETAS = build(type="train_logit_normal", table=SD, target="v", weighting={"type": "min_snr"})
ON_LCM = {
    "type": "train_uniform",
    "table": {"use": "lcm:sample", "steps": 50},
    "target": "epsilon",
    "weighting": {"type": "min_snr"},
}
MEMBERS = ("values", "timesteps", "weights", "alphas_cumprod", "log_snr", "sigmas")
FLOAT32 = np.zeros(1, np.float32)


@pytest.mark.parametrize("shape", [(), (5,), (2, 3), [3, 1, 2], (0, 4)])
def test_a_shaped_draw_is_the_flat_one_reshaped(shape):
    shaped = ON_BETAS.draw(shape, np.random.default_rng(0))
    flat = ON_BETAS.draw(int(np.prod(shape)), np.random.default_rng(0))
    assert shaped.shape == tuple(shape)
    for name in MEMBERS:
        expected = getattr(flat, name).reshape(shape)
        np.testing.assert_array_equal(getattr(shaped, name), expected, strict=True)


def test_strata_cover_all_the_numbers_of_a_shape():
    levels = UNIFORM.draw((4, 8), np.random.default_rng(0)).values
    assert sorted((32 * levels).astype(int).ravel()) == list(range(32))


def test_at_keeps_the_place_of_each_number():
    u = np.random.default_rng(0).random((3, 4)).T
    np.testing.assert_array_equal(UNIFORM.at(u).values, u)
    assert UNIFORM.at(0.25).values == 0.25


def test_a_batch_lines_up_with_any_shape_that_starts_as_its_own():
    batch = UNIFORM.draw((2, 3)).shaped_like(np.zeros((2, 3, 4, 5)))
    assert batch.values.shape == (2, 3, 1, 1)
    assert batch[:1].shaped_like(np.zeros((1, 3, 7))).values.shape == (1, 3, 1)
    with pytest.raises(ConfigError, match=r"draw\(x.shape\[:2\]\)"):
        batch.shaped_like(np.zeros((2, 4, 3)))


def test_indexing_a_batch_indexes_every_member():
    rng, batch = random.Random(0), ON_BETAS.draw((3, 3, 3), np.random.default_rng(0))
    choices = [0, -1, slice(1, None), slice(None, None, -2), [2, 2], np.array([True, False, True])]
    for _ in range(100):
        index = rng.choices(choices, k=rng.randint(0, 3))
        index.insert(rng.randint(0, len(index)), rng.choice([None, ...]))
        for name in MEMBERS:
            expected = getattr(batch, name)[tuple(index)]
            np.testing.assert_array_equal(getattr(batch[tuple(index)], name), expected, strict=True)


def test_a_loop_gives_each_row():
    rows = UNIFORM.at([[0.1, 0.2], [0.3, 0.4]])
    assert [row.values.tolist() for row in rows] == [[0.1, 0.2], [0.3, 0.4]]


@pytest.mark.parametrize(
    "config",
    [
        {"type": "train_beta_distribution", "beta": 0.333},
        {"type": "train_uniform", "table": {"type": "explicit_flow", "values": [1 - 1e-9, 0.5]}},
    ],
)
def test_flow_levels_stay_below_one_in_float32(config):
    assert build(config).at([0.9999, 1], like=FLOAT32).values.tolist() == [1 - 2**-24] * 2


def test_a_tables_own_one_stays():
    assert build("train-diffusers-sd3").at([1], like=FLOAT32).values == 1


@pytest.mark.parametrize(
    "draw",
    [
        {"type": "train_beta_distribution", "alpha": 0.1},
        {"type": "train_uniform", "table": {"type": "karras", "steps": 9, "sigma_min": 1e-20}},
    ],
)
def test_weights_that_float32_cannot_hold_are_refused_from_the_first_draw(draw):
    noise = build(draw, target="sample", weighting={"type": "mse", "space": "epsilon"})
    with pytest.raises(ConfigError, match=r"float32 cannot hold.*snr_max.*truncate.*float64"):
        noise.at([0.5], like=FLOAT32).weights  # noqa: B018
    assert np.isfinite(noise.at([0]).weights)
    for fix in ({"weighting.snr_max": 1e6}, {"transforms": [{"type": "truncate", "min": 0.2}]}):
        assert np.isfinite(build(noise, **fix).at([0], like=FLOAT32).weights)


def test_a_sampling_table_gives_its_timesteps_and_takes_only_its_levels():
    noise = build(ON_LCM)
    batch = noise.at([0, 0.5, 1])
    assert (batch.timesteps.tolist(), batch.timesteps.dtype) == ([19, 519, 999], np.int64)
    np.testing.assert_allclose(batch.sigmas, build(SD).sigmas[batch.timesteps], 1e-8)
    assert noise.weights_at(batch.values.astype(np.float32))[0] == pytest.approx(0.0904, 1e-3)
    with pytest.raises(ConfigError, match="sigma level 19 is outside the table"):
        noise.weights_at([19])


def test_a_tables_fractional_timesteps_are_kept_and_locked(cli, write):
    table = {"type": "karras", "steps": 5, "sigma_min": 0.1, "sigma_max": 9, "model": SD}
    config = {"type": "train_uniform", "table": table}
    batch = build(config).at([0.1, 0.5, 0.9])
    np.testing.assert_allclose(build(SD).sigma_at(batch.timesteps), batch.sigmas, 1e-6)
    path = write(json.dumps(config))
    assert cli("lock", path).status == cli("check", "--locked", path).status == 0
    assert json.loads(path.with_suffix(".lock.json").read_text())["lock_version"] == 3
    assert cli("check", write(json.dumps(config).replace("scaled_", ""))).status == 1


def test_a_lock_from_before_tables_gave_timesteps_still_holds():
    path = DATA / "saved-0.2.0" / "lcm-noise.yaml"
    assert schedreg.load(path, locked=True)["lcm-noise"] == build(ON_LCM)
    assert build(path.with_suffix(".lock.json")).at([0]).timesteps == 19


def test_clamp_moves_a_look_up_to_the_ends_of_the_table():
    betas = build(SD)
    assert betas.sigma_at([-5, np.inf], clamp=True).tolist() == betas.sigmas[[0, -1]].tolist()
    assert betas.timestep_at([-1, 0, 80], clamp=True).tolist() == [0, 0, 999]
    with pytest.raises(ConfigError, match="clamp=True"):
        betas.timestep_at(80)


def test_a_pickled_batch_is_small_and_builds_nothing(monkeypatch):
    batch = build("train-diffusers-sd3").draw((1, 2), like=FLOAT32).shaped_like(np.ones((1, 2, 3)))
    stored = pickle.dumps(batch)
    monkeypatch.delattr(schedreg.TrainingConfig, "compute")
    opened = pickle.loads(stored)
    assert len(stored) < 1500
    opened.values[:] = 0
    np.testing.assert_array_equal(opened[:, 1].values, batch.values[:, 1], strict=True)
    with pytest.raises(ConfigError, match="use `values`"):
        opened.sigmas  # noqa: B018


def test_what_the_last_release_pickled_still_draws():
    saved = released_objects()
    for name in ("tabled", "edm", "histogram"):
        fresh = build(f"{DATA / 'saved-0.2.0' / 'exp.yaml'}:{name}")
        for stored in (saved["schedules"][name], saved["lock"][name], saved["experiment"][name]):
            ours, theirs = (each.draw(5, np.random.default_rng(0)) for each in (stored, fresh))
            np.testing.assert_array_equal(
                [ours.values, ours.weights], [theirs.values, theirs.weights]
            )
    batch, table = saved["batch"], saved["schedules"]["train"]
    np.testing.assert_allclose(batch.values, [0.0582, 0.3182], atol=5e-5)
    np.testing.assert_array_equal(table.sigmas[batch.timesteps], batch.values)
    assert pickle.loads(pickle.dumps(batch))[1].weights == batch.weights[1]


def test_a_level_for_each_frame_can_skip_the_channels():
    video, noise = np.zeros((2, 3, 5, 4, 4)), build("train-sit")
    assert noise.draw((2, 1, 5)).shaped_like(video).values.shape == (2, 1, 5, 1, 1)
    for shape in ((1, 1, 5), (2, 1, 4), (2, 5)):
        with pytest.raises(ConfigError, match="cannot line up"):
            noise.draw(shape).shaped_like(video)


def test_a_distribution_whose_flow_levels_are_all_one_is_refused():
    with pytest.raises(ConfigError, match="always 1"):
        build(type="train_logit_normal", mu=500)
