"""Subclasses of diffusers' schedulers that run one of our schedules."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import TYPE_CHECKING, Any

import numpy as np

from schedreg import maths
from schedreg._importers.diffusers import classes
from schedreg._importers.diffusers.classes import CLASSES, Settings, read_settings
from schedreg._importers.diffusers.conversion import CARRIED_KEY, carried_schedule
from schedreg._importers.toolkit import Data
from schedreg._kinds import KINDS
from schedreg._numbers.columns import STEP_WEIGHTS, TIMESTEP_MAP
from schedreg._numbers.stepper import Stepper
from schedreg._stored.records import record_of
from schedreg.diffusers import refusals
from schedreg.diffusers.held_levels import Plan, as_flow_euler_holds, plan_of
from schedreg.diffusers.inspection import (
    Scheduler,
    declared_settings,
    known_base,
    live_config,
    parameters_of,
    rules_of,
)
from schedreg.diffusers.requests import check_request, check_start
from schedreg.diffusers.weighted_steps import weighted_step
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

if TYPE_CHECKING:
    from torch import Tensor

HOME = "schedreg.diffusers"
"""A saved pipeline notes each part's `__module__`, and asks that module for the part's class."""

# diffusers prints the whole entry when it ignores one, so the entry says what to do.
_REMINDER = "To run this schedule, pass the scheduler to schedreg.diffusers.restore()."
_REHEARSED_COUNTS = range(3, 9)
"""Betas run at any count. These have the longest steps, and reach a solver's highest order."""

sys.modules["schedreg.diffusers.catalogue"] = classes  # pickles from 0.2.0 ask for it


