"""What training code reads from a schedule of betas."""

import pickle
from itertools import accumulate
from typing import Literal

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError, build
from tests import oracle
from tests.support import DATA, SD

TRAIN = build(SD, decimals=None)


def respaced(*steps, **options):
    return build(SD, transforms=[{"type": "respace", "steps": n, **options} for n in steps])


def test_coefficients_by_hand():
    tables = build([0.2, 0.5, 1], kind="beta").coefficients()
    assert tables["alphas_cumprod_next"] == pytest.approx([0.4, 0, 0])
    assert tables["posterior_variance"] == pytest.approx([0, 1 / 6, 0.6])
    assert tables["large_variance"] == pytest.approx([1 / 6, 0.5, 1])
    assert tables["sqrt_recipm1_alphas_cumprod"] == pytest.approx([0.5, 1.5**0.5, np.inf])
    assert not any(np.isnan(table).any() or table.flags.writeable for table in tables.values())


def test_sigma_at_and_timestep_at_are_inverses():
    t = np.random.default_rng(0).uniform(0, 999, (20, 2))
    expected = [[oracle.read(oracle.table(SD), each) for each in row] for row in t[:2]]
    np.testing.assert_allclose(TRAIN.sigma_at(t)[:2], expected, 1e-7)
    np.testing.assert_allclose(TRAIN.timestep_at(TRAIN.sigma_at(t)), t, atol=1e-9)
    assert isinstance(TRAIN.sigma_at(999), float)
    assert TRAIN.timestep_at(np.float32(TRAIN.sigmas[-1])) == pytest.approx(999)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: TRAIN.sigma_at(999.01),
        lambda: TRAIN.sigma_at([5, -1]),
        lambda: TRAIN.timestep_at(15),
        lambda: TRAIN.timestep_at(np.nan),
    ],
)
def test_outside_the_table_is_an_error(attempt):
    with pytest.raises(ConfigError, match="outside the table"):
        attempt()


def test_only_betas_have_them():
    with pytest.raises(ConfigError, match="a flow schedule has no coefficients"):
        build("sd3").coefficients()


def test_adm_spacing_rounds_a_running_sum_at_every_count():
    unlike_even = 0
    for count in range(2, 1001):
        running = accumulate([999 / (count - 1)] * (count - 1), initial=0.0)
        kept = respaced(count, spacing="adm").timestep_map.tolist()
        assert kept == [round(position) for position in running]
        unlike_even += kept != schedreg.maths.kept_timesteps(1000, [count], "even").tolist()
    assert unlike_even == 283


def test_the_map_composes_pickles_and_comes_back_from_a_lock(cli, write):
    twice = respaced(100, 4, spacing="ddim")
    assert twice.timestep_map.tolist() == [0, 250, 500, 750]
    np.testing.assert_allclose(twice.alphas_cumprod, TRAIN.alphas_cumprod[twice.timestep_map], 1e-7)
    assert twice.fingerprint != build(twice.tolist()).fingerprint  # which has no map
    cli("lock", write(str(twice.config).replace("None", "null")))
    for stored in (pickle.loads(pickle.dumps(twice)), build("exp.lock.json")):
        assert stored.timestep_map.tolist() == [0, 250, 500, 750]
    old = pickle.loads((DATA / "pickles-0.1.0.pickle").read_bytes())["respaced"]
    assert old.timestep_map.tolist() == [0, 3, 6, 9]
    assert TRAIN.timestep_map.tolist() == list(range(1000))


class Keep(schedreg.TransformConfig):
    kinds = ("beta",)
    type: Literal["test.keep"] = "test.keep"
    count: int

    def apply(self, values, kind):
        return values[: self.count]


def test_the_map_never_guesses_what_a_plugin_kept():
    respace = {"type": "respace", "steps": 2}
    assert build(SD, transforms=[Keep(count=1000), respace]).timestep_map.tolist() == [0, 999]
    with pytest.raises(ConfigError, match="changes the number of betas"):
        _ = build(SD, transforms=[Keep(count=10), respace]).timestep_map
