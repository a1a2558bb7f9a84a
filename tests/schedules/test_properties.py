"""Any config gives a sound schedule or a ConfigError that names what to change."""

import random
import re

import pytest

from schedreg import ConfigError, build
from schedreg.schedules import schedreg_schedules
from schedreg.testing import check_plugin
from schedreg.transforms import schedreg_transforms
from tests.support import SD, is_sound

SCHEDULES, TRANSFORMS = schedreg_schedules(), schedreg_transforms()
FIELDS = {cls: cls.model_json_schema() for cls in SCHEDULES + TRANSFORMS}
MODELS = [
    SD,
    {"type": "cosine", "steps": 40, "max_beta": 1},
    {"type": "linear", "steps": 2},
    {"type": "linear", "steps": 1000, "transforms": [{"type": "zero_terminal_snr"}]},
    {"type": "linear", "steps": 900, "beta_start": 0.5, "beta_end": 0.99},
]
EXTREMES = [0, 1, -1, 0.5, 5e-324, 1e-300, 1e-17, 1 - 1e-16, 1e4, 1e17, 1e300, 1.7e308, -1e300]


def draw(rng, key, field):
    field = field.get("anyOf", [field])[0]
    if key == "model":
        return rng.choice(MODELS)
    if "enum" in field:
        return rng.choice(field["enum"])
    if field["type"] == "boolean":
        return rng.random() < 0.5
    if field["type"] == "integer":
        return rng.choice([1, 2, 3, rng.randint(-2, 12), rng.randint(1, 60), rng.randint(1, 1500)])
    if field["type"] == "array":
        items = [draw(rng, "", field["items"]) for _ in range(rng.randint(0, 4))]
        return sorted(items, reverse=True)
    if rng.random() < 0.2:
        return rng.choice(EXTREMES)
    return rng.choice([rng.random(), rng.random(), rng.uniform(-9, 9), 10 ** rng.uniform(-6, 3)])


def draw_config(rng, cls):
    config = {"type": cls.model_fields["type"].default}
    for key, field in FIELDS[cls]["properties"].items():
        needed = key in FIELDS[cls].get("required", ())
        if key not in ("type", "decimals", "transforms") and (needed or rng.random() < 0.35):
            config[key] = draw(rng, key, field)
    return config


def promised_steps(config):
    listed = config.get("at_timesteps") or [value for value in config.get("values", ()) if value]
    steps = config.get("steps") or len(listed)
    for transform in config["transforms"]:
        if transform["type"] == "truncate":
            return pytest.approx(steps / 2, abs=steps / 2)
        if "strength" in transform:
            return pytest.approx(steps * transform["strength"], abs=1)
        steps -= transform["type"] == "drop_penultimate"
        counts = (transform.get("steps"), transform.get("keep"), sum(transform.get("sections", ())))
        steps = next(filter(None, counts), steps)
    return steps


@pytest.mark.parametrize("cls", SCHEDULES, ids=lambda cls: cls.__name__)
@pytest.mark.filterwarnings("ignore:.*(on pure noise|give `preset`)")
def test_any_config_is_sound_or_refused_by_name(cls):
    rounds = 60
    rng, built = random.Random(cls.__name__), 0
    for transform in [
        None,
        None,
        *(each for each in TRANSFORMS if cls.kind in each.kinds),
    ] * rounds:
        config = draw_config(rng, cls) | {"decimals": rng.choice(["auto", None])}
        config["transforms"] = [draw_config(rng, transform)] if transform else []
        try:
            schedule = build(config)
        except ConfigError as error:
            names = {*cls.model_fields, *(transform.model_fields if transform else ())}
            words = set(re.findall(r"\w+", str(error)))
            assert words & (names - {"type", "transforms"}), (config, str(error))  # noqa: PT017
            continue
        built += 1
        assert is_sound(schedule.tolist(), schedule.kind), config
        assert schedule.steps == promised_steps(config), config
        assert build(schedule.config).fingerprint == schedule.fingerprint, config
        assert not any(x != x for x in (*schedule.alphas_cumprod, *schedule.log_snr)), config
    assert built >= 5


EXAMPLES = {
    "explicit_betas": [{"values": [0.1, 0.2, 1]}],
    "explicit_sigmas": [{"values": [3, 2, 0]}, {"at_timesteps": [900, 0.5], "model": SD}],
    "explicit_flow": [{"values": [1, 0.2]}],
    "timestep_spacing": [{"model": SD}],
    "respace": [{"steps": 5}, {"sections": [2, 3]}],
    "shift": [{"factor": 3}, {"mu": -1}, {"snr_divisor": 3}],
    "resolution_shift": [{"seq_len": 1024}],
    "denoise": [{"strength": 0.5}, {"keep": 3}],
    "truncate": [{"max": 0.5}],
    "rescale": [{"max": 0.8}],
    "resample": [{"steps": 7}],
}


@pytest.mark.parametrize("cls", SCHEDULES + TRANSFORMS, ids=lambda cls: cls.__name__)
def test_built_ins_pass_the_plugin_check_and_describe_themselves(cls):
    name = cls.model_fields["type"].default
    check_plugin(cls, examples=EXAMPLES.get(name))
    assert "." not in name
    assert ">>>" in cls.__doc__
    assert all(field.description for key, field in cls.model_fields.items() if key != "type")
