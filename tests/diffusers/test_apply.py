"""Our schedules in unmodified pipelines with tiny random models."""

import copy
import pickle

import numpy as np
import pytest

from schedreg import ConfigError, build
from schedreg.diffusers import apply, from_config, restore
from tests.support import SD, python

torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

BETAS = {
    "beta_schedule": "scaled_linear",
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "steps_offset": 1,
}
KARRAS = build(type="karras", steps=7, model=SD)
ZERO_SNR = [{"type": "zero_terminal_snr"}]
WITH_KARRAS = [
    "EulerDiscrete",
    "HeunDiscrete",
    "LMSDiscrete",
    "DPMSolverMultistep",
    "DPMSolverSinglestep",
    "UniPCMultistep",
    "DEISMultistep",
]


def scheduler(name, **settings):
    return getattr(diffusers, f"{name}Scheduler").from_config(BETAS | settings)


@pytest.fixture(scope="module")
def parts():
    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(8, 8),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=8,
        attention_head_dim=2,
        norm_num_groups=2,
    )
    vae = diffusers.AutoencoderKL(block_out_channels=(4,), norm_num_groups=2)
    absent = dict.fromkeys(("text_encoder", "tokenizer", "safety_checker", "feature_extractor"))
    return {"unet": unet, "vae": vae, "requires_safety_checker": False, **absent}


def noise(*shape):
    return torch.randn(shape, generator=torch.manual_seed(1))


def run(pipe, steps, **options):
    pipe.set_progress_bar_config(disable=True)
    options |= {"prompt_embeds": noise(1, 3, 8), "guidance_scale": 1.0, "output_type": "latent"}
    return pipe(num_inference_steps=steps, generator=torch.manual_seed(2), **options).images


def sample(parts, scheduler, steps=7, **options):
    kind = (
        "StableDiffusionImg2ImgPipeline" if options.get("strength") else "StableDiffusionPipeline"
    )
    pipe = getattr(diffusers, kind)(scheduler=diffusers.EulerDiscreteScheduler(**BETAS), **parts)
    pipe.scheduler = scheduler
    return run(pipe, steps, **options)


def distance(a, b):
    return ((a - b).norm() / b.norm()).item()


@pytest.mark.parametrize("name", WITH_KARRAS)
@pytest.mark.parametrize(("steps", "strength"), [(7, None), (20, None), (7, 0.6)])
def test_our_karras_gives_the_native_latents(parts, name, steps, strength):
    options = {"image": noise(1, 4, 8, 8), "strength": strength} if strength else {}
    native = sample(parts, scheduler(name, use_karras_sigmas=True), steps, **options)
    ours, other = (
        sample(
            parts,
            apply(scheduler(name), build(KARRAS.config, steps=steps, rho=rho)),
            steps,
            **options,
        )
        for rho in (7, 3)
    )
    assert distance(ours, native) < 1e-5
    assert distance(other, native) > 1e-3


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("EulerAncestralDiscrete", {"timestep_spacing": "leading"}),
        ("DDPM", {"clip_sample": False}),
        ("DEISMultistep", {}),
        ("EDMEuler", {"sigma_max": 40.0}),
        ("EDMDPMSolverMultistep", {"sigma_max": 40.0}),
        ("EulerDiscrete", {"timestep_type": "continuous", "prediction_type": "v_prediction"}),
    ],
)
def test_an_imported_grid_gives_the_native_latents(parts, name, settings):
    native = scheduler(name, **settings)
    blank = scheduler(name, **{key: value for key, value in settings.items() if key != "sigma_max"})
    ours = apply(blank, from_config(native, 7)["sample"])
    assert distance(sample(parts, ours), sample(parts, native)) < 1e-5


