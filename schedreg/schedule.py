"""The result of a build."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, overload

import numpy as np

from schedreg import maths
from schedreg._numbers.beta_tables import coefficients, timestep_map
from schedreg._numbers.floats import as_floats
from schedreg._numbers.kinds import Kind, find_damage, levels_of
from schedreg.errors import ConfigError, suggest, warn
from schedreg.maths import Array

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike, DTypeLike, NDArray

_FLOAT32_SLACK = 1e-6  # an end of the table still counts as inside after rounding or a cast


class _Config(Protocol):
    type: str

    def to_dict(self) -> dict[str, Any]: ...


class Schedule(Sequence[float]):
    """An immutable sequence of betas, or of noise levels and a final 0. Get one from `build`.

    It equals the list of its values. Each view has one entry per value; `timesteps` has none for
    the final 0.
    """

    __slots__ = (
        "_caveat",
        "_config",
        "_decimals",
        "_fingerprint",
        "_kind",
        "_lengths",
        "_sigmas",
        "_timesteps",
        "_values",
    )

    _VIEWS: ClassVar[tuple[str, ...]] = (
        "values",
        "sigmas",
        "alphas_cumprod",
        "log_snr",
        "timesteps",
    )

    def __init__(
        self,
        values: Array,
        kind: Kind,
        decimals: int | None,
        config: _Config | dict[str, Any],
        timesteps: Array | None = None,
        timesteps_caveat: str | None = None,
        lengths: Sequence[int] | None = None,
    ) -> None:
        self._values = _read_only(values)
        self._kind = kind
        self._decimals = decimals
        self._config = config
        self._timesteps = None if timesteps is None else _read_only(timesteps)
        self._caveat = timesteps_caveat
        self._lengths = lengths
        """How many values each transform gave, if that is known."""
        self._sigmas: Array | None = None
        self._fingerprint: str | None = None

    def _view(self, name: str) -> Array:
        """A view by a name that users gave."""
        if name not in self._VIEWS:
            raise ConfigError(
                f"a {self._kind} schedule has no view {name}; {suggest(name, self._VIEWS)}"
            )
        view: Array = getattr(self, name)
        return view

    @property
    def values(self) -> Array:
        """The numbers, as a read-only float64 array."""
        return self._values

    @property
    def kind(self) -> Kind:
        """`"beta"`, `"sigma"`, `"flow"` or `"training"`."""
        return self._kind

    @property
    def steps(self) -> int:
        """The number of values without the final 0."""
        return len(levels_of(self._values, self._kind))

    @property
    def decimals(self) -> int | None:
        """The places that the values were rounded to, or None."""
        return self._decimals

    @property
    def config(self) -> dict[str, Any]:
        """A new plain dict, every default filled in, that builds this schedule again."""
        config = self._config
        return copy.deepcopy(config) if isinstance(config, dict) else config.to_dict()

    @property
    def fingerprint(self) -> str:
        """A short, exact hash of the kind, the values and the timesteps."""
        if self._fingerprint is None:  # a sweep asks for its model's once per schedule
            self._fingerprint = self._compute_fingerprint()
        return self._fingerprint

    def _compute_fingerprint(self) -> str:
        from hashlib import sha256

        heading = [self._kind, len(self), *(each or "-" for each in self._traits().values())]
        digest = sha256(f"{' '.join(map(str, heading))}\n".encode())
        for numbers in self._columns().values():
            digest.update(np.ascontiguousarray(numbers, "<f8").data)
        return digest.hexdigest()[:16]

    @property
    def alphas_cumprod(self) -> Array:
        """Alpha-bar, the signal's share of the variance: 1 / (1 + sigma^2)."""
        with np.errstate(over="ignore", under="ignore"):
            if self._kind == "beta":
                return _read_only(np.exp(maths.log_alpha_bar(self._values)))
            return _read_only(1 / (1 + self.sigmas**2))

    @property
    def sigmas(self) -> Array:
        """The noise-to-signal ratio. A last beta of 1 gets a finite one; a flow level of 1, inf."""
        if self._sigmas is None:
            with np.errstate(all="ignore"):
                self._sigmas = _read_only(self._compute_sigmas())
        return self._sigmas

    def _compute_sigmas(self) -> Array:
        if self._kind != "beta":
            return maths.to_sigmas(self._values) if self._is_flow() else self._values
        log_alpha_bars = maths.with_snr_floor(maths.log_alpha_bar(self._values))
        sigmas: Array = np.sqrt(-np.expm1(log_alpha_bars)) * np.exp(-0.5 * log_alpha_bars)
        if not sigmas[-1] < np.inf:
            raise ConfigError(
                "these betas leave so little signal that sigma overflows; "
                "use fewer steps or smaller betas, or read log_snr"
            )
        return sigmas

    @property
    def log_snr(self) -> Array:
        """ln(1 / sigma^2): inf at the final 0, and -inf at zero SNR."""
        with np.errstate(divide="ignore"):
            if self._kind == "beta":
                return _read_only(maths.log_snr(maths.log_alpha_bar(self._values)))
            return _read_only(0.0 - 2 * np.log(self.sigmas))

    @property
    def has_timesteps(self) -> bool:
        """Whether this is a sigma schedule with a `model`, or with listed timesteps."""
        return self._timesteps is not None

    @property
    def timesteps(self) -> Array:
        """Each level's fractional index in the `model`'s table."""
        if self._timesteps is None:
            mend = {
                "beta": "use it as the `model` of a sigma schedule, such as timestep_spacing",
                "sigma": "add `model`, the beta schedule that the network was trained with",
                "flow": "multiply its levels by the model's training steps, usually 1000",
                "training": "a batch from draw() has them, if `table` is a beta schedule",
            }[self._kind]
            raise ConfigError(f"this {self._kind} schedule has no timesteps; {mend}")
        if self._caveat:
            warn(self._caveat)
        return self._timesteps

    def coefficients(self) -> dict[str, Array]:
        """For betas: the tables that DDPM code precomputes, under guided-diffusion's names."""
        self._require_betas("coefficients()")
        return {name: _read_only(table) for name, table in coefficients(self._values).items()}

    @property
    def timestep_map(self) -> NDArray[np.int64]:
        """For betas: each one's timestep before `respace`, which is what the network knows."""
        self._require_betas("timestep_map")
        timesteps = timestep_map(self.config, self._lengths)
        timesteps.setflags(write=False)
        return timesteps

    def sigma_at(self, t: ArrayLike) -> Any:
        """For betas: the sigma at a fractional timestep, or at each of an array of them."""
        self._require_betas("sigma_at()")
        timesteps = _within(t, 0, len(self) - 1, "timestep")
        return maths.log_interpolate(self.sigmas, timesteps)[()]

    def timestep_at(self, sigma: ArrayLike) -> Any:
        """The inverse of `sigma_at`. Between entries, both are linear in ln sigma."""
        self._require_betas("timestep_at()")
        sigmas = _within(sigma, self.sigmas.item(0), self.sigmas.item(-1), "sigma", _FLOAT32_SLACK)
        return maths.timesteps_of(sigmas, self.sigmas)[()]

    def _require_betas(self, member: str) -> None:
        if self._kind != "beta":
            mend = "ask the betas that the network is trained with"
            raise ConfigError(f"a {self._kind} schedule has no {member}; {mend}")

    def tolist(self) -> list[float]:
        """The values as a new list of Python floats."""
        values: list[float] = self._values.tolist()
        return values

    def to_torch(
        self, device: torch.device | str | int | None = None, dtype: torch.dtype | None = None
    ) -> torch.Tensor:
        """The values as a new tensor, float32 unless told. A cast that spoils them is an error."""
        import torch

        dtype = torch.float32 if dtype is None else dtype
        if not dtype.is_floating_point:
            raise ConfigError(f"{dtype} cannot hold a schedule; pass a floating-point dtype")
        tensor = torch.tensor(self._values, dtype=dtype, device="cpu")
        if fault := find_damage(self._values, tensor.double().numpy(), self._kind):
            raise ConfigError(f"as {dtype}, {fault}; pass a wider dtype, or use fewer steps")
        return tensor.to(device=device)

    def _is_flow(self) -> bool:
        return self._kind == "flow"

    def _label(self) -> str:
        """What to call it where it has no name."""
        return f"{self._type_name()}, {self.steps} steps"

    def _type_name(self) -> str:
        return str(self._config["type"] if isinstance(self._config, dict) else self._config.type)

    def _columns(self) -> dict[str, Array]:
        """All the numbers that the fingerprint covers, by name."""
        timesteps = {} if self._timesteps is None else {"timesteps": self._timesteps}
        return {"values": self._values, **timesteps}

    def _traits(self) -> dict[str, str | None]:
        """Whatever else it covers."""
        return {}

    def __len__(self) -> int:
        return len(self._values)

    @overload
    def __getitem__(self, index: int) -> float: ...
    @overload
    def __getitem__(self, index: slice) -> list[float]: ...
    def __getitem__(self, index: int | slice) -> float | list[float]:
        picked: float | list[float] = self._values[index].tolist()
        return picked

    def __iter__(self) -> Iterator[float]:
        return iter(self.tolist())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._values, dtype) if copy else np.asarray(self._values, dtype)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Schedule):
            return bool(np.array_equal(self._values, other._values))
        if isinstance(other, list | tuple):
            return self.tolist() == list(other)
        return NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        # The config travels as a dict, so a worker needs no plugin to read the numbers.
        fields = (self._kind, self._decimals, self.config, self._timesteps, self._caveat)
        return Schedule, (self._values, *fields, self._lengths)

    def __repr__(self) -> str:
        shown = self[:] if len(self) <= 8 else [*self[:3], "...", *self[-3:]]
        return (
            f"Schedule({self._type_name()}, kind={self._kind}, steps={self.steps}, "
            f"[{', '.join(map(str, shown))}])"
        )


def stored_timesteps(schedule: Schedule) -> Array | None:
    """A schedule's timesteps or None, with no warning, for code that only stores or compares."""
    return schedule._timesteps


def _within(given: ArrayLike, low: float, high: float, noun: str, slack: float = 0) -> Array:
    numbers = as_floats(given, f"each {noun}")
    outside = numbers[~((numbers >= low * (1 - slack)) & (numbers <= high * (1 + slack)))]
    if outside.size:
        raise ConfigError(
            f"the {noun} {outside[0]:.9g} is outside the table, {low:.9g} to {high:.9g}"
        )
    return numbers


def _read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array
