"""Subclasses of diffusers' schedulers that run one of our schedules."""

import copy
import inspect
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, NamedTuple

import numpy as np

from schedreg import maths
from schedreg._config.evaluation import TABLE_MARGIN, outside_table
from schedreg._importers.diffusers import classes
from schedreg._importers.diffusers.classes import CLASSES, ClassRules, Settings, read_settings
from schedreg._importers.diffusers.conversion import CARRIED_KEY, carried_schedule
from schedreg._importers.toolkit import Data, build
from schedreg._stored.records import record_of
from schedreg.errors import ConfigError, listing, shorten
from schedreg.maths import Array, timesteps_of
from schedreg.schedule import Schedule

HOME = "schedreg.diffusers"
"""A saved pipeline notes each part's `__module__`, and asks that module for the part's class."""

# diffusers prints the whole entry when it ignores one, so the entry says what to do.
_REMINDER = "To run this schedule, pass the scheduler to schedreg.diffusers.restore()."
_USE_ANOTHER = "use DPMSolverMultistepScheduler, DDIMScheduler or EulerDiscreteScheduler"
_PURE_NOISE = 0.99
"""A flow grid that starts above this is taken to start from noise alone."""
_VISIBLE_SIGMA = 0.1
_FAINT_SIGNAL = 1e-6
"""An alpha-bar so small that some classes lose the image in their own error."""
_REHEARSED_STEPS = 4
"""Enough for a solver to reach its highest order."""
_SOLVER_SETTINGS = (
    "algorithm_type",
    "lower_order_final",
    "predict_x0",
    "prediction_type",
    "solver_order",
    "solver_type",
    "variance_type",
)

sys.modules["schedreg.diffusers.catalogue"] = classes  # pickles from 0.2.0 ask for it


class Plan(NamedTuple):
    """What a scheduler runs in place of its own levels."""

    schedule: Schedule
    rules: ClassRules
    sigmas: Array
    timesteps: Array
    """In the dtype of their kind: whole numbers as integers."""
    bounds: Data
    """Settings from which pipelines take the first and last level."""


# ---- The subclasses


class _RunsPlan:
    """Goes ahead of a scheduler class. Without a plan, an instance acts as that class."""

    # No __init__: diffusers reads a class's settings from that signature.
    _plan: Plan | None = None
    _base: Any

    def set_timesteps(
        self: Any,
        num_inference_steps: int | None = None,
        device: Any = None,
        *others: Any,
        sigmas: Any = None,
        timesteps: Any = None,
        mu: float | None = None,
        **options: Any,
    ) -> None:
        """Pipelines inspect this signature. Flow ones always send a grid and `mu`; ours win."""
        native, plan = self._base.set_timesteps, self._plan
        sent = {"sigmas": sigmas, "timesteps": timesteps, "mu": mu}
        sent = {key: value for key, value in sent.items() if value is not None}
        if plan is None:
            native(self, num_inference_steps, device, *others, **sent, **options)
            return
        sent |= zip(list(_parameters(native))[2:], others, strict=False)
        _check_request(self, plan, num_inference_steps, sent)
        _set_levels(self, plan, device, sent, options)

    def index_for_timestep(self: Any, timestep: Any, schedule_timesteps: Any = None) -> int:
        """Where a run starts, for pipelines that do not say.

        Of equal timesteps diffusers takes the second, which would skip a step. Fixing the start at
        0 is no cure, since image-to-image pipelines start further in.
        """
        if self._plan:
            own = self.timesteps
            # Pipelines walk the scheduler's own tensor, and an element of it knows its place.
            if hasattr(timestep, "data_ptr"):
                place = (timestep.data_ptr() - own.data_ptr()) // own.element_size()
                if 0 <= place < len(own):
                    return int(place)
            if float(timestep) == float(own[0]):
                return 0
        return int(self._base.index_for_timestep(self, timestep, schedule_timesteps))

    @classmethod
    def from_config(
        cls, config: Any = None, return_unused_kwargs: bool = False, **options: Any
    ) -> Any:
        """`from_pretrained` calls this too."""
        carried = None
        if isinstance(config, dict):  # held back, or diffusers would warn that it ignores it
            carried = config.get(CARRIED_KEY)
            config = {key: value for key, value in config.items() if key != CARRIED_KEY}
        scheduler, unused = super().from_config(config, True, **options)  # type: ignore[misc]
        if carried is not None:
            scheduler = with_schedule(scheduler, carried_schedule(carried))
        return (scheduler, unused) if return_unused_kwargs else scheduler

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (self._base,), vars(self)


