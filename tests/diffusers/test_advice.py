"""What `apply` refuses or warns of, and that doing as it says works."""

import re
import warnings
from itertools import pairwise

import pytest

from schedreg import ConfigError, build
from schedreg._importers.diffusers.classes import CLASSES
from schedreg.diffusers import apply, from_config
from tests.support import SD

torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")
tiny = pytest.importorskip("tests.diffusers.tiny")
gaussian = pytest.importorskip("tests.diffusers.gaussian")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

KARRAS = build(type="karras", steps=7, model=SD)
FLOW = build(type="flow_linear", steps=7)
COSINE = {"type": "cosine", "steps": 1000}
ZERO_SNR = build(SD, transforms=[{"type": "zero_terminal_snr"}])
WEIGHTS = [[1, -4], [1, -1.2, 0.1]]
TRAILING = {"timestep_spacing": "trailing", "prediction_type": "v_prediction"}
CAPPED = {"beta_schedule": "squaredcos_cap_v2"}


def refusal(given, schedule):
    with pytest.raises(ConfigError) as caught:
        apply(given, schedule)
    return str(caught.value)


def advised(message, config):
    """Each scheduler that the hint names, with any setting that it names."""
    hint = message.partition("; ")[2]
    settings = dict(re.findall(r'(\w+)="([^"]+)"', hint))
    names = re.findall(r"\w+Scheduler", hint)
    return [getattr(diffusers, name).from_config(config, **settings) for name in names]


def assert_runs(scheduler, schedule):
    steps = schedule.steps if schedule[-1] == 0 else 3
    assert gaussian.draw(apply(scheduler, schedule), steps).isfinite().all()


@pytest.mark.parametrize("name", [name for name, rules in CLASSES.items() if not rules.levels_by])
def test_a_class_that_takes_no_levels_names_only_classes_that_take_them(name):
    cls = getattr(diffusers, name, None) or getattr(diffusers.schedulers, name)
    if "dummy" in cls.__module__:
        pytest.skip(f"{name} needs another package")
    given = cls.from_config(tiny.BETAS if "trained_betas" in CLASSES[name].reads else {})
    schedule = FLOW if CLASSES[name].family == "flow" else KARRAS
    message = refusal(given, schedule)
    others = advised(message, given.config)
    assert others or re.search("loop of your own|leave it", message)
    assert not (others and "Inverse" in name)
    for other in others:
        assert_runs(other, schedule)


def test_the_advice_for_inverting_inverts():
    given = tiny.scheduler("DDIMInverse")
    assert "apply only betas" in (message := refusal(given, KARRAS))
    assert apply(given, build(COSINE)).betas[-1] == pytest.approx(0.999)
    assert "reversed(schedule[:-1])" in message
    schedule, x = build(KARRAS.config, steps=400), 0.5
    for level, higher in pairwise(reversed(schedule[:-1])):
        x += (higher - level) * x * level / (1 + level**2)  # the slope for unit Gaussian data
    assert x == pytest.approx(0.5 * (1 + schedule[0] ** 2) ** 0.5, rel=0.02)


def spaced(steps, **settings):
    return build(type="timestep_spacing", steps=steps, model=COSINE, **settings)


@pytest.mark.parametrize(
    ("name", "settings", "schedule"),
    [
        ("EulerAncestralDiscrete", CAPPED, spaced(7)),
        ("EulerAncestralDiscrete", CAPPED, spaced(3, spacing="trailing")),
        ("EulerAncestralDiscrete", TRAILING, build(COSINE)),
        ("KDPM2AncestralDiscrete", TRAILING, build(COSINE)),
        ("KDPM2AncestralDiscrete", TRAILING, ZERO_SNR),
        ("PNDM", TRAILING, ZERO_SNR),
        ("RePaint", {}, build(SD)),
        ("DDPM", {}, KARRAS),
        ("DDPM", {}, build(type="explicit_sigmas", values=[5, 1], timesteps=[800, 300])),
        ("DDIM", {}, build(KARRAS.config, steps=60)),
        ("UniPCMultistep", {"solver_type": "bh1"}, KARRAS),
    ],
)
def test_each_class_that_a_refusal_names_runs_the_schedule(name, settings, schedule):
    others = advised(refusal(tiny.scheduler(name, **settings), schedule), tiny.BETAS | settings)
    assert others
    for other in others:
        assert_runs(other, schedule)


def test_the_classes_named_for_weights_run_them():
    sigmas = build(type="explicit_sigmas", values=[5, 1], step_weights=WEIGHTS)
    flow = build(type="explicit_flow", values=[1, 0.5], step_weights=WEIGHTS)
    *others, flow_euler = advised(refusal(tiny.scheduler("DDPM"), sigmas), tiny.BETAS)
    for other, schedule in zip([*others, flow_euler], [sigmas, sigmas, flow], strict=True):
        assert_runs(other, schedule)


def test_the_classes_named_for_a_pipeline_that_does_not_scale_run_in_it():
    message = refusal(tiny.unconditional(tiny.scheduler("EulerDiscrete")), KARRAS)
    others = advised(message, tiny.BETAS)
    assert len(others) == 2
    for other in others:
        pipe = apply(tiny.unconditional(other), KARRAS)
        assert pipe(num_inference_steps=7, output_type="pt").images.isfinite().all()


def test_respaced_betas_are_refused_and_those_from_before_run():
    assert '"dit:train"' in refusal(diffusers.DDPMScheduler(), build("dit:respaced"))
    applied = apply(diffusers.DDPMScheduler(), build("dit:train"))
    applied.set_timesteps(250)
    assert applied.timesteps[0] == 996


def test_a_schedule_that_is_shifted_for_another_size_is_run_with_a_warning():
    def run(seq_len):
        schedule = build("flux-dev", steps=4, seq_len=seq_len)
        pipe = apply(tiny.flux(tiny.scheduler("FlowMatchEulerDiscrete")), schedule)
        tiny.run(pipe, 4, **tiny.flux_options())
        assert pipe.scheduler.sigmas.equal(schedule.to_torch())

    with pytest.warns(UserWarning, match="shifted for seq_len=4096.*with seq_len=16$"):
        run(4096)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        run(16)


@pytest.mark.parametrize("tokens", [1024, 4300, 9216])
def test_the_warning_finds_the_size_on_either_of_flux_2s_lines(tokens):
    from diffusers.pipelines.flux2.pipeline_flux2 import compute_empirical_mu

    applied = apply(tiny.scheduler("FlowMatchEulerDiscrete"), build("flux2", steps=8))
    with pytest.warns(UserWarning, match=f"with seq_len={tokens}$"):
        applied.set_timesteps(8, mu=compute_empirical_mu(tokens, 8))


@pytest.mark.parametrize("name", ["DDIM", "DDPM", "LCM", "CogVideoXDDIM", "EulerDiscrete"])
@pytest.mark.parametrize("spacing", ["trailing", "leading"])
@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction"])
def test_an_import_notes_the_zero_snr_that_apply_refuses(name, spacing, prediction):
    settings = {"timestep_spacing": spacing, "prediction_type": prediction}
    given = tiny.scheduler(name, rescale_betas_zero_snr=True, **settings)
    notes = " ".join(from_config(given).notes)
    if prediction == "epsilon" and "Euler" not in name and (spacing == "trailing" or name == "LCM"):
        assert refusal(given, ZERO_SNR) in notes
    else:
        assert not notes
        apply(given, ZERO_SNR)
