"""The result of a build."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from numbers import Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol, overload

import numpy as np

from schedreg._kinds import KINDS
from schedreg._kinds.kind import Kind
from schedreg._numbers import beta_tables
from schedreg._numbers.columns import (
    STEP_WEIGHTS,
    TIMESTEP_MAP,
    TIMESTEPS,
    Column,
    Traits,
    fingerprint_of,
    in_order,
)
from schedreg._numbers.floats import quietly
from schedreg._numbers.stepper import Stepper
from schedreg.errors import ConfigError, suggest, warn
from schedreg.maths import Array

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike, DTypeLike, NDArray

_NOTHING: Mapping[str, Any] = MappingProxyType({})
_MOST_UNROLLED = 256


class TypedConfig(Protocol):
    type: str

    def to_dict(self) -> dict[str, Any]: ...


class Schedule(Sequence[float]):
    """An immutable sequence of betas, or of noise levels and a final 0. Get one from `build`.

    It equals the list of its values. Each view has one entry per value, and each column one per
    step.
    """

    __slots__ = (
        "_caveat",
        "_columns",
        "_config",
        "_decimals",
        "_fingerprint",
        "_floats",
        "_kind",
        "_rows",
        "_sigmas",
        "_traits",
        "_values",
    )

    def __init__(
        self,
        values: Array,
        kind: Kind,
        decimals: int | None,
        config: TypedConfig | dict[str, Any],
        *pickled: Any,
        columns: Mapping[str, Column] = _NOTHING,
        traits: Traits = _NOTHING,
        caveat: str | None = None,
    ) -> None:
        """`caveat` is the warning that goes with the timesteps."""
        self._values = _read_only(values)
        self._kind = KINDS[kind]
        self._decimals = decimals
        self._config = config
        if pickled:  # by 0.2.0 or earlier
            timesteps, caveat, *_ = pickled
            columns = self._kind.from_config(self.config, self.steps)[0]
            columns |= {} if timesteps is None else {TIMESTEPS: timesteps}
        self._columns = columns and {name: _read_only(c) for name, c in in_order(columns).items()}
        self._traits = traits if traits is _NOTHING else in_order(traits)
        self._caveat = caveat
        self._sigmas: Array | None = None
        self._fingerprint: str | None = None
        # torch.compile takes arrays for tensors, so a loop that it unrolls needs plain floats.
        is_short = self._kind.has_final_zero and len(values) <= _MOST_UNROLLED
        self._floats: list[float] | None = values.tolist() if is_short else None
        self._rows = self._columns[STEP_WEIGHTS].tolist() if STEP_WEIGHTS in columns else None

    @property
    def values(self) -> Array:
        """The numbers, as a read-only float64 array."""
        return self._values

    @property
    def columns(self) -> Mapping[str, Column]:
        """Whatever else is known of each step, such as `timesteps`: read-only arrays, by name."""
        return MappingProxyType(self._columns)

    @property
    def kind(self) -> Kind:
        """`"beta"`, `"sigma"`, `"flow"` or `"training"`."""
        return self._kind.name

    @property
    def steps(self) -> int:
        """The number of values without the final 0."""
        return len(self._values) - self._kind.has_final_zero

    @property
    def decimals(self) -> int | None:
        """The places that the values were rounded to, or None."""
        return self._decimals

    @property
    def config(self) -> dict[str, Any]:
        """A new plain dict, every default filled in, that builds this schedule again."""
        config = self._config
        if isinstance(config, dict):
            return {key: copy.deepcopy(v) for key, v in config.items() if key != "key_rules"}
        return config.to_dict()

    @property
    def fingerprint(self) -> str:
        """A short, exact hash of the kind, the values and the columns."""
        if self._fingerprint is None:  # a sweep asks for its model's once per schedule
            self._fingerprint = fingerprint_of(self.kind, numbers_of(self), self._traits)
        return self._fingerprint

    @property
    @quietly
    def alphas_cumprod(self) -> Array:
        """Alpha-bar, the signal's share of the variance: 1 / (1 + sigma^2)."""
        return _read_only(self._kind.alphas_cumprod(self._values, self._traits))

    @property
    def sigmas(self) -> Array:
        """The noise-to-signal ratio. A last beta of 1 gets a finite one; a flow level of 1, inf."""
        if self._sigmas is None:
            with np.errstate(all="ignore"):
                self._sigmas = _read_only(self._kind.sigmas(self._values, self._traits))
        return self._sigmas

    @property
    @quietly
    def log_snr(self) -> Array:
        """ln(1 / sigma^2): inf at the final 0, and -inf at zero SNR."""
        return _read_only(self._kind.log_snr(self._values, self._traits))

    @property
    def has_timesteps(self) -> bool:
        """Whether this is a sigma schedule with a `model`, or with listed timesteps."""
        return TIMESTEPS in self._columns

    @property
    def timesteps(self) -> Array:
        """Each level's fractional index in the `model`'s table."""
        if not self.has_timesteps:
            hint = self._kind.timesteps_hint
            raise ConfigError(f"this {self.kind} schedule has no timesteps; {hint}")
        if self._caveat:
            warn(self._caveat)
        return self._columns[TIMESTEPS]

    def coefficients(self, *, like: object = None) -> dict[str, Any]:
        """For betas: the tables of DDPM code. With `like`, a tensor, they are on its device."""
        self._require_betas("coefficients()")
        return beta_tables.coefficients(self._values, like)

    @property
    def timestep_map(self) -> NDArray[np.int64]:
        """For betas: each one's timestep before `respace`, which is what the network knows."""
        self._require_betas(TIMESTEP_MAP)
        if TIMESTEP_MAP in self._columns:
            return self._columns[TIMESTEP_MAP]
        config = self.config
        if (config["steps"] or len(config["values"])) != self.steps:
            hint = "use respace, or build it again from its config if it was stored"
            raise ConfigError(f"a transform changes the number of betas, and keeps no map; {hint}")
        return _read_only(self._kind.implied_columns(self.steps)[TIMESTEP_MAP])

    def sigma_at(self, t: ArrayLike, *, clamp: bool = False) -> Any:
        """For betas: the sigma at each fractional timestep. A tensor gives a tensor."""
        self._require_betas("sigma_at()")
        return beta_tables.sigma_at(self.sigmas, t, clamp)

    def timestep_at(self, sigma: ArrayLike, *, clamp: bool = False) -> Any:
        """The inverse of `sigma_at`. Between entries, both are linear in ln sigma."""
        self._require_betas("timestep_at()")
        return beta_tables.timestep_at(self.sigmas, sigma, clamp)

    def stepper(self) -> Stepper:
        """A new function `step(i, x, slope)` that gives the next x, for one pass over one batch.

        The slope is (x - denoised) / level. It takes Euler steps, unless there are `step_weights`.
        """
        self._require_levels("stepper()")
        return Stepper(self._rows or [(1.0, b - a) for a, b in pairwise(self.tolist())])

    def split(self, level: float) -> tuple[Array, Array]:
        """For two models: the levels at or above `level` and the next one, and from that one on."""
        self._require_levels("split()")
        refuse_step_weights(self, "split")
        highest = self._kind.highest
        if isinstance(level, bool) or not isinstance(level, Real) or not 0 < level <= highest:
            hint = " and at most 1; a timestep of 875 is 0.875" if self._kind.is_flow else ""
            raise ConfigError(f"must be a {self._kind.label} above 0{hint}", "level")
        handover = int(np.count_nonzero(self._values >= level))
        return self._values[: handover + 1].copy(), self._values[handover:].copy()

    def _require_betas(self, member: str) -> None:
        if not self._kind.is_model:
            hint = "ask the betas that the network is trained with"
            raise ConfigError(f"a {self.kind} schedule has no {member}; {hint}")

    def _require_levels(self, member: str) -> None:
        if not self._kind.has_final_zero:
            hint = "ask a schedule of sigmas or flow levels"
            raise ConfigError(f"a {self.kind} schedule has no {member}; {hint}")

    def tolist(self) -> list[float]:
        """The values as a new list of Python floats."""
        values: list[float] = self._floats[:] if self._floats else self._values.tolist()
        return values

    def to_torch(
        self, device: torch.device | str | int | None = None, dtype: torch.dtype | None = None
    ) -> torch.Tensor:
        """The values as a new tensor, float32 unless told. A cast that spoils them is an error."""
        refuse_step_weights(self, "to_torch")
        import torch

        dtype = torch.float32 if dtype is None else dtype
        if not dtype.is_floating_point:
            raise ConfigError(f"{dtype} cannot hold a schedule; pass a floating-point dtype")
        tensor = torch.tensor(self._values, dtype=dtype, device="cpu")
        if fault := self._kind.find_damage(self._values, tensor.double().numpy()):
            raise ConfigError(f"as {dtype}, {fault}; pass a wider dtype, or use fewer steps")
        return tensor.to(device=device)

    def __len__(self) -> int:
        return len(self._values)

    @overload
    def __getitem__(self, index: int) -> float: ...
    @overload
    def __getitem__(self, index: slice) -> list[float]: ...
    def __getitem__(self, index: int | slice) -> float | list[float]:
        if self._floats and isinstance(index, int | slice):
            return self._floats[index]
        picked: float | list[float] = self._values[index].tolist()
        return picked

    def __iter__(self) -> Iterator[float]:
        return iter(self.tolist())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._values, dtype) if copy else np.asarray(self._values, dtype)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Schedule):
            return np.array_equal(self._values, other._values) and self._steps() == other._steps()
        if isinstance(other, tuple) and self._steps():  # what is equal must hash alike
            return False
        return self.tolist() == list(other) if isinstance(other, list | tuple) else NotImplemented

    def __hash__(self) -> int:
        return hash((*self, *self._steps()))

    def _steps(self) -> list[tuple[float, ...]]:
        weights = self._columns.get(STEP_WEIGHTS)
        return [] if weights is None else list(map(tuple, weights.tolist()))

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (self._record(),)

    def _record(self) -> dict[str, Any]:
        config = self._config  # it travels as a dict, so that a worker needs no plugin
        if not isinstance(config, dict):
            rules = getattr(config, "key_rules", None)
            config = config.to_dict() | ({"key_rules": rules.to_dict()} if rules else {})
        return {
            "values": self._values,
            "kind": self.kind,
            "decimals": self._decimals,
            "config": config,
            "columns": dict(self._columns),
            "traits": dict(self._traits),
            "caveat": self._caveat,
        }

    def __repr__(self) -> str:
        shown = self[:] if len(self) <= 8 else [*self[:3], "...", *self[-3:]]
        weighted = ", with step_weights" if STEP_WEIGHTS in self._columns else ""
        return (
            f"Schedule({type_of(self)}, kind={self.kind}, steps={self.steps}, "
            f"[{', '.join(map(str, shown))}]{weighted})"
        )


