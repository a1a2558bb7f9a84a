"""A built training schedule. Stored pickles name this module."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from schedreg._config.evaluation import evaluate
from schedreg._config.parsing import parse
from schedreg._config.roles import DEFAULT_CATALOGUE, ScheduleConfig
from schedreg._discovery.catalogue import Catalogue
from schedreg._kinds import KINDS
from schedreg._numbers.columns import Column, Traits
from schedreg._numbers.floats import as_floats, quietly
from schedreg._numbers.forms import form_like, is_jax, is_tensor, is_traced
from schedreg.errors import ConfigError
from schedreg.maths import Array
from schedreg.schedule import Schedule, could_be, type_of, unpickle
from schedreg.training.batch import FROZEN_DRAW, Batch, Drawn
from schedreg.training.draws import Drawer, require_room
from schedreg.training.uniforms import (
    HIGHEST_U,
    LOWEST_U,
    MAX_DRAWN,
    host_uniforms,
    jax_batch,
    jax_bits,
    shape_of,
)

if TYPE_CHECKING:
    import jax
    import torch
    from numpy.typing import ArrayLike

    Generator: TypeAlias = np.random.Generator | np.random.RandomState | torch.Generator | jax.Array


class Training(Schedule):
    """How training draws its noise and weights its loss. Get one from `build`.

    Its `values` and `weights` stand for it in comparisons and locks: those of each entry of its
    `table`, or else those at 100 fixed quantiles. Both run from the cleanest level.
    """

    # A stored one has neither until its first draw.
    _known_drawer: Drawer | None = None
    catalogue: Catalogue = DEFAULT_CATALOGUE
    """Where it looks for its formulas."""

    def __init__(
        self,
        numbers: Mapping[str, Column],
        settings: Traits,
        config: Any,
        drawer: Drawer | None = None,
    ) -> None:
        columns = {name: rows for name, rows in numbers.items() if name != "values"}
        plain = config if isinstance(config, dict) else config.to_dict()
        traits = {**KINDS["training"].from_config(plain, len(numbers["values"]))[1], **settings}
        super().__init__(
            numbers["values"], "training", None, config, columns=columns, traits=traits
        )
        self._known_drawer = drawer

    @property
    def weights(self) -> Array:
        """The weight at each of `values`."""
        return self._columns["weights"]

    @property
    def probabilities(self) -> Array:
        """With a `table`: how often each entry is drawn."""
        if "probabilities" not in self._columns:
            raise ConfigError("only a `table`'s entries have probabilities, and this has no table")
        return self._columns["probabilities"]

    def draw(
        self, n: int | Sequence[int], rng: Generator | None = None, *, like: Any = None
    ) -> Batch:
        """The noise for a batch of `n`, or of a shape. With a tensor as `like`, on its device.

        Without `rng`, it draws from torch's global CPU generator if `like` is a tensor, and else
        from NumPy's global one, so that your own seeding and checkpoints hold. A JAX key gives
        JAX arrays, inside `jit` and `vmap` too.
        """
        form = form_like(like)
        shape = (n,) if type(n) is int and 0 <= n <= MAX_DRAWN else shape_of(n)
        count, is_stratified = math.prod(shape), self._traits["draw"] == "stratified"
        if rng is not None and is_jax(rng):
            return jax_batch(self._pick, *jax_bits(count, rng, is_stratified), form, shape)
        if form.device is None and is_traced(like):
            raise ConfigError(FROZEN_DRAW, "like")
        return Batch(self._pick(host_uniforms(count, rng, form, is_stratified)), form, shape)

    def at(self, u: ArrayLike, *, like: Any = None) -> Batch:
        """The batch for your own uniform numbers, of any shape. A higher one gives more noise."""
        form = form_like(like)
        if is_traced(u):
            traced = cast("jax.Array", u)
            return jax_batch(self._pick, _require_uniform, [traced.ravel()], form, traced.shape)
        if is_traced(like):
            raise ConfigError(FROZEN_DRAW, "like")
        given = _require_uniform(as_floats(u, "u"))
        return Batch(self._pick(given.ravel().clip(LOWEST_U, HIGHEST_U)), form, given.shape)

    @quietly
    def weights_at(self, x: ArrayLike) -> Any:
        """The weights at whole timesteps, with a table of betas, or else at levels.

        A tensor gives a tensor on its device.
        """
        given = as_floats(x, "timesteps and levels")
        weights = self._drawer().weights_at(given.ravel()).reshape(given.shape)
        if not is_tensor(x):
            return weights[()]
        form = form_like(x)
        require_room(weights.max(initial=0, where=np.isfinite(weights)), form.dtype)
        return form.give(weights.astype(form.dtype))

    def _pick(self, u: Array) -> Drawn:
        return Drawn(self, u, self._drawer().pick(u))

    def _drawer(self) -> Drawer:
        if self._known_drawer is not None:
            return self._known_drawer
        # A lock or a pickle holds numbers, and drawing needs the formulas behind them.
        fresh = cast(Training, evaluate(parse(ScheduleConfig, self._config, self.catalogue)))
        if not could_be(self, fresh):
            hint = "install the versions that it was made with, or build it again and lock that"
            raise ConfigError(f"this stored {type_of(self)} gives other numbers today; {hint}")
        self._known_drawer = fresh._drawer()
        return self._known_drawer

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Schedule):
            return self.fingerprint == other.fingerprint
        return super().__eq__(other)

    __hash__ = Schedule.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (self._record(), Training)

    def __copy__(self) -> Training:
        return self

    def __deepcopy__(self, memo: object) -> Training:
        return self  # it cannot change, and a copy would have to find its formulas again

    def __repr__(self) -> str:
        settings = "".join(f"{key}={value}, " for key, value in self._traits.items() if value)
        return f"Training({type_of(self)}, {settings}{self[0]:.4g} to {self[-1]:.4g})"


def _require_uniform(u: Array) -> Array:
    if not ((u >= 0) & (u <= 1)).all():
        raise ConfigError("must be numbers from 0 to 1", "u")
    return u
