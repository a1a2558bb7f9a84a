"""The schedules that a fit may choose from."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from schedreg._api.registry import build
from schedreg._config.kind_bases import DEFAULT_BOUNDS, built_model
from schedreg._kinds import KINDS
from schedreg._numbers.columns import TIMESTEPS
from schedreg._stored.arrays import explicit_config
from schedreg.errors import ConfigError
from schedreg.maths import Array, logistic, ramp, timesteps_of
from schedreg.schedule import Schedule, config_of

_LEAST_GAP = 0.01  # in ln sigma, so that levels stay apart in float32
_FLOW_RANGE = -7.0, 7.0  # the logits of 0.001 and 0.999
_DIGITS = 7


class Space:
    """Levels as x = ln sigma, which for flow levels is their logit, in the range of `starts`."""

    def __init__(self, *starts: Schedule) -> None:
        self.kind, self.is_flow = starts[0].kind, KINDS[starts[0].kind].is_flow
        self.steps = max(each.steps for each in starts)
        self.model = None if self.is_flow else next(filter(None, map(_model_of, starts)), None)
        self.top, self.bottom = max(each[0] for each in starts), min(each[-2] for each in starts)
        if self.is_flow:
            self.high = min(self.positions(starts[0]).item(0), _FLOW_RANGE[1])
            self.low = min(_FLOW_RANGE[0], self.high - 3)
            return
        # Many grids stop short of the ends that their samples should be judged by.
        configs = [each.config for each in starts]
        if not all(config.get("sigma_min") for config in configs):
            lowest = DEFAULT_BOUNDS[0] if self.model is None else self.model.sigmas.item(0)
            self.bottom = min(self.bottom, lowest)
        if self.model is not None and not all(map(_is_cut, configs)):
            self.top = max(self.top, self.model.sigmas.item(-1))
        if self.bottom >= self.top:
            hint = "add `model`, or use more steps"
            raise ConfigError(f"one level of {self.top:g} gives no range of sigmas; {hint}")
        self.low, self.high = np.log(self.bottom), np.log(self.top)

    @staticmethod
    def positions(schedule: Schedule) -> Array:
        return schedule.log_snr[:-1] / -2

    def plain(self, steps: int) -> Schedule:
        """The schedule that a sampler converges on most surely: Karras, or an even flow grid."""
        if self.is_flow:
            return build(type="flow_linear", steps=steps, start=self.top)
        bounds = {"sigma_min": self.bottom, "sigma_max": self.top}
        karras = build(bounds, type="karras", steps=steps, model=self.model, decimals=None)
        return self.with_timesteps(karras)

    def with_timesteps(self, schedule: Schedule) -> Schedule:
        """Written out, or DDIM would round two of many levels to one."""
        if self.model is None or not schedule.has_timesteps:
            return schedule
        return self.of(schedule.tolist(), timesteps=schedule.columns[TIMESTEPS].tolist())

    def of(self, values: Sequence[float], **keys: Any) -> Schedule:
        keys |= {} if self.model is None else {"model": self.model}
        return build(type=KINDS[self.kind].explicit_type, values=values, **keys)

    def shape(
        self, shift: float = 1, stretch: float = 1, drop: float = 0, rho: float = 7, rise: float = 0
    ) -> Array:
        """A shifted and stretched grid of flow levels, or Karras' curve over a part of the range.

        `drop` and `rise` are the shares of the range that are left out at the top and the bottom.
        """
        if self.is_flow:
            even = self.positions(self.plain(self.steps))
            return np.append(self.high, stretch * even[1:] + np.log(shift))
        span = self.high - self.low
        top, bottom = np.exp(np.array([self.high - drop * span, self.low + rise * span]) / rho)
        x: Array = rho * np.log(top + ramp(self.steps) * (bottom - top))
        return x

    def lengthened(self, start: Schedule, name: str) -> tuple[Callable[[int], Schedule], str]:
        """The start at any count, and its name. A list of levels has only its own count."""
        many = 4 * start.steps + 1
        try:
            asked_per_step = many / build(start, steps=many).steps  # `denoise` drops some
        except ConfigError:
            return self.plain, "flow_linear" if self.is_flow else "karras"

        def longer(steps: int) -> Schedule:
            try:
                return self.with_timesteps(build(start, steps=round(steps * asked_per_step)))
            except ConfigError:  # its levels would merge
                return self.plain(steps)

        return longer, name

    def legal(self, x: Array) -> Array:
        """The nearest positions that fall, and lie within the range."""
        margins = min(_LEAST_GAP, (self.high - self.low) / (2 * len(x))) * np.arange(len(x))
        raised = (x + margins).clip(self.low + margins[-1], self.high)
        falling: Array = np.minimum.accumulate(raised) - margins
        return falling

    def levels(self, x: Array) -> Array:
        x = self.legal(x)
        if self.is_flow:
            return np.array([self.top, *short(logistic(x[1:]))])
        return np.clip(short(np.exp(x)), self.bottom, self.top)

    def schedule(self, x: Array, offsets: Array | None = None) -> Schedule:
        """With `offsets`, the network is told that each sigma is e^offset times what it is."""
        levels = self.levels(x)
        if offsets is None or self.model is None:
            return self.of(levels.tolist())
        told = timesteps_of(levels * np.exp(offsets), self.model.sigmas)
        return self.of(levels.tolist(), timesteps=told.round(3).tolist())


def short(numbers: Array) -> list[float]:
    return [float(f"{number:.{_DIGITS}g}") for number in numbers]


def _is_cut(config: dict[str, Any]) -> bool:
    """Whether it is meant to start below the model's top, as for image-to-image."""
    cuts = (each["type"] == "denoise" or each.get("max") for each in config.get("transforms", ()))
    return bool(config.get("sigma_max")) or any(cuts)


def _model_of(schedule: Schedule) -> Schedule | None:
    """Its betas, listed if only a separate registry knows their type."""
    config = config_of(schedule)
    if isinstance(config, dict):
        return build(config["model"]) if config.get("model") else None
    if (model := getattr(config, "model", None)) is None:
        return None
    betas = built_model(model)
    with suppress(ConfigError):
        if build(betas.config) == betas:
            return betas
    return build(explicit_config(betas))
