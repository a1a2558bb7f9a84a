"""Step weights in unmodified pipelines, against loops written from their definition."""

import copy
import json
import pickle

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError, Schedule, build
from schedreg.diffusers import apply, from_config, restore, sampler
from tests.support import SD

torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")
tiny = pytest.importorskip("tests.diffusers.tiny")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

SIGMA_ROWS = [[1.05, -8.3], [1.1, -3.9, 0.6], [0.97, -1.2, 0.3, 0.1], [1.01, -0.7, 0.2, 0.1, -0.05]]
FLOW_ROWS = [[1.02, -0.2], [0.98, -0.4, 0.1], [1.0, -0.35, 0.1, -0.03], [1.01, -0.3, 0.0, 0.04]]
SIGMAS = build(
    type="explicit_sigmas", values=[12, 4.1, 1.3, 0.4], step_weights=SIGMA_ROWS, model=SD
)
FLOW = build(type="explicit_flow", values=[1, 0.8123, 0.5055, 0.2], step_weights=FLOW_ROWS)
AS_FLOW = {"use_flow_sigmas": True, "prediction_type": "flow_prediction"}
SOLVERS = ["DPMSolverMultistep", "DPMSolverSinglestep", "UniPCMultistep", "DEISMultistep"]
TEXT = tiny.noise(1, 3, 8)


@torch.no_grad()
def by_hand(schedule, x, slope):
    slopes = []
    for level, row in zip(schedule[:-1], schedule.config["step_weights"], strict=True):
        slopes.insert(0, slope(x, level))
        x = sum(weight * term for weight, term in zip(row, [x, *slopes], strict=False))
    return x


def slope_of(network, prediction="epsilon", limit=np.inf):
    """For a network that is trained on Stable Diffusion's betas."""

    def slope(x, sigma):
        signal = (1 + sigma**2) ** -0.5
        output = network(signal * x, torch.tensor(float(build(SD).timestep_at(sigma))))
        denoised = {
            "epsilon": x - sigma * output,
            "sample": output,
            "v_prediction": signal * (signal * x - sigma * output),
        }[prediction]
        return (x - denoised.clamp(-limit, limit)) / sigma

    return slope


def from_file(schedule, folder):
    (folder / "fitted.json").write_text(json.dumps(schedule.config))
    return schedreg.build(folder / "fitted.json")


def and_reloaded(pipe, folder):
    yield pipe
    pipe.save_pretrained(folder / "saved")
    absent = {name: None for name, part in pipe.components.items() if part is None}
    yield type(pipe).from_pretrained(folder / "saved", **absent)


@pytest.mark.parametrize("name", ["EulerDiscrete", "LMSDiscrete", "DDIM", *SOLVERS])
@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction", "sample"])
def test_stable_diffusion(name, prediction, tmp_path):
    settings = {"prediction_type": prediction, "clip_sample": False, "set_alpha_to_one": False}
    given = tiny.scheduler(name, timestep_spacing="leading", **settings)
    pipe = diffusers.StableDiffusionPipeline(scheduler=given, **tiny.parts())
    start = tiny.noise(1, 4, 8, 8)
    slope = slope_of(lambda x, t: pipe.unet(x, t, TEXT).sample, prediction)
    expected = by_hand(SIGMAS, start * 145**0.5, slope)
    for each in and_reloaded(apply(pipe, from_file(SIGMAS, tmp_path)), tmp_path):
        for _ in range(2):
            assert tiny.distance(tiny.run(each, 4, latents=start), expected) < 1e-4


