"""Finding the pipeline, and the levels that it runs. This needs neither torch nor diffusers."""

import json
import sys

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError
from schedreg.diffusers import from_config
from tests.support import DATA

RUNS = [json.loads(line) for line in (DATA / "pipelines.jsonl").read_text().splitlines()]
FLOW = {"_class_name": "FlowMatchEulerDiscreteScheduler", "shift": 3.0}
DYNAMIC = FLOW | {"use_dynamic_shifting": True}
DDIM = {"_class_name": "DDIMScheduler"}
CONFIG, INDEX = "scheduler/scheduler_config.json", "model_index.json"


@pytest.fixture
def model(tmp_path):
    def write_model(config, pipeline, **settings):
        (tmp_path / "model" / "scheduler").mkdir(parents=True, exist_ok=True)
        (tmp_path / "model" / CONFIG).write_text(json.dumps(config))
        index = {"_class_name": pipeline, "scheduler": ["diffusers", config["_class_name"]]}
        (tmp_path / "model" / INDEX).write_text(json.dumps(index | settings))
        return tmp_path / "model"

    return write_model


def last_level(*arguments, **options):
    return from_config(*arguments, **options)["sample"][-2]


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run["family"])
def test_recorded_runs(run, model, cli):
    folder = model(run["scheduler_config"], run["pipeline"])
    printed = cli("import", folder, "--steps", run["steps"], "--seq-len", run["seq_len"])
    sample = schedreg.loads(printed.out)["sample"]
    if sample.has_timesteps:
        assert sample.timesteps.tolist() == run["timesteps"]
    if run["sigmas"]:
        sigmas = np.array(run["sigmas"][:-1])
        levels = 1 - sigmas if run["scheduler_config"].get("invert_sigmas") else sigmas
        np.testing.assert_allclose(sample[:-1], levels, rtol=1e-5, atol=2e-7)
    assert run["sigmas"] or sample.has_timesteps


def test_a_flow_config_alone_is_refused_with_the_choices(cli, write):
    path = write(json.dumps(FLOW), "z-image.json")
    status, _, error = cli("import", path, "--steps", 8, "--seq-len", 4096)
    assert status == 2
    assert all(word in error for word in ("z-image.json", "--pipeline", "ZImagePipeline", "none"))
    assert last_level(path, 8, pipeline="ZImagePipeline") == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ZimagePipeline", "did you mean ZImagePipeline"),
        ("LTX2DFRPipeline", "sigmas that it is called with"),
        ("WanPipeline", "use_dynamic_shifting: WanPipeline gives its scheduler no mu"),
        ("HiDreamImagePipeline", "max_seq"),
        ("Krea2Pipeline", "is_distilled; import the model's folder"),
        ("Cosmos2TextToImagePipeline", "use_karras_sigmas: must be true"),
        (3, "^pipeline: must be the name of a class"),
    ],
)
def test_pipelines_whose_levels_are_not_known(name, message):
    with pytest.raises(ConfigError, match=message):
        from_config(DYNAMIC, 8, 4096, pipeline=name)


@pytest.mark.parametrize("pipeline", ["StableDiffusion3Pipeline", "WanPipeline", "none"])
@pytest.mark.parametrize("seq_len", [None, 4096])
def test_an_unused_sequence_length_changes_nothing(pipeline, seq_len):
    assert last_level(FLOW, 20, seq_len, pipeline=pipeline) == pytest.approx(0.0089285714)


@pytest.mark.parametrize("name", ["FluxImg2ImgPipeline", "FluxModularPipeline", "BriaPipeline"])
def test_siblings_run_the_levels_of_flux_dev(name):
    assert last_level(DYNAMIC, 20, 4096, pipeline=name) == pytest.approx(0.14252935)


def test_mochi_gets_a_note():
    imported = from_config(FLOW | {"shift": 1, "invert_sigmas": True}, 20, pipeline="MochiPipeline")
    assert imported["sample"][-2] == pytest.approx(0.183)
    assert "1 - level" in " ".join(imported.notes)


