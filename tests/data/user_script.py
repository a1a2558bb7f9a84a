"""A user's script, which must pass mypy --strict against the installed package."""

from itertools import pairwise
from typing import Literal

import numpy as np
import pydantic

import schedreg
from schedreg.schedules import Karras, ScaledLinear


@schedreg.register
class Halving(schedreg.SigmaConfig):
    type: Literal["user.halving"] = "user.halving"
    ratio: float = 0.5

    def compute(self) -> list[float]:
        return [80 * self.ratio**i for i in range(self.steps)]


@schedreg.register(kind="flow", name="user.even")
def even(steps: int) -> list[float]:
    return [1 - i / steps for i in range(steps)]


class Doubling(schedreg.TransformConfig):
    kinds = ("sigma",)
    type: Literal["user.doubling"] = "user.doubling"

    def apply(self, values: schedreg.Array, kind: schedreg.Kind) -> schedreg.Array:
        return 2 * values


class Run(pydantic.BaseModel):
    schedule: schedreg.ScheduleConfig


def euler(schedule: schedreg.Schedule) -> schedreg.Array:
    x = schedule[0] * np.random.default_rng(0).normal(size=(16, 8))
    for sigma, following in pairwise(schedule):
        x = x * (1 + sigma * following) / (1 + sigma**2)
    return x


def stepped(schedule: schedreg.Schedule) -> schedreg.Array:
    x, step = schedule[0] * np.random.default_rng(0).normal(size=(8, 16)), schedule.stepper()
    for i, sigma in enumerate(schedule[:-1]):
        x = step(i, x, x * sigma / (np.geomspace(0.1, 4, 16) + sigma**2))
    return x


def main() -> None:
    config: Karras = Karras(steps=5, model=ScaledLinear(steps=1000)).replace(rho=3)
    schedule: schedreg.Schedule = schedreg.build(Run(schedule=config).schedule)
    first: float = schedule[0]
    rest: list[float] = schedule[1:] + schedreg.karras_sigmas(5, 0.002, 80)
    experiment = schedreg.diffusers.from_config({"_class_name": "DDIMScheduler"}, steps=4)
    doubled = schedreg.build(Halving(steps=2, transforms=(Doubling(),)))
    print(schedreg.build(even(steps=2)), schedreg.types("flow"))
    print(first, rest[-1], np.asarray(doubled), experiment["sample"].timesteps.max())

    print(schedreg.build("flux-dev", steps=28, seq_len=2304).steps, schedreg.presets()["sdxl"])
    noise = schedreg.build("train-edm")
    assert isinstance(noise, schedreg.Training)
    assert noise.draw(8).weights.shape == (8,)
    fitted: schedreg.Fit = schedreg.fit(euler, "karras", steps=6)
    assert fitted.error < fitted.start_error
    weighted = schedreg.fit(stepped, "karras", steps=6)
    assert len(weighted.schedule.columns["step_weights"]) == 6
    assert weighted.error < weighted.start_error / 2
    assert stepped(weighted.schedule).shape == (8, 16)

    try:  # Strict mode reports an ignore that is not needed, so this shows that types are seen.
        schedreg.biuld()  # type: ignore[attr-defined]
    except AttributeError:
        Karras(steps="5")  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
