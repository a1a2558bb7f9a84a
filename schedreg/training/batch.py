"""The noise of one training step. Stored pickles name `Batch` and `Form` here."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from schedreg._numbers.forms import HOST, Float, Form, is_tensor, is_traced
from schedreg.errors import ConfigError
from schedreg.maths import Array
from schedreg.training.draws import Drawer, Picks

Shape = tuple[int, ...]

_MEMBERS = ("values", "timesteps", "weights", "alphas_cumprod", "log_snr", "sigmas")
FROZEN_DRAW = (
    "JAX traces this array, so these levels would be the same on every call; "
    "pass a key, as in draw(len(x), key), or give at() traced numbers"
)


class BatchIndexError(ConfigError, IndexError):
    """As an IndexError, it also ends a loop over a batch."""


class _Noise(Protocol):
    def _drawer(self) -> Drawer: ...


@dataclass(slots=True)
class Drawn:
    """Flat uniform numbers and what they picked. A member is computed when it is read."""

    noise: _Noise
    u: Array
    picks: Picks

    def member(self, name: str, dtype: Float) -> Any:
        return self.noise._drawer().member(name, self.picks, self.u, dtype)

    def take(self, positions: Any) -> Drawn:
        return Drawn(self.noise, self.u[positions], self.picks[positions])

    def computed(self, dtype: Float) -> Computed:
        arrays, refusals = {}, {}
        for name in _MEMBERS:
            try:
                arrays[name] = self.member(name, dtype)
            except ConfigError as error:
                refusals[name] = str(error)
        return Computed(arrays, refusals)


class Computed(NamedTuple):
    """Every member as a flat array, which needs no schedule: for JAX, and for pickles."""

    arrays: dict[str, Any]
    refusals: dict[str, str]

    def member(self, name: str, dtype: Float) -> Any:
        if name in self.refusals:
            raise ConfigError(self.refusals[name])
        return self.arrays[name].copy()

    def take(self, positions: Any) -> Computed:
        return self._replace(arrays={name: each[positions] for name, each in self.arrays.items()})

    def computed(self, dtype: Float) -> Computed:
        return self


class Batch:
    """A noise level for each sample. Get one from `Training.draw`.

    Members are NumPy arrays, tensors if it was drawn `like` one, or JAX arrays if with a key.
    Each read gives a new one, so changing it in place changes nothing else.
    """

    __slots__ = ("_form", "_is_lined_up", "_sent", "_shape", "_source")

    def __init__(
        self, source: Drawn | Computed, form: Form, shape: Shape, is_lined_up: bool = False
    ) -> None:
        self._source, self._form, self._shape = source, form, shape
        self._is_lined_up = is_lined_up
        self._sent: dict[str, Any] | None = None if form.device in (None, HOST) else {}

    @property
    def values(self) -> Any:
        """The levels: a sampling table's own, sigmas for a table of betas, or as `levels` says."""
        return self._member("values")

    @property
    def timesteps(self) -> Any:
        """The timesteps of a `table` that has them, as betas do."""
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

    @property
    def shape(self) -> Shape:
        """The shape of every member."""
        return self._shape

    def shaped_like(self, x: Any) -> Batch:
        """The same batch with axes of 1 added, to broadcast with an `x` that starts as it does."""
        if not hasattr(x, "shape"):
            raise ConfigError(f"must be a tensor or an array, got a {type(x).__name__}", "x")
        if self._form.device is None:
            if is_tensor(x):
                hint = "for tensors, call draw(len(x), like=x) or at(u, like=x)"
                raise ConfigError(f"this batch holds arrays, and x is a tensor; {hint}")
            if is_traced(x) and not self._form.is_jax:
                raise ConfigError(FROZEN_DRAW)
        own, wanted = self._shape, tuple(x.shape)
        while self._is_lined_up and len(own) > 1 and own[-1] == 1:
            own = own[:-1]
        inner = range(1, len(own) - 1)  # an axis of 1 here skips one of x, such as its channels
        skipping = tuple(1 if at in inner and own[at] == 1 else n for at, n in enumerate(wanted))
        if skipping[: len(own)] != own:
            hint = f"draw the leading axes of x, as in draw(x.shape[:{len(own)}])"
            raise ConfigError(f"a batch of shape {own} cannot line up with {wanted}; {hint}")
        shaped = Batch(self._source, self._form, own + (1,) * (len(wanted) - len(own)), True)
        shaped._sent = self._sent
        return shaped

    def __getitem__(self, index: Any) -> Batch:
        """The batch whose members are this one's at a NumPy index."""
        parts = index if isinstance(index, tuple) else (index,)
        parts = tuple(part.cpu().numpy() if is_tensor(part) else part for part in parts)
        arrays = sys.modules["jax"].numpy if any(map(is_traced, parts)) else np
        try:
            positions = arrays.arange(np.prod(self._shape, dtype=int)).reshape(self._shape)[parts]
            source = self._source.take(positions.ravel())
        except (IndexError, TypeError, ValueError) as error:
            fault = FROZEN_DRAW if arrays is not np and not self._form.is_jax else error
            raise BatchIndexError(f"cannot index a batch of shape {self._shape}: {fault}") from None
        return Batch(source, self._form, positions.shape, self._is_lined_up)

    def _member(self, name: str) -> Any:
        form, sent = self._form, self._sent
        if sent is None:
            array = self._source.member(name, form.dtype)
            return form.give(array if len(self._shape) == 1 else array.reshape(self._shape))
        if name not in sent:
            sent[name] = form.give(self._source.member(name, form.dtype))
        return sent[name].reshape(self._shape).clone()

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("a batch of one level with no axis has no length")
        return self._shape[0]

    def __getstate__(self) -> dict[str, Any]:
        """Plain numbers, so that opening it builds no schedule."""
        return self._source.computed(self._form.dtype)._asdict() | {
            "form": tuple(self._form),
            "shape": self._shape,
            "is_lined_up": self._is_lined_up,
        }

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, tuple):  # from 0.2.0
            _, old = state
            drawn, shape = Drawn(old["_noise"], old["_u"], old["_picks"]), old["_shape"]
            Batch.__init__(self, drawn, old["_form"], shape or drawn.u.shape, shape is not None)
        else:
            computed, form = Computed(state["arrays"], state["refusals"]), Form(*state["form"])
            Batch.__init__(self, computed, form, state["shape"], state["is_lined_up"])

    def __repr__(self) -> str:
        levels = self._source.member("values", np.float64).reshape(self._shape)
        if is_traced(levels):
            return f"Batch({levels})"
        shown = np.array2string(np.asarray(levels), precision=4, threshold=8, separator=", ")
        return f"Batch({shown})"
