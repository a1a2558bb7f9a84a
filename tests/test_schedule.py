import copy
import math
import pickle
from collections.abc import Sequence

import numpy as np
import pytest

from schedreg import ConfigError, build
from tests import oracle
from tests.support import DATA, SD

ZERO_SNR = [{"type": "zero_terminal_snr"}]


def test_it_is_a_sequence_that_equals_its_list():
    schedule, values = build(type="flow_linear", steps=4), [1.0, 0.75, 0.5, 0.25, 0.0]
    assert isinstance(schedule, Sequence)
    assert schedule == values == list(schedule) == np.asarray(schedule).tolist()
    assert schedule != values[:-1]
    assert (len(schedule), schedule.steps, schedule[1:3]) == (5, 4, [0.75, 0.5])
    assert type(schedule[-1]) is float
    assert "flow_linear" in repr(schedule)
    assert len(repr(build(SD))) < 200


def test_equality_and_hash_see_the_values_and_the_fingerprint_sees_more():
    flow = build(type="explicit_flow", values=[1, 0.5])
    sigma = build(type="explicit_sigmas", values=[1, 0.5])
    timed = build(sigma.config, model=SD)
    assert len({flow, sigma, timed}) == 1
    assert len({flow.fingerprint, sigma.fingerprint, timed.fingerprint}) == 3
    assert flow.fingerprint == build(type="flow_linear", steps=2).fingerprint


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_it_stays_whole_and_immutable_when_copied(clone):
    original = build(type="karras", steps=5, model=SD)
    schedule = clone(original)
    assert (schedule.fingerprint, schedule.config) == (original.fingerprint, original.config)
    for array in (schedule.values, schedule.timesteps, schedule.sigmas, np.asarray(schedule)):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    with pytest.raises(AttributeError):
        schedule.kind = "beta"
    schedule.config["model"]["steps"] = 3
    assert schedule.config["model"]["steps"] == 1000


def test_config_has_every_default_and_leaves_derived_ones_null():
    assert build(type="karras", steps=5).config == {
        **{"type": "karras", "steps": 5, "decimals": "auto", "transforms": [], "model": None},
        **{"sigma_min": None, "sigma_max": None, "rho": 7.0},
    }


def test_the_views_of_each_kind():
    betas = build(type="explicit_betas", values=[0.2, 0.375, 0.6])
    assert betas.alphas_cumprod == pytest.approx([0.8, 0.5, 0.2])
    assert betas.sigmas == pytest.approx([0.5, 1, 2])
    assert betas.log_snr == pytest.approx([math.log(4), 0, -math.log(4)])
    sigmas = build(type="explicit_sigmas", values=[2, 1])
    assert sigmas.alphas_cumprod == pytest.approx([0.2, 0.5, 1])
    assert sigmas.log_snr == pytest.approx([-math.log(4), 0, math.inf])
    flow = build(type="explicit_flow", values=[1, 0.75])
    assert flow.sigmas == pytest.approx([math.inf, 3, 0])
    assert flow.alphas_cumprod == pytest.approx([0, 0.1, 1])
    assert flow.log_snr == pytest.approx([-math.inf, -math.log(9), math.inf])


def test_zero_snr_is_exact_in_alpha_bar_and_floored_in_sigma():
    betas = build(SD, transforms=ZERO_SNR)
    assert (betas[-1], betas.alphas_cumprod[-1], betas.log_snr[-1]) == (1, 0, -math.inf)
    assert betas.sigmas[-1] == pytest.approx(math.sqrt(2**24 - 1))


def test_long_schedules_do_not_underflow_and_an_overflow_is_an_error():
    halves = build(type="linear", steps=1500, beta_start=0.5, beta_end=0.5)
    assert halves.sigmas[-1] == pytest.approx(2.0**750)
    longer = build(halves.config, steps=3000)
    assert longer.log_snr[-1] == pytest.approx(-3000 * math.log(2))
    with pytest.raises(ConfigError, match="overflows; use fewer steps"):
        _ = longer.sigmas


def test_a_missing_view_says_what_to_add():
    with pytest.raises(ConfigError, match="add `model`"):
        _ = build(type="karras", steps=5).timesteps


def test_timesteps_warn_and_clamp_outside_the_table():
    top = oracle.table(SD)[-1]
    assert build(type="karras", steps=5, model=SD, sigma_max=top * 1.009).timesteps[0] == 999
    with pytest.warns(UserWarning, match="outside the model's table"):
        assert build(type="karras", steps=5, model=SD, sigma_max=top * 1.011).timesteps[0] == 999


def test_timesteps_come_from_the_unrounded_levels():
    config = {"type": "karras", "steps": 9, "model": SD}
    exact = build(config, decimals=None).timesteps.tolist()
    assert build(config, decimals=2).timesteps.tolist() == [round(t, 6) for t in exact]


def test_a_model_has_the_values_that_it_has_alone():
    model = {"type": "sigmoid", "steps": 20}
    alone = build(model)
    for given in (model, alone):
        nested = build(type="timestep_spacing", steps=20, model=given, decimals=None)
        assert nested[-2::-1] == alone.sigmas.tolist()
        assert build(nested.config) == nested


def test_pickles_of_the_first_release_open_whole():
    stored = pickle.loads((DATA / "pickles-0.1.0.pickle").read_bytes())
    assert stored["karras"] == [80.0, 17.5278, 2.5152, 0.1698, 0.002, 0.0]
    assert stored["with_model"].timesteps.tolist() == [49, 0]
    for name in ("karras", "with_model", "respaced"):
        assert build(stored[name].config).fingerprint == stored[name].fingerprint
    assert build(stored["typed"]) == [6, 4, 2, 0]


@pytest.mark.parametrize(
    ("level", "halves"),
    [
        (0.9, [[1, 0.9, 0.75], [0.75, 0.5, 0]]),
        (0.91, [[1, 0.9], [0.9, 0.75, 0.5, 0]]),
        (0.1, [[1, 0.9, 0.75, 0.5, 0], [0]]),
    ],
)
def test_a_split_hands_over_at_the_first_level_below(level, halves):
    schedule = build(type="flow_linear", steps=4, shift=3)
    assert [each.tolist() for each in schedule.split(level)] == halves


@pytest.mark.parametrize("level", [875, 0, float("nan"), True, "0.9"])
def test_a_split_needs_a_level(level):
    with pytest.raises(ConfigError, match="level: must be a flow level"):
        build("wan22").split(level)