def unpickle(record: dict[str, Any], cls: type[Schedule] = Schedule) -> Schedule:
    """Stored pickles name this function, so it must take every record that it ever has."""
    schedule = object.__new__(cls)
    Schedule.__init__(schedule, **record)
    return schedule


# What the rest of the package asks of a schedule, and users do not.


def numbers_of(schedule: Schedule) -> dict[str, Column]:
    """The values and every column."""
    return {"values": schedule.values, **schedule._columns}


def traits_of(schedule: Schedule) -> Traits:
    return schedule._traits


def config_of(schedule: Schedule) -> TypedConfig | dict[str, Any]:
    """The config as it was built from, or as it was stored. Callers must not change it."""
    return schedule._config


def type_of(schedule: Schedule) -> str:
    config = schedule._config
    return str(config["type"] if isinstance(config, dict) else config.type)


def view_of(schedule: Schedule, name: str) -> Column:
    """A view or a column, by a name that users gave."""
    if name in schedule._kind.views:
        view: Array = getattr(schedule, name)
        return view
    if name in schedule._columns:
        return schedule._columns[name]
    hint = suggest(name, {*schedule._kind.views, *schedule._columns})
    hint = schedule._kind.timesteps_hint if name == TIMESTEPS else hint
    raise ConfigError(f"a {schedule.kind} schedule has no view {name}; {hint}")


def listed_columns(schedule: Schedule) -> dict[str, Column]:
    """Its columns, without timesteps that are simply those of its levels in its model."""
    config = schedule._config
    fields = config if isinstance(config, dict) else vars(config)
    is_derived = fields.get("model") is not None and not fields.get(TIMESTEPS)
    return {n: c for n, c in schedule._columns.items() if n != TIMESTEPS or not is_derived}


def could_be(stored: Schedule, exact: Schedule) -> bool:
    """Whether another machine could have got `stored` from the formulas behind `exact`."""
    is_alike = stored.kind == exact.kind and stored._traits == exact._traits
    return is_alike and stored._kind.agrees(numbers_of(stored), numbers_of(exact), stored.decimals)


def refuse_step_weights(schedule: Schedule, taker: str) -> None:
    if STEP_WEIGHTS in schedule._columns:
        raise ConfigError(
            f"{taker} would part these levels from the step_weights that they were fitted with; "
            "step with stepper(), or build the levels alone with step_weights=null"
        )


def _read_only(array: Column) -> Column:
    array.setflags(write=False)
    return array
