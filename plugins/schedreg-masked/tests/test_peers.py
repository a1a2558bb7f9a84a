"""Against numbers from other projects' own code. Each case's `source` says whose."""

import json
from pathlib import Path

import numpy as np
import pytest
import schedreg_masked

import schedreg

LINES = Path(__file__).with_name("reference.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]
PRESETS = [path.stem for path in sorted(schedreg_masked.schedreg_presets().glob("*.yaml"))]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_numbers_are_the_peers(case):
    config, call = case["config"], case["call"]
    if call["ask"] == "counts":
        found = {"counts": schedreg.build(config, length=call["length"]).columns["unmask_counts"]}
    elif call["ask"] == "at":
        batch = schedreg.build(config).at(call["u"])
        found = {"values": batch.values, "weights": batch.weights}
    else:
        found = {"values": schedreg.build(config).values}
    for name, expected in case["expected"].items():
        np.testing.assert_allclose(found[name], expected, case["rtol"], err_msg=name)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_has_a_case_with_its_own_defaults(name):
    (case,) = (case for case in CASES if case["config"] == {"use": name})
    preset = schedreg.build(name)
    assert preset == schedreg.build(case["config"])
    if case["call"]["ask"] == "counts":
        assert preset.columns["unmask_counts"].tolist() == case["expected"]["counts"]


def test_mar_rounds_as_float64_does():
    (case,) = (case for case in CASES if case["id"] == "mar-256-in-12")
    counts = schedreg.build("mar", steps=12).columns["unmask_counts"]
    assert counts.tolist() == case["expected"]["counts"]


def test_the_presets_of_antithetic_trainers_are_stratified():
    draws = {name: schedreg.build(name).config.get("draw") for name in PRESETS}
    assert len(draws) == 10
    assert {name for name in draws if draws[name] == "stratified"} == {"train-md4", "train-mdlm"}
