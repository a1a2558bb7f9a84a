import doctest

import numpy as np
import pytest
from schedreg_masked import CosineWarp, Elbo, cosine_warp, elbo, whole_tokens

import schedreg
from schedreg import ConfigError
from schedreg.testing import check_plugin

ELBO = {"target": "sample", "weighting": {"type": "masked.elbo"}}
# Each form's curve, and its slope.
FORMS = {
    "sin": (lambda s: np.sin(np.pi * s / 2), lambda s: np.pi / 2 * np.cos(np.pi * s / 2)),
    "one_minus_cos": (
        lambda s: 1 - np.cos(np.pi * s / 2),
        lambda s: np.pi / 2 * np.sin(np.pi * s / 2),
    ),
    "arccos": (
        lambda s: 2 / np.pi * np.arccos(1 - s),
        lambda s: 2 / np.pi / np.sqrt(s * (2 - s)),
    ),
}


def warped(form):
    return schedreg.build(type="train_uniform", transforms=[CosineWarp(form=form)], **ELBO)


def test_they_are_sound_plugins():
    check_plugin(CosineWarp, examples=[{"form": form} for form in FORMS])
    check_plugin(Elbo, examples=[{}, {"scale": 2}])


@pytest.mark.parametrize("module", [cosine_warp, elbo, whole_tokens])
def test_the_docstrings_examples_hold(module):
    failed, tried = doctest.testmod(module)
    assert (failed, tried > 0) == (0, True)


@pytest.mark.parametrize("form", FORMS)
def test_a_warp_follows_its_curve_from_exactly_one(form):
    transforms = [CosineWarp(form=form)]
    schedule = schedreg.build(type="flow_linear", steps=50, decimals=None, transforms=transforms)
    assert schedule[0] == 1
    np.testing.assert_allclose(schedule, FORMS[form][0](np.linspace(1, 0, 51)), 1e-12)


def test_low_rates_keep_their_digits():
    assert warped("one_minus_cos").at([1e-10]).values / 1e-20 == pytest.approx(np.pi**2 / 8)
    assert warped("arccos").at([2e-16]).values / 2e-8 == pytest.approx(2 / np.pi)


def test_sigmas_are_not_warped():
    with pytest.raises(ConfigError, match="is for flow and training schedules"):
        schedreg.build(type="karras", steps=4, transforms=[CosineWarp()])
    config = {"type": "train_log_normal", "transforms": [CosineWarp()]}
    with pytest.raises(ConfigError, match="write `levels: flow`"):
        schedreg.build(config)
    assert schedreg.build(config, levels="flow").values.max() < 1


@pytest.mark.parametrize("form", FORMS)
def test_the_weight_is_the_slope_over_the_rate(form):
    curve, slope = FORMS[form]
    u = np.array([1e-4, 0.01, 0.3, 0.5, 0.9, 0.999, 1 - 1e-5, 1 - 1e-7, 1 - 1e-9])
    np.testing.assert_allclose(warped(form).at(u).weights, slope(u) / curve(u), 1e-6, 2e-7)


@pytest.mark.parametrize(
    "noise",
    [
        {"type": "train_uniform"},
        {"type": "train_logit_normal", "std": 2},
        {"type": "train_beta_distribution", "alpha": 0.7, "beta": 1.3},
        {"type": "train_uniform", "transforms": [{"type": "shift", "factor": 3}]},
        *({"type": "train_uniform", "transforms": [CosineWarp(form=form)]} for form in FORMS),
    ],
)
def test_the_bound_does_not_depend_on_the_draws(noise):
    """If a share m of the tokens each cost 3 m^2 (1 - m)^2, the bound is 3 B(3, 3) = 0.1."""
    batch = schedreg.build(noise, **ELBO).at((np.arange(5000) + 0.5) / 5000)
    m = batch.values
    assert np.mean(batch.weights * m * 3 * (m * (1 - m)) ** 2) == pytest.approx(0.1, 1e-4)


def test_the_weight_at_full_mask_is_its_limit():
    assert schedreg.build(type="train_uniform", **ELBO).weights_at(1) == pytest.approx(1)
    assert schedreg.build("train-llada").weights_at(1) == pytest.approx(1)
    for form, (_, slope) in FORMS.items():
        assert warped(form).weights_at(1) == pytest.approx(slope(1), abs=1e-6)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"target": "flow"}, "write `target: sample`"),
        ({"table": {"type": "flow_linear", "steps": 10}}, "a `table` has no density"),
        ({"weighting": {"type": "masked.elbo", "per_log_snr": False}}, "per_log_snr"),
        ({"weighting": {"type": "masked.elbo", "snr_max": 5}}, "snr_max: .*`min` of `rescale`"),
    ],
)
def test_what_would_break_the_bound_is_refused(keys, complaint):
    with pytest.raises(ConfigError, match=complaint):
        schedreg.build({"type": "train_uniform"} | ELBO | keys)


def test_rescale_bounds_the_weight():
    noise = schedreg.build(
        type="train_uniform", transforms=[{"type": "rescale", "min": 0.2}], **ELBO
    )
    assert noise.at([0, 1]).weights == pytest.approx([4, 0.8])


@pytest.mark.parametrize(
    "overrides",
    [
        {"min": 0.05},
        {"transforms.0.min": 0.05},
        {"transforms": [{"type": "rescale", "min": 0.05, "max": 0.8}]},
        {"max": 0.8},
    ],
)
def test_presets_keep_their_weights_between_other_bounds(overrides):
    """LLaDA's is 1/m. MDLM's is 1/t, where m = max t."""
    llada = schedreg.build(schedreg.build("train-llada"), **overrides)
    assert llada.weights_at(0.5) == pytest.approx(2)
    mdlm = schedreg.build({"use": "train-mdlm"}, **overrides)
    assert mdlm.weights_at(0.5) == pytest.approx(2 * mdlm.config["transforms"][0]["max"])


def test_the_other_views_are_as_the_readme_warns():
    schedule = schedreg.build(type="explicit_flow", values=[0.25])
    found = schedule.sigmas[0], schedule.alphas_cumprod[0], schedule.log_snr[0]
    assert found == pytest.approx((1 / 3, 0.9, 2 * np.log(0.75 / 0.25)))
