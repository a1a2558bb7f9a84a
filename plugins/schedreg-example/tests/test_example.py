import doctest
import math

import pytest
import schedreg_example
from schedreg_example import Blend, Knots, SplitLogNormal, Window

import schedreg
from schedreg.testing import check_plugin


def test_knots_is_a_sound_plugin():
    check_plugin(Knots, examples=[{}, {"knots": [[0, 14.6], [1, 0.03]]}])


def test_blend_is_a_sound_plugin():
    check_plugin(Blend, examples=[{"amount": 0}, {"amount": 0.3}, {"amount": 1}])


def test_the_training_classes_are_sound_plugins():
    check_plugin(SplitLogNormal, examples=[{}, {"std_clean": 0.5, "levels": "flow"}])
    check_plugin(Window, examples=[{}, {"centre": 2, "width": 1}])


def test_equal_spreads_are_the_log_normal():
    split, plain = (
        schedreg.build(type=t) for t in ("example.split_log_normal", "train_log_normal")
    )
    assert split.values == pytest.approx(plain.values)


def test_the_window_falls_by_root_e_in_one_width():
    noise = schedreg.build(type="train_cosine", target="epsilon", weighting=Window(width=2))
    assert noise.weights_at(math.e) == pytest.approx(math.exp(-0.5))


def test_two_knots_are_a_geometric_sequence():
    schedule = schedreg.build(type="example.knots", steps=4, knots=[[0, 8], [1, 1]])
    assert schedule == [8, 4, 2, 1, 0]


def test_a_full_blend_is_the_exponential_schedule():
    blended = schedreg.build(type="karras", steps=12, transforms=[Blend(amount=1)])
    assert blended.values == pytest.approx(schedreg.build(type="exponential", steps=12).values)


@pytest.mark.parametrize("knots", [[[0, 1], [1, 2]], [[0, 2], [0.5, 1]], [[0, 1], [1, 0]]])
def test_bad_knots_are_refused(knots):
    with pytest.raises(schedreg.ConfigError, match="^knots: .*must"):
        schedreg.build(type="example.knots", steps=4, knots=knots)


def test_the_docstrings_examples_hold():
    failed, tried = doctest.testmod(schedreg_example)
    assert tried > 0
    assert failed == 0
