import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from schedreg_masked import CosineWarp, WholeTokens

import schedreg
from schedreg import ConfigError
from schedreg.testing import check_plugin

RULES = ("floor", "maskgit", "dream", "llada")


def tokens(length, rule="floor", **keys):
    return {"type": "masked.whole_tokens", "length": length, "rule": rule, **keys}


def counts_of(schedule):
    return schedule.columns["unmask_counts"].tolist()


def exact_counts(rates, length, rule, offset):
    """The rules as they are stated, one step at a time and in exact fractions."""
    x = [length * rate / rates[0] for rate in rates]
    if rule == "llada":
        shares = [a - b for a, b in pairwise([*x, 0])]
        counts = [math.floor(share) for share in shares]
        by_fraction = sorted(range(len(x)), key=lambda i: -(shares[i] % 1))
        for i in by_fraction[: length - sum(counts)]:
            counts[i] += 1
    else:
        masked = [length]
        for before, now in pairwise(x):
            if rule == "floor":
                masked.append(max(0, math.floor(now + offset)))
            elif rule == "maskgit":
                masked.append(max(1, min(masked[-1] - 1, math.floor(now + offset))))
            else:
                masked.append(masked[-1] - math.floor(masked[-1] * (1 - now / before)))
        counts = [a - b for a, b in pairwise([*masked, 0])]
    return [count for count in counts if count]


def test_it_is_a_sound_plugin():
    check_plugin(WholeTokens, examples=[{"length": 24, "rule": rule} for rule in RULES])


@pytest.mark.parametrize("rule", RULES)
def test_float_error_moves_no_token(rule):
    rng = np.random.default_rng(0)
    for _ in range(200):
        length = int(rng.choice([rng.integers(1, 200), 640, 10**6]))
        grid = int(rng.choice([12, 60, 100, 640]))
        points = rng.choice(grid, rng.integers(1, grid + 1), replace=False)
        rates = [Fraction(point + 1, grid) for point in sorted(points.tolist(), reverse=True)]
        offset = Fraction(int(rng.integers(-3, 4)), 4) if rule in ("floor", "maskgit") else 0
        schedule = schedreg.build(
            type="explicit_flow",
            values=[float(rate) for rate in rates],
            transforms=[tokens(length, rule, offset=float(offset))],
        )
        assert counts_of(schedule) == exact_counts(rates, length, rule, offset)


@pytest.mark.parametrize("rule", RULES)
def test_counts_are_positive_and_sum_to_the_length(rule):
    rng, with_spare_steps = np.random.default_rng(1), 0
    for _ in range(200):
        length, steps = int(10 ** rng.uniform(0, 6)), int(10 ** rng.uniform(0, 3.3))
        offset = rng.uniform(-1, 1) if rule in ("floor", "maskgit") else 0
        warps = [CosineWarp(form=rng.choice(["sin", "one_minus_cos", "arccos"]).item())]
        transforms = [*warps[: rng.integers(2)], tokens(length, rule, offset=offset)]
        curve = {"shift": 10 ** rng.uniform(-1, 1), "start": rng.choice([1, 0.4]).item()}
        schedule = schedreg.build(type="flow_linear", steps=steps, **curve, transforms=transforms)
        counts = schedule.columns["unmask_counts"]
        assert (counts.dtype, counts.sum(), len(counts)) == (np.int64, length, schedule.steps)
        assert counts.min() >= 1
        assert schedule.steps <= min(steps, length)
        still_masked = length - np.cumsum([0, *counts])
        np.testing.assert_allclose(schedule, schedule[0] * still_masked / length, 1e-5)
        with_spare_steps += steps > length
    assert with_spare_steps > 20


@pytest.mark.parametrize(("length", "steps"), [(1, 640), (641, 640), (999_999, 1000), (7, 10**6)])
def test_llada_gives_spare_tokens_to_the_first_steps(length, steps):
    each, spare = divmod(length, steps)
    expected = [each + 1] * spare + ([each] * (steps - spare) if each else [])
    assert counts_of(schedreg.build("llada", steps=steps, length=length)) == expected


@pytest.mark.parametrize(("second", "expected"), [(0.500001, [1, 2]), (0.50000001, [2, 1])])
def test_llada_ties_fractions_that_agree_to_six_places(second, expected):
    config = {"type": "explicit_flow", "values": [1, second], "transforms": [tokens(3, "llada")]}
    assert counts_of(schedreg.build(config)) == expected


def test_a_run_that_starts_part_way_keeps_its_first_level():
    schedule = schedreg.build(type="flow_linear", steps=2, start=0.6, transforms=[tokens(3)])
    assert (schedule.tolist(), counts_of(schedule)) == ([0.6, 0.2, 0], [2, 1])


def test_rounding_the_levels_moves_no_token():
    assert counts_of(schedreg.build("maskgit", decimals=3)) == counts_of(schedreg.build("maskgit"))


@pytest.mark.parametrize(
    ("transforms", "complaint"),
    [
        ([{"type": "masked.whole_tokens"}], "length: missing"),
        ([tokens(0)], "length: must be at least 1"),
        ([tokens(10**6 + 1)], "length: must be at most"),
        ([tokens(8, offset=1)], "offset: must be below 1"),
        ([tokens(8, offset=-1)], "offset: must be above -1"),
        ([tokens(8, "dream", offset=0.1)], "offset: the rule dream takes no offset"),
        ([tokens(8, "llada", offset=0.1)], "offset: the rule llada takes no offset"),
        ([tokens(8), tokens(4)], "transforms.1: the tokens are counted already"),
        ([tokens(8), {"type": "shift", "factor": 2}], "transforms.1: .*unmask_counts"),
        ([tokens(8), CosineWarp()], "transforms.1: .*unmask_counts"),
    ],
)
def test_mistakes_are_refused(transforms, complaint):
    with pytest.raises(ConfigError, match=complaint):
        schedreg.build(type="flow_linear", steps=4, transforms=transforms)


@pytest.mark.parametrize("name", ["karras", "linear", "train_uniform"])
def test_only_flow_schedules_have_counts(name):
    steps = {} if name == "train_uniform" else {"steps": 4}
    with pytest.raises(ConfigError, match="is for flow schedules"):
        schedreg.build(type=name, **steps, transforms=[tokens(8)])
