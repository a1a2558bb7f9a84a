"""`Training` and `Batch` as users hold them, and in every command."""

import copy
import csv
import io
import json
import pickle
from pathlib import Path
from typing import Literal

import jsonschema
import numpy as np
import pydantic
import pytest
import yaml

import schedreg
from schedreg import ConfigError, PluginError, Registry, build, load
from schedreg.testing import check_plugin
from schedreg.training import TrainLogNormal
from tests import oracle
from tests.support import SD

EXPERIMENT = """\
schedules:
  train: {type: scaled_linear, steps: 1000}
  noise:
    type: train_uniform
    table: train
    target: epsilon
    weighting: {type: min_snr, gamma: 5}
    sweep: {weighting.gamma: [1, 5]}
  edm: {use: train-edm}
"""
EDM = build("train-edm")
ON_BETAS = build(type="train_uniform", table=SD, target="v", weighting={"type": "min_snr"})
ON_FLOW = build("train-diffusers-sd3")


def test_its_numbers():
    u = 1 / (1 + np.exp(-np.linspace(-12, 12, 100)))
    assert (EDM.kind, isinstance(EDM, schedreg.Schedule), len(EDM)) == ("training", True, 100)
    np.testing.assert_allclose([EDM.values, EDM.weights], [EDM.at(u).values, EDM.at(u).weights])
    np.testing.assert_allclose(ON_BETAS.values, oracle.table(SD), 1e-7)
    np.testing.assert_allclose(ON_BETAS.probabilities, 0.001)
    assert repr(EDM).startswith("Training(train_log_normal, levels=sigma")


@pytest.mark.parametrize(
    "change",
    [
        {"draw": "stratified"},
        {"target": "v", "weighting": None},
        {"weighting.scale": 2},
        {"weighting.snr_max": 1e4},
        {"std": 1.2001},
        {"transforms": [{"type": "truncate", "max": 40}]},
    ],
)
def test_any_change_that_a_run_would_feel_shows(cli, write, change):
    changed = build(EDM, **change)
    assert changed != EDM
    assert not schedreg.diff(changed, EDM).same
    cli("lock", write(json.dumps(EDM.config)))
    assert cli("check", write(json.dumps(changed.config))).status == 1


def test_a_batchs_members_agree():
    for noise in (EDM, ON_BETAS):
        batch = noise.draw(50, np.random.default_rng(0))
        np.testing.assert_allclose(batch.alphas_cumprod, 1 / (1 + batch.sigmas**2))
        np.testing.assert_allclose(batch.log_snr, -2 * np.log(batch.values))
    assert batch.timesteps.dtype == np.int64
    np.testing.assert_allclose(batch.sigmas, build(SD).sigmas[batch.timesteps])
    flow = ON_FLOW.at([0.5])
    assert flow.log_snr == pytest.approx(2 * np.log(1 / flow.values - 1))


def test_changing_a_member_changes_nothing_else():
    u = np.array([0.25, 0.5])
    batch = build(type="train_uniform").at(u)
    batch.values[:] = u[:] = 0
    assert batch.values.tolist() == [0.25, 0.5]


def test_shapes_and_types():
    images = np.zeros((4, 3, 8, 8), np.float16)
    batch = ON_BETAS.draw(4, like=images).shaped_like(images)
    assert (batch.weights.shape, batch.weights.dtype) == ((4, 1, 1, 1), np.float32)
    assert (len(batch), batch.timesteps.dtype) == (4, np.int64)
    assert EDM.draw(np.int64(2)).values.dtype == np.float64
    assert EDM.draw(0).weights.shape == (0,)