class _RunsPlan:
    """Goes ahead of a scheduler class. Without a plan, an instance acts as that class."""

    # No __init__: diffusers reads a class's settings from that signature.
    _plan: Plan | None = None
    _stepper: Stepper | None = None
    _base: type[Scheduler]

    def set_timesteps(
        self: Scheduler,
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
        sent |= zip(list(parameters_of(native))[2:], others, strict=False)
        check_request(self, plan, num_inference_steps, sent)
        _set_levels(self, plan, device, sent, options)
        self._stepper = None

    def set_begin_index(self: Scheduler, begin_index: int = 0) -> None:
        if self._plan:
            check_start(self._plan, begin_index)
        if hasattr(self._base, "set_begin_index"):
            self._base.set_begin_index(self, begin_index)

    def step(self: Scheduler, *given: Any, **options: Any) -> Any:
        plan = self._plan
        if plan is None or not plan.has_weights:
            return self._own_step(*given, **options)
        from diffusers.schedulers.scheduling_ddim import DDIMSchedulerOutput

        options |= zip(parameters_of(self._base.step), given, strict=False)
        refusals.refuse_weights(refusals.obstacle_to_weights(self, options))
        place = self._advance(options["timestep"])
        if place == 0:
            self._stepper = plan.schedule.stepper()
        if self._stepper is None:
            refusals.refuse_weights(f"a run that starts at step {place} has no earlier slopes")
        output, sample = options["model_output"], options["sample"]
        result = weighted_step(self, plan, self._stepper, place, output, sample)
        return DDIMSchedulerOutput(*result) if options.get("return_dict", True) else result

    def _own_step(self: Scheduler, *given: Any, **options: Any) -> Any:
        return self._base.step(self, *given, **options)

    def _advance(self: Scheduler, timestep: Tensor) -> int:
        """The place of this step. The class's other methods then see it as taken."""
        if self.step_index is None:
            self._init_step_index(timestep)
        self._step_index += 1
        return int(self._step_index - 1)

    def index_for_timestep(self: Scheduler, timestep: Any, schedule_timesteps: Any = None) -> int:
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
        super().set_begin_index(begin_index)
        self._next_place = begin_index

    def index_for_timestep(self: Scheduler, timestep: Any, schedule_timesteps: Any = None) -> int:
        """Of equal timesteps, the first that has not been run."""
        places: list[int] = (self.timesteps == float(timestep)).nonzero().flatten().tolist()
        if not places:
            hint = "step through the scheduler's own `timesteps`"
            raise ConfigError(f"the applied schedule has no timestep {float(timestep):g}; {hint}")
        return next((place for place in places if place >= self._next_place), places[-1])

    def _advance(self: Scheduler, timestep: Tensor) -> int:
        place: int = self.index_for_timestep(timestep)
        self._next_place = place + 1
        return place

    def _own_step(
        self: Scheduler, model_output: Tensor, timestep: Tensor, *others: Any, **options: Any
    ) -> Any:
        if self._plan is None:
            return self._base.step(self, model_output, timestep, *others, **options)
        place = self._advance(timestep)
        # It is shown a stride of 1, and a table with this level and the next side by side.
        entry, table = max(round(float(timestep)), 1), self.alphas_cumprod.clone()
        now, following = 1 / (1 + self._plan.sigmas[place : place + 2] ** 2)
        table[entry] = now
        table[entry - 1] = self.final_alpha_cumprod if following == 1 else following
        with _swapped(self, alphas_cumprod=table, num_inference_steps=len(table)):
            return self._base.step(self, model_output, entry, *others, **options)

    def add_noise(
        self: Scheduler, original_samples: Tensor, noise: Tensor, timesteps: Tensor
    ) -> Any:
        if self._plan is None or not timesteps.is_floating_point():
            return self._base.add_noise(self, original_samples, noise, timesteps)
        places = timesteps.new_tensor([*map(self.index_for_timestep, timesteps.flatten())])
        table = self.alphas_cumprod.new_tensor(1 / (1 + self._plan.sigmas**2))
        with _swapped(self, alphas_cumprod=table):
            return self._base.add_noise(self, original_samples, noise, places.long())


@contextmanager
def _swapped(scheduler: Scheduler, **attributes: Any) -> Iterator[None]:
    before = {name: getattr(scheduler, name) for name in attributes}
    scheduler.__dict__.update(attributes)
    try:
        yield
    finally:
        scheduler.__dict__.update(before)


@cache
def _subclass(base: type[Scheduler]) -> Any:
    """It keeps the name, which diffusers saves and finds a class's settings by."""
    members: Data = {"__module__": HOME, "__doc__": base.__doc__, "_base": base}
    mixin = _StepsByPlan if rules_of(base).levels_by == "step" else _RunsPlan
    # Pipelines look for `eta` and `generator` in its signature.
    members["step"] = wraps(base.step)(lambda *a, **k: _RunsPlan.step(*a, **k))
    if not hasattr(base, "scale_model_input"):  # Bria calls it on all but flow Euler's own class
        members["scale_model_input"] = lambda self, sample, timestep=None: sample
    return type(base.__name__, (mixin, base), members)


def _blank(base: type) -> Any:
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


def _descendants(cls: type[Scheduler]) -> Iterator[type]:
    for child in cls.__subclasses__():
        if not issubclass(child, _RunsPlan):
            yield from (child, *_descendants(child))


def _set_levels(scheduler: Scheduler, plan: Plan, device: Any, sent: Data, options: Data) -> None:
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
        sigmas, timesteps = as_flow_euler_holds(scheduler, plan, sent)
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
    return "sigmas" in parameters_of(known_base(cls).set_timesteps)


def with_schedule(scheduler: Scheduler, schedule: Schedule) -> Any:
    """A new scheduler that runs `schedule`."""
    if not isinstance(schedule, Schedule):
        raise ConfigError("expected a Schedule; make one with schedreg.build or schedreg.load")
    kind = KINDS[schedule.kind]
    if not kind.has_steps:
        hint = "apply its `table`, or a sampling schedule"
        raise ConfigError(f"a scheduler cannot run a {schedule.kind} schedule; {hint}")
    name = known_base(type(scheduler)).__name__
    settings = read_settings(live_config(scheduler.config), name)
    install = _with_betas if kind.is_model else _with_levels
    return install(scheduler, settings, schedule)


def running_schedule(scheduler: Scheduler) -> Schedule | None:
    plan = scheduler._plan if isinstance(scheduler, _RunsPlan) else None
    return plan.schedule if plan else None


def class_of(scheduler: Scheduler) -> Any:
    """Its class before `apply`."""
    return scheduler._base if isinstance(scheduler, _RunsPlan) else type(scheduler)


def _rebuilt(scheduler: Scheduler, cls: type[Scheduler], **changes: Any) -> Any:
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


def _with_betas(scheduler: Scheduler, settings: Settings, schedule: Schedule) -> Scheduler:
    name, rules = type(scheduler).__name__, rules_of(type(scheduler))
    if rules.family in ("edm", "flow") or settings.use_flow_sigmas:
        kind = "flow" if refusals.runs_flow(settings, rules) else "sigma"
        raise ConfigError(f"this {name} has no betas; give it a {kind} schedule")
    if not (rules.takes_betas and "trained_betas" in declared_settings(class_of(scheduler))):
        raise ConfigError(f"{name} takes no list of betas; use DDPMScheduler")
    if TIMESTEP_MAP in schedule.columns:
        raise ConfigError(
            "these betas are respaced, and the network would be told their positions for its "
            'timesteps; apply those from before `respace`, such as "dit:train", and ask the '
            "pipeline for fewer steps"
        )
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
    if settings.starts_at_top(rules):
        refusals.check_top(applied)
    refusals.rehearse(applied, {min(steps, len(betas) - 1) for steps in _REHEARSED_COUNTS})
    return applied


def _with_levels(scheduler: Scheduler, settings: Settings, schedule: Schedule) -> Scheduler:
    refusals.check_takes_levels(scheduler)
    refusals.check_kind(scheduler, settings, schedule)
    has_weights = STEP_WEIGHTS in schedule.columns
    if has_weights:
        refusals.refuse_weights(refusals.obstacle_to_weights(scheduler, {}))
    rules = rules_of(type(scheduler))
    changes: Data = {"final_sigmas_type": "zero"}
    bounds: Data = {}
    if rules.family in ("edm", "flow") and not KINDS[schedule.kind].is_flow:
        bounds = changes = changes | {"sigma_max": schedule[0], "sigma_min": schedule[-2]}
    applied = _rebuilt(scheduler, _subclass(class_of(scheduler)), **changes)
    applied._plan = plan_of(applied, settings, schedule, bounds)
    carried = {"note": _REMINDER, "class": type(applied).__name__, "schedule": record_of(schedule)}
    applied.register_to_config(**{CARRIED_KEY: carried})
    applied.set_timesteps(schedule.steps)
    if not has_weights:
        refusals.rehearse(applied, [schedule.steps])
    return applied