def flux(scheduler, steps):
    torch.manual_seed(0)
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=4,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=8,
        num_attention_heads=1,
        joint_attention_dim=8,
        pooled_projection_dim=8,
        axes_dims_rope=(2, 2, 4),
    )
    absent = dict.fromkeys(("vae", "text_encoder", "tokenizer", "text_encoder_2", "tokenizer_2"))
    pipe = diffusers.FluxPipeline(scheduler=scheduler, transformer=transformer, **absent)
    return run(pipe, steps, height=64, width=64, pooled_prompt_embeds=noise(1, 8))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("FlowMatchEulerDiscrete", {"use_dynamic_shifting": True}),
        ("FlowMatchEulerDiscrete", {"shift": 3.0, "shift_terminal": 0.05}),
        ("UniPCMultistep", {"use_flow_sigmas": True, "prediction_type": "flow_prediction"}),
        ("DPMSolverMultistep", {"use_flow_sigmas": True, "prediction_type": "flow_prediction"}),
    ],
)
def test_flow_pipelines_match_their_native_grid_with_no_second_shift(name, settings):
    native = (
        scheduler(name, use_dynamic_shifting=True, **settings)
        if "Multi" in name
        else scheduler(name, **settings)
    )
    schedule = from_config(native, 7, seq_len=16)["sample"]
    expected = flux(copy.deepcopy(native), 7)
    assert distance(flux(apply(native, schedule), 7), expected) < 1e-5
    other = build(type="flow_linear", steps=7, shift=9)
    assert distance(flux(apply(native, other), 7), expected) > 1e-4
    with pytest.raises(ConfigError, match="num_inference_steps=7"):
        flux(apply(native, schedule), 8)


def test_the_given_scheduler_is_unchanged():
    given = scheduler("DPMSolverMultistep", final_sigmas_type="sigma_min")
    before = pickle.dumps(given.config), given.sigmas.clone(), set(vars(given))
    for schedule in (KARRAS, build(type="cosine", steps=50)):
        assert type(apply(given, schedule)) is type(given)
    assert (pickle.dumps(given.config), set(vars(given))) == before[::2]
    assert given.sigmas.equal(before[1])


def test_another_count_or_grid_is_refused(parts):
    applied = apply(scheduler("EulerDiscrete"), KARRAS)
    with pytest.raises(ConfigError, match="asks for 50 steps.*num_inference_steps=7"):
        sample(parts, applied, 50, image=noise(1, 4, 8, 8), strength=0.5)
    with pytest.raises(ConfigError, match="pass no sigmas"):
        sample(parts, applied, sigmas=KARRAS.tolist())


def test_a_slice_runs_its_own_steps_even_if_the_scheduler_is_not_told():
    applied = apply(scheduler("EulerDiscrete"), KARRAS)
    applied.scale_model_input(torch.ones(1), applied.timesteps[3])
    assert applied.step_index == 3


@pytest.mark.parametrize("start", [0, 1, 25])
def test_a_slice_starts_in_the_right_place_among_equal_timesteps(start):
    solver = scheduler("UniPCMultistep", use_flow_sigmas=True, prediction_type="flow_prediction")
    applied = apply(solver, build(type="flow_linear_quadratic", steps=50))
    assert applied.timesteps[:2].tolist() == [999, 999]
    assert applied.index_for_timestep(999) == 0
    for timestep in applied.timesteps[start:]:
        applied.step(torch.ones(1, 1), timestep, torch.ones(1, 1))
    assert applied.step_index == 50


def test_settings_assigned_on_the_config_are_kept():
    euler = diffusers.EulerDiscreteScheduler(**BETAS)
    euler.config.prediction_type, euler.config.timestep_spacing = "v_prediction", "trailing"
    assert apply(euler, KARRAS).config.prediction_type == "v_prediction"
    assert from_config(euler, 4)["sample"].timesteps.tolist() == [999, 749, 499, 249]


def test_a_scheduler_object_is_imported_as_it_runs():
    swapped = diffusers.HeunDiscreteScheduler.from_config(
        apply(scheduler("EulerDiscrete"), KARRAS).config
    )
    assert from_config(swapped, 4)["sample"].timesteps == pytest.approx([999, 666, 333, 0])
    flow = diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0)
    flow.set_shift(7.0)
    with pytest.raises(ConfigError, match="set_shift"):
        from_config(flow, 4)


