"""Imports against the installed diffusers, so that a new release shows what has moved."""

import inspect
import json
import random

import numpy as np
import pytest

from schedreg import ConfigError, build
from schedreg._importers.diffusers.classes import CLASSES
from schedreg._importers.diffusers.pipelines import CALLED_WITH_LEVELS, PIPELINES
from schedreg.diffusers import apply, from_config

diffusers = pytest.importorskip("diffusers")
stubs = pytest.importorskip("tests.diffusers.stubs")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# Every class gets every setting, as real files keep those of other classes.
SETTINGS = {
    "num_train_timesteps": [1000, 1000, 500, 777],
    "beta_start": [0.00085, 0.001],
    "beta_end": [0.012, 0.015],
    "beta_schedule": ["linear", "scaled_linear", "squaredcos_cap_v2", "sigmoid", "exp", "laplace"],
    "rescale_betas_zero_snr": [True, False],
    "snr_shift_scale": [1.0, 2.0],
    "timestep_spacing": ["linspace", "leading", "trailing"],
    "steps_offset": [0, 1],
    "original_inference_steps": [50, 100, 70],
    "lambda_min_clipped": [-float("inf"), -2.0],
    "interpolation_type": ["linear", "linear", "log_linear"],
    "final_sigmas_type": ["zero", "sigma_min"],
    "sigma_min": [0.05, 0.07],
    "sigma_max": [0.9, 5.0],
    "sigma_schedule": ["karras", "exponential"],
    "rho": [3.0, 9.0],
    "use_flow_sigmas": [True, False],
    "use_lu_lambdas": [True, False],
    "flow_shift": [3.0, 5.0],
    "shift": [1.0, 3.0],
    "shift_terminal": [None, 0.02],
    "use_dynamic_shifting": [True, False],
    "time_shift_type": ["exponential", "linear"],
    "max_shift": [0.9, 2.05],
}
CONVERSIONS = ["use_karras_sigmas", "use_exponential_sigmas", "use_beta_sigmas", None, None, None]
REFUSALS = ("interpolation_type:", "lambda_min_clipped:", "use_flow_sigmas:")


def installed(name):
    cls = getattr(diffusers, name, None) or getattr(diffusers.schedulers, name, None)
    if cls is None or "dummy" in cls.__module__:
        pytest.skip(f"{name} needs another package")
    return cls


def run_native(name, config, steps, seq_len):
    scheduler, options = installed(name).from_config(config), {}
    if "mu" in inspect.signature(scheduler.set_timesteps).parameters and config.get(
        "use_dynamic_shifting"
    ):
        options["mu"] = 0.5 + (config.get("max_shift", 1.15) - 0.5) * (seq_len - 256) / 3840
    scheduler.set_timesteps(steps, **options)
    return scheduler


def assert_agrees(name, scheduler, experiment):
    settings = scheduler.config
    # diffusers' float32 tables lose the most where alpha-bar is nearest to 0 or 1.
    rough = settings.get("rescale_betas_zero_snr") or settings.get("beta_schedule") in (
        "squaredcos_cap_v2",
        "laplace",
    )
    rtol = 5e-3 if rough else 2e-4
    if "train" in experiment:
        bars = experiment["train"].alphas_cumprod
        np.testing.assert_allclose(bars[:-1], scheduler.alphas_cumprod[:-1], rtol)
    if "Inverse" in name:
        assert list(experiment) == ["train"]
        return
    sample, timesteps = experiment["sample"], scheduler.timesteps.numpy()
    stride = 2 if any(word in name for word in ("Heun", "KDPM2", "SolverSDE")) else 1
    if name.startswith("RePaint"):
        timesteps = np.unique(timesteps)[::-1]
    if name.startswith("PNDM"):
        timesteps = scheduler._timesteps[::-1]
    if hasattr(scheduler, "sigmas"):
        sigmas = scheduler.sigmas[: stride * sample.steps : stride]
        np.testing.assert_allclose(sample[:-1], sigmas, rtol)
    if sample.has_timesteps:
        made_whole = sample.config["type"] not in ("timestep_spacing", "explicit_sigmas")
        atol = 1.05 if made_whole and (timesteps.dtype.kind == "i" or "KDPM2" in name) else 0.3
        np.testing.assert_allclose(sample.timesteps, timesteps[::stride], atol=atol)


