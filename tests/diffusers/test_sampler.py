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


def seeded(seed, rows=1):
    generators = [torch.Generator().manual_seed(seed + 1_000_003 * row) for row in range(rows)]
    return {"generator": generators, "num_inference_steps": 3}


def test_it_gives_the_unrounded_images_of_the_pipeline_called_by_hand(capfd):
    pipe = tiny.unconditional(tiny.scheduler("DPMSolverMultistep"))
    run = sampler(pipe, seed=5, batch_size=3)
    batch, other = run(KARRAS), run(build(KARRAS.config, rho=1))
    assert capfd.readouterr() == ("", "")
    assert np.array_equal(run(KARRAS), batch)
    assert not np.allclose(batch, other)
    expected = apply(pipe, KARRAS)(batch_size=3, output_type="pt", **seeded(5, 3)).images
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
        num_images_per_prompt=4, output_type="latent", **options, **seeded(0, 4)
    )
    assert batch.shape == (4, 4, 8, 8)
    np.testing.assert_allclose(batch, by_hand.images, atol=1e-3)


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
        ("DDIM", {"chunk_size": 0}, "^chunk_size: must be a whole number"),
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


@pytest.mark.parametrize("name", ["DDIM", "DDPM"])
def test_the_noise_of_a_sample_does_not_depend_on_the_chunks(name):
    pipe, sizes = tiny.unconditional(tiny.scheduler(name)), []
    pipe.unet.register_forward_pre_hook(lambda _, given: sizes.append(len(given[0])))
    levels = build(type="explicit_sigmas", at_timesteps=[500, 0], model=SD)
    whole, *others = (sampler(pipe, 3, 5, chunk_size=size)(levels) for size in (None, 2, 1))
    assert sizes[::2] == [5, 2, 2, 1, 1, 1, 1, 1, 1]
    for each in others:
        np.testing.assert_allclose(each, whole, atol=1e-4)
    with_next_seed = sampler(pipe, 4, 5)(levels)
    assert not any(np.allclose(a, b, atol=0.01) for a in whole for b in with_next_seed)


def test_prompts_and_latents_go_with_their_rows_and_by_default_one_at_a_time():
    pipe, sizes = Worded(scheduler=tiny.scheduler("EulerDiscrete"), **tiny.parts()), []
    options = {"prompt": ["a", "bbbb"], "num_images_per_prompt": 2, "guidance_scale": 1.0}
    options |= {"latents": tiny.noise(4, 4, 8, 8)}
    with pipe.unet.register_forward_pre_hook(lambda _, given: sizes.append(len(given[0]))):
        batches = [sampler(pipe, chunk_size=size, **options)(KARRAS) for size in (None, 3)]
    assert sizes[::3] == [1, 1, 1, 1, 3, 1]
    by_hand = apply(pipe, KARRAS)(output_type="latent", **options, **seeded(0, 4)).images
    for batch in batches:
        np.testing.assert_allclose(batch, by_hand, atol=2e-3)


def test_an_option_that_the_pipeline_would_swallow_is_refused():
    class PassesOn(diffusers.StableDiffusionPipeline):
        def __call__(self, mood=None, **options):
            return super().__call__(**options)

    mine = PassesOn(scheduler=tiny.scheduler("EulerDiscrete"), **tiny.parts())
    for pipe in (stable_diffusion(), mine):
        with pytest.raises(ConfigError, match="^guidance: is no option.*mean guidance_scale"):
            sampler(pipe, guidance=7)
    options = {"mood": 1, "guidance_scale": 1.0, "prompt_embeds": tiny.noise(1, 3, 8)}
    assert sampler(mine, batch_size=2, **options)(KARRAS).shape == (2, 4, 8, 8)


@pytest.mark.parametrize(
    ("name", "settings", "options", "reason", "takes_weights"),
    [
        ("DDIM", {}, {}, None, True),
        ("DDIM", {}, {"eta": 0.3}, "eta=0.3 adds noise", False),
        ("EulerDiscrete", {"algorithm_type": "sde-dpmsolver++"}, {"eta": 0.3}, None, True),
        ("EulerAncestralDiscrete", {}, {}, "EulerAncestralDiscreteScheduler adds noise", False),
        ("DDPM", {}, {}, "DDPMScheduler adds noise", False),
        (
            "DPMSolverMultistep",
            {"algorithm_type": "sde-dpmsolver++"},
            {},
            'algorithm_type="sde-dpmsolver++" adds noise',
            False,
        ),
        ("HeunDiscrete", {}, {}, None, False),
        ("DDIM", {"thresholding": True}, {}, None, False),
    ],
)
def test_it_tells_what_its_steps_do(name, settings, options, reason, takes_weights):
    pipe = stable_diffusion()
    pipe.scheduler = tiny.scheduler(name, **settings)
    run = sampler(pipe, **options)
    assert (run.adds_noise, run.takes_step_weights) == (reason, takes_weights)


