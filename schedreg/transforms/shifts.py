"""Transforms that move every level towards more or less noise."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg import Array, ConfigError, Distribution, Kind, TransformConfig
from schedreg.checks import refuse, require_one
from schedreg.maths import betas_from, log_alpha_bar, log_snr, time_shift

FLUX_LINE = {"base_seq_len": 256, "max_seq_len": 4096, "base_shift": 0.5, "max_shift": 1.15}
MAX_SEQ_LEN = 10**9


class Shift(TransformConfig):
    """Multiply the noise-to-signal ratio by a factor.

        k = factor, or e^mu, or sqrt(snr_divisor)
        beta:   alpha_bar' = alpha_bar / (alpha_bar + k^2 (1 - alpha_bar))
        sigma:  sigma' = k sigma
        flow:   s' = k s / (1 + (k - 1) s)

    In training it moves each drawn level in the same way.

    Hoogeboom et al. 2023, "simple diffusion"; Esser et al. 2024.

    >>> shift = {"type": "shift", "factor": 3}
    >>> schedreg.build(type="flow_linear", steps=4, transforms=[shift]).tolist()
    [1.0, 0.9, 0.75, 0.5, 0.0]
    """

    kinds = ("beta", "sigma", "flow", "training")
    advice = "bring factor or snr_divisor nearer to 1, or mu nearer to 0"

    type: Literal["shift"] = "shift"
    factor: float | None = Field(default=None, gt=0, description="k itself, as SD3's 3.0.")
    mu: float | None = Field(default=None, description="ln k, as Flux's 1.15.")
    snr_divisor: float | None = Field(default=None, gt=0, description="k^2, as CogVideoX's 3.0.")

    def apply(self, values: Array, kind: Kind) -> Array:
        k = self._factor()
        if kind == "sigma":
            return k * values
        if kind == "flow":
            return time_shift(values, k)
        shifted = log_snr(log_alpha_bar(values)) - 2 * np.log(k)
        return betas_from(-np.logaddexp(0, -shifted))  # alpha-bar = S(log-SNR)

    def _factor(self) -> float:
        if self.mu is not None:
            return math.exp(self.mu)
        return self.factor or math.sqrt(self.snr_divisor or 1)

    @model_validator(mode="after")
    def _gives_one_factor(self) -> Any:
        require_one(self, "factor", "mu", "snr_divisor")
        return self


class ResolutionShift(TransformConfig):
    """Shift by the image's token count, as in Flux.

        s' = k s / (1 + (k - 1) s),  k = e^mu
        linear:  mu is linear in seq_len, unclamped, through
                 (base_seq_len, base_shift) and (max_seq_len, max_shift)
        flux2:   mu = p if seq_len > 4300, else p + (n - 200)(p - q)/190
                 p = 0.00016927 seq_len + 0.45666666
                 q = 8.73809524e-05 seq_len + 1.89833333,  n levels

    From Black Forest Labs' Flux, where seq_len = height/16 x width/16.

    >>> shift = {"type": "resolution_shift", "seq_len": 4096}
    >>> schedreg.build(type="flow_linear", steps=4, decimals=4, transforms=[shift]).tolist()
    [1.0, 0.9045, 0.7595, 0.5128, 0.0]
    """

    kinds = ("flow", "training")
    advice = "lower seq_len, or bring base_shift and max_shift nearer to their defaults"

    type: Literal["resolution_shift"] = "resolution_shift"
    seq_len: int = Field(gt=0, le=MAX_SEQ_LEN, description="Image tokens; 4096 at 1024 x 1024.")
    rule: Literal["linear", "flux2"] = Field(default="linear", description="How mu is found.")
    base_seq_len: int | None = Field(
        default=None, ge=0, le=MAX_SEQ_LEN, description="The line's first length; if null, 256."
    )
    max_seq_len: int | None = Field(
        default=None, gt=0, le=MAX_SEQ_LEN, description="The line's second length; if null, 4096."
    )
    base_shift: float | None = Field(default=None, description="mu at the first; if null, 0.5.")
    max_shift: float | None = Field(default=None, description="mu at the second; if null, 1.15.")

    def apply(self, values: Array, kind: Kind) -> Array:
        return time_shift(values, math.exp(self.mu(len(values))))

    def reshape(self, noise: Distribution) -> Distribution:
        if self.rule == "flux2":
            hint = "use the shift transform with the mu that you want"
            raise ConfigError(f"flux2 needs a step count, which training lacks; {hint}", "rule")
        return Shift.model_construct(factor=math.exp(self.mu(steps=0))).reshape(noise)

    def mu(self, steps: int) -> float:
        """The logarithm of the shift for a schedule of `steps` levels."""
        if self.rule == "flux2":
            p = 0.00016927 * self.seq_len + 0.45666666
            q = 8.73809524e-05 * self.seq_len + 1.89833333
            return p if self.seq_len > 4300 else p + (steps - 200) * (p - q) / 190
        base_len, max_len, base_mu, max_mu = self._line()
        return base_mu + (max_mu - base_mu) * (self.seq_len - base_len) / (max_len - base_len)

    def _line(self) -> list[float]:
        given = vars(self)
        return [usual if given[key] is None else given[key] for key, usual in FLUX_LINE.items()]

    @model_validator(mode="after")
    def _line_suits_the_rule(self) -> Any:
        if self.rule == "flux2":
            refuse(self, *FLUX_LINE, because="`rule: flux2` has constants of its own")
        base_len, max_len, *_ = self._line()
        if base_len >= max_len:
            raise ConfigError(f"({base_len}) must be below max_seq_len ({max_len})", "base_seq_len")
        return self


class ShiftTerminal(TransformConfig):
    """Stretch the levels so that the last is `terminal`.

        s'_i = 1 - (1 - s_i) (1 - terminal) / (1 - s_last)

    From Lightricks' LTX-Video.

    >>> stretch = {"type": "shift_terminal", "terminal": 0.1}
    >>> schedreg.build(type="flow_linear", steps=4, transforms=[stretch]).tolist()
    [1.0, 0.7, 0.4, 0.1, 0.0]
    """

    kinds = ("flow",)
    advice = "move terminal away from 0 and 1"

    type: Literal["shift_terminal"] = "shift_terminal"
    terminal: float = Field(default=0.1, gt=0, lt=1, description="The last level before 0.")

    def apply(self, values: Array, kind: Kind) -> Array:
        if values[-1] == 1:
            raise ConfigError("a single level of 1 cannot be stretched; raise steps to 2 or more")
        stretched: Array = 1 - (1 - values) * (1 - self.terminal) / (1 - values[-1])
        stretched[-1] = self.terminal
        return stretched
