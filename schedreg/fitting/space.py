"""The schedules that a fit may choose from."""

from collections.abc import Callable

import numpy as np

from schedreg._api.registry import build
from schedreg.errors import ConfigError
from schedreg.maths import Array, logistic, ramp, timesteps_of
from schedreg.schedule import Schedule

_LEAST_GAP = 0.01  # in ln sigma, so that levels stay apart in float32
_FLOW_RANGE = -7.0, 7.0  # the logits of 0.001 and 0.999
_DIGITS = 7
_OFFSETS = [0, 2], [0.08, -0.35]
"""At these positions, these offsets suited four steps, on images and on mixtures of Gaussians."""
Choices = dict[str, list[float]]
_SIGMA_CHOICES: Choices = {"drop": [0.13, 0, 0.28], "rho": [7, 50], "rise": [0.3, 0.18, 0.42]}
_FLOW_CHOICES: Choices = {"shift": [1, 2, 0.5, 4]}


class Space:
    """Levels as x = ln sigma, which for flow levels is their logit, in the range of `starts`."""

    def __init__(self, *starts: Schedule) -> None:
        self.kind = starts[0].kind
        self.top = max(each[0] for each in starts)
        self.steps = max(each.steps for each in starts)
        configs = [each.config for each in starts]
        model = next((own["model"] for own in configs if own.get("model")), None)
        self.model = build(model) if model and self.kind == "sigma" else None
        self.bottom = min(each[-2] for each in starts)
        if self.model is not None and not all(own.get("sigma_min") for own in configs):
            self.bottom = min(self.bottom, self.model.sigmas.item(0))  # many grids stop short
        if self.kind == "flow":
            self.high = min(self.positions(starts[0]).item(0), _FLOW_RANGE[1])
            self.low = min(_FLOW_RANGE[0], self.high - 3)
        elif self.bottom < self.top:
            self.low, self.high = np.log(self.bottom), np.log(self.top)
        else:
            mend = "add `model`, or use more steps"
            raise ConfigError(f"one level of {self.top:g} gives no range of sigmas; {mend}")

    @staticmethod
    def positions(schedule: Schedule) -> Array:
        return schedule.log_snr[:-1] / -2

    def plain(self, steps: int) -> Schedule:
        """The schedule that a sampler converges on most surely: Karras, or an even flow grid."""
        if self.kind == "flow":
            return build(type="flow_linear", steps=steps, start=self.top)
        bounds = {"sigma_min": self.bottom, "sigma_max": self.top}
        karras = build(bounds, type="karras", steps=steps, model=self.model, decimals=None)
        return self._listed(karras)

    def _listed(self, schedule: Schedule) -> Schedule:
        """With its timesteps written out, or DDIM would round two of many levels to one."""
        if self.model is None or (timesteps := schedule.columns.get("timesteps")) is None:
            return schedule
        levels = {"values": schedule.tolist(), "timesteps": timesteps.tolist()}
        return build(levels, type="explicit_sigmas", model=self.model, decimals=None)

    @property
    def choices(self) -> Choices:
        """The arguments of `shape` that are worth a run, the likeliest first."""
        return _FLOW_CHOICES if self.kind == "flow" else _SIGMA_CHOICES

    def shape(self, shift: float = 1, drop: float = 0, rho: float = 7, rise: float = 0) -> Array:
        """A shifted even grid of flow levels, or Karras' curve over a part of the range.

        `drop` and `rise` are the shares of the range that are left out at the top and the bottom.
        """
        if self.kind == "flow":
            even = self.positions(self.plain(self.steps))
            return np.append(self.high, even[1:] + np.log(shift))
        span = self.high - self.low
        top, bottom = np.exp(np.array([self.high - drop * span, self.low + rise * span]) / rho)
        x: Array = rho * np.log(top + ramp(self.steps) * (bottom - top))
        return x

    def lengthened(self, start: Schedule) -> tuple[Callable[[int], Schedule], str]:
        """The start's type at any count, and its name. A list of levels has only its own count."""
        try:
            build(start, steps=4 * start.steps + 1)
        except ConfigError:
            return self.plain, "karras" if self.kind == "sigma" else "flow_linear"

        def longer(steps: int) -> Schedule:
            try:
                return self._listed(build(start, steps=steps))
            except ConfigError:  # its levels would merge
                return self.plain(steps)

        return longer, start.config["type"]

    @staticmethod
    def likely_offsets(x: Array) -> Array:
        """Long steps tend to gain if the network is told less noise than there is at the top."""
        offsets: Array = np.interp(x, *_OFFSETS) * min(1, 4 / len(x))
        return offsets

    def legal(self, x: Array) -> Array:
        """The nearest positions that fall, and lie within the range."""
        margins = min(_LEAST_GAP, (self.high - self.low) / (2 * len(x))) * np.arange(len(x))
        raised = (x + margins).clip(self.low + margins[-1], self.high)
        falling: Array = np.minimum.accumulate(raised) - margins
        return falling

    def schedule(self, x: Array, offsets: Array | None = None) -> Schedule:
        """With `offsets`, the network is told that each sigma is e^offset times what it is."""
        x = self.legal(x)
        if self.kind == "flow":
            return build(type="explicit_flow", values=[self.top, *_short(logistic(x[1:]))])
        sigmas, told = np.clip(_short(np.exp(x)), self.bottom, self.top), None
        if offsets is not None and self.model is not None:
            told = timesteps_of(sigmas * np.exp(offsets), self.model.sigmas).round(3).tolist()
        return build(
            type="explicit_sigmas", values=sigmas.tolist(), timesteps=told, model=self.model
        )


def _short(levels: Array) -> list[float]:
    return [float(f"{level:.{_DIGITS}g}") for level in levels]
