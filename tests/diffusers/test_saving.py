"""A schedule stays with its scheduler through copies, configs, subclasses and saved folders."""

import copy
import json
import pickle

import pytest

import schedreg.diffusers
from schedreg import ConfigError, build
from schedreg.diffusers import apply, from_config, restore
from tests.support import DATA, SD

torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")
tiny = pytest.importorskip("tests.diffusers.tiny")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

KARRAS = build(type="karras", steps=6, rho=4, model=SD)


def runs(scheduler, schedule=KARRAS):
    scheduler.set_timesteps(schedule.steps)
    return scheduler.sigmas.equal(schedule.to_torch())


@pytest.fixture
def applied():
    return apply(tiny.scheduler("EulerDiscrete"), KARRAS)


def test_the_result_is_of_one_subclass_that_keeps_the_name(applied):
    cls = type(applied)
    assert cls is schedreg.diffusers.EulerDiscreteScheduler is pickle.loads(pickle.dumps(cls))
    assert cls is type(apply(applied, KARRAS)) is not diffusers.EulerDiscreteScheduler
    assert isinstance(applied, diffusers.EulerDiscreteScheduler)


@pytest.mark.parametrize("name", ["EulerDiscrete", "DDIM", "FlowMatchEulerDiscrete"])
def test_without_a_schedule_the_subclass_acts_as_its_base(name):
    ours, native = (getattr(home, f"{name}Scheduler")() for home in (schedreg.diffusers, diffusers))
    for each in (ours, native):
        each.set_timesteps(5)
    assert ours.timesteps.equal(native.timesteps)
    x, t = tiny.noise(1, 3), native.timesteps[1]
    assert ours.step(x, t, x).prev_sample.equal(native.step(x, t, x).prev_sample)


def test_its_class_loads_the_schedule_and_any_keyword(applied, tmp_path):
    applied.save_pretrained(tmp_path)
    cls, options = type(applied), {"prediction_type": "v_prediction"}
    again, unused = cls.from_config(applied.config, return_unused_kwargs=True, other=1, **options)
    assert unused["other"] == 1
    for each in (again, cls.from_pretrained(tmp_path, **options)):
        assert runs(each)
        assert each.config.prediction_type == "v_prediction"


def test_a_shallow_copy_runs_by_itself(applied):
    twin = copy.copy(applied)
    assert tiny.sample(twin, 6).equal(tiny.sample(twin, 6))
    assert (twin.step_index, applied.step_index) == (6, None)


def test_a_swapped_class_is_imported_with_the_levels_that_it_runs(applied, tmp_path):
    swapped = diffusers.DPMSolverMultistepScheduler.from_config(applied.config)
    swapped.save_pretrained(tmp_path)
    swapped.set_timesteps(6)
    for source in (swapped, swapped.config, tmp_path / "scheduler_config.json"):
        imported = from_config(source, 6)
        assert imported["sample"].timesteps.tolist() == swapped.timesteps.tolist()
        assert "restore" in imported.notes[-1]
    assert runs(restore(swapped))
    assert from_config(applied.config)["sample"] == KARRAS


def test_a_pipeline_that_replaces_its_scheduler_is_imported_so_and_can_be_restored(tmp_path):
    ddim = apply(tiny.scheduler("DDIM"), KARRAS)
    pipe = tiny.unconditional(ddim, "DDIM")
    pipe.save_pretrained(tmp_path)
    assert from_config(tmp_path, 6)["sample"].timesteps.tolist() == list(range(831, 0, -166))
    assert restore(pipe).scheduler.timesteps.equal(ddim.timesteps)


class Mine(diffusers.EulerDiscreteScheduler):
    def greet(self):
        return "hello"


class WithSetting(diffusers.DPMSolverMultistepScheduler):
    @diffusers.configuration_utils.register_to_config
    def __init__(self, gain=1.0, **settings):
        super().__init__(**settings)


def test_a_users_subclass_stays_one(tmp_path):
    mine = Mine(**tiny.BETAS)
    assert from_config(mine, 4)["sample"].timesteps.tolist() == [999, 666, 333, 0]
    applied = apply(mine, KARRAS)
    tiny.unconditional(applied).save_pretrained(tmp_path)
    loaded = diffusers.DDPMPipeline.from_pretrained(tmp_path).scheduler
    for each in (applied, pickle.loads(pickle.dumps(applied)), loaded):
        assert (isinstance(each, Mine), each.greet(), runs(each)) == (True, "hello", True)
    assert from_config(tmp_path, scheduler="EulerDiscreteScheduler")["sample"] == KARRAS