@pytest.mark.parametrize(
    ("name", "limit"), [("DDIM", 0.8), ("DPMSolverMultistep", np.inf), ("UniPCMultistep", np.inf)]
)
@pytest.mark.parametrize("channels", [3, 6])
def test_ddpm_clips_if_its_class_does_and_drops_a_variance(name, limit, channels, tmp_path):
    given = tiny.scheduler(name, clip_sample=True, clip_sample_range=0.8)
    pipe = tiny.unconditional(given)
    pipe.unet = diffusers.UNet2DModel.from_config(pipe.unet.config, out_channels=channels)
    start = torch.randn(1, 3, 8, 8, generator=torch.manual_seed(2))
    slope = slope_of(lambda x, t: pipe.unet(x, t).sample[:, :3], limit=limit)
    expected = (by_hand(SIGMAS, start * 145**0.5, slope) / 2 + 0.5).clamp(0, 1)
    for each in and_reloaded(apply(pipe, SIGMAS), tmp_path):
        each.set_progress_bar_config(disable=True)
        images = each(num_inference_steps=4, generator=torch.manual_seed(2), output_type="pt")[0]
        assert tiny.distance(images, expected) < 1e-4


def flow_case(model, scheduler):
    """A pipeline, its options, and its network as a slope."""
    pooled = tiny.noise(1, 8)
    if model == "sd3":
        pipe, shape, options = tiny.sd3(scheduler), (1, 4, 8, 8), {"pooled_prompt_embeds": pooled}
        scale, inputs = 1000, {"pooled_projections": pooled}
    elif model == "wan":
        pipe, shape, options = tiny.wan(scheduler), (1, 4, 1, 4, 4), tiny.WAN_OPTIONS
        scale, inputs = 1000, {}
    else:
        pipe, shape, options = tiny.flux(scheduler), (1, 16, 4), tiny.flux_options()
        places = torch.cartesian_prod(torch.zeros(1), torch.arange(4.0), torch.arange(4.0))
        inputs = {"pooled_projections": pooled, "img_ids": places, "txt_ids": torch.zeros(3, 3)}
        scale = 1

    def slope(x, level):
        told = torch.tensor([level * scale])
        return pipe.transformer(x, timestep=told, encoder_hidden_states=TEXT, **inputs)[0]

    return pipe, options | {"latents": tiny.noise(*shape)}, slope


@pytest.mark.parametrize("model", ["sd3", "flux", "wan"])
@pytest.mark.parametrize("name", ["FlowMatchEulerDiscrete", *SOLVERS])
def test_flow_pipelines(model, name, tmp_path):
    pipe, options, slope = flow_case(model, tiny.scheduler(name, shift=3.0, **AS_FLOW))
    expected = by_hand(FLOW, options["latents"], slope)
    for each in and_reloaded(apply(pipe, from_file(FLOW, tmp_path)), tmp_path):
        assert tiny.distance(tiny.run(each, 4, **options), expected) < 1e-5


def loop(scheduler, x, network=lambda x, t: (x + t / 1000).sin(), **options):
    scheduler.set_timesteps(4)
    for t in scheduler.timesteps:
        output = network(scheduler.scale_model_input(x, t), t)
        x = scheduler.step(output, t, x, **options).prev_sample
    return x


@pytest.mark.parametrize("name", ["EDMEuler", "EDMDPMSolverMultistep"])
@pytest.mark.parametrize(("prediction", "sign"), [("epsilon", 1), ("v_prediction", -1)])
def test_edm(name, prediction, sign):
    def slope(x, sigma):
        size = (sigma**2 + 0.25) ** 0.5
        output = (x / size + np.log(sigma) / 4).sin()
        return (x - 0.25 * x / size**2 - sign * 0.5 * sigma / size * output) / sigma

    applied, x = apply(tiny.scheduler(name, prediction_type=prediction), SIGMAS), 12 * TEXT
    ours = loop(applied, x, lambda x, t: (x + t).sin())
    assert tiny.distance(ours, by_hand(SIGMAS, x, slope)) < 1e-5


def test_mochi_is_told_and_answers_the_other_way_round():
    applied = apply(tiny.scheduler("FlowMatchEulerDiscrete", invert_sigmas=True), FLOW)
    expected = by_hand(FLOW, TEXT, lambda x, level: -(x + 1 - level).sin())
    assert tiny.distance(loop(applied, TEXT), expected) < 1e-5


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_the_sample_keeps_its_dtype(dtype):
    applied, dtype = apply(tiny.scheduler("UniPCMultistep"), SIGMAS), getattr(torch, dtype)
    rough = loop(applied, TEXT.to(dtype))
    assert rough.dtype == dtype
    assert tiny.distance(rough.float(), loop(applied, TEXT)) < 0.03