@pytest.mark.parametrize(
    "settings",
    [
        {"use_karras_sigmas": True, "sigma_min": 0.002, "sigma_max": 80.0},
        {"num_train_timesteps": 1},
    ],
    ids=["cosmos", "one training step"],
)
def test_flow_matching_euler_put_to_other_uses(settings):
    native = scheduler("FlowMatchEulerDiscrete", **settings)
    applied = apply(native, from_config(native, 5, seq_len=1)["sample"])
    for each in (native, applied):
        each.set_timesteps(sigmas=np.linspace(1, 0.2, 5))
    np.testing.assert_allclose(applied.sigmas, native.sigmas, 1e-6)
    np.testing.assert_allclose(applied.timesteps, native.timesteps, 1e-6)


def test_zero_snr_betas_survive_a_class_swap():
    trained = apply(scheduler("DDPM"), build(SD, transforms=ZERO_SNR))
    assert trained.alphas_cumprod[-1] == 0
    assert diffusers.EulerDiscreteScheduler.from_config(trained.config).sigmas[0] == pytest.approx(
        4096
    )


def test_equal_first_timesteps_skip_no_step(parts):
    schedule = build(type="explicit_sigmas", values=[14.614, 14.61, 2, 0.1])
    applied = apply(scheduler("DPMSolverMultistep"), schedule)
    assert applied.timesteps[:2].tolist() == [999, 999]
    assert sample(parts, applied, 4).isfinite().all()
    assert applied.step_index == 4


@pytest.mark.parametrize("name", ["EulerDiscrete", "DPMSolverMultistep"])
def test_a_saved_pipeline_loads_with_its_schedule(parts, tmp_path, name):
    pipe = diffusers.StableDiffusionPipeline(scheduler=scheduler(name), **parts)
    pipe.scheduler = apply(pipe.scheduler, build(KARRAS.config, rho=3))
    expected = run(pipe, 7)
    for _ in range(2):  # and again, from what was loaded
        pipe.save_pretrained(tmp_path)
        pipe = diffusers.StableDiffusionPipeline.from_pretrained(
            tmp_path, text_encoder=None, tokenizer=None
        )
        assert distance(run(pipe, 7), expected) < 1e-6
    imported = from_config(tmp_path / "scheduler" / "scheduler_config.json", 7)
    assert imported["sample"] == build(KARRAS.config, rho=3)


def test_without_schedreg_a_saved_pipeline_stops_and_does_not_run_other_steps(parts, tmp_path):
    applied = apply(scheduler("EulerDiscrete"), KARRAS)
    diffusers.DDPMPipeline(unet=parts["unet"], scheduler=applied).save_pretrained(tmp_path)
    code = f"import diffusers; diffusers.DDPMPipeline.from_pretrained({str(tmp_path)!r})"
    assert "import schedreg.diffusers before" in python("-c", code).err


def test_copies_keep_the_schedule_and_a_class_swap_restores_it():
    applied = apply(scheduler("EulerDiscrete"), KARRAS)
    swapped = restore(diffusers.UniPCMultistepScheduler.from_config(applied.config))
    for other in (copy.deepcopy(applied), pickle.loads(pickle.dumps(applied)), swapped):
        other.sigmas = other.sigmas * 0
        other.set_timesteps(7)
        assert other.sigmas.equal(KARRAS.to_torch())
    with pytest.raises(ConfigError, match="carries no schedule"):
        restore(scheduler("EulerDiscrete"))


