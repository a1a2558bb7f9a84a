"""Numbers that are just what was asked for, but rarely what was meant."""

import pytest

from schedreg import ConfigError, build, loads

COSINE = {"type": "cosine", "steps": 1000}


@pytest.mark.parametrize("curve", ["karras", "exponential"])
def test_a_start_at_pure_noise(curve):
    with pytest.warns(UserWarning, match="give sigma_max"):
        assert build(type=curve, steps=4, model=COSINE)[0] == pytest.approx(20291, abs=1)
    assert build(type=curve, steps=4, model=COSINE, sigma_max=80)[0] == 80


def beside_betas(keys):
    return f'schedules:\n  train: {{use: "sd15:train"}}\n  sample: {{steps: 3, {keys}}}'


@pytest.mark.filterwarnings("default")
def test_sigmas_that_ignore_the_betas_beside_them(cli, write):
    with pytest.warns(UserWarning, match=r"<text>:3:3: sample runs from 80.*model: train"):
        assert loads(beside_betas("type: karras"))["sample"][0] == 80
    assert "model: null" in cli("check", write(beside_betas("type: karras"))).err


@pytest.mark.parametrize(
    "keys", ["type: karras, model: null", "type: karras, sigma_max: 80", "use: edm-cifar10"]
)
def test_sigmas_that_say_their_range(keys):
    assert loads(beside_betas(keys))["sample"][0] == 80


def test_a_published_table_for_another_model():
    with pytest.warns(UserWarning, match="give `preset`"):
        build("align_your_steps", steps=3, model="sdxl:train")
    assert build("align_your_steps", steps=5, model="sdxl:train", preset="SDXL")[1] == 3.771
    with pytest.raises(ConfigError, match="no table is published for 'sd3'.*`fit`"):
        build("align_your_steps", steps=3, preset="sd3")


def test_timesteps_for_flow_levels():
    with pytest.raises(ConfigError, match="divide them by 1,000"):
        build(type="explicit_flow", values=[1000, 750, 500, 250])
    assert build(type="explicit_flow", values=[1, 0.75, 0.5, 0.25]) == build("flux-schnell")


def test_a_shift_on_top_of_a_presets_own():
    shift = [{"type": "shift", "factor": 3}]
    with pytest.warns(UserWarning, match="multiplies the schedule's own shift of 3"):
        assert build("z-image-turbo", steps=2, transforms=shift) == [1, 0.9, 0]
    assert build("z-image-turbo", steps=2, then=shift) == [1, 0.9, 0]
    assert build("z-image-turbo", steps=2, shift=1, transforms=shift) == [1, 0.75, 0]
