import json

import pytest
from hydra.utils import instantiate
from omegaconf import OmegaConf

from schedreg import ConfigError, build
from tests import oracle
from tests.support import SD, python

TEXT = """
n: 1e1
train: {type: scaled_linear, steps: 1000}
schedule:
  _target_: schedreg.build
  type: karras
  steps: ${n}
  model: ${train}
  transforms: [{type: shift, factor: 0.5}]
"""


def test_instantiate_and_containers_resolve_interpolations():
    config = OmegaConf.create(TEXT)
    expected = build(
        type="karras", steps=10, model=SD, transforms=[{"type": "shift", "factor": 0.5}]
    )
    assert instantiate(config.schedule) == build(config.schedule) == expected
    assert build(config.schedule, steps=3).steps == 3
    assert build(type="explicit_flow", values=OmegaConf.create([1, 0.5])) == [1, 0.5, 0]


@pytest.mark.parametrize("value", ["???", "${nothing}"])
def test_a_value_that_omegaconf_lacks_names_its_key(value):
    config = OmegaConf.create(
        {"type": "karras", "steps": 3, "model": {"type": "linear", "steps": value}}
    )
    with pytest.raises(ConfigError, match="^model.steps: has no value"):
        build(config)


APP = """
import json, os
from typing import Literal
import hydra, schedreg

class Halving(schedreg.SigmaConfig):
    type: Literal["halving"] = "halving"
    def compute(self):
        return [8 / 2**i for i in range(self.steps)]

TYPED, BUILT, HOME = Halving(steps=2), schedreg.build(Halving(steps=3)), os.getpid()

@hydra.main(config_path=".", config_name="config", version_base=None)
def main(config):
    schedule = hydra.utils.instantiate(config.schedule)
    result = [os.getpid() != HOME, schedule[:], schedreg.build(TYPED)[:], BUILT[:]]
    with open(f"rho{config.schedule.rho}.json", "w") as stream:
        json.dump(result, stream)
    return schedule

if __name__ == "__main__":
    main()
"""


def test_a_multirun_on_parallel_workers(write, tmp_path):
    write("schedule: {_target_: schedreg.build, type: karras, steps: 5, rho: 7}", "config.yaml")
    sweep = ["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "schedule.rho=3,7"]
    result = python(write(APP, "app.py"), *sweep, cwd=tmp_path)
    assert result.status == 0, result.err
    for rho in (3, 7):
        karras = oracle.schedule({"type": "karras", "steps": 5, "rho": rho}, 4)
        found = json.loads((tmp_path / f"rho{rho}.json").read_text())
        assert found == [True, karras, [8, 4, 0], [8, 4, 2, 0]]
