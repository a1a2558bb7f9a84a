"""The noise of one training step."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple, Protocol

import numpy as np

from schedreg.errors import ConfigError
from schedreg.maths import Array
from schedreg.training.plans import Plan


class _Noise(Protocol):
    def _planned(self) -> Plan: ...


class Form(NamedTuple):
    """How numbers are handed over: their float type and, for tensors, their device."""

    dtype: type[np.floating[Any]]
    device: Any = None

    def give(self, numbers: Any) -> Any:
        """Always a copy, so that changing it in place changes nothing else."""
        array = numbers.astype(self.dtype if numbers.dtype.kind == "f" else np.int64)
        if self.device is None:
            return array
        tensor = sys.modules["torch"].from_numpy(array)
        return tensor if self.device == _HOST else tensor.to(self.device)


_HOST = "cpu"
_PLAIN = Form(np.float64)
_HOST_FORMS = Form(np.float32, _HOST), Form(np.float64, _HOST)


def form_like(like: Any) -> Form:
    if like is None:
        return _PLAIN
    if (torch := sys.modules.get("torch")) and isinstance(like, torch.Tensor):
        form = _HOST_FORMS[like.dtype is torch.float64]
        return form if like.is_cpu else form._replace(device=like.device)
    if not hasattr(like, "dtype"):
        raise ConfigError(f"must be a tensor or an array, got a {type(like).__name__}", "like")
    return _PLAIN if like.dtype == np.float64 else Form(np.float32)


class Batch:
    """A noise level for each sample. Get one from `Training.draw`.

    Members are NumPy arrays of shape (n,), or tensors if it was drawn `like` one. Each is computed
    in float64 when you read it.
    """

    __slots__ = ("_form", "_noise", "_picks", "_shape", "_u")

    def __init__(
        self,
        noise: _Noise,
        u: Array,
        form: Form,
        shape: tuple[int, ...] | None = None,
        picks: Any = None,
    ) -> None:
        self._noise, self._u, self._form, self._shape = noise, u, form, shape
        self._picks = noise._planned().pick(u) if picks is None else picks

    @property
    def values(self) -> Any:
        """The levels: a sampling table's own, sigmas for a table of betas, or as `levels` says."""
        return self._member("values")

    @property
    def timesteps(self) -> Any:
        """Whole timesteps, where `table` is a beta schedule."""
        return self._member("timesteps")

    @property
    def weights(self) -> Any:
        """What to multiply each sample's squared error by."""
        return self._member("weights")

    @property
    def alphas_cumprod(self) -> Any:
        """The signal's share of the variance: 1 / (1 + sigma^2)."""
        return self._member("alphas_cumprod")

    @property
    def log_snr(self) -> Any:
        """-2 ln sigma."""
        return self._member("log_snr")

    @property
    def sigmas(self) -> Any:
        """The noise-to-signal ratio. For flow levels, read `values` instead."""
        return self._member("sigmas")

    def shaped_like(self, x: Any) -> Batch:
        """The same batch with members of shape (n, 1, ...), which broadcast with `x`."""
        shape = x.shape
        if not shape or shape[0] != len(self._u):
            raise ConfigError(
                f"a batch of {len(self)} cannot line up with the shape {tuple(shape)}"
            )
        lined_up = (shape[0], *[1] * (len(shape) - 1))
        return Batch(self._noise, self._u, self._form, lined_up, self._picks)

    def _member(self, name: str) -> Any:
        numbers = self._noise._planned().member(name, self._picks, self._u)
        return self._form.give(numbers if self._shape is None else numbers.reshape(self._shape))

    def __len__(self) -> int:
        return len(self._u)

    def __repr__(self) -> str:
        levels = self._noise._planned().member("values", self._picks, self._u)
        return f"Batch({np.array2string(levels, precision=4, threshold=8, separator=', ')})"
