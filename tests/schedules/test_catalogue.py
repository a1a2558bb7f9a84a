"""The built-in types against other libraries' numbers and against scalar arithmetic."""

import copy
import random
import warnings

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError, build
from tests import oracle
from tests.support import CONFIGS, REFERENCE, SD, assert_matches, is_sound

EXACT_SD = SD | {"decimals": None}


@pytest.mark.parametrize("case", REFERENCE.values(), ids=REFERENCE)
def test_reference_case(case):
    config = copy.deepcopy(case["config"])
    for part in (config, config.get("model", {})):
        part["decimals"] = None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(on pure noise|give `preset`)")
        if "clamped" in case["id"]:
            warnings.filterwarnings("ignore", ".*outside the model's table")
        assert_matches(build(config), case)


SHIPPED = {
    "karras": {"karras": "karras/edm-cifar10-1"},
    "sigmoid": {"sigmoid": "sigmoid/normalized-2"},
    "ddpm": {"ddpm": "linear/ddpm-1"},
    "improved-ddpm": {"train": "cosine/iddpm-1", "respaced": "respace/25-alphas-cumprod-1"},
    "edm-cifar10": {"edm-cifar10": "karras/edm-cifar10-1"},
    "sd15": {
        "train": "scaled_linear/sd-2",
        "ddim": "timestep_spacing/ddim-uniform-1",
        "karras": "karras/sd-1",
    },
    "sdxl": {"train": "scaled_linear/sd-1", "sample": "timestep_spacing/sdxl-leading-1"},
    "zero-terminal-snr": {
        "train": "zero_terminal_snr/sd-1",
        "sample": "zero_terminal_snr/euler-trailing-1",
    },
    "align-your-steps": {"align-your-steps": "align_your_steps/table-1"},
    "sd3": {"sd3": "flow_linear/sd3-1"},
    "flux-dev": {"flux-dev": "resolution_shift/flux-dev-1"},
    "flux-schnell": {"flux-schnell": "flow_linear/flux-schnell-1"},
    "wan": {"wan": "flow_linear/unipc-wan-1"},
    "cogvideox": {"train": "shift/beta-cogvideox-alphas-cumprod-1"},
    "rho-sweep": {"sample[rho=7]": "karras/sd-2"},
}


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_config(path):
    experiment = schedreg.load(path)
    for name, case in SHIPPED[path.stem].items():
        places = experiment[name].decimals
        # Half a unit of the last place; but a running product gathers many such errors.
        units = 0.5 if REFERENCE[case]["view"] == "values" else 50
        assert_matches(experiment[name], REFERENCE[case], units * 10.0**-places if places else 0)


def test_the_cogvideox_config_samples_from_pure_noise():
    sample = schedreg.load(CONFIGS / "cogvideox.yaml")["sample"]
    assert sample.timesteps.tolist() == list(range(999, 0, -20))