def test_a_run_that_starts_part_way_takes_no_weights():
    given = tiny.scheduler("EulerDiscrete")
    pipe = diffusers.StableDiffusionImg2ImgPipeline(scheduler=given, **tiny.parts())
    assert not sampler(pipe).takes_step_weights
    assert sampler(pipe, strength=1.0).takes_step_weights


def with_channels(inputs, **settings):
    torch.manual_seed(0)
    config = tiny.parts()["unet"].config
    return diffusers.UNet2DConditionModel.from_config(config, in_channels=inputs, **settings)


@pytest.mark.parametrize("chunk_size", [None, 2])
def test_one_image_serves_every_sample_and_several_go_with_their_prompts(chunk_size):
    pipe = diffusers.StableDiffusionUpscalePipeline(
        vae=diffusers.AutoencoderKL(block_out_channels=(4,), norm_num_groups=2),
        text_encoder=None,
        tokenizer=None,
        unet=with_channels(7, num_class_embeds=50),
        low_res_scheduler=diffusers.DDPMScheduler(),
        scheduler=tiny.scheduler("DDIM"),
    )
    prompt, images = tiny.noise(1, 3, 8), tiny.noise(2, 3, 8, 8).sigmoid()

    def run(**options):
        return sampler(pipe, 0, 2, chunk_size=chunk_size, guidance_scale=1.0, **options)(KARRAS)

    first, second = (run(prompt_embeds=prompt, image=images[[i]]) for i in (0, 1))
    assert not np.allclose(first, second)
    for both in (images, list(images[:, None])):
        paired = run(prompt_embeds=prompt.repeat(2, 1, 1), image=both)
        np.testing.assert_allclose(paired, [first[0], second[1]], atol=1e-4)


def test_marigold_which_has_no_latent_output():
    pipe = diffusers.MarigoldDepthPipeline(
        unet=with_channels(8),
        vae=tiny.parts()["vae"],
        scheduler=tiny.scheduler("DDIM"),
        text_encoder=None,
        tokenizer=None,
        default_processing_resolution=8,
    )
    pipe.empty_text_embedding = tiny.noise(1, 2, 8)
    depths = sampler(pipe, batch_size=3, image=tiny.noise(1, 3, 8, 8).sigmoid())(KARRAS)
    assert depths.shape == (3, 1, 8, 8)
    assert not np.allclose(depths[0], depths[1])


def test_cogvideox_image_to_video():
    transformer = diffusers.CogVideoXTransformer3DModel(
        num_attention_heads=1,
        attention_head_dim=16,
        in_channels=8,
        out_channels=4,
        time_embed_dim=4,
        text_embed_dim=8,
        num_layers=1,
        sample_width=4,
        sample_height=4,
        sample_frames=1,
        max_text_seq_length=3,
    )
    vae = diffusers.AutoencoderKLCogVideoX(
        block_out_channels=(4,) * 4, latent_channels=4, layers_per_block=1, norm_num_groups=2
    )
    pipe = diffusers.CogVideoXImageToVideoPipeline(
        None, None, vae, transformer, tiny.scheduler("DDIM")
    )
    options = {"prompt_embeds": tiny.noise(1, 3, 8), "guidance_scale": 1.0, "num_frames": 1}
    run = sampler(pipe, batch_size=2, image=tiny.noise(1, 3, 32, 32).sigmoid(), **options)
    assert run(KARRAS).shape == (2, 1, 4, 4, 4)


def test_qwen_image_edit_plus_gets_all_its_references_for_each_sample():
    pil = pytest.importorskip("PIL.Image")
    references, seen = [pil.new("RGB", (32, 32), colour) for colour in ("red", "blue")], []

    class UpToTheEncoder(diffusers.QwenImageEditPlusPipeline):
        def encode_prompt(self, prompt, image, **_):
            seen.append((prompt, len(image)))
            raise StopIteration

    absent = dict.fromkeys(("vae", "text_encoder", "tokenizer", "processor", "transformer"))
    pipe = UpToTheEncoder(scheduler=diffusers.FlowMatchEulerDiscreteScheduler(), **absent)
    with pytest.raises(StopIteration):
        sampler(pipe, prompt="a cat", image=references, chunk_size=4)(FLOW)
    assert seen == [(["a cat"], 2)]
