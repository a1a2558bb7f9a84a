"""What a rewrite of the resolver could lose unnoticed. These use the public API alone."""

import numpy as np
import pytest

from schedreg import ConfigError, Registry, build, load
from tests.support import python


@pytest.mark.parametrize("key", ["use", "model"])
def test_a_nested_path_starts_at_the_folder_of_its_own_file(write, tmp_path, monkeypatch, key):
    (tmp_path / "lab").mkdir()
    monkeypatch.chdir(tmp_path)
    write("{type: linear, steps: 10}", "lab/base.yaml")
    write("{type: linear, steps: 20}", "base.yaml")  # beside the first file, and not meant
    middle = {"use": "use: ./base.yaml", "model": "{type: karras, steps: 3, model: ./base.yaml}"}
    write(middle[key], "lab/middle.yaml")
    config = build(write("use: ./lab/middle.yaml")).config
    assert config.get("model", config)["steps"] == 10


@pytest.mark.parametrize(
    "own_keys",
    [
        "model.steps: 500",
        "model.steps: 500, model: {type: linear, steps: 100}",
        "model: {type: linear, steps: 100}, model.steps: 500",
    ],
)
def test_overriding_a_whole_key_drops_an_earlier_dotted_key_beside_use(write, own_keys):
    write("{type: karras, steps: 3, model: {type: linear, steps: 100}}", "base.yaml")
    path = write(f"{{use: ./base.yaml, {own_keys}}}")
    model = {"type": "scaled_linear", "steps": 50}
    assert build(path, model=model) == build(type="karras", steps=3, model=model)
    assert build(path, model=None) == build(type="karras", steps=3)


STORE_SQUARED = """
import schedreg, schedreg.cli

schedreg.register(kind="training", name="guards.squared")(lambda u: u**2)
assert schedreg.cli.main(["lock", "exp.yaml"]) == 0
assert schedreg.cli.main(["build", "exp.yaml", "-o", "out.json"]) == 0
assert schedreg.cli.main(["build", "exp.yaml", "-o", "out.npz"]) == 0
"""


def test_a_stored_training_schedule_draws_with_the_registry_that_read_it(write, tmp_path):
    write("type: guards.squared")
    made = python("-c", STORE_SQUARED, cwd=tmp_path)  # keeps the type out of our default registry
    assert made.status == 0, made.err

    registry = Registry()
    registry.register(kind="training", name="guards.squared")(lambda u: u**2)
    for stored in ("exp.lock.json", "out.json", "out.npz"):
        (noise,) = registry.load(tmp_path / stored).values()
        np.testing.assert_allclose(noise.at([0.25, 0.5]).values, [0.0625, 0.25])
        (stranger,) = load(tmp_path / stored).values()
        with pytest.raises(ConfigError, match=r"guards\.squared"):
            stranger.at([0.5])
