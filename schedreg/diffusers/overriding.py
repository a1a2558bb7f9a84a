"""The two methods that `apply` replaces. As objects, they survive deepcopy and pickle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from schedreg.diffusers.classes import Rules
from schedreg.diffusers.levels import Levels
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule


@dataclass(eq=False, repr=False)
class SetTimesteps:
    scheduler: Any
    rules: Rules
    schedule: Schedule
    levels: Levels

    def __call__(
        self,
        num_inference_steps: int | None = None,
        device: Any = None,
        sigmas: Any = None,
        timesteps: Any = None,
        mu: float | None = None,
    ) -> None:
        """Pipelines inspect this signature. Flow ones always send a grid and `mu`; ours win."""
        self._check_request(num_inference_steps, timesteps if sigmas is None else sigmas)
        scheduler, steps = self.scheduler, self.schedule.steps
        native = type(scheduler).set_timesteps
        if self.rules.family == "discrete":
            native(scheduler, device=device, timesteps=self.levels.timesteps.astype(int).tolist())
        else:
            key = "use_dynamic_shifting"
            options = {"mu": 1.0} if key in self.rules.reads and scheduler.config[key] else {}
            with np.errstate(all="ignore"):  # only to reset the solver: its levels are replaced
                native(scheduler, steps, device=device, **options)
            scheduler.sigmas = scheduler.sigmas.new_tensor(self.levels.sigmas)
            scheduler.timesteps = scheduler.timesteps.new_tensor(self.levels.timesteps)
        scheduler.num_inference_steps = steps

    def _check_request(self, count: int | None, grid: Any) -> None:
        steps = self.schedule.steps
        pipelines_send_grids = self.schedule.kind == "flow" or self.rules.family in ("edm", "flow")
        if grid is not None and not pipelines_send_grids:
            raise ConfigError("this scheduler runs a fixed schedule; pass no sigmas or timesteps")
        asked = count if grid is None else len(grid)
        if asked not in (None, steps):
            raise ConfigError(
                f"the pipeline asks for {asked} steps, but the applied schedule has {steps}; "
                f"pass num_inference_steps={steps}, or apply a schedule of {asked} steps"
            )


@dataclass(eq=False, repr=False)
class IndexForTimestep:
    """Finds where a run starts, for pipelines that do not say.

    Of equal timesteps diffusers takes the second, which would skip a step. Fixing the start at 0
    is no cure, since image-to-image pipelines start further in.
    """

    scheduler: Any

    def __call__(self, timestep: Any, schedule_timesteps: Any = None) -> int:
        scheduler = self.scheduler
        own = scheduler.timesteps
        # Pipelines walk the scheduler's own tensor, and an element of it knows its exact place.
        if hasattr(timestep, "data_ptr"):
            place = (timestep.data_ptr() - own.data_ptr()) // own.element_size()
            if 0 <= place < len(own):
                return int(place)
        if float(timestep) == float(own[0]):
            return 0
        return int(type(scheduler).index_for_timestep(scheduler, timestep, schedule_timesteps))
