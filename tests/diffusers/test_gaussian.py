"""Every class on every kind of schedule that it accepts, with a perfect network."""

import pytest

from schedreg import ConfigError, build
from schedreg._importers.diffusers.classes import CLASSES
from schedreg.diffusers import apply
from tests.support import SD

diffusers = pytest.importorskip("diffusers")
gaussian = pytest.importorskip("tests.diffusers.gaussian")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

MODELS = {
    "sd": SD,
    "cosine": {"type": "cosine", "steps": 1000},
    "zero_snr": SD | {"transforms": [{"type": "zero_terminal_snr"}]},
}
WITH_LEVELS = [name for name, rules in CLASSES.items() if rules.levels_by]
# The others run backwards, need another package, or step with other arguments.
WITH_BETAS = [
    name
    for name, rules in CLASSES.items()
    if "trained_betas" in rules.reads
    and not any(word in name for word in ("Inverse", "RePaint", "SolverSDE", "CogVideoXDPM"))
]


def assert_converges(make, few=4, many=100, within=0.25):
    """A few steps end finite, and many near the data's mean and deviation."""
    assert gaussian.draw(make(few), few).isfinite().all()
    assert gaussian.miss(gaussian.draw(make(many), many)) < within


@pytest.mark.parametrize("name", WITH_BETAS)
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction"])
def test_betas(name, model, prediction):
    settings = {"prediction_type": prediction, "timestep_spacing": "trailing"}
    settings |= {"original_inference_steps": 200}
    given = getattr(diffusers, name).from_config(settings)
    steps_by_table = CLASSES[name].family in ("discrete", "lcm")
    divides_by_zero = model == "zero_snr" and steps_by_table and prediction == "epsilon"
    is_pndm_lost = model == "zero_snr" or (model, prediction) == ("cosine", "epsilon")
    is_kdpm_lost = name.startswith("KDPM2Ancestral") and model != "sd"
    is_euler_lost = name.startswith("EulerAncestral") and model == "cosine"
    if (
        divides_by_zero
        or is_euler_lost
        or is_kdpm_lost
        or (name.startswith("PNDM") and is_pndm_lost)
    ):
        with pytest.raises(ConfigError, match="zero SNR|little signal|gives NaN"):
            apply(given, build(MODELS[model]))
        return
    applied = apply(given, build(MODELS[model]))
    # LCM expects a network that jumps to a sample, and a denoiser gives the mean of them all.
    within = 0.5 if name.startswith("LCM") else 0.25
    assert_converges(lambda _: applied, few=4, within=within)


@pytest.mark.parametrize("name", [n for n in WITH_LEVELS if "trained_betas" in CLASSES[n].reads])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.filterwarnings("ignore:.* starts at its model.s top")
def test_sigmas(name, model):
    trained = getattr(diffusers, name)(
        prediction_type="v_prediction", beta_schedule="squaredcos_cap_v2"
    )
    if model != "cosine":
        trained = apply(trained, build(MODELS[model]))
    config = {"type": "karras", "model": MODELS[model]}
    if CLASSES[name].family == "discrete":
        config |= {"type": "timestep_spacing", "rounding": "nearest"}
    assert_converges(lambda steps: apply(trained, build(config, steps=steps)))


@pytest.mark.parametrize("name", [name for name in WITH_LEVELS if name.startswith("EDM")])
@pytest.mark.parametrize("kind", ["karras", "exponential"])
def test_sigmas_without_a_table(name, kind):
    given = getattr(diffusers, name)()
    assert_converges(lambda n: apply(given, build(type=kind, steps=n, sigma_max=30)), within=0.1)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *(
            (name, {"use_flow_sigmas": True, "prediction_type": "flow_prediction"})
            for name in WITH_LEVELS
            if "use_flow_sigmas" in CLASSES[name].reads
        ),
        ("FlowMatchEulerDiscreteScheduler", {"shift": 7.0}),
        ("FlowMatchEulerDiscreteScheduler", {"invert_sigmas": True}),
    ],
)
@pytest.mark.parametrize("kind", ["flow_linear", "flow_linear_quadratic", "flow_logit_normal"])
def test_flow_levels(name, settings, kind):
    given = getattr(diffusers, name)(**settings)
    assert_converges(lambda steps: apply(given, build(type=kind, steps=steps)))
