"""Finding diffusers' settings in a larger file."""

import json

import pytest

import schedreg
from schedreg import ConfigError
from schedreg._importers.detection import import_document
from schedreg._importers.toolkit import Request
from schedreg._text.document import Document
from tests.support import ROOT

WORKSPACE = """
_target_: robots.Workspace
horizon: ${task.horizon}
checkpoint:
policy:
  _target_: robots.Policy
  num_train_timesteps: 7
  prediction_type: sample
  noise_scheduler: &noise
    _target_: diffusers.schedulers.scheduling_ddim.DDIMScheduler
    num_train_timesteps: 100
    beta_schedule: squaredcos_cap_v2
    trained_betas:
    clip_sample: True
evaluation: {scheduler: *noise}
training:
  lr_scheduler: {_target_: diffusers.optimization.get_scheduler, name: cosine}
  other: {_target_: torch.optim.lr_scheduler.LRScheduler, gamma: 0.5}
"""
BARE = """
rate: 1.e-4
rate: twice
noise_kwargs:
  num_train_timesteps: 1000
  beta_start: 0.00085
  beta_end: 0.012
  beta_schedule: "linear"
  steps_offset: 1
  horizon: !custom 16
"""
FLOW = "FlowMatchEulerDiscreteScheduler"


def found(text, **options):
    return import_document(Document(text.encode(), "their.yaml"), Request(**options))


def timesteps(imported):
    return imported.experiment()["sample"].timesteps.tolist()


@pytest.mark.parametrize("key", [None, "policy", "policy.noise_scheduler"])
def test_the_one_block_is_found_at_any_depth(key):
    imported = found(WORKSPACE, steps=4, key=key)
    assert imported.schedules["train"] == {"type": "cosine", "steps": 100}
    assert timesteps(imported) == [75, 50, 25, 0]


def test_two_blocks_are_listed_for_key(cli, write):
    path = write(WORKSPACE + "stages: [{_target_: diffusers.EulerDiscreteScheduler}]")
    status, _, error = cli("import", path, "--steps", 4)
    assert (status, "--key: policy.noise_scheduler, stages.0" in error) == (2, True)
    printed = cli("import", path, "--steps", 4, "--key", "stages.0").out
    assert schedreg.loads(printed)["sample"].timesteps.tolist() == [999, 666, 333, 0]


@pytest.mark.parametrize("key", [None, "noise_kwargs"])
def test_a_block_without_a_class_needs_one_named(key):
    with pytest.raises(ConfigError, match="their.yaml:4:1: noise_kwargs: .*--scheduler"):
        found(BARE, steps=4, key=key)
    imported = found(BARE, steps=4, key=key, scheduler="DDIMScheduler")
    assert timesteps(imported) == [751, 501, 251, 1]
    assert imported.experiment()["train"][::999] == [0.00085, 0.012]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("noise_scheduler_kwargs: {shift: 3}\ndata: {shift: 9}", None),
        ("flow: {shift: 3}", "flow"),
        ("flow: {shift: 3, num_train_timesteps: 1000, weighting: none}", None),
    ],
)
def test_a_flow_block_without_a_class(text, key):
    imported = found(text, steps=4, key=key, scheduler=FLOW, pipeline="ZImagePipeline")
    assert imported.experiment()["sample"] == pytest.approx([1, 0.9, 0.75, 0.5, 0])


@pytest.mark.parametrize(
    "text",
    [
        "type: diffusion\nnoise_scheduler_type: DDIM\nnum_train_timesteps: 100\nhorizon: 16",
        "noise: {target: diffusers.DDIMScheduler, params: {num_train_timesteps: 100}}",
    ],
    ids=["lerobot", "target and params"],
)
def test_other_ways_to_name_the_class(text):
    assert timesteps(found(text, steps=4)) == [75, 50, 25, 0]


