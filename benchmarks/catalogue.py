"""Every type and transform, from a mapping to a `Schedule`."""

import numpy as np

import schedreg
from benchmarks.timing import duration, heading, race, row
from schedreg.schedules import schedreg_schedules
from schedreg.transforms import schedreg_transforms

SIZES = (50, 1000, 10_000, 100_000)
HOSTS = {"beta": "cosine", "sigma": "karras", "flow": "flow_linear"}


def parameters(name, steps):
    """What a type needs, beyond its defaults, to build at every size."""
    falling = np.linspace(0.9, 0.1, steps).tolist()
    return {
        "alpha_bar_sqrt": {"offset": 1e-6},
        "laplace": {"scale": 0.3},
        "timestep_spacing": {"model": {"type": "scaled_linear", "steps": 1000}},
        "explicit_betas": {"values": falling},
        "explicit_sigmas": {"values": falling},
        "explicit_flow": {"values": falling},
        "respace": {"steps": steps // 2},
        "shift": {"factor": 3},
        "resolution_shift": {"seq_len": 4096},
        "denoise": {"strength": 0.5},
        "truncate": {"max": 40},
        "rescale": {"max": 0.7},
        "resample": {"steps": steps},
    }.get(name, {})


def builder(cls, steps):
    name = cls.model_fields["type"].default
    config = {"type": name, **parameters(name, steps)}
    if cls.role == "transform":
        config = {"type": HOSTS[cls.kinds[0]], "transforms": [config]}
    config["steps"] = steps
    return lambda _: schedreg.build(config)


def main():
    heading("type", *(f"{steps:,} steps" for steps in SIZES))
    for cls in [
        *schedreg_schedules(),
        *(each for each in schedreg_transforms() if each.kinds[0] in HOSTS),
    ]:
        times = race(*(builder(cls, steps) for steps in SIZES), rounds=5, seconds=0.01)
        host = f" on `{HOSTS[cls.kinds[0]]}`" if cls.role == "transform" else ""
        row(f"`{cls.model_fields['type'].default}`{host}", *map(duration, times))