class _StepsByPlan(_RunsPlan):
    """For DDIM, which looks up its levels by timestep and assumes an even stride."""

    _next_place = 0

    def set_begin_index(self, begin_index: int = 0) -> None:
        self._next_place = begin_index

    def index_for_timestep(self: Any, timestep: Any, schedule_timesteps: Any = None) -> int:
        """Of equal timesteps, the first that has not been run."""
        places: list[int] = (self.timesteps == float(timestep)).nonzero().flatten().tolist()
        if not places:
            hint = "step through the scheduler's own `timesteps`"
            raise ConfigError(f"the applied schedule has no timestep {float(timestep):g}; {hint}")
        return next((place for place in places if place >= self._next_place), places[-1])

    def step(self: Any, model_output: Any, timestep: Any, *others: Any, **options: Any) -> Any:
        if self._plan is None:
            return self._base.step(self, model_output, timestep, *others, **options)
        place = self.index_for_timestep(timestep)
        self._next_place = place + 1
        # It is shown a stride of 1, and a table with this level and the next side by side.
        entry, table = max(round(float(timestep)), 1), self.alphas_cumprod.clone()
        now, following = 1 / (1 + self._plan.sigmas[place : place + 2] ** 2)
        table[entry] = now
        table[entry - 1] = self.final_alpha_cumprod if following == 1 else following
        with _swapped(self, alphas_cumprod=table, num_inference_steps=len(table)):
            return self._base.step(self, model_output, entry, *others, **options)

    def add_noise(self: Any, original_samples: Any, noise: Any, timesteps: Any) -> Any:
        if self._plan is None or not timesteps.is_floating_point():
            return self._base.add_noise(self, original_samples, noise, timesteps)
        places = timesteps.new_tensor([*map(self.index_for_timestep, timesteps.flatten())])
        table = self.alphas_cumprod.new_tensor(1 / (1 + self._plan.sigmas**2))
        with _swapped(self, alphas_cumprod=table):
            return self._base.add_noise(self, original_samples, noise, places.long())


@contextmanager
def _swapped(scheduler: Any, **attributes: Any) -> Iterator[None]:
    before = {name: getattr(scheduler, name) for name in attributes}
    vars(scheduler).update(attributes)
    try:
        yield
    finally:
        vars(scheduler).update(before)


@cache
def _subclass(base: Any) -> Any:
    """It keeps the name, which diffusers saves and finds a class's settings by."""
    members: Data = {"__module__": HOME, "__doc__": base.__doc__, "_base": base}
    mixin = _RunsPlan
    if rules_of(base).levels_by == "step":
        mixin = _StepsByPlan
        # Pipelines look for `eta` and `generator` in its signature.
        members["step"] = wraps(base.step)(lambda *a, **k: _StepsByPlan.step(*a, **k))
    if not hasattr(base, "scale_model_input"):  # Bria calls it on all but flow Euler's own class
        members["scale_model_input"] = lambda self, sample, timestep=None: sample
    return type(base.__name__, (mixin, base), members)


def _blank(base: Any) -> Any:
    return object.__new__(_subclass(base))