BOUNDS = {"sigma_min": (0.05, 0.5), "sigma_max": (5.0, 14.0), "model": [EXACT_SD]}
ENDS = {"beta_start": (1e-5, 1e-3), "beta_end": (0.005, 0.05)}
CAP = {"max_beta": (0.5, 0.999)}
QUANTILES = {"alpha": (0.5, 3.0), "beta": (0.5, 3.0)}
# A pair is a range of floats; a list holds choices.
TYPES = {
    "linear": ENDS | {"reference_steps": [10, 30]},
    "scaled_linear": ENDS | {"power": (0.4, 4.0)},
    "sigmoid": ENDS | {"normalize": [False], "limit": (1.0, 9.0)},
    "cosine": CAP | {"offset": (0.0, 0.1)},
    "alpha_bar_sigmoid": CAP | {"start": (-4.0, 0.0), "end": (1.0, 5.0), "tau": (0.6, 2.0)},
    "alpha_bar_sqrt": CAP | {"offset": (0.0, 0.01)},
    "alpha_bar_laplace": CAP | {"mu": (-1.0, 1.0), "scale": (0.3, 0.9), "power": (0.5, 2.0)},
    "alpha_bar_linear": CAP,
    "karras": BOUNDS | {"rho": (0.5, 20.0)},
    "exponential": BOUNDS | {"rho": (0.3, 3.0)},
    "variance_preserving": {"beta_d": (1.0, 25.0), "beta_min": (0.0, 1.0), "offset": (0.0, 0.1)},
    "kl_optimal": BOUNDS,
    "beta_quantile": BOUNDS | QUANTILES,
    "laplace": {"mu": (-0.5, 0.5), "scale": (0.2, 0.9)},
    "align_your_steps": {"endpoint": [True]},
    "timestep_spacing": BOUNDS
    | {"spacing": ["leading", "trailing"], "endpoint": [False], "interpolation": ["linear"]}
    | {"rounding": ["nearest", "floor", "ceil"]},
    "flow_linear": {"shift": (0.3, 9.0), "start": (0.6, 1.0), "end": (0.0, 0.3)}
    | {"train_steps": [1000, 10000]},
    "flow_linear_quadratic": {"threshold": (0.01, 0.2), "linear_steps": [3]},
    "flow_beta_quantile": {"alpha": (0.8, 2.0), "beta": (0.8, 2.0), "shift": (0.3, 9.0)}
    | {"train_steps": [10000]},
    "flow_logit_normal": {"mu": (-1.0, 1.0), "std": (0.5, 2.0), "logit_max": (6.0, 12.0)},
    "flow_logit_linear": {"logit_max": (2.0, 8.0), "logit_min": (-5.0, 1.0)},
}
SHIFTS = [{"type": "shift", key: 1.7} for key in ("factor", "mu", "snr_divisor")]
PICKS = [
    {"type": "denoise", "strength": 0.29, "rounding": "ceil"},
    {"type": "denoise", "keep": 2},
    {"type": "resample", "steps": 23},
    {"type": "resample", "steps": 7, "endpoint": False},
    {"type": "drop_penultimate"},
]
TRANSFORMS = {
    "beta": [
        *SHIFTS,
        {"type": "zero_terminal_snr"},
        {"type": "respace", "steps": 4},
        {"type": "respace", "sections": [1, 2, 2]},
        {"type": "respace", "steps": 2, "spacing": "ddim"},
    ],
    "sigma": [*SHIFTS, *PICKS, {"type": "to_flow"}],
    "flow": [
        *SHIFTS,
        *PICKS,
        {"type": "shift_terminal", "terminal": 0.2},
        {"type": "resolution_shift", "seq_len": 900, "base_shift": 0, "max_seq_len": 8192},
        {"type": "resolution_shift", "seq_len": 4300, "rule": "flux2"},
    ],
}


@pytest.mark.parametrize("name", TYPES)
def test_other_parameters_agree_with_scalar_arithmetic(name):
    rng = random.Random(name)
    for transform in [None] * 12 + TRANSFORMS[oracle.kind_of(name)]:
        config = {"type": name, "steps": rng.randint(6, 14 if "quadratic" in name else 60)}
        for key, options in TYPES[name].items():
            if rng.random() < 0.6:
                config[key] = (
                    rng.choice(options) if type(options) is list else rng.uniform(*options)
                )
        if name == "timestep_spacing":
            config["model"] = EXACT_SD
        config["transforms"] = [transform] if transform else []
        expected = oracle.schedule(config)
        assert build(config, decimals=None).values == pytest.approx(expected, rel=1e-8), config


@pytest.mark.parametrize(
    ("spacing", "rounding"),
    [
        *(("trailing", rounding) for rounding in ("nearest", "ceil", "floor")),
        ("linspace", "nearest"),
        ("leading", "none"),
        ("quadratic", "floor"),
    ],
)
def test_grids_are_exact_and_never_miscounted(spacing, rounding):
    model = build(SD)
    for steps in range(1, 1001):
        config = {"type": "timestep_spacing", "steps": steps, "model": model}
        expected = oracle.grid(steps, 1000, spacing, rounding=rounding)
        if len(set(expected)) < steps:
            with pytest.raises(ConfigError, match="lower steps"):
                build(config, spacing=spacing, rounding=rounding)
        else:
            assert build(config, spacing=spacing, rounding=rounding).timesteps.tolist() == expected


def test_a_grid_that_leaves_the_table_is_refused():
    with pytest.raises(ConfigError, match="^offset: timesteps would run from 1000 to 1"):
        build(type="timestep_spacing", steps=1000, spacing="leading", offset=1, model=SD)