def test_a_subclass_keeps_its_own_settings_and_its_bases():
    applied = apply(WithSetting(gain=2.0, **tiny.BETAS), KARRAS)
    assert (applied.config.gain, applied.config.beta_end, runs(applied)) == (2.0, 0.012, True)


def test_an_unknown_name_is_no_attribute():
    assert not hasattr(schedreg.diffusers, "Yours")
    with pytest.raises(ConfigError, match="'object' is not supported"):
        apply(object(), KARRAS)


def test_a_pipeline_saved_by_the_first_release_loads():
    folder = DATA / "pipeline-0.1.0"
    expected = build(type="karras", steps=4, rho=4, model={"type": "linear", "steps": 1000})
    pipe = diffusers.DiffusionPipeline.from_pretrained(folder)
    pipe.set_progress_bar_config(disable=True)
    with tiny.timesteps_told(pipe.unet) as told:
        pipe(num_inference_steps=4, output_type="np")
    assert told == expected.timesteps.round().tolist()
    assert runs(pipe.scheduler, expected)
    assert from_config(folder)["sample"] == expected


def test_a_pipeline_saved_by_the_second_release_loads():
    pipe = diffusers.DiffusionPipeline.from_pretrained(DATA / "saved-0.2.0" / "pipeline")
    pipe.set_progress_bar_config(disable=True)
    with tiny.timesteps_told(pipe.unet) as told:
        pipe(num_inference_steps=4, output_type="np")
    assert told == pytest.approx([572.35, 363.315, 189.226, 52.922])
    levels = [9.247458, 2.180169, 0.6503518, 0.1869844, 0]
    assert pipe.scheduler.sigmas.tolist() == pytest.approx(levels)


@pytest.mark.parametrize("name", ["DDIM", "DPMSolverMultistep", "FlowMatchEulerDiscrete"])
def test_schedulers_pickled_by_the_second_release_run_their_levels(name):
    pickled = (DATA / "saved-0.2.0" / "schedulers.pickle").read_bytes()
    old = pickle.loads(pickled)[f"{name}Scheduler"]
    source = "flux-dev" if "Flow" in name else {"type": "karras", "model": {"use": "ddpm"}}
    new = apply(getattr(diffusers, f"{name}Scheduler")(), build(source, steps=4))
    ends = []
    for each in (old, pickle.loads(pickle.dumps(old)), new):
        each.set_timesteps(4)
        x = tiny.noise(1, 3)
        for timestep in each.timesteps:
            x = each.step(x.sin(), timestep, x).prev_sample
        ends.append((each.timesteps.tolist(), x.tolist()))
    assert ends[0] == ends[1] == ends[2]


def reloaded(path):
    pipe = diffusers.ModularPipeline.from_pretrained(str(path))
    pipe.load_components(names="scheduler")
    return pipe


def test_a_modular_pipeline_saves_and_loads_the_schedule(applied, tmp_path):
    pipe = diffusers.StableDiffusionXLAutoBlocks().init_pipeline()
    pipe.update_components(scheduler=applied)
    pipe.save_pretrained(str(tmp_path / "first"))
    pipe = reloaded(tmp_path / "first")
    assert runs(pipe.scheduler)
    other = build(KARRAS.config, rho=2)
    apply(pipe, other).save_pretrained(str(tmp_path / "second"))
    assert runs(reloaded(tmp_path / "second").scheduler, other)
    assert from_config(tmp_path / "second")["sample"] == other


def test_a_standard_folder_can_be_loaded_as_modular_and_saved_again(applied, tmp_path):
    applied.save_pretrained(tmp_path / "scheduler")
    entry = ["schedreg.diffusers", "EulerDiscreteScheduler"]
    index = {"_class_name": "StableDiffusionXLPipeline", "scheduler": entry}
    (tmp_path / "model_index.json").write_text(json.dumps(index))
    reloaded(tmp_path).save_pretrained(str(tmp_path / "again"))
    assert runs(reloaded(tmp_path / "again").scheduler)