def saved_class(name: str) -> Any:
    """The class that a saved pipeline or a pickle asks `schedreg.diffusers` for."""
    if name in CLASSES or name == "SchedulerMixin":
        import diffusers

        if name == "SchedulerMixin":  # how diffusers tells which loading method to call
            return diffusers.SchedulerMixin
        if CLASSES[name].levels_by:
            return _subclass(getattr(diffusers, name))
    elif loaded := sys.modules.get("diffusers"):  # a user's subclass, as it was last defined
        natives = (getattr(loaded, each) for each, rules in CLASSES.items() if rules.levels_by)
        found = [cls for native in natives for cls in _descendants(native) if cls.__name__ == name]
        if found:
            return _subclass(found[-1])
    raise AttributeError(
        f"module {HOME!r} has no attribute {name!r}; if it is a scheduler class, import it first"
    )


def _descendants(cls: Any) -> Iterator[type]:
    for child in cls.__subclasses__():
        if not issubclass(child, _RunsPlan):
            yield from (child, *_descendants(child))


def _check_request(scheduler: Any, plan: Plan, count: int | None, sent: Data) -> None:
    schedule, grid = plan.schedule, sent.get("sigmas", sent.get("timesteps"))
    pipelines_send_grids = schedule.kind == "flow" or plan.rules.family in ("edm", "flow")
    if grid is not None and not pipelines_send_grids:
        raise ConfigError("this scheduler runs a fixed schedule; pass no sigmas or timesteps")
    asked, steps = count if grid is None else len(grid), schedule.steps
    if asked not in (None, steps):
        raise ConfigError(
            f"the pipeline asks for {asked} steps, but the applied schedule has {steps}; "
            f"pass num_inference_steps={steps}, or apply a schedule of {asked} steps"
        )
    if grid is not None and schedule.kind == "flow":
        start = float(grid[0]) / (1 if "sigmas" in sent else scheduler.config.num_train_timesteps)
        if 0 < start < _PURE_NOISE and not math.isclose(start, schedule[0], rel_tol=1e-3):
            raise ConfigError(
                f"the pipeline starts at the level {start:.4g}, but the applied schedule at "
                f"{schedule[0]:.4g}; apply a schedule that starts at {start:.4g}"
            )


def _set_levels(scheduler: Any, plan: Plan, device: Any, sent: Data, options: Data) -> None:
    import torch

    native, steps = scheduler._base.set_timesteps, plan.schedule.steps
    sigmas, timesteps, config = plan.sigmas, plan.timesteps, scheduler.config
    if plan.rules.levels_by == "timesteps":
        native(scheduler, device=device, timesteps=timesteps.tolist(), **options)
        scheduler.num_inference_steps = steps
        return
    if config.get("use_dynamic_shifting") and _needs_mu(type(scheduler)):
        options["mu"] = 1.0
    with np.errstate(all="ignore"):  # only to reset the solver: its levels are replaced
        native(scheduler, steps, device=device, **options)
    if plan.rules.family == "flow":
        sigmas, timesteps = _as_flow_euler_holds(plan, config, sent)
    if plan.rules.levels_by == "step":
        scheduler.set_begin_index(0)
    else:
        scheduler.sigmas = scheduler.sigmas.new_tensor(sigmas)
    dtype = torch.int64 if timesteps.dtype.kind == "i" else torch.float32
    scheduler.timesteps = scheduler.timesteps.new_tensor(timesteps, dtype=dtype)
    scheduler.num_inference_steps = steps
    if any(config.get(key) != value for key, value in plan.bounds.items()):
        # Each time, since the constructor of Cosmos 2 overwrites them.
        scheduler.register_to_config(**live_config(config) | plan.bounds)


def _needs_mu(cls: type) -> bool:
    """The classes that take no grid need no mu either, and would write it into their config."""
    return "sigmas" in _parameters(known_base(cls).set_timesteps)  # type: ignore[attr-defined]


def _as_flow_euler_holds(plan: Plan, config: Any, sent: Data) -> tuple[Array, Array]:
    sigmas = 1 - plan.sigmas if config.get("invert_sigmas") else plan.sigmas
    told = sigmas[:-1]
    if "sigmas" in sent and "timesteps" in sent and not config.get("invert_sigmas"):
        # CogView4 and GLM-Image tell their network the grid before its shift.
        factor = config.shift
        if config.get("use_dynamic_shifting") and "mu" in sent:
            is_linear = config.get("time_shift_type") == "linear"
            factor = sent["mu"] if is_linear else math.exp(sent["mu"])
        told = maths.time_shift(told, 1 / factor)
    return sigmas, told * config.num_train_timesteps


