"""Each preset against its source, and against the numbers that it was released with."""

import json

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError
from tests.support import CONFIGS, DATA, assert_call_matches, python

CASES = [json.loads(line) for line in (DATA / "presets.jsonl").read_text().splitlines()]
PRESETS = schedreg.presets()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["source"])
def test_a_preset_gives_its_sources_numbers(case):
    schedule = schedreg.build(case["source"], **case.get("overrides", {}))
    if "call" in case:
        assert_call_matches(schedule, case)
    else:
        view = getattr(schedule, case["view"])
        assert len(view) == case["length"]
        np.testing.assert_allclose(view[case["index"]], case["expected"], case["rtol"], 1e-9)


@pytest.mark.parametrize("name", PRESETS)
def test_every_entry_has_a_source_a_case_and_a_free_name(name, cli):
    experiment = schedreg.load(name)
    sources = {name} if list(experiment) == [name] else {f"{name}:{each}" for each in experiment}
    assert sources <= {case["source"] for case in CASES}
    assert "\n# Source: " in cli("presets", name).out
    assert "." not in name
    assert name.replace("-", "_") not in schedreg.types()
    for source in sources:  # `use` reads presets in a way of its own
        assert schedreg.build({"use": source}).config == schedreg.build(source).config


def test_released_numbers_never_change(cli, write):
    """Add a new preset to presets.yaml and lock it again. No other line of the lock may move."""
    assert cli("check", "--locked", DATA / "presets.yaml").status == 0
    locked = {name.partition(" ")[0] for name in schedreg.load(DATA / "presets.lock.json")}
    assert locked == set(PRESETS)


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_example_configs_keep_the_numbers_of_the_first_release(path):
    sums = json.loads((DATA / "configs-0.1.0.json").read_text())[path.stem]
    for source in (path, path.stem) if path.stem in PRESETS else (path,):
        experiment = schedreg.load(source)
        assert list(experiment) == list(sums)
        for name, (steps, total) in sums.items():
            assert (experiment[name].steps, sum(experiment[name])) == (
                steps,
                pytest.approx(total, 1e-12),
            )


def test_the_listing(cli):
    assert "did you mean flux-dev" in cli("presets", "flux-dve").err
    assert PRESETS["flux-dev"].startswith("FLUX.1 dev")
    assert len(cli("presets").out.splitlines()) == 1 + len(PRESETS)
    assert schedreg.loads(cli("presets", "Flux_Dev").out)["schedule"] == schedreg.build("flux-dev")


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: schedreg.build("flux-dve"),
        lambda: schedreg.build(use="flux-dve"),
        lambda: schedreg.loads("use: flux-dve"),
    ],
)
def test_a_near_miss_is_suggested(attempt):
    with pytest.raises(ConfigError, match="did you mean flux-dev"):
        attempt()


def test_a_preset_reads_only_its_own_file():
    code = """
import sys, schedreg
sys.addaudithook(lambda event, of: event == "open" and ".yaml" in str(of[0]) and print(of[0]))
schedreg.build("flux-dev", steps=3)
"""
    (opened,) = python("-c", code).out.splitlines()
    assert opened.endswith("flux-dev.yaml")
