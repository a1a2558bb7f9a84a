"""A built training schedule. Stored pickles name this module."""

from __future__ import annotations

import operator
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from schedreg._config.base import Scope
from schedreg._config.evaluation import evaluate
from schedreg._config.parsing import parse
from schedreg._config.roles import DEFAULT_SCOPE, ScheduleConfig
from schedreg._kinds import KINDS
from schedreg._numbers.columns import Traits
from schedreg._numbers.distribution import LEAST_U
from schedreg._numbers.floats import as_floats, quietly
from schedreg.errors import ConfigError
from schedreg.maths import Array
from schedreg.schedule import Schedule, could_be, type_of, unpickle
from schedreg.training.batch import Batch, form_like
from schedreg.training.plans import Plan

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike

_LOWEST_U, _HIGHEST_U = np.array(LEAST_U), np.array(1 - LEAST_U)  # faster than floats


class Training(Schedule):
    """How training draws its noise and weights its loss. Get one from `build`.

    Its `values` and `weights` stand for it in comparisons and locks: those of each entry of its
    `table`, or else those at 100 fixed quantiles. Both run from the cleanest level.
    """

    # A stored one has neither until its first draw.
    _plan: Plan | None = None
    scope: Scope = DEFAULT_SCOPE
    """Where it looks for its formulas."""

    def __init__(
        self,
        numbers: Mapping[str, Array],
        settings: Traits,
        config: Any,
        plan: Plan | None = None,
    ) -> None:
        columns = {name: rows for name, rows in numbers.items() if name != "values"}
        plain = config if isinstance(config, dict) else config.to_dict()
        traits = {**KINDS["training"].from_config(plain, len(numbers["values"]))[1], **settings}
        super().__init__(
            numbers["values"], "training", None, config, columns=columns, traits=traits
        )
        self._plan = plan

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
        self,
        n: int,
        rng: np.random.Generator | np.random.RandomState | torch.Generator | None = None,
        *,
        like: Any = None,
    ) -> Batch:
        """The noise for a batch of `n`. With `like`, a tensor, members are tensors on its device.

        Without `rng`, it draws from torch's global CPU generator if `like` is a tensor, and else
        from NumPy's global one, so that your own seeding and checkpoints hold.
        """
        form = form_like(like)
        if type(n) is not int or n < 0:
            n = _count(n)
        is_stratified = self._traits["draw"] == "stratified"
        if form.device is not None if rng is None else _is_torch(rng):
            u = _torch_uniforms(n, rng, is_stratified)
        else:
            source: Any = np.random if rng is None else rng
            u = source.random(n)
            u = (source.permutation(n) + u) / n if is_stratified else u
        u = np.maximum(np.minimum(u, _HIGHEST_U) if is_stratified else u, _LOWEST_U)
        return Batch(self, u, form)

    def at(self, u: ArrayLike, *, like: Any = None) -> Batch:
        """The batch for your own uniform numbers. A higher one gives more noise."""
        given = as_floats(u, "u")
        if given.ndim != 1 or not ((given >= 0) & (given <= 1)).all():
            raise ConfigError("must be a flat list of numbers from 0 to 1", "u")
        return Batch(self, given.clip(_LOWEST_U, _HIGHEST_U), form_like(like))

    @quietly
    def weights_at(self, x: ArrayLike) -> Any:
        """The weights at whole timesteps, with a table of betas, or else at levels.

        A tensor gives a tensor on its device.
        """
        given = as_floats(x, "timesteps and levels")
        weights = self._planned().weights_at(given.ravel()).reshape(given.shape)
        return form_like(x).give(weights) if hasattr(x, "detach") else weights[()]

    def _planned(self) -> Plan:
        if self._plan is not None:
            return self._plan
        # A lock or a pickle holds numbers, and drawing needs the formulas behind them.
        fresh = evaluate(parse(ScheduleConfig, self._config, self.scope))
        if not could_be(self, fresh):
            mend = "install the versions that it was made with, or build it again and lock that"
            raise ConfigError(f"this stored {type_of(self)} gives other numbers today; {mend}")
        self._plan = cast(Training, fresh)._plan
        return cast(Plan, self._plan)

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


def _count(n: Any) -> int:
    if isinstance(n, bool) or not hasattr(n, "__index__") or operator.index(n) < 0:
        raise ConfigError(f"must be the batch size, a whole number; got {n!r}", "n")
    return operator.index(n)


def _is_torch(rng: Any) -> bool:
    """Whether a generator is torch's, and not NumPy's."""
    if (torch := sys.modules.get("torch")) and isinstance(rng, torch.Generator):
        return True
    if hasattr(rng, "permutation"):
        return False
    if hasattr(rng, "__index__"):
        mend = f"make one generator with np.random.default_rng({rng}), and pass that every time"
        raise ConfigError(f"a seed would give the same batch on every step; {mend}", "rng")
    raise ConfigError(f"must be a NumPy or torch generator, got a {type(rng).__name__}", "rng")


def _torch_uniforms(n: int, rng: Any, is_stratified: bool) -> Array:
    torch = sys.modules["torch"]
    device = "cpu" if rng is None else rng.device  # whatever the default device is
    u = torch.rand(n, generator=rng, dtype=torch.float64, device=device)
    if is_stratified:
        u = (torch.randperm(n, generator=rng, device=device) + u) / n
    numbers: Array = u.numpy() if rng is None else u.cpu().numpy()
    return numbers