# ---- Making a scheduler


def with_schedule(scheduler: Any, schedule: Schedule) -> Any:
    """A new scheduler that runs `schedule`."""
    if not isinstance(schedule, Schedule):
        raise ConfigError("expected a Schedule; make one with schedreg.build or schedreg.load")
    if schedule.kind not in ("beta", "sigma", "flow"):
        hint = "apply its `table`, or a sampling schedule"
        raise ConfigError(f"a scheduler cannot run a {schedule.kind} schedule; {hint}")
    name = known_base(type(scheduler)).__name__
    settings = read_settings(live_config(scheduler.config), name)
    install = _with_betas if schedule.kind == "beta" else _with_levels
    return install(scheduler, name, settings, schedule)


def running_schedule(scheduler: Any) -> Schedule | None:
    plan = scheduler._plan if isinstance(scheduler, _RunsPlan) else None
    return plan.schedule if plan else None


def known_base(cls: type) -> type:
    """The class itself, or the base of a user's subclass, that has a row."""
    named = [each for each in cls.__mro__ if each.__name__ in CLASSES]
    own = next((each for each in cls.__mro__ if is_diffusers(each)), None)
    # One of diffusers' own that lacks a row must not pass for its base.
    if named and own in (None, *named):
        return own or named[0]
    hint = f"schedreg knows {listing(CLASSES, most=len(CLASSES))}, and their subclasses"
    raise ConfigError(f"{shorten(cls.__name__)!r} is not supported; {hint}")


def is_diffusers(defined: Any) -> bool:
    return str(getattr(defined, "__module__", "")).startswith("diffusers.")


def rules_of(cls: type) -> ClassRules:
    return CLASSES[known_base(cls).__name__]


def class_of(scheduler: Any) -> Any:
    """Its class before `apply`."""
    return scheduler._base if isinstance(scheduler, _RunsPlan) else type(scheduler)


def live_config(config: Mapping[str, Any]) -> Data:
    """A config as its scheduler reads it: `config.key = value` sets only an attribute."""
    assigned = getattr(config, "__dict__", {})
    return {**config, **{key: value for key, value in assigned.items() if key[0] != "_"}}


@cache
def _parameters(method: Callable[..., Any]) -> dict[str, Any]:
    """A method's named parameters and their defaults, without `self`."""
    _, *parameters = inspect.signature(method).parameters.values()
    unnamed = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return {each.name: each.default for each in parameters if each.kind not in unnamed}


def declared_settings(cls: Any) -> Data:
    """What the constructor takes, with what a subclass passes on to its base."""
    own = _parameters(cls.__init__)
    if inspect.unwrap(cls.__init__).__code__.co_flags & inspect.CO_VARKEYWORDS:
        return _parameters(known_base(cls).__init__) | own  # type: ignore[misc]
    return own


def _rebuilt(scheduler: Any, cls: Any, **changes: Any) -> Any:
    """A fresh `cls` with a scheduler's settings, and those of `changes` that it has."""
    declared, config = declared_settings(cls), live_config(scheduler.config)
    config.pop(CARRIED_KEY, None)
    # Those that are still defaults stay so, as diffusers lets another class replace them.
    for key in config.pop("_use_default_values", ()):
        if key in declared and config.get(key) is declared[key]:
            del config[key]
    config |= {key: value for key, value in changes.items() if key in declared}
    rebuilt = cls(**{key: copy.copy(config[key]) for key in config if key in declared})
    others = {key: value for key, value in config.items() if key not in declared}
    rebuilt.register_to_config(**others | {"_class_name": cls.__name__})
    return rebuilt


