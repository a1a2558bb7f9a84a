"""Our schedules in unmodified pipelines with tiny random models."""

import copy
import pickle

import numpy as np
import pytest

from schedreg import ConfigError, Schedule, build
from schedreg.diffusers import apply, from_config, restore
from tests.support import SD, python

torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")
tiny = pytest.importorskip("tests.diffusers.tiny")
BETAS, scheduler, sample, noise = tiny.BETAS, tiny.scheduler, tiny.sample, tiny.noise
run, distance = tiny.run, tiny.distance
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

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


@pytest.mark.parametrize("name", WITH_KARRAS)
@pytest.mark.parametrize(("steps", "strength"), [(7, None), (20, None), (7, 0.6)])
def test_our_karras_gives_the_native_latents(name, steps, strength):
    options = {"image": noise(1, 4, 8, 8), "strength": strength} if strength else {}
    native = sample(scheduler(name, use_karras_sigmas=True), steps, **options)
    ours, other = (
        sample(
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
def test_an_imported_grid_gives_the_native_latents(name, settings):
    native = scheduler(name, **settings)
    blank = scheduler(name, **{key: value for key, value in settings.items() if key != "sigma_max"})
    ours = apply(blank, from_config(native, 7)["sample"])
    assert distance(sample(ours), sample(native)) < 1e-5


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
    schedule = from_config(tiny.flux(native), 7, seq_len=16)["sample"]

    def flux(scheduler, steps):
        return run(tiny.flux(scheduler), steps, **tiny.flux_options())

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
        assert isinstance(apply(given, schedule), type(given))
    assert (pickle.dumps(given.config), set(vars(given))) == before[::2]
    assert given.sigmas.equal(before[1])


def test_another_count_or_grid_is_refused():
    applied = apply(scheduler("EulerDiscrete"), KARRAS)
    with pytest.raises(ConfigError, match="asks for 50 steps.*num_inference_steps=7"):
        sample(applied, 50, image=noise(1, 4, 8, 8), strength=0.5)
    with pytest.raises(ConfigError, match="pass no sigmas"):
        sample(applied, sigmas=KARRAS.tolist())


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
    applied = apply(native, from_config(native, 5, pipeline="ErnieImagePipeline")["sample"])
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


def test_equal_first_timesteps_skip_no_step():
    schedule = build(type="explicit_sigmas", values=[14.614, 14.61, 2, 0.1])
    applied = apply(scheduler("DPMSolverMultistep"), schedule)
    assert applied.timesteps[:2].tolist() == [999, 999]
    assert sample(applied, 4).isfinite().all()
    assert applied.step_index == 4


@pytest.mark.parametrize("name", ["EulerDiscrete", "DPMSolverMultistep"])
def test_a_saved_pipeline_loads_with_its_schedule(tmp_path, name):
    pipe = diffusers.StableDiffusionPipeline(scheduler=scheduler(name), **tiny.parts())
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


def test_without_schedreg_a_saved_pipeline_stops_and_does_not_run_other_steps(tmp_path):
    applied = apply(scheduler("EulerDiscrete"), KARRAS)
    diffusers.DDPMPipeline(unet=tiny.parts()["unet"], scheduler=applied).save_pretrained(tmp_path)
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
    given = scheduler(name, rescale_betas_zero_snr=True, prediction_type="v_prediction")
    apply(given, betas).save_pretrained(tmp_path)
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


FLOW = build(type="flow_linear", steps=4, shift=5)
AS_FLOW = {"use_flow_sigmas": True, "prediction_type": "flow_prediction"}
# They neither fall throughout nor differ, as a search may leave them.
TOLD = [901.25, 901.25, 310.5, 322.75]
FITTED = build(type="explicit_sigmas", values=[12, 5, 1.2, 0.4], timesteps=TOLD, model=SD)


def test_the_network_of_cogview4_gets_each_level_with_its_shift_undone():
    native = diffusers.FlowMatchEulerDiscreteScheduler(
        use_dynamic_shifting=True, time_shift_type="linear", base_shift=0.25, max_shift=0.75
    )
    applied = apply(native, from_config(native, 4, 1024, pipeline="CogView4Pipeline")["sample"])
    grid = np.array([1000.0, 667, 334, 1])
    for each in (native, applied):
        each.set_timesteps(timesteps=grid, sigmas=grid / 1000, mu=0.25 + 0.75 * 2)
    assert applied.timesteps.tolist() == grid.tolist()
    np.testing.assert_allclose(applied.sigmas, native.sigmas, 1e-6)


def test_cosmos_2_starts_and_ends_where_the_schedule_does():
    cosmos = {"sigma_min": 0.002, "sigma_max": 80.0, "final_sigmas_type": "sigma_min"}
    native = scheduler("FlowMatchEulerDiscrete", use_karras_sigmas=True, **cosmos)
    applied = apply(native, build(type="karras", steps=5, sigma_min=0.05, sigma_max=40))
    absent = dict.fromkeys(("text_encoder", "tokenizer", "transformer", "vae"))
    pipe = diffusers.Cosmos2TextToImagePipeline(scheduler=applied, safety_checker=native, **absent)
    assert applied.config.sigma_max == 80
    applied.set_timesteps(sigmas=torch.linspace(0, 1, 5))
    first = pipe.prepare_latents(1, 1, dtype=torch.float32, latents=torch.ones(1))
    assert (first.item(), applied.config.final_sigmas_type, applied.sigmas[-1]) == (40, "zero", 0)


def test_a_grid_that_starts_part_way_needs_a_schedule_that_does():
    flow, grid = scheduler("FlowMatchEulerDiscrete"), [0.6, 0.9, 0.3, 0.15]
    with pytest.raises(ConfigError, match="starts at the level 0.6,"):
        apply(flow, FLOW).set_timesteps(sigmas=grid)
    for schedule, sent in ((build(FLOW.config, start=0.6, shift=1), grid), (FLOW, [0.999] * 4)):
        applied = apply(flow, schedule)
        applied.set_timesteps(sigmas=sent)
        assert applied.sigmas.equal(schedule.to_torch())


@pytest.mark.parametrize("model", [SD, None])
def test_a_level_of_the_table_has_a_whole_timestep(model):
    native = scheduler("EulerDiscrete", timestep_spacing="leading")
    levels = from_config(native, 30)["sample"].tolist()
    applied = apply(native, build(type="explicit_sigmas", values=levels, model=model))
    assert applied.timesteps.tolist() == list(range(958, 0, -33))
    free_init = apply(native, build(KARRAS.config, steps=6, rho=4))
    noisy = free_init.add_noise(torch.zeros(1), torch.ones(1), torch.tensor([999]))
    assert (free_init.timesteps[0], noisy.item()) == (999, pytest.approx(14.614641))


def test_deis_ends_flow_levels_at_a_thousandth():
    applied = apply(scheduler("DEISMultistep", **AS_FLOW), FLOW)
    assert applied.sigmas[-2:].tolist() == pytest.approx([0.625, 0.001])


def test_mochi_holds_one_less_each_level():
    applied = apply(scheduler("FlowMatchEulerDiscrete", invert_sigmas=True), FLOW)
    applied.set_timesteps(sigmas=[1, 0.9875, 0.975, 0.725])
    assert applied.sigmas.tolist() == pytest.approx([0, 0.0625, 1 / 6, 0.375, 1])
    assert applied.timesteps.tolist() == pytest.approx([0, 62.5, 1000 / 6, 375])


def test_bria_can_scale_its_input():
    applied, latents = apply(scheduler("FlowMatchEulerDiscrete"), FLOW), noise(2)
    assert applied.scale_model_input(latents, applied.timesteps[0]) is latents


@pytest.mark.parametrize("options", [{}, {"strength": 0.6}])
def test_ddim_steps_between_uneven_timesteps_as_first_order_dpm_solver_does(options):
    options = options and options | {"image": noise(1, 4, 8, 8)}
    ddim = apply(scheduler("DDIM", clip_sample=False), build(KARRAS.config, rho=4))
    entries = build(type="explicit_sigmas", at_timesteps=ddim.timesteps.tolist(), model=SD)
    assert np.abs(entries.timesteps - build(KARRAS.config, rho=4).timesteps).max() <= 0.5
    solver = apply(scheduler("DPMSolverMultistep", solver_order=1), entries)
    assert distance(sample(ddim, **options), sample(solver, **options)) < 1e-5


def test_ddim_still_takes_eta_and_the_generator():
    native = scheduler("DDIM", clip_sample=False, set_alpha_to_one=False)
    applied = apply(native, from_config(native, 5)["sample"])
    assert distance(sample(applied, 5, eta=0.7), sample(native, 5, eta=0.7)) < 1e-5
    assert distance(sample(applied, 5, eta=0.7), sample(native, 5)) > 0.01


def by_hand(steps_from, x):
    """Euler's steps through FITTED, in Stable Diffusion's scaling."""
    unet, sigmas = tiny.parts()["unet"], FITTED.tolist()
    for now, following, told in list(zip(sigmas, sigmas[1:], TOLD, strict=False))[steps_from:]:
        x = x + (following - now) * unet(x / (1 + now**2) ** 0.5, told, noise(1, 3, 8)).sample
    return x


FIRST_ORDER = {"solver_order": 1, "clip_sample": False, "timestep_spacing": "leading"}


@pytest.mark.parametrize(
    "name", ["EulerDiscrete", "DDIM", "DPMSolverMultistep", "DPMSolverSinglestep"]
)
@pytest.mark.parametrize("model", [SD, None])
def test_the_solver_steps_by_the_levels_whatever_the_network_is_told(name, model):
    applied = apply(scheduler(name, **FIRST_ORDER), build(FITTED.config, model=model))
    start = noise(1, 4, 8, 8)
    assert distance(sample(applied, 4, latents=start), by_hand(0, start * 145**0.5)) < 1e-5


@pytest.mark.parametrize("name", ["EulerDiscrete", "DDIM", "DPMSolverMultistep"])
def test_image_to_image_starts_at_the_second_of_equal_timesteps(name):
    image, added = noise(1, 4, 8, 8), torch.randn(1, 4, 8, 8, generator=torch.manual_seed(2))
    latents = sample(apply(scheduler(name, **FIRST_ORDER), FITTED), 4, image=image, strength=0.75)
    assert distance(latents, by_hand(1, image + 5 * added)) < 1e-5


@pytest.mark.parametrize("name", ["EulerDiscrete", "DDIM"])
def test_a_schedule_is_not_cut_twice(name):
    whole, image = build(KARRAS.config, steps=8), noise(1, 4, 8, 8)
    cut = apply(scheduler(name), build(whole, then=[{"type": "denoise", "strength": 0.5}]))
    with pytest.raises(ConfigError, match="already starts part-way .denoise.*strength=1"):
        sample(cut, 4, image=image, strength=0.8)
    expected = sample(apply(scheduler(name), whole), 8, image=image, strength=0.5)
    assert distance(sample(cut, 4, image=image, strength=1), expected) < 1e-5


def test_ddim_starts_each_run_at_the_first_of_equal_timesteps():
    applied, start = apply(scheduler("DDIM", **FIRST_ORDER), FITTED), noise(1, 4, 8, 8)
    for _ in range(2):
        assert distance(sample(applied, 4, latents=start), by_hand(0, start * 145**0.5)) < 1e-5


@pytest.mark.parametrize("name", [*WITH_KARRAS, "EulerAncestralDiscrete", "DDIM"])
def test_the_network_gets_listed_timesteps_as_they_are(name):
    with tiny.timesteps_told(tiny.parts()["unet"]) as told:
        assert sample(apply(scheduler(name), FITTED), 4).isfinite().all()
    assert told == (np.repeat(TOLD, 2)[1:].tolist() if name.startswith("Heun") else TOLD)


def test_listed_timesteps_survive_saving_and_importing(tmp_path):
    applied = apply(scheduler("UniPCMultistep"), FITTED)
    applied.save_pretrained(tmp_path)
    assert type(applied).from_pretrained(tmp_path).timesteps.tolist() == TOLD
    assert from_config(tmp_path)["sample"].timesteps.tolist() == TOLD


def test_a_pipeline_gets_a_new_scheduler_and_is_returned():
    pipe = tiny.unconditional(scheduler("DPMSolverMultistep"))
    assert apply(pipe, KARRAS) is pipe
    assert pipe.scheduler.sigmas.equal(KARRAS.to_torch())
    assert pipe.config["scheduler"] == ("schedreg.diffusers", "DPMSolverMultistepScheduler")


def test_a_combined_pipeline_passes_the_scheduler_to_its_stages():
    absent = dict.fromkeys(("vae", "text_encoder", "tokenizer", "text_encoder_2", "tokenizer_2"))
    flow = scheduler("FlowMatchEulerDiscrete")
    pipe = apply(diffusers.VisualClozePipeline(scheduler=flow, transformer=None, **absent), FLOW)
    assert pipe.generation_pipe.scheduler is pipe.upsampling_pipe.scheduler is pipe.scheduler
    assert pipe.scheduler.sigmas.equal(FLOW.to_torch())


@pytest.mark.parametrize("name", ["EulerDiscrete", "HeunDiscrete", "EDMEuler"])
def test_a_pipeline_that_does_not_scale_refuses_classes_that_need_it(name):
    pipe = tiny.unconditional(given := scheduler(name))
    with pytest.raises(ConfigError, match="scale_model_input.*DPMSolverMultistepScheduler"):
        apply(pipe, KARRAS)
    assert pipe.scheduler is given


def test_an_older_unipc_is_imported_with_the_grid_that_it_runs(monkeypatch):
    solver = scheduler("UniPCMultistep", flow_shift=3.0, **AS_FLOW)
    monkeypatch.setattr(diffusers, "__version__", "0.35.2")
    assert from_config(solver, 20)["sample"][-2] == pytest.approx(0.13623966)


def test_a_setting_that_an_older_diffusers_lacks_is_not_needed():
    solver = scheduler("DPMSolverMultistep")
    applied = apply(solver, KARRAS)
    kept = {key: value for key, value in applied.config.items() if key != "use_dynamic_shifting"}
    applied._internal_dict = type(applied.config)(kept)
    applied.set_timesteps(7)
    assert applied.sigmas.equal(KARRAS.to_torch())


TRAILING, ZERO = {"timestep_spacing": "trailing"}, build(SD, transforms=ZERO_SNR)
ENDS_EARLY = build(type="timestep_spacing", steps=10, spacing="trailing", model=SD)
BOTH_FLAGS = 'use_flow_sigmas=True and prediction_type="flow_prediction"'


@pytest.mark.parametrize(
    ("name", "settings", "schedule", "message"),
    [
        ("PNDM", {}, KARRAS, "picks its own timesteps.*DDIMScheduler"),
        ("DDIM", {}, build(KARRAS.config, steps=60), "two levels would merge at timestep"),
        ("DDIM", TRAILING, ZERO, 'prediction_type="v_prediction"'),
        ("DDPM", TRAILING, ZERO, 'prediction_type="v_prediction"'),
        ("DDIM", {"timestep_spacing": "linspace"}, ZERO, "prediction_type"),
        ("DDIM", {"rescale_betas_zero_snr": True}, build(KARRAS.config, model=ZERO), "zero SNR"),
        ("LCM", {}, ZERO, "prediction_type"),
        ("PNDM", TRAILING | {"prediction_type": "v_prediction"}, ZERO, "zero SNR"),
        ("PNDM", TRAILING, build(type="cosine", steps=1000), "little signal"),
        ("DDPM", {"variance_type": "fixed_large"}, ENDS_EARLY, "adds noise after its last step"),
        ("DDPM", {"variance_type": "fixed_large_log"}, build(SD), "NaN.*variance_type"),
        ("DPMSolverMultistep", {}, FLOW, BOTH_FLAGS),
        ("DPMSolverMultistep", {"use_flow_sigmas": True}, FLOW, BOTH_FLAGS),
        ("DPMSolverMultistep", {"prediction_type": "flow_prediction"}, FLOW, BOTH_FLAGS),
        ("UniPCMultistep", {"prediction_type": "flow_prediction"}, KARRAS, BOTH_FLAGS),
        ("UniPCMultistep", {"lower_order_final": False, "solver_order": 3}, KARRAS, "lower_order"),
        ("UniPCMultistep", {"predict_x0": False}, build(SD), "NaN.*predict_x0"),
        ("UniPCMultistep", AS_FLOW, KARRAS, BOTH_FLAGS),
        ("RePaint", {}, build(SD), "takes no list of betas"),
        ("DDPM", {}, FITTED, "cannot tell its network other timesteps"),
        ("EDMEuler", {}, FITTED, "cannot tell its network other timesteps"),
        ("EulerDiscrete", {"beta_schedule": "linear"}, FITTED, "not this scheduler's betas"),
        (
            "EulerDiscrete",
            {},
            build(FITTED.config, model=None, timesteps=[1200] * 4),
            "at most 999",
        ),
        ("EulerDiscrete", {}, Schedule(np.ones(2), "training", None, {}), "a training schedule"),
        ("DDPM", {}, KARRAS, "table's own entries"),
        ("KDPM2Discrete", {}, KARRAS, "picks its own timesteps"),
        ("DDPMWuerstchen", {}, KARRAS, "not supported"),
        ("EulerDiscrete", {}, FLOW, "runs sigma schedules, not flow"),
        ("FlowMatchEulerDiscrete", {}, KARRAS, "to_flow"),
        ("FlowMatchEulerDiscrete", {}, build(SD), "has no betas"),
        ("EulerDiscrete", {}, build(type="karras", steps=5), "outside the model's table"),
        ("EulerDiscrete", {"beta_schedule": "linear"}, KARRAS, "not this scheduler's betas"),
        ("UniPCMultistep", {"solver_type": "bh1"}, KARRAS, "gives NaN.*solver_type"),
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


@pytest.mark.parametrize("name", ["FlowMatchEulerDiscrete", "UniPCMultistep"])
@pytest.mark.parametrize(
    ("steps", "shift", "boundary"),
    [
        (4, 3, 0.875),
        (4, 3, 0.9),
        (12, 5, 0.875),
        (8, 1, 0.875),
        (10, 1, 0.9),
        (14, 5, 0.9),
        (10, 1, 0.3),
    ],
    ids=["between", *["tie"] * 6],
)
def test_split_is_where_wan_changes_models(name, steps, shift, boundary):
    schedule = build(type="flow_linear", steps=steps, shift=shift)
    second = {"transformer_2": tiny.wan_network(), "boundary_ratio": boundary}
    pipe, calls = apply(tiny.wan(scheduler(name, **AS_FLOW), **second), schedule), []
    for place, network in enumerate((pipe.transformer, pipe.transformer_2)):
        network.register_forward_pre_hook(lambda *_, place=place: calls.append(place))
    run(pipe, steps, **tiny.WAN_OPTIONS)
    high, low = schedule.split(boundary)
    assert calls == [0] * (len(high) - 1) + [1] * (len(low) - 1)