@pytest.mark.parametrize("name", ["DDPM", "DDIM", "PNDM", "LCM", "CogVideoXDDIM", *WITH_KARRAS])
@pytest.mark.parametrize("transforms", [[], ZERO_SNR])
def test_betas_are_taken_as_they_are_and_survive_saving(tmp_path, name, transforms):
    betas = build(type="linear", steps=500, transforms=transforms)
    apply(scheduler(name, rescale_betas_zero_snr=True), betas).save_pretrained(tmp_path)
    loaded = type(scheduler(name)).from_pretrained(tmp_path)
    assert loaded.config.num_train_timesteps == 500
    np.testing.assert_allclose(loaded.alphas_cumprod, betas.alphas_cumprod, rtol=1e-4, atol=1e-7)
    if hasattr(loaded, "sigmas"):
        assert loaded.sigmas.max().item() == pytest.approx(betas.sigmas[-1], rel=1e-4)


def test_new_betas_keep_applied_levels():
    levels = build(type="karras", steps=5, sigma_min=0.1, sigma_max=10)
    applied = apply(apply(scheduler("EulerDiscrete"), levels), build(type="linear", steps=1000))
    expected = build(levels.config, model={"type": "linear", "steps": 1000}).timesteps
    np.testing.assert_allclose(
        applied.timesteps, expected, atol=0.05
    )  # diffusers' table is float32


FLOW = build(type="flow_linear", steps=4)


@pytest.mark.parametrize(
    ("name", "settings", "schedule", "message"),
    [
        ("DDIM", {}, KARRAS, "picks its own timesteps.*solver_order=1"),
        ("DDPM", {}, KARRAS, "table's own entries"),
        ("KDPM2Discrete", {}, KARRAS, "not supported"),
        ("EulerDiscrete", {}, FLOW, "runs sigma schedules, not flow"),
        ("FlowMatchEulerDiscrete", {}, KARRAS, "to_flow"),
        ("FlowMatchEulerDiscrete", {}, build(SD), "has no betas"),
        ("FlowMatchEulerDiscrete", {"invert_sigmas": True}, FLOW, "invert_sigmas"),
        ("EulerDiscrete", {}, build(type="karras", steps=5), "outside the model's table"),
        ("EulerDiscrete", {"beta_schedule": "linear"}, KARRAS, "not this scheduler's betas"),
        ("UniPCMultistep", {"solver_type": "bh1"}, KARRAS, "gives NaN"),
        (
            "DPMSolverMultistep",
            {"algorithm_type": "dpmsolver", "final_sigmas_type": "sigma_min"},
            KARRAS,
            "cannot reach the final 0",
        ),
        ("DDPM", {}, build(type="linear", steps=20000), "underflows"),
        ("EulerDiscrete", {}, KARRAS.tolist(), "expected a Schedule"),
    ],
)
def test_what_cannot_run_is_refused_with_the_reason(name, settings, schedule, message):
    with pytest.raises(ConfigError, match=message):
        apply(scheduler(name, **settings), schedule)


def test_to_torch():
    assert KARRAS.to_torch().equal(torch.tensor(KARRAS))
    assert KARRAS.to_torch().dtype == torch.float32
    assert KARRAS.to_torch(dtype=torch.float64).tolist() == KARRAS
    assert KARRAS.to_torch(device="meta").is_meta
    for config, dtype in (({"steps": 1000}, torch.bfloat16), ({"sigma_max": 1e6}, torch.float16)):
        with pytest.raises(ConfigError, match="wider dtype"):
            build({"type": "karras", "steps": 5} | config).to_torch(dtype=dtype)


@pytest.mark.parametrize(
    "config", [{"type": "cosine", "steps": 9}, {"type": "explicit_flow", "values": [0.999, 0.5]}]
)
def test_to_torch_never_makes_zero_snr(config):
    with pytest.raises(ConfigError, match="0.999 becomes 1"):
        build(config).to_torch(dtype=torch.bfloat16)
    assert FLOW.to_torch(dtype=torch.bfloat16)[0] == 1


@pytest.mark.parametrize("dtype", ["int64", "uint8", "bool"])
def test_to_torch_refuses_whole_numbers(dtype):
    with pytest.raises(ConfigError, match="floating-point dtype"):
        build(type="explicit_sigmas", values=[14.6, 2.5]).to_torch(dtype=getattr(torch, dtype))
