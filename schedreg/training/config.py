"""The class that distributions of training noise inherit from."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, model_validator

from schedreg._config.evaluation import restate_failure, unsound
from schedreg._config.kind_bases import FlowConfig, built_table, nested_schedule
from schedreg._config.roles import ScheduleConfig, TransformConfig, WeightingConfig
from schedreg._kinds.kind import Kind
from schedreg._numbers.columns import as_column
from schedreg._numbers.distribution import LEAST_U, Distribution, Levels
from schedreg._numbers.floats import quietly
from schedreg._numbers.targets import ErrorSpace, Target
from schedreg.errors import ConfigError
from schedreg.maths import Array, SlopedQuantile, logistic, ramp
from schedreg.schedule import Schedule
from schedreg.training.draws import Continuous, Drawer, Tabulated, Weigher
from schedreg.training.noise import Training

_TABLE_SCHEMA = nested_schedule(
    ScheduleConfig, ["beta", "sigma", "flow"], "give betas or sampling levels to pick from"
)
_PROBES = np.unique([LEAST_U, *logistic(np.linspace(-20, 20, 81)), *ramp(201)[1:-1], 1 - LEAST_U])
_ROUNDING = 1e-12


class TrainingConfig(ScheduleConfig):
    """How training draws its noise levels, and weights its loss. Implement `quantile`."""

    kind: ClassVar[Kind] = "training"
    quantile_levels: ClassVar[Levels | None] = None
    """Whether `quantile` gives sigmas or flow levels, if not as the default of `levels` says."""
    # As class variables, these two are no longer keys.
    steps: ClassVar[None] = None  # type: ignore[assignment, misc]
    decimals: ClassVar[None] = None  # type: ignore[misc]

    levels: Levels = Field(
        default="flow", description="Whether drawn levels and bounds are sigmas or flow levels."
    )
    table: Annotated[ScheduleConfig | Schedule | None, _TABLE_SCHEMA] = Field(
        default=None,
        validate_default=False,
        description="A schedule whose entries are drawn; a flow level is then a position in it.",
    )
    draw: Literal["independent", "stratified"] = Field(
        default="independent", description="Stratified spreads each batch evenly."
    )
    target: ErrorSpace | None = Field(
        default=None, description="The tensor whose error is squared."
    )
    sigma_data: float = Field(default=0.5, gt=1e-30, description="The data's deviation, for edm.")
    weighting: WeightingConfig | None = Field(
        default=None, description="How the loss is weighted; if null, every weight is 1."
    )

    @abstractmethod
    def quantile(self, u: Array) -> Array:
        """The level below which a share u of the draws lie. It rises with u."""

    def quantile_function(self) -> Callable[[Array], Array]:
        """Called once a build. Override it to prepare what `quantile` would on every draw."""
        return self.quantile

    @quietly
    def distribution(self) -> Distribution:
        """The levels that are drawn: after the transforms, and before any `table`."""
        noise = _checked(self, self._own_distribution)
        if (spelt := noise.spelt(self.drawn_levels())) is not noise:
            _checked(self, lambda: spelt)  # huge sigmas are all one flow level
        noise = spelt
        for index, transform in enumerate(self.transforms):
            try:
                noise = _checked(transform, transform.reshape, noise)
            except ConfigError as error:
                raise error.under("transforms", index) from None
        return noise

    def drawn_levels(self) -> Levels:
        return self.levels

    @quietly
    def compute(self) -> Training:
        noise = self.distribution()
        weigher = Weigher(self.weighting, Target(self.target or "sample", self.sigma_data))
        drawer: Drawer
        if self.table is None:
            drawer = Continuous(noise, weigher)
        else:
            try:
                table = built_table(self.table)
                table.sigmas  # noqa: B018 - it raises if they overflow
            except ConfigError as error:
                raise error.under("table") from None
            drawer = Tabulated(noise, weigher, table)
        traits = {"levels": drawer.levels, "draw": self.draw, "target": self.target}
        steps = len(drawer.numbers["values"])
        own = {name: as_column(name, rows, steps) for name, rows in self.own_columns().items()}
        return Training(own | drawer.numbers, traits, self, drawer)

    def review_added_transforms(self, key: str) -> None:
        table = self.table
        if isinstance(table, FlowConfig) and (getattr(table, "shift", 1) != 1 or table.transforms):
            raise ConfigError(
                "would act on positions in an inherited table that is shifted already. To set that "
                "shift, write table.shift=K. To act on the levels, write table=null, and list the "
                "shift first, as {type: shift, factor: K}. For positions, write the table out",
                key,
            )

    def _own_distribution(self) -> Distribution:
        quantile = self.quantile_function()
        kind = self.quantile_levels or type(self).model_fields["levels"].default
        low, high = quantile(np.array([0.0, 1.0]))
        return Distribution(quantile, kind, low, high)

    @model_validator(mode="after")
    def _table_target_and_weighting_agree(self) -> "TrainingConfig":
        if self.weighting is not None and self.target is None:
            choices = "sample, epsilon, v, flow or edm"
            raise ConfigError(f"missing; a weighting needs to know the loss: {choices}", "target")
        if self.table is not None and self.drawn_levels() != "flow":
            reason = "a draw would be read as a position in it, and not as its sigma"
            hint = "remove it, or write `levels: flow` if you mean that"
            raise ConfigError(f"needs flow levels, since {reason}; {hint}", "table")
        if self.table is not None and self.weighting is not None and self.weighting.per_log_snr:
            raise ConfigError("a `table` has no density; remove one", "weighting", "per_log_snr")
        return self


def _checked(
    config: TrainingConfig | TransformConfig, make: Callable[..., Distribution], *given: object
) -> Distribution:
    """Try a plugin's quantile function now, since no draw is checked."""
    try:
        noise = _on_copies(make(*given))
        levels = noise.quantile(_PROBES)
    except (Exception, SystemExit) as error:
        restate_failure(config, "training", error)
    top = 1 + _ROUNDING if noise.kind == "flow" else np.inf
    if getattr(levels, "shape", None) != _PROBES.shape or levels.dtype != np.float64:
        fault = "it does not return a float64 array with a level for each u"
    elif (outside := ~((levels >= 0) & (levels <= top))).any():
        at = outside.argmax()
        fault = f"as a {noise.kind} level, it is {levels[at]:.6g} at u = {_PROBES[at]:.6g}"
    elif (falls := levels[1:] < levels[:-1] * (1 - _ROUNDING)).any():
        fault = f"it falls at u = {_PROBES[1:][falls][0]:.6g}"
    elif not levels[0] < levels[-1]:
        fault = f"it is always {levels[0]:.6g}"
    else:
        # A formula need not be defined at exactly 0 and 1.
        low = noise.low if 0 <= noise.low < levels[-1] else levels[0]
        high = noise.high if noise.high > levels[0] else levels[-1]
        return noise._replace(low=low, high=high)
    raise unsound(config, "training", fault)


def _on_copies(noise: Distribution) -> Distribution:
    """A plugin's formula may work in place, and u is read again later."""
    quantile = noise.quantile
    if isinstance(quantile, SlopedQuantile):
        return noise
    return noise._replace(quantile=lambda u: quantile(u.copy()))