def _with_betas(scheduler: Any, name: str, settings: Settings, schedule: Schedule) -> Any:
    rules = CLASSES[name]
    if rules.family in ("edm", "flow") or settings.use_flow_sigmas:
        kind = _kind_of_levels(settings, rules)
        raise ConfigError(f"this {name} has no betas; give it a {kind} schedule")
    if not (rules.takes_betas and "trained_betas" in declared_settings(class_of(scheduler))):
        raise ConfigError(f"{type(scheduler).__name__} takes no list of betas; use DDPMScheduler")
    betas = schedule.values.copy()
    if betas[-1] == 1 and rules.family in ("euler", "solver"):  # they need a finite last sigma
        betas[-1] = maths.betas_from(maths.with_snr_floor(maths.log_alpha_bar(betas)))[-1]
    applied = _rebuilt(
        scheduler,
        class_of(scheduler),
        trained_betas=betas.tolist(),
        num_train_timesteps=len(betas),
        # It changes nothing in betas that end in 1, and tells a class swapped in to floor them.
        rescale_betas_zero_snr=bool(betas[-1] == 1),
        snr_shift_scale=1.0,
    )
    if betas[-1] < 1 and not applied.alphas_cumprod[-1] > np.finfo(np.float32).tiny:
        raise ConfigError(
            "alpha-bar underflows diffusers' float32; use fewer steps or smaller betas"
        )
    if running := running_schedule(scheduler):
        return with_schedule(applied, running)
    starts_at_top = rules.family == "lcm" or settings.timestep_spacing != "leading"
    if starts_at_top and not rules.no_sample:
        _check_top(applied, name)
    _rehearse(applied, name, min(_REHEARSED_STEPS, len(betas) - 1))
    return applied


def _with_levels(scheduler: Any, name: str, settings: Settings, schedule: Schedule) -> Any:
    rules = CLASSES[name]
    check_takes_levels(scheduler)
    _check_fit(live_config(scheduler.config), name, settings, schedule)
    changes: Data = {"final_sigmas_type": "zero"}
    bounds: Data = {}
    if schedule.kind == "sigma" and rules.family in ("edm", "flow"):
        bounds = changes = changes | {"sigma_max": schedule[0], "sigma_min": schedule[-2]}
    applied = _rebuilt(scheduler, _subclass(class_of(scheduler)), **changes)
    applied._plan = Plan(schedule, rules, *_levels(applied, name, settings, schedule), bounds)
    carried = {"note": _REMINDER, "class": type(applied).__name__, "schedule": record_of(schedule)}
    applied.register_to_config(**{CARRIED_KEY: carried})
    applied.set_timesteps(schedule.steps)
    _rehearse(applied, name, schedule.steps)
    return applied


def check_takes_levels(scheduler: Any) -> None:
    if not rules_of(type(scheduler)).levels_by:
        raise ConfigError(f"{type(scheduler).__name__} picks its own timesteps; {_USE_ANOTHER}")


def _kind_of_levels(settings: Settings, rules: ClassRules) -> str:
    if rules.family == "flow":  # Cosmos runs plain sigmas through this class
        return "sigma" if settings.conversion and (settings.sigma_max or 1) > 1 else "flow"
    return "flow" if settings.use_flow_sigmas else "sigma"


def _check_fit(config: Data, name: str, settings: Settings, schedule: Schedule) -> None:
    rules = CLASSES[name]
    if rules.family == "solver":
        flags = {settings.use_flow_sigmas, config.get("prediction_type") == "flow_prediction"}
        if len(flags) > 1 or (schedule.kind == "flow" and flags == {False}):
            raise ConfigError(
                f"{name} runs flow schedules with both use_flow_sigmas=True and "
                'prediction_type="flow_prediction", and sigma schedules with neither'
            )
    wanted = _kind_of_levels(settings, rules)
    if schedule.kind != wanted:
        hint = "add the to_flow transform" if wanted == "flow" else "use a flow-matching scheduler"
        raise ConfigError(f"this {name} runs {wanted} schedules, not {schedule.kind} ones; {hint}")
    if "DPMSolver" in name and config.get("algorithm_type") in ("dpmsolver", "sde-dpmsolver"):
        raise ConfigError("this algorithm_type cannot reach the final 0; use dpmsolver++")
    if name.startswith("UniPC") and config.get("solver_p"):
        raise ConfigError("solver_p would step by levels of its own; set it to None")


