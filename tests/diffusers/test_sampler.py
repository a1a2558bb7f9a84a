import numpy as np
import pytest

import schedreg
from schedreg import ConfigError, build
from schedreg.diffusers import apply, sampler
from tests.support import SD

torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")
tiny = pytest.importorskip("tests.diffusers.tiny")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

KARRAS = build(type="karras", steps=3, model=SD)
FLOW = build(type="flow_linear", steps=3, shift=2)


def stable_diffusion():
    return diffusers.StableDiffusionPipeline(
        scheduler=tiny.scheduler("EulerDiscrete"), **tiny.parts()
    )


def seeded(seed):
    return {"generator": torch.Generator().manual_seed(seed), "num_inference_steps": 3}


def test_it_gives_the_unrounded_images_of_the_pipeline_called_by_hand(capfd):
    pipe = tiny.unconditional(tiny.scheduler("DPMSolverMultistep"))
    run = sampler(pipe, seed=5, batch_size=3)
    batch, other = run(KARRAS), run(build(KARRAS.config, rho=1))
    assert capfd.readouterr() == ("", "")
    assert np.array_equal(run(KARRAS), batch)
    assert not np.allclose(batch, other)
    expected = apply(pipe, KARRAS)(batch_size=3, output_type="pt", **seeded(5)).images
    assert (batch.dtype, batch.tolist()) == (np.float32, expected.tolist())


def test_a_bfloat16_network_works():
    pipe = tiny.unconditional(tiny.scheduler("DPMSolverMultistep"))
    exact = sampler(pipe, batch_size=2)(KARRAS)
    rough = sampler(pipe.to(torch.bfloat16), batch_size=2)(KARRAS)
    assert (rough.dtype, rough.shape, np.isfinite(rough).all()) == (np.float32, exact.shape, True)


def test_one_prompt_is_repeated_and_latents_come_back():
    pipe, prompt, negative = stable_diffusion(), tiny.noise(1, 3, 8), torch.zeros(1, 3, 8)
    options = {"prompt_embeds": prompt, "negative_prompt_embeds": negative, "guidance_scale": 3.0}
    batch = sampler(pipe, batch_size=4, **options)(KARRAS)
    by_hand = apply(pipe, KARRAS)(
        num_images_per_prompt=4, output_type="latent", **options, **seeded(0)
    )
    assert batch.shape == (4, 4, 8, 8)
    np.testing.assert_allclose(batch, by_hand.images, rtol=1e-5, atol=1e-5)


class Worded(diffusers.StableDiffusionPipeline):
    """Embeds a prompt as its length, with no text encoder."""

    def encode_prompt(self, prompt, device, count, is_guided, negative, **_):
        prompts = [prompt] if isinstance(prompt, str) else prompt
        assert negative is None or (type(negative), len(negative)) == (list, len(prompt))
        lengths = torch.tensor([len(each) for each in prompts]).repeat_interleave(count)
        embeds = lengths.view(-1, 1, 1) * torch.ones(1, 3, 8)
        return embeds, embeds * 0


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"prompt": "a cat"}, 5),
        ({"prompt": "a cat", "negative_prompt": "a dog"}, 5),
        ({"prompt": ["a", "bb", "ccc"], "negative_prompt": "a dog"}, 3),
        ({"prompt": ["a", "bb"], "num_images_per_prompt": 3}, 6),
        ({"prompt": "a cat", "latents": torch.ones(2, 4, 8, 8)}, 2),
    ],
)
def test_the_size_of_the_batch(options, rows):
    pipe = Worded(scheduler=tiny.scheduler("EulerDiscrete"), **tiny.parts())
    assert sampler(pipe, batch_size=5, **options)(KARRAS).shape == (rows, 4, 8, 8)


def test_flux():
    pipe = tiny.flux(diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True))
    options = tiny.flux_options() | {"prompt_embeds": tiny.noise(1, 3, 8)}
    batch = sampler(pipe, seed=1, batch_size=3, **options)(FLOW)
    first = apply(pipe, FLOW)(output_type="latent", **options, **seeded(1)).images
    assert batch.shape == (3, 16, 4)
    np.testing.assert_allclose(batch[:1], first, atol=1e-5)
    assert not np.allclose(batch[0], batch[1])


def test_the_pipeline_is_left_as_it_was_also_after_an_exception():
    def fail(*_):
        raise ZeroDivisionError

    pipe = stable_diffusion()
    options = {"prompt_embeds": tiny.noise(1, 3, 8), "guidance_scale": 1.0, "batch_size": 2}
    before = [dict(vars(each)) for each in (pipe, pipe.scheduler)]
    random_state = torch.get_rng_state()
    sampler(pipe, **options)(KARRAS)
    with pytest.raises(ZeroDivisionError):
        sampler(pipe, callback_on_step_end=fail, **options)(KARRAS)
    for part, attributes in zip((pipe, pipe.scheduler), before, strict=True):
        assert vars(part).keys() == attributes.keys()
        assert all(value is attributes[name] for name, value in vars(part).items())
    assert torch.get_rng_state().equal(random_state)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("EulerDiscrete", {}, "scale_model_input.*use DDIMScheduler"),
        ("PNDM", {}, "picks its own timesteps"),
        ("DDIM", {"num_inference_steps": 4}, "^num_inference_steps: is set by the schedule"),
        ("DDIM", {"output_type": "pil"}, "^output_type"),
        ("DDIM", {"batch_size": 0}, "^batch_size: must be a whole number"),
        ("DDIM", {"seed": None}, "^seed: must be a whole number"),
    ],
)
def test_what_cannot_work_is_refused_before_any_run(name, options, message):
    with pytest.raises(ConfigError, match=message):
        sampler(tiny.unconditional(tiny.scheduler(name)), **options)


def test_it_takes_a_pipeline_and_then_levels():
    with pytest.raises(ConfigError, match="takes a standard pipeline"):
        sampler(tiny.scheduler("DDIM"))
    with pytest.raises(ConfigError, match="no sampling levels"):
        sampler(tiny.unconditional(tiny.scheduler("DDIM")))(build(SD))


@pytest.mark.parametrize("name", ["DDIMScheduler", "DPMSolverMultistepScheduler"])
def test_a_fit_runs_through_a_pipeline_and_its_timesteps_reach_the_network(name):
    pipe = tiny.unconditional(getattr(diffusers, name)())
    told = []

    def ideal(unet, given, output):  # the noise in Gaussian data of deviation 0.3
        told.append(float(given[1]))
        variance = table.sigma_at(told[-1]) ** 2
        return type(output)(
            sample=given[0] * (variance * (1 + variance)) ** 0.5 / (variance + 0.09)
        )

    table = schedreg.build("ddpm")
    pipe.unet.register_forward_hook(ideal)
    run = schedreg.diffusers.sampler(pipe, batch_size=4)
    result = schedreg.fit(run, "karras", steps=5, rho=4, model={"use": "ddpm"}, budget=25)
    assert result.error < result.start_error / 2
    run(result.schedule)
    assert told[-5:] == pytest.approx(result.schedule.timesteps.tolist(), abs=1e-3)