def test_beta_quantile_refuses_repeats_and_never_drops_them():
    config = {"type": "beta_quantile", "over": "timestep", "model": build(SD)}
    assert build(config, steps=138).steps == 138
    with pytest.raises(ConfigError, match="lower steps"):
        build(config, steps=139)


def test_strength_counts_exactly():
    for percent in range(1, 101):
        denoise = {"type": "denoise", "strength": percent / 100}
        assert build(type="karras", steps=100, transforms=[denoise]).steps == percent


@pytest.mark.parametrize("name", [name for name in TYPES if name != "timestep_spacing"])
def test_defaults_build_at_every_count_to_1000(name):
    kind = oracle.kind_of(name)
    for steps in range(2 if kind == "beta" or name == "karras" else 1, 1001):
        schedule = build(type=name, steps=steps)
        assert len(schedule) == steps + (kind != "beta")
        if steps < 30 or steps % 97 == 0:
            assert is_sound(schedule.tolist(), kind)


@pytest.mark.parametrize("name", ["exponential", "kl_optimal", "beta_quantile", "timestep_spacing"])
def test_one_step_starts_at_the_top(name):
    assert build(type=name, steps=1, model=SD) == pytest.approx([14.614641229, 0])


def test_a_lone_flow_level_cannot_be_stretched():
    with pytest.raises(ConfigError, match="raise steps"):
        build(type="flow_linear", steps=1, transforms=[{"type": "shift_terminal"}])


def test_the_zero_snr_table_keeps_rising():
    for steps in range(2, 1001):
        betas = build(type="linear", steps=steps, transforms=[{"type": "zero_terminal_snr"}])
        assert (np.diff(betas.sigmas) > 0).all()
    assert 1 + betas.sigmas[-1] ** 2 == pytest.approx(4 * (1 + betas.sigmas[-2] ** 2))


def test_laplace_has_half_its_signal_half_way():
    halfway = build(type="alpha_bar_laplace", steps=1000).alphas_cumprod[499]
    assert halfway == pytest.approx(0.5, abs=1e-3)


def test_beta_transforms_do_not_underflow():
    config = {"type": "linear", "steps": 5000, "beta_start": 0.5, "beta_end": 0.5}
    assert build(config, transforms=[{"type": "shift", "factor": 2}])[-1] == pytest.approx(0.5)
    assert build(config, transforms=[{"type": "zero_terminal_snr"}])[4000] == pytest.approx(0.5)


def test_listed_timesteps_replace_the_tables():
    config = {"type": "explicit_sigmas", "values": [9, 1, 0], "timesteps": [800.25, 400]}
    for model in (None, SD):
        schedule = schedreg.build(config, model=model)
        assert (schedule.tolist(), schedule.timesteps.tolist()) == ([9, 1, 0], [800.25, 400])
        assert schedreg.build(schedule.config).fingerprint == schedule.fingerprint
    assert "timesteps" not in schedreg.build(config, timesteps=None).config


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"timesteps": [5]}, "timesteps: lists 1"),
        ({"timesteps": [1000, 5]}, "timesteps: must be 2 numbers from 0 to 999"),
        ({"timesteps": [5, -1]}, "timesteps: must be"),
        ({"values": None, "at_timesteps": [9, 5]}, "remove at_timesteps"),
        (
            {"transforms": [{"type": "shift", "mu": 1}]},
            "shift would make the column timesteps untrue",
        ),
    ],
)
def test_listed_timesteps_must_suit_the_levels(changes, message):
    config = {"type": "explicit_sigmas", "values": [9, 1], "timesteps": [800, 400], "model": SD}
    with pytest.raises(schedreg.ConfigError, match=message):
        schedreg.build(config | changes)


def test_truncate_starts_a_sampling_schedule_at_a_level():
    whole = schedreg.build("sd15:karras")
    late = schedreg.build(whole, transforms=[{"type": "truncate", "max": whole[5]}])
    assert (late.tolist(), late.timesteps.tolist()) == (whole[5:], whole.timesteps[5:].tolist())
    for bounds, message in (({"min": 1}, "always runs to 0"), ({"max": 0.01}, "below the last")):
        with pytest.raises(schedreg.ConfigError, match=message):
            schedreg.build(whole, transforms=[{"type": "truncate", **bounds}])