def test_the_users_own_seeding_holds():
    np.random.seed(3)
    first, second = EDM.draw(5).values, EDM.draw(5).values
    assert (
        first.tolist() == EDM.draw(5, np.random.RandomState(3)).values.tolist() != second.tolist()
    )


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: EDM.draw(4, 0), "same batch on every step"),
        (lambda: EDM.draw(4, "rng"), "NumPy or torch generator"),
        (lambda: EDM.draw((4, 1.0)), "whole number"),
        (lambda: EDM.draw((4, -1)), "whole number"),
        (lambda: EDM.draw((4, True)), "whole number"),
        (lambda: EDM.draw("4"), "whole number"),
        (lambda: EDM.draw(10**30), "at most 1,000,000,000"),
        (lambda: EDM.draw((0, 10**30)), "at most 1,000,000,000"),
        (lambda: EDM.draw(np.zeros((4, 3))), r"draw\(len\(x\), like=x\)"),
        (lambda: EDM.draw(4, np.zeros((4, 3))), r"draw\(len\(x\), like=x\)"),
        (lambda: EDM.draw((4, 1)).shaped_like(np.zeros((4, 3))), "cannot line up"),
        (lambda: EDM.draw(4).shaped_like([0] * 4), "tensor or an array"),
        (lambda: EDM.draw(4)[4], r"cannot index a batch of shape \(4,\)"),
        (lambda: EDM.draw(4)[0, 0], "cannot index"),
        (lambda: EDM.draw(4)["values"], "cannot index"),
        (lambda: EDM.draw(4)[::0], "cannot index"),
        (lambda: EDM.draw(-1), "whole number"),
        (lambda: EDM.draw(4, like=[1]), "tensor or an array"),
        (lambda: EDM.draw(4).timesteps, "add `table`"),
        (lambda: EDM.draw(4).shaped_like(np.zeros((3, 4))), "cannot line up"),
        (lambda: ON_FLOW.draw(4).sigmas, "use `values`"),
        (lambda: EDM.at([0.5, 1.5]), "from 0 to 1"),
        (lambda: EDM.at([np.nan]), "from 0 to 1"),
        (lambda: ON_BETAS.weights_at([0.5]), "whole timesteps from 0 to 999"),
        (lambda: ON_BETAS.weights_at([-1]), "whole timesteps"),
        (lambda: ON_FLOW.weights_at([500]), "no flow level"),
        (lambda: build(EDM, steps=10), "steps: unknown key"),
        (lambda: build(EDM, target=None), "target: missing"),
        (lambda: build(EDM, table=SD), "table: needs flow levels"),
        (lambda: build(ON_BETAS, **{"weighting.per_log_snr": True}), "has no density"),
        (lambda: build(ON_BETAS, table=EDM), "table: is a training schedule"),
        (lambda: build(ON_BETAS, table={"use": "train-sit"}), "table: is a training schedule"),
        (lambda: build(type="karras", steps=3, model=ON_BETAS), "model: is a training schedule"),
        (lambda: build(ON_BETAS, transforms=[{"type": "truncate", "max": 800}]), "0.8"),
        (lambda: build(EDM, transforms=[{"type": "truncate", "min": 1e9}]), "almost no draw"),
        (lambda: build(EDM, transforms=[{"type": "denoise", "keep": 1}]), "is training here"),
        (lambda: build("train-kohya-flux-shift", rule="flux2"), "needs a step count"),
        (lambda: build(type="train_mode", scale=1.76), "scale: must be at most"),
        (lambda: build(type="train_histogram", weights=[0, 0]), "are all 0"),
        (
            lambda: build(type="train_cosine_interpolated", shift_noisy=1e-3, shift_clean=1e3),
            "it falls",
        ),
        (lambda: build(type="min_snr"), "is a weighting"),
        (lambda: build(type="train_uniform", snr_gamma=5), "min_snr"),
    ],
)
def test_mistakes(attempt, message):
    with pytest.raises(ConfigError, match=message):
        attempt()


@pytest.mark.parametrize("noise", [EDM, ON_BETAS, ON_FLOW])
def test_pickles_and_copies_draw_the_same(noise):
    for other in (pickle.loads(pickle.dumps(noise)), copy.deepcopy(noise)):
        assert (other, hash(other)) == (noise, hash(noise))
        assert other.at([0.3]).weights == noise.at([0.3]).weights
    batch = noise.draw(3)
    assert pickle.loads(pickle.dumps(batch)).weights.tolist() == batch.weights.tolist()


def test_a_bucket_is_a_rebuild():
    bucket = build(build("train-kohya-flux-shift"), seq_len=256)
    assert bucket.at([0.5]).values == pytest.approx(1 / (1 + np.exp(-0.5)))


def test_it_is_a_field_like_any_schedule():
    class Run(pydantic.BaseModel):
        noise: schedreg.ScheduleConfig

    run = Run(noise=ON_BETAS.config)
    assert build(Run.model_validate_json(run.model_dump_json()).noise) == ON_BETAS