def test_a_flow_config_needs_its_pipeline_and_brings_notes():
    text = json.dumps({"_class_name": FLOW, "shift": 3.0})
    with pytest.raises(ConfigError, match="its pipeline does"):
        found(text, steps=8)
    experiment = found(text, steps=8, pipeline="ZImagePipeline").experiment()
    assert experiment["sample"][-2] == pytest.approx(0.3)
    assert "ZImagePipeline" in experiment.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "{type: linear, steps: 10, beta_start: 0.001, beta_end: 0.02}",
        "{type: linear, num_train_timesteps: 10, beta_start: 0.001}",
        "schedules: {a: {type: flow_linear, steps: 4, shift: 3}, b: {use: sd15, beta_end: 0.1}}",
        "scheduler: {_target_: torch.optim.lr_scheduler.StepLR, step_size: 1}",
        "[1, 0.5, 0]",
        "a: &a {b: *a}",
        "text",
    ],
)
def test_files_with_no_other_tools_schedule(text):
    assert found(text, steps="not even a count") is None


def test_looking_through_a_document_hides_none_of_its_mistakes():
    document = Document(b"{type: karras, steps: 3, steps: 4}", "ours.yaml")
    assert import_document(document, Request()) is None
    document.read(*document.select(None))
    assert "duplicate key" in str(document.problems[0])


def test_slashes_that_are_no_comment():
    text = '{"_class_name": "DDIMScheduler", "_a": "\\" // b", _b: hf://c/d} # and // this'
    assert found(text).origin == "diffusers' DDIMScheduler"


@pytest.mark.parametrize("trainer", ["kohya", "OneTrainer", "ai-toolkit"])
def test_the_manual_has_rows_for_each_trainer_that_a_refusal_names(trainer):
    page = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    assert any(trainer in line for line in page.splitlines() if line.startswith("|"))


NODE = "a:\n  _target_: diffusers.DDIMScheduler\n"
DDIM = {"scheduler": "DDIMScheduler"}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (NODE + "  beta_end: ${end}", {}, r"3:3: a.beta_end: .*\$\{...\} is not resolved"),
        (NODE + "  beta_end: 0.1\n  beta_end: 0.2", {}, "4:3: a.beta_end: duplicate key"),
        (NODE + "  beta_edn: 0.1", {}, "3:3: a.beta_edn: .*did you mean beta_end"),
        (NODE + "  _args_: [100]", {}, "a._args_: .*write them as keys"),
        (NODE + NODE, {}, "3:1: a: duplicate key"),
        ("a: {_target_: diffusers.DDIMScheduler.from_pretrained}", {}, "that model's folder"),
        ("a: {_target_: mylab.DDIMScheduler}", {}, "no class of diffusers.*--scheduler"),
        (
            "a: {beta_schedule: linear, beta_end: 0.1, n_steps: 50}",
            DDIM,
            "a.n_steps: is no setting",
        ),
        ("{noise_scheduler_type: PNDM, num_train_timesteps: 9}", {}, "must be DDPM or DDIM"),
        ('{"_class_name": "UNet2DModel"}', {}, "'UNet2DModel' is not supported"),
        ("diffusion: {beta_schedule: linear, num_diffusion_timesteps: 9}", DDIM, "DDIM repository"),
        ("model: {target: sgm.models.Engine, params: {}}", {}, "sgm.*docs/other-libraries.md"),
        ("a: {target: sgm.Legacy, params: {linear_start: 0.1}}", {"key": "a.params"}, "sgm"),
        ('# mine\r\n[model]\r\nclip_skip = 2\r\npath = "c:/x"', {}, "is TOML.*docs/training.md"),
        ("min_snr_gamma=5\n", {}, "is TOML"),
        ('// mine\n{"_class_name": "DDIMScheduler"}', {}, ":1: JSON has no comments"),
        ('{"a": "x//y",\n"beta_end": 0.1 // less\n}', {}, ":2: JSON has no comments"),
        ('{"_class_name": "DDIMScheduler", /**/ "beta_end": 0.1}', {}, "JSON has no comments"),
        ('{"output_name": "a", "pretrained_model_name_or_path": "b"}', {}, "rows for kohya"),
        ('{"base_model_name": "a", "training_method": "LORA"}', {}, "rows for OneTrainer"),
        ("config: {process: [{training_folder: a, train: {steps: 9}}]}", {}, "rows for ai-toolkit"),
        ("rate: 1", {}, "holds no scheduler that schedreg can import"),
        (NODE, {"seq_len": -1}, "^seq_len: must be a whole number"),
    ],
)
def test_refusals_give_the_place_and_the_fix(read, text, options, message):
    with pytest.raises(ConfigError, match=message):
        read(text, steps=4, **options)