@pytest.mark.parametrize("part", ["", INDEX, "scheduler", "scheduler/", CONFIG])
def test_any_part_of_a_model_leads_to_its_pipeline(model, cli, part):
    path = f"{model(FLOW, 'ZImagePipeline')}/{part}"
    assert schedreg.loads(cli("import", path, "--steps", 8).out)["sample"][-2] == pytest.approx(0.3)
    assert last_level(path, 8) == pytest.approx(0.3)
    assert last_level(path, 8, pipeline="none") == pytest.approx(0.0089285714)


@pytest.mark.parametrize("path", [".", "scheduler_config.json", "../model_index.json"])
def test_from_inside_the_scheduler_folder(model, monkeypatch, path):
    monkeypatch.chdir(model(FLOW, "ZImagePipeline") / "scheduler")
    assert last_level(path, 8) == pytest.approx(0.3)


def test_a_file_that_only_lies_near_a_model_is_not_part_of_it(model):
    folder = model(FLOW, "ZImagePipeline")
    (folder / "other.json").write_text(json.dumps(FLOW))
    (folder / "scheduler").rename(folder / "audio_scheduler")
    for path in ("other.json", "audio_scheduler"):
        with pytest.raises(ConfigError, match="its pipeline does"):
            from_config(folder / path, 8)
    with pytest.raises(ConfigError, match="has no scheduler/scheduler_config.json"):
        from_config(folder, 8)


def test_an_unknown_pipeline_matters_only_for_flow_matching(model):
    assert from_config(model(DDIM, "MyPipeline"), 4)["sample"].timesteps[0] == 750
    with pytest.raises(ConfigError, match="pipeline 'MyPipeline'; if it acts like another"):
        from_config(model(FLOW, "MyPipeline"), 4)


@pytest.mark.parametrize(
    ("name", "settings", "mu"),
    [
        ("Krea2Pipeline", {}, 0.5),
        ("Krea2Pipeline", {"is_distilled": True}, 1.15),
        ("Krea2ModularPipeline", {"_blocks_class_name": "Krea2TurboAutoBlocks"}, 1.15),
    ],
)
def test_a_pipelines_own_settings_are_read(model, name, settings, mu):
    level = last_level(model(DYNAMIC, name, **settings), 2, 256)
    assert level == pytest.approx(1 / (1 + np.exp(-mu)))


def test_a_pipelines_own_list_fixes_the_step_count(model):
    folder = model(FLOW | {"shift": 1}, "QwenImage21Pipeline", sample_sigmas=[1, 0.8, 0.3])
    assert from_config(folder, 3)["sample"] == [1, 0.8, 0.3, 0]
    with pytest.raises(ConfigError, match="ask for 3 steps"):
        from_config(folder, 4)


def test_the_output_cannot_replace_a_file_that_was_read(model, cli):
    folder = model(FLOW, "ZImagePipeline")
    before = (folder / INDEX).read_bytes()
    assert cli("import", folder, "--steps", 8, "-o", folder / INDEX).status == 2
    assert (folder / INDEX).read_bytes() == before


def test_a_pipeline_object_and_its_subclasses():
    scheduler = type(FLOW["_class_name"], (), {"config": {"shift": 3.0}})()
    base = type("ZImagePipeline", (), {"scheduler": scheduler, "config": {}, "__call__": print})
    for cls in (base, type("Mine", (base,), {})):
        assert last_level(cls(), 8) == pytest.approx(0.3)
    with pytest.raises(ConfigError, match="pipeline 'Mine'"):
        from_config(type("Mine", (base,), {"__call__": print})(), 8)


@pytest.mark.parametrize("location", ["hf://model", "hf://org/model@", "hf://org/model/file"])
def test_a_bad_address_on_the_hub(location):
    with pytest.raises(ConfigError, match=f"^{location}: write it as hf://ORG/MODEL"):
        from_config(location, 4)


def test_without_the_hubs_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ConfigError, match="pip install huggingface_hub"):
        from_config("hf://org/model", 4)