@pytest.mark.parametrize("name", ["DDIM", "EulerDiscrete", "UniPCMultistep"])
def test_copies_and_imports_keep_the_weights(name):
    applied = apply(tiny.scheduler(name), SIGMAS)
    expected = loop(applied, TEXT)
    native = type(tiny.scheduler(name)).from_config(applied.config)
    pickled = pickle.loads(pickle.dumps(applied))
    for other in (copy.copy(applied), copy.deepcopy(applied), pickled, restore(native)):
        assert loop(other, TEXT).equal(expected)
    assert from_config(applied)["sample"] == SIGMAS


def test_each_call_of_the_pipeline_asks_the_given_schedule_for_one_stepper():
    asked = []

    class Watched(Schedule):
        def stepper(self):
            asked.append(self)
            return super().stepper()

    watched = schedreg.schedule.unpickle(SIGMAS.__reduce__()[1][0], Watched)
    pipe = apply(tiny.unconditional(tiny.scheduler("DDIM")), watched)
    assert asked == []
    sampler(pipe, batch_size=5, chunk_size=2)(watched)
    assert [each is watched for each in asked] == [True] * 3


class OwnStep(diffusers.DDIMScheduler):
    def step(self, model_output, timestep, sample, **options):
        return super().step(-model_output, timestep, sample, **options)


@pytest.mark.parametrize(
    ("given", "schedule", "reason"),
    [
        (tiny.scheduler("DDPM"), SIGMAS, "DDPMScheduler adds noise"),
        (tiny.scheduler("EulerAncestralDiscrete"), SIGMAS, "adds noise"),
        (tiny.scheduler("HeunDiscrete"), SIGMAS, "twice a step"),
        (tiny.scheduler("DDIM", thresholding=True), SIGMAS, "thresholding"),
        (tiny.scheduler("DPMSolverMultistep", algorithm_type="sde-dpmsolver++"), SIGMAS, "sde"),
        (tiny.scheduler("FlowMatchEulerDiscrete", stochastic_sampling=True), FLOW, "stochastic"),
        (OwnStep(**tiny.BETAS), SIGMAS, "`step` of its own"),
        (apply(OwnStep(**tiny.BETAS), build(SIGMAS.config, step_weights=None)), SIGMAS, "its own"),
    ],
)
def test_schedulers_that_cannot_run_weights(given, schedule, reason):
    with pytest.raises(ConfigError, match=f"{reason}.*step_weights=False"):
        apply(given, schedule)


@pytest.mark.parametrize(
    ("name", "schedule", "option"),
    [
        ("DDIM", SIGMAS, "eta"),
        ("EulerDiscrete", SIGMAS, "s_churn"),
        ("FlowMatchEulerDiscrete", FLOW, "per_token_timesteps"),
    ],
)
def test_options_of_a_step_that_weights_cannot_follow(name, schedule, option):
    with pytest.raises(ConfigError, match="step_weights cannot run"):
        loop(apply(tiny.scheduler(name), schedule), TEXT, **{option: 0.3})


@pytest.mark.parametrize("name", ["DDIM", "EulerDiscrete", "UniPCMultistep"])
def test_a_run_cannot_start_part_way_even_after_a_whole_one(name):
    applied, image = apply(tiny.scheduler(name), SIGMAS), tiny.noise(1, 4, 8, 8)
    assert tiny.sample(applied, 4, image=image, strength=1.0).isfinite().all()
    with pytest.raises(ConfigError, match="starts at step 2 has no earlier slopes"):
        tiny.sample(applied, 4, image=image, strength=0.5)


def test_a_pipeline_that_takes_each_step_twice_is_refused():
    given = tiny.scheduler("EDMEuler")
    absent = dict.fromkeys(("text_encoder", "tokenizer", "transformer", "vae"))
    pipe = diffusers.CosmosTextToWorldPipeline(scheduler=given, safety_checker=given, **absent)
    with pytest.raises(ConfigError, match="once a step"):
        apply(pipe, SIGMAS)
    assert pipe.scheduler is given
