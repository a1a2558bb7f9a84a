"""Every preset, under each key that users override, gives its source's numbers or a refusal."""

import math
import pickle
import re

import numpy as np
import pydantic
import pytest
import yaml

import schedreg
from schedreg import ConfigError, build, load

SOURCES = [
    name if len(entries) == 1 else f"{name}:{entry}"
    for name in schedreg.presets()
    for entries in [list(load(name))]
    for entry in entries
]
CHANGES = {"steps": 40, "shift": 6, "seq_len": 2304, "sigma_data": 1}
TRAIN = ["train-diffusers-flux", "train-diffusers-sd3", "train-kohya-flux"]
OWN_SHIFT = ["chroma", "flux-dev", "flux2", "krea2", "krea2-turbo", "ltx-video", "qwen-image"]

# What moves with a key in the source's own code, where that is more than the key itself.
MOVES = {
    ("sd3", "shift"): {"shift": 6, "end": 6 * 0.001 / (1 + 5 * 0.001)},
    ("dit:respaced", "steps"): {"transforms.0.steps": 40},
    ("improved-ddpm:respaced", "steps"): {"transforms.0.steps": 40},
    ("train-k-diffusion", "sigma_data"): {
        "sigma_data": 1,
        "shift_noisy": 1,
        "shift_clean": 1,
        "weighting.bias": 0,
    },
    **{(name, "shift"): {"table.shift": 6} for name in TRAIN},
}


def dotted(data, prefix=""):
    if not isinstance(data, dict | list):
        return {prefix[:-1]: data}
    members = data.items() if isinstance(data, dict) else enumerate(data)
    return {k: v for key, each in members for k, v in dotted(each, f"{prefix}{key}.").items()}


@pytest.mark.parametrize("key", CHANGES)
@pytest.mark.parametrize("source", SOURCES)
def test_a_key_moves_what_it_does_in_the_source(source, key):
    schedule, change = build(source), {key: CHANGES[key]}
    before = dotted(schedule.config)
    own = [path for path in (key, f"transforms.0.{key}") if path in before][:1]
    moves = MOVES.get((source, key), dict.fromkeys(own, CHANGES[key]))
    is_listed = "values" in schedule.config
    for way in (source, {"use": source}, schedule, pickle.loads(pickle.dumps(schedule))):
        if not moves or is_listed or (key == "shift" and source in OWN_SHIFT):
            with pytest.raises(ConfigError, match=f"{key}: "):
                build(way, **change)
        elif source == "lcm:train" or source.partition(":")[2] != "train":
            assert dotted(build(way, **change).config) == pytest.approx(before | moves)
        else:  # alone, since the entries that are built on it need its length
            assert build(use=source, **change).config == schedule.config | moves


def test_no_preset_holds_a_number_that_was_worked_out_without_its_rule(cli):
    for name in schedreg.presets():
        text = cli("presets", name).out
        data = dotted(yaml.safe_load(text))
        worked_out = [key for key, value in data.items() if re.search(r"\.\d{9}", str(value))]
        assert all(f"key_rules.{key}.equals" in data for key in worked_out), name


@pytest.mark.parametrize("shift", [1, 3, 6])
def test_sd3_is_shifted_twice_as_in_diffusers(shift):
    def warp(levels):
        return shift * levels / (1 + (shift - 1) * levels)

    expected = warp(np.linspace(1, warp(0.001), 4))
    np.testing.assert_allclose(build("sd3", steps=4, shift=shift)[:-1], expected, 1e-7)


@pytest.mark.parametrize("sigma_data", [0.25, 1])
def test_k_diffusion_follows_sigma_data(sigma_data):
    noise, sigmas = build("train-k-diffusion", sigma_data=sigma_data), np.array([0.1, 1, 10])
    soft_min_snr = (sigmas * sigma_data) ** 2 / (sigmas**2 + sigma_data**2) ** 2
    np.testing.assert_allclose(noise.weights_at(sigmas), soft_min_snr)
    assert noise.at([0.5]).values[0] == pytest.approx(sigma_data, rel=5e-3)


def kept_by_openai(size, count):
    """Its stride is added up step by step, so float error decides the halves."""
    places = np.cumsum([0, *[(size - 1) / (count - 1)] * (count - 1)])
    return [round(place) for place in places.tolist()]


@pytest.mark.parametrize("steps", [25, 31, 250, 500])
@pytest.mark.parametrize("name", ["dit", "improved-ddpm"])
def test_steps_of_a_respaced_preset_keeps_the_model(name, steps):
    train, respaced = build(f"{name}:train"), build(f"{name}:respaced", steps=steps)
    kept = kept_by_openai(train.steps, steps)
    assert respaced.timestep_map.tolist() == kept
    np.testing.assert_allclose(respaced.alphas_cumprod, train.alphas_cumprod[kept], 1e-4)


def test_dit_rescales_its_betas_to_the_count():
    np.testing.assert_allclose(build("dit:train", steps=500), np.linspace(2e-4, 0.04, 500), 1e-6)


@pytest.mark.parametrize("name", OWN_SHIFT)
def test_both_spellings_in_the_refusal_of_a_shift_work(name, cli):
    refusal = cli("build", name, "shift=3").err.replace("K", "3")
    to_set, to_add = re.search(r"write (.*)\. To add one, write (.*)", refusal).groups()
    words = [re.split(r" (?=\w+=)", each) for each in (to_set, to_add)]
    set_, added = (yaml.safe_load(cli("build", name, "steps=3", *each).out) for each in words)
    plain = build(name, steps=3).values
    np.testing.assert_allclose(added, 3 * plain / (1 + 2 * plain), 1e-6)
    lowest = {"ltx-video": 0.1, "qwen-image": 0.02}.get(name, 0.6)
    assert set_[1:3] == pytest.approx([1 - (1 - 6 / 7) * (1 - lowest) / 0.4, lowest])


def median(noise):
    return noise.at([0.5]).values[0]


@pytest.mark.parametrize("name", TRAIN[1:])
@pytest.mark.parametrize(
    "added", [{"type": "shift", "factor": 3}, {"type": "truncate", "max": 0.5}]
)
@pytest.mark.parametrize("key", ["then", "transforms"])
def test_a_transform_is_not_added_to_a_shifted_table_unseen(name, added, key):
    for source in (name, {"use": name}, build(name)):
        with pytest.raises(ConfigError, match=f"{key}: would act on positions"):
            build(source, **{key: [added]})


@pytest.mark.parametrize("name", TRAIN[1:])
def test_each_spelling_in_that_refusal_works(name):
    shift = {"type": "shift", "factor": 3}
    assert median(build(name, shift=9)) == pytest.approx(0.9, abs=1e-3)
    assert build(name, **{"table.shift": 9}) == build(name, shift=9)
    bounded = build(name, table=None, then=[shift, {"type": "truncate", "max": 0.5}])
    assert bounded.at([1]).values[0] == pytest.approx(0.5)
    by_position = build(name, table=build(name).config["table"], then=[shift])
    assert median(by_position) == pytest.approx(0.9, abs=1e-3)


def test_an_unshifted_table_takes_a_shift():
    noise = build("train-diffusers-flux", then=[{"type": "shift", "mu": 1}])
    assert median(noise) == pytest.approx(math.e / (1 + math.e), abs=1e-3)


def test_a_typed_config_from_a_preset_keeps_its_rules():
    typed = pydantic.TypeAdapter(schedreg.ScheduleConfig).validate_python({"use": "sd3"})
    assert build(typed.replace(shift=6)) == build(typed, shift=6) == build("sd3", shift=6)
    assert pickle.loads(pickle.dumps(typed)) == typed