def _check_top(scheduler: Any, name: str) -> None:
    """For a class that will step from the last entry of its table."""
    signal, config = scheduler.alphas_cumprod[-1], scheduler.config
    is_epsilon = config.get("prediction_type") == "epsilon"
    if name.startswith("PNDM") and signal == 0:
        raise ConfigError(f"{name} divides by the zero SNR of these betas; {_USE_ANOTHER}")
    if (
        name.startswith("PNDM")
        and signal < _FAINT_SIGNAL
        and is_epsilon
        and not config.skip_prk_steps
    ):
        raise ConfigError(
            f"these betas leave {name}'s warm-up too little signal; set skip_prk_steps"
        )
    if name.startswith("KDPM2Ancestral") and signal < _FAINT_SIGNAL:
        hint = "use EulerAncestralDiscreteScheduler"
        raise ConfigError(f"these betas leave {name} too little signal, and it gives NaN; {hint}")
    if signal == 0 and is_epsilon:
        raise ConfigError(
            f'with prediction_type="epsilon", {name} divides by the zero SNR of these betas; '
            'such a model needs prediction_type="v_prediction" or "sample"'
        )


def _rehearse(scheduler: Any, name: str, steps: int) -> None:
    """Some solver settings fail at the final 0. Find out now, on a tiny sample."""
    import torch

    rules, config = CLASSES[name], scheduler.config
    if not rules.levels_by or rules.family in ("euler", "flow"):  # these have no such settings
        return
    trial, sample = copy.copy(scheduler), torch.ones(1, 3, 1, 1, device="cpu")
    has_variance = name.startswith("DDPM") and "learned" in config.variance_type
    output = sample.new_zeros(1, 6 if has_variance else 3, 1, 1)
    try:
        with torch.random.fork_rng(devices=[]):
            trial.set_timesteps(steps)
            for timestep in trial.timesteps[-_REHEARSED_STEPS:]:
                trial.scale_model_input(sample, timestep)
                sample = trial.step(output, timestep, sample).prev_sample
        fault = None if sample.isfinite().all() else "gives NaN"
    except (ValueError, RuntimeError, UnboundLocalError) as error:
        fault = f"fails ({shorten(str(error), 100)})"
    if fault:
        usual = declared_settings(known_base(type(scheduler)))
        changed = [key for key in _SOLVER_SETTINGS if key in usual and config[key] != usual[key]]
        hint = f"change {' or '.join(changed) or 'the levels'}, or use EulerDiscreteScheduler"
        raise ConfigError(f"with its settings, this {name} {fault} on the schedule; {hint}")


# ---- Levels as a class holds them


def _levels(
    scheduler: Any, name: str, settings: Settings, schedule: Schedule
) -> tuple[Array, Array]:
    """The sigmas and the timesteps."""
    schedule.to_torch()  # refuses levels that diffusers' float32 would merge
    rules, sigmas, size = CLASSES[name], schedule.values.copy(), settings.num_train_timesteps
    listed = listed_timesteps(schedule)
    has_table = not (rules.family in ("edm", "flow") or settings.is_continuous)
    if listed is not None and (not has_table or rules.levels_by == "timesteps"):
        hint = "remove `timesteps`" if not has_table else _USE_ANOTHER
        raise ConfigError(f"this {name} cannot tell its network other timesteps; {hint}")
    lowest = 1 / size
    if rules.family == "flow":
        timesteps = sigmas[:-1] * size
    elif schedule.kind == "flow":
        sigmas[0] = _below_one(sigmas, rules)
        timesteps = np.floor((sigmas[:-1] * size).round(6)).astype(int)
    elif not has_table:
        timesteps = np.log(sigmas[:-1]) / 4
    else:
        table = _table(scheduler)
        timesteps, lowest = _timesteps_in(table, schedule, listed), table[0]
        if listed is None and rules.family == "discrete":
            timesteps = _entries(scheduler, name, timesteps, table)
            sigmas[:-1] = table[timesteps]
            if timesteps[0] == len(table) - 1:
                _check_top(scheduler, name)
        elif listed is None and rules.family == "solver":
            timesteps = timesteps.round().astype(int)
    if not rules.reaches_zero:
        sigmas[-1] = lowest if sigmas[-2] > lowest * TABLE_MARGIN else sigmas[-2]
    if rules.doubles:
        sigmas, timesteps = sigmas.repeat(2)[1:-1], timesteps.repeat(2)[1:]
    return sigmas, timesteps