@pytest.mark.filterwarnings("ignore:the levels run from", "ignore:.* starts at its model.s top")
@pytest.mark.parametrize("name", [name for name in CLASSES if "Decoder" not in name])
def test_imports_agree_with_diffusers(name):
    rounds = 20 if "KDPM2" in name else 60  # that class takes long to construct
    rng, compared = random.Random(name), 0
    for _ in range(rounds):
        config = {
            key: rng.choice(values) for key, values in SETTINGS.items() if rng.random() < 0.35
        }
        if conversion := rng.choice(CONVERSIONS):
            config[conversion] = True
        steps = rng.choice([2, 4, 10, 20, 25, 30, 50, rng.randint(4, 50), rng.randint(4, 130)])
        seq_len = rng.choice([1024, 4096] + [None] * (not config.get("use_dynamic_shifting")))
        try:
            scheduler = run_native(name, config, steps, seq_len)
        except (ValueError, NotImplementedError, AssertionError):
            continue  # diffusers itself refuses these settings
        try:
            experiment = from_config(
                config | {"_class_name": name}, steps, seq_len, pipeline="none"
            )
        except ConfigError as error:
            if "Inverse" in name and "no training betas" in str(error):
                continue
            if not str(error).startswith(REFUSALS):
                raise AssertionError((config, steps)) from error
            continue
        if any(
            "this is the exact grid" in note or "keeps rising" in note for note in experiment.notes
        ):
            continue  # known bugs of diffusers
        try:
            assert_agrees(name, scheduler, experiment)
        except AssertionError as error:
            raise AssertionError((config, steps, seq_len)) from error
        compared += 1
    assert compared > rounds / 5


@pytest.mark.parametrize("name", ["DDIMScheduler", "DPMSolverMultistepScheduler", "LCMScheduler"])
def test_whole_timesteps_match_at_every_count(name):
    config = {"timestep_spacing": "linspace", "original_inference_steps": 200}
    for steps in range(2, 201):
        scheduler = run_native(name, config, steps, None)
        assert (
            from_config(scheduler, steps)["sample"].timesteps.tolist()
            == scheduler.timesteps.tolist()
        )


def test_the_consistency_decoder_has_its_betas():
    decoder = installed("ConsistencyDecoderScheduler")()
    imported = from_config(decoder, 2)
    assert list(imported) == ["train"]
    np.testing.assert_allclose(
        imported["train"].alphas_cumprod ** 0.5, decoder.sqrt_alphas_cumprod, 1e-4
    )


def test_every_class_with_betas_has_a_row():
    classes = [getattr(diffusers, name) for name in dir(diffusers) if name.endswith("Scheduler")]
    with_betas = {c.__name__ for c in classes if "beta_schedule" in inspect.signature(c).parameters}
    assert len(with_betas) > 20
    assert with_betas <= set(CLASSES)


# The stubs do not get as far as the scheduler in these. Their rows follow their source.
READ_ONLY = """
    Cosmos2_5_Transfer Cosmos3Omni HunyuanImage Kandinsky6SR LTXI2VLongMultiPrompt SanaControlNet
    StableDiffusion3ControlNet VisualCloze ZImageControlNet ZImageControlNetInpaint
""".split()  # noqa: SIM905
FORMER_NAMES = ["LuminaText2Img", "Lumina2Text2Img"]
CALLABLE = [
    name for name in PIPELINES if name.removesuffix("Pipeline") not in READ_ONLY + FORMER_NAMES
]
LINE = {"base_shift": 0.4, "max_shift": 1.3, "base_image_seq_len": 16, "max_image_seq_len": 2000}
FLOW_CONFIGS = [
    {"shift": 2.5},
    {"shift": 2.5, "use_dynamic_shifting": True, "shift_terminal": 0.03, **LINE},
    {"use_dynamic_shifting": True, "time_shift_type": "linear", **LINE},
]
LEVELS = [1.0, 0.9, 0.75, 0.55, 0.3, 0.2, 0.1]
USUAL = {"is_distilled": False, "use_native_flow_schedule": False, "sample_sigmas": None}
CHANGED = {"is_distilled": True, "use_native_flow_schedule": True, "sample_sigmas": LEVELS}
SHARED = {"distilled_sigmas": LEVELS, "mu": 0.7, "std": 1.9, "alpha": 0.4}