def test_a_lock_draws_only_while_the_formulas_agree(cli, write, monkeypatch):
    path = write(EXPERIMENT)
    assert cli("lock", path).status == cli("check", "--locked", path).status == 0
    assert json.loads(Path("exp.lock.json").read_text())["lock_version"] == 2
    assert load("exp.lock.json") == load(path)
    assert load("exp.lock.json")["noise[weighting.gamma=1]"].weights_at(0) == pytest.approx(
        0.00085 / 0.99915
    )
    quantile = TrainLogNormal.quantile
    monkeypatch.setattr(TrainLogNormal, "quantile", lambda self, u: quantile(self, u) * (1 + 4e-16))
    assert (cli("check", path).status, len(load("exp.lock.json")["edm"].draw(2))) == (0, 2)
    monkeypatch.setattr(TrainLogNormal, "quantile", lambda self, u: quantile(self, u) * 1.0001)
    assert (cli("check", path).status, load("exp.lock.json")["edm"]) == (1, EDM)
    with pytest.raises(ConfigError, match="other numbers today"):
        load("exp.lock.json")["edm"].draw(2)


def test_every_command(cli, write):
    path = write(EXPERIMENT)
    for ending in ("json", "npz"):
        assert cli("build", path, "-o", f"out.{ending}").status == 0
        assert load(f"out.{ending}") == load(path)
    rows = list(csv.DictReader(io.StringIO(cli("build", f"{path}:edm", "--format", "csv").out)))
    assert [float(row["weight"]) for row in rows] == EDM.weights.tolist()
    assert "probability" in cli("build", f"{path}:noise", "--format", "table").out
    assert json.loads(cli("build", "train-edm").out.splitlines()[1]) == EDM.tolist()
    status, out, _ = cli("diff", path, path, "noise.weighting.scale=2", "edm.draw=stratified")
    assert (status, "weights: 1000 of 1000" in out, "draw: independent -> stratified" in out) == (
        1,
        True,
        True,
    )
    assert "product" in cli("plot", f"{path}:noise").out
    assert cli("plot", path, "-o", "all.png").status == 0
    assert "min_snr" in cli("list").out.partition("WEIGHTING")[2]
    assert "a weighting" in cli("describe", "min_snr").out
    assert "a training schedule" in cli("describe", "train_mode").out
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema").out))
    assert validator.is_valid(yaml.safe_load(EXPERIMENT))
    assert not validator.is_valid(yaml.safe_load(EXPERIMENT.replace("gamma: 5", "gama: 5")))


def test_the_plot_shows_density_weight_and_product():
    density, weight, product = schedreg.plot(EDM).lines
    log_snr = density.get_xdata()
    bell = np.exp(-0.5 * ((log_snr - 2.4) / 2.4) ** 2) / (2.4 * np.sqrt(2 * np.pi))
    np.testing.assert_allclose(density.get_ydata()[1:-1], bell[1:-1], 0.02)
    np.testing.assert_allclose(weight.get_ydata(), 1 + 4 * np.exp(-log_snr))
    np.testing.assert_allclose(product.get_ydata(), density.get_ydata() * weight.get_ydata())


class Squared(schedreg.TrainingConfig):
    type: Literal["lab.squared"] = "lab.squared"

    def quantile(self, u):
        return u**2


class Flat(schedreg.WeightingConfig):
    type: Literal["lab.flat"] = "lab.flat"

    def weight(self, snr, target):
        return 2.0


def test_plugins_add_both(cli):
    registry = Registry()
    registry.register(Squared), registry.register(Flat)
    registry.register(lambda u, power=3: u**power, kind="training", name="lab.power")
    noise = registry.build(
        type="lab.squared", levels="sigma", target="v", weighting={"type": "lab.flat"}
    )
    assert (noise.at([0.5]).values, noise.weights_at(1)) == (pytest.approx(1 / 3), 1)
    assert registry.build(type="lab.power").at([0.5]).values == 0.125
    assert check_plugin(Squared) is check_plugin(Flat) is None


class Falls(Squared):
    def quantile(self, u):
        return 1 - u


class ReturnsSigmas(Squared):
    def quantile(self, u):
        return 80 * u


class Normalises(Flat):
    def weight(self, snr, target):
        return snr / snr.mean()


class Negative(Flat):
    def weight(self, snr, target):
        return -snr


@pytest.mark.parametrize(
    ("cls", "message"),
    [
        (Falls, "it falls"),
        (ReturnsSigmas, "as a flow level"),
        (Normalises, "rest of its batch"),
        (Negative, "negative weight"),
    ],
)
def test_check_plugin_catches_faults(cls, message):
    with pytest.raises(PluginError, match=message):
        check_plugin(cls)