def _below_one(levels: Array, rules: ClassRules) -> float:
    """Solvers take the logarithm of 1 - level, and DEIS divides by it too."""
    gap = 1e-6 if rules.reaches_zero else 1e-4
    return float(min(levels[0], max(1 - gap, (1 + levels[1]) / 2)))


def listed_timesteps(schedule: Schedule) -> Array | None:
    """A schedule's timesteps, if they are not simply those of its levels."""
    if not schedule.has_timesteps:
        return None
    config = schedule.config
    is_listed = config.get("timesteps") or not config.get("model")
    return schedule.columns.get("timesteps") if is_listed else None


def _table(scheduler: Any) -> Array:
    alpha_bar = scheduler.alphas_cumprod.double().cpu().numpy()
    # Zero SNR is left infinite by some classes, and floored below its neighbour by others.
    alpha_bar = np.minimum.accumulate(np.where(alpha_bar > 0, alpha_bar, 2.0**-24))
    table: Array = np.sqrt((1 - alpha_bar) / alpha_bar)
    return table


def _timesteps_in(table: Array, schedule: Schedule, listed: Array | None) -> Array:
    levels, in_model = schedule.values[:-1], schedule.columns.get("timesteps")
    if stray := outside_table(levels, table):
        hint = "give the schedule this scheduler's betas as `model`, and no bounds beyond them"
        raise ConfigError(f"{stray}, where the network knows no timestep; {hint}")
    if listed is not None:
        model = schedule.config.get("model")
        in_model = timesteps_of(levels, build(model).sigmas) if model else None
    in_table = timesteps_of(levels, table)
    if in_model is not None and np.abs(in_model - in_table).max() > 0.5:
        hint = "correct `model`, or apply that beta schedule to the scheduler first"
        raise ConfigError(f"the schedule's `model` is not this scheduler's betas; {hint}")
    if listed is not None:
        if listed.max() > len(table) - 1:
            raise ConfigError(f"must be at most {len(table) - 1} for this scheduler", "timesteps")
        return listed
    # Pipelines compare timesteps with whole numbers, and diffusers' table is only float32.
    timesteps = in_table if in_model is None else in_model
    whole = timesteps.round()
    return np.where(np.abs(timesteps - whole) < 0.01, whole, timesteps)


def _entries(scheduler: Any, name: str, timesteps: Array, table: Array) -> Any:
    """The nearest entries of the table, for a class that steps only between those."""
    whole = timesteps.round().astype(int)
    if CLASSES[name].levels_by == "timesteps":
        if np.abs(whole - timesteps).max() > 0.05:
            hint = "use timestep_spacing with a `rounding`, or EulerAncestralDiscreteScheduler"
            raise ConfigError(f"this class steps only between its table's own entries; {hint}")
        if scheduler.config.variance_type == "fixed_large" and table[whole[-1]] > _VISIBLE_SIGMA:
            hint = 'end the schedule at timestep 0, or use variance_type="fixed_small"'
            raise ConfigError(f"with fixed_large, {name} adds noise after its last step; {hint}")
    if len(merged := whole[1:][np.diff(whole) == 0]):
        raise ConfigError(
            f"{name} steps between its table's entries, and two levels would merge at timestep "
            f"{merged[0]}; raise sigma_min, lower steps, or use DPMSolverMultistepScheduler"
        )
    return whole