def compare_call(name, scheduler, settings, folder):
    """Call the pipeline and import its folder. Returns whether both gave levels."""
    scheduler.save_pretrained(folder / "scheduler")
    (folder / "model_index.json").write_text(json.dumps({"_class_name": name, **settings}))
    try:
        tokens = stubs.call(installed(name), scheduler, 7, settings)
    except ValueError as error:
        if "`mu` must be passed" not in str(error):
            raise
        with pytest.raises(ConfigError, match="no mu"):
            from_config(folder, 7, 64)
        return False
    tokens = 16 * 12 if name.startswith("Ideogram") else tokens
    sample = from_config(folder, 7, tokens)["sample"]
    np.testing.assert_allclose(sample.values, scheduler.sigmas, rtol=2e-5, atol=2e-6)
    return True


@pytest.mark.parametrize("name", CALLABLE)
def test_imports_agree_with_the_installed_pipeline(name, tmp_path):
    flow, configs = diffusers.FlowMatchEulerDiscreteScheduler, FLOW_CONFIGS
    if name.startswith("Cosmos2") and "2_5" not in name:
        scheduler = flow(use_karras_sigmas=True)
        parts = dict.fromkeys(("text_encoder", "tokenizer", "transformer", "vae"))
        installed(name)(scheduler=scheduler, safety_checker=scheduler, **parts)
        scheduler.save_pretrained = flow(use_karras_sigmas=True).save_pretrained  # as it was
        assert compare_call(name, scheduler, {}, tmp_path)
        return
    if name.startswith("HiDream"):  # its dynamic shift is refused
        configs = configs[:1]
    variants = [(config, own | SHARED) for config in configs for own in (USUAL, CHANGED)]
    assert sum(compare_call(name, flow(**config), own, tmp_path) for config, own in variants) >= 2


@pytest.mark.parametrize("name", [name for name in CALLABLE if "KandinskyS2V" not in name])
def test_the_installed_pipeline_leaves_an_applied_schedule_as_it_is(name):
    schedule = build(type="flow_linear", steps=7, shift=5)
    applied = apply(diffusers.FlowMatchEulerDiscreteScheduler(**FLOW_CONFIGS[1]), schedule)
    applied.sigmas = applied.sigmas * 0
    stubs.call(installed(name), applied, 7, CHANGED | SHARED)
    assert applied.sigmas.equal(schedule.to_torch())


@pytest.mark.parametrize(
    "name", ["Flux", "Flux2", "Wan", "QwenImage", "StableDiffusion3", "LTX2", "Cosmos3OmniModular"]
)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_pipelines_with_unipc(name, is_dynamic, tmp_path):
    solver = diffusers.UniPCMultistepScheduler(
        use_flow_sigmas=True, flow_shift=3.0, use_dynamic_shifting=is_dynamic
    )
    has_no_mu = is_dynamic and name in ("Wan", "Cosmos3OmniModular")
    assert compare_call(f"{name}Pipeline", solver, CHANGED, tmp_path) != has_no_mu


def test_every_pipeline_that_names_flow_euler_has_a_row():
    found = set()
    for name in (name for name in dir(diffusers) if name.endswith("Pipeline")):
        cls = getattr(diffusers, name)
        if blocks := getattr(cls, "__dict__", {}).get("default_blocks_name"):
            hints = [each.type_hint for each in getattr(diffusers, blocks)().expected_components]
        else:
            hints = [each.annotation for each in inspect.signature(cls).parameters.values()]
        if "FlowMatchEuler" in str(hints):
            found.add(name)
    assert len(found) > 130
    assert found - {*PIPELINES, *CALLED_WITH_LEVELS} == set()


def test_every_pipeline_of_minimax_is_known():
    users = {
        name
        for name in dir(diffusers)
        if name.endswith("ModularPipeline")
        and (blocks := vars(getattr(diffusers, name)).get("default_blocks_name"))
        and "MiniMaxH3Scheduler" in str(getattr(diffusers, blocks)().expected_components)
    }
    assert users - {*CALLED_WITH_LEVELS} == {"MiniMaxH3ModularPipeline"}
