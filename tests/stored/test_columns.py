"""Columns and traits in locks, results and comparisons, and in what 0.2.0 saved."""

import json
import pickle
import shutil

import numpy as np
import pytest

from schedreg import ConfigError, build, diff, load
from tests.support import DATA, released_objects

SAVED = DATA / "saved-0.2.0"
WEIGHTED = {
    "type": "explicit_flow",
    "values": [1, 0.5],
    "step_weights": [[1, -0.5], [1, -0.75, 0.25]],
}


@pytest.mark.parametrize("file", ["out.json", "out.npz", "out.csv", "exp.lock.json"])
def test_the_timestep_map_is_kept_by_every_format_and_by_use(cli, write, file):
    path = write('use: "dit:respaced"')
    assert cli(*(["lock", path] if "lock" in file else ["build", path, "-o", file])).status == 0
    for source in (file, write(f"use: {file}", "heir.yaml")):
        assert build(source).timestep_map[:4].tolist() == [0, 4, 8, 12]


def test_text_says_what_it_leaves_out(cli):
    assert "timestep_map" in cli("build", "dit:respaced").err
    assert cli("build", "dit:train").err == cli("build", "sd15:karras").err == ""


@pytest.mark.parametrize("key", ["model", "table"])
def test_respaced_betas_are_no_table_of_timesteps(key):
    config = {"model": {"type": "karras", "steps": 3}, "table": {"type": "train_uniform"}}[key]
    with pytest.raises(ConfigError, match=f"{key}: is respaced"):
        build(config, **{key: "dit:respaced"})
    assert build(config, **{key: "dit:train"}).steps


def histogram(*middle):
    return {"type": "train_histogram", "weights": [1] * 48 + list(middle) + [1] * 48}


EDM_TARGET = {"type": "train_log_normal", "target": "edm"}


@pytest.mark.parametrize(
    ("locked", "edited"),
    [
        ({"use": "dit:respaced"}, {"type": "explicit_betas", "values": build("dit:respaced")[:]}),
        (histogram(1, 1, 1, 1), histogram(2, 0, 0, 2)),
        (EDM_TARGET, EDM_TARGET | {"sigma_data": 1}),
        (WEIGHTED, WEIGHTED | {"step_weights": None}),
        (WEIGHTED, WEIGHTED | {"step_weights": [[1, -0.5], [1, -0.75, 0.26]]}),
    ],
    ids=["map", "histogram", "sigma_data", "no weights", "a weight"],
)
def test_a_change_beyond_the_values_is_drift(cli, write, locked, edited):
    assert cli("lock", path := write(json.dumps(locked))).status == cli("check", path).status == 0
    write(json.dumps(edited))
    assert cli("check", path).status == cli("diff", path, "exp.lock.json").status == 1
    assert build(locked).fingerprint != build(edited).fingerprint


@pytest.mark.parametrize(
    ("config", "version"),
    [("use: flux-dev", 1), ("use: train-edm", 2), ('use: "dit:respaced"', 3), (str(WEIGHTED), 3)],
)
def test_a_lock_has_the_oldest_format_that_can_hold_it(cli, write, config, version):
    cli("lock", path := write(config))
    assert json.loads(path.with_name("exp.lock.json").read_text())["lock_version"] == version


def test_bare_numbers_are_not_compared_with_a_training_schedule():
    levels = build("train-diffusers-sd").tolist()
    with pytest.raises(ConfigError, match="--view values"):
        diff(levels, "train-diffusers-sd")
    assert diff(levels, "train-diffusers-sd", view="values").same


@pytest.mark.parametrize("change", [{"target": "v"}, {"draw": "stratified"}])
def test_a_changed_trait_is_one_line(change):
    report = str(diff("train-sit", build("train-sit", **change))).splitlines()
    assert [line.split(":")[0].strip() for line in report[1:]] == list(change)


def test_step_weights_are_padded_and_seen():
    schedule = build(WEIGHTED, decimals=1)
    assert schedule.columns["step_weights"].tolist() == [[1, -0.5, 0], [1, -0.75, 0.25]]
    padded = build(WEIGHTED, step_weights=[[1, -0.5, 0, 0], [1, -0.75, 0.25, 0]])
    assert len({schedule, padded, pickle.loads(pickle.dumps(schedule))}) == 1
    assert len({schedule, build(WEIGHTED, step_weights=None)}) == 2


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2, 3], [1]], r"step_weights\.0: has 3 weights"),
        ([[1, float("nan")], [1]], r"step_weights\.0\.1: expected a finite number"),
        ([[1], [1], [1]], "step_weights: lists 3"),
    ],
)
def test_bad_step_weights(rows, message):
    with pytest.raises(ConfigError, match=message):
        build(WEIGHTED, step_weights=rows)


def test_levels_are_never_parted_from_their_weights(cli, write):
    schedule = build(WEIGHTED)
    for attempt in (
        schedule.to_torch,
        lambda: schedule.split(0.7),
        lambda: build(schedule, then=[{"type": "shift", "factor": 2}]),
    ):
        with pytest.raises(ConfigError, match="step_weights=null"):
            attempt()
    assert "step_weights=null" in cli("build", path := write(str(WEIGHTED))).err
    assert cli("build", path, "step_weights=null").out == "[1.0, 0.5, 0.0]\n"


def test_what_release_0_2_0_saved_opens_whole(cli, tmp_path):
    today = load(SAVED / "exp.yaml")
    objects = released_objects()
    stored = [load(SAVED / file) for file in ("exp.lock.json", "out.json")]
    for schedules in (*stored, *(objects[key] for key in ("schedules", "experiment", "lock"))):
        assert list(schedules) == list(today)
        for name, schedule in schedules.items():
            assert schedule.columns.keys() == today[name].columns.keys()
            assert diff(schedule, today[name], rtol=1e-6).same, name
    for name, schedule in load(SAVED / "out.npz").items():
        np.testing.assert_allclose(schedule, today[name], 1e-9)
    configs = objects["configs"]
    assert all(build(each) for each in (configs.values() if isinstance(configs, dict) else configs))
    assert str(objects["comparison"])
    for file in ("exp.yaml", "exp.lock.json"):
        shutil.copy(SAVED / file, tmp_path)
    assert cli("check", "--locked", "exp.yaml").out == "exp.yaml: ok, 8 schedules, as locked\n"


def test_an_older_lock_sees_a_column_that_an_edit_adds(cli, write):
    listed = {"type": "explicit_betas", "values": build("dit:respaced")[:]}
    cli("lock", path := write(json.dumps(listed)))
    write('use: "dit:respaced"')
    assert "timestep_map: only the second" in cli("check", path).out


def test_equal_step_weights_have_one_fingerprint():
    signed = [build(WEIGHTED, step_weights=[[1, -0.5], [1, zero, -0.5]]) for zero in (0.0, -0.0)]
    assert signed[0].fingerprint == signed[1].fingerprint
