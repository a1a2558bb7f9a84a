"""Other tools' files as the sources of commands."""

import json

import pytest

FLOW = '{"_class_name": "FlowMatchEulerDiscreteScheduler", "shift": 3.0}'
HYDRA = """
policy:
  noise_scheduler: {_target_: diffusers.DDIMScheduler, num_train_timesteps: 3, beta_end: 0.0003}
teacher:
  noise_scheduler: {_target_: diffusers.DDPMScheduler}
"""


@pytest.mark.parametrize("command", [["build"], ["plot"], ["diff", "z-image-turbo", "steps=4"]])
def test_a_flow_config_needs_its_pipeline(cli, write, command):
    source = [write(FLOW, "flow.json"), "steps=4"]
    refused = cli(*command, *source)
    assert refused.status == 2
    assert "give pipeline" in refused.err
    result = cli(*command, *source, "pipeline=ZImagePipeline")
    assert (result.status, result.err) == (0, "note: `sample` is what ZImagePipeline runs.\n")


def test_the_pipeline_picks_the_levels(cli, write):
    result = cli("build", write(FLOW, "flow.json"), "steps=4", "pipeline=ZImagePipeline")
    assert json.loads(result.out) == [3 * s / (1 + 2 * s) for s in (1, 0.75, 0.5, 0.25, 0)]


def test_a_key_picks_a_hydra_node(cli, write):
    source = [write(HYDRA), "--key", "policy.noise_scheduler"]
    assert json.loads(cli("build", *source).out) == [0.0001, 0.0002, 0.0003]
    assert cli("diff", "linear", "steps=3", "beta_end=0.0003", *source).status == 0
    assert cli("diff", "linear", "steps=3", *source).status == 1
