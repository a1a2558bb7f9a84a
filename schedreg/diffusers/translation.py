"""A scheduler's settings as our configs, with notes on what those leave out."""

import math
from typing import Any

import numpy as np

from schedreg.diffusers.betas import train_config
from schedreg.diffusers.classes import Rules
from schedreg.diffusers.settings import Settings
from schedreg.errors import ConfigError
from schedreg.maths import Array, time_shift
from schedreg.registry import build
from schedreg.schedule import Schedule
from schedreg.transforms import ResolutionShift

Data = dict[str, Any]

_EDM_TIMESTEPS = "The network's timestep for a level is ln(sigma) / 4."
_OWN_GRID = (
    "This is the scheduler's own grid, as SD3 runs it. Flux, Qwen-Image and others pass in an "
    "even grid from 1 to 1/N: for that, import with --seq-len."
)
_PIPELINE_GRID = "This is the even grid from 1 to 1/N that Flux's pipeline passes in."


class Translation:
    """`schedules` holds `train` where there are betas, and `sample` where `steps` is given."""

    def __init__(
        self, settings: Settings, rules: Rules, steps: int | None, seq_len: int | None
    ) -> None:
        self.settings, self.rules, self.seq_len = settings, rules, seq_len
        self.schedules: dict[str, Data] = {}
        self.notes: list[str] = []
        if rules.family not in ("edm", "flow") and not settings.use_flow_sigmas:
            self.schedules["train"] = train_config(settings, rules)
            self._check("train")
        if steps is not None:
            self.steps = steps
            self.schedules["sample"] = self._sample()
            self._check("sample")
            self._note_the_solver()

    def _sample(self) -> Data:
        settings = self.settings
        if self.rules.family == "edm":
            self.notes.append(_EDM_TIMESTEPS)
            curve = self._curve(settings.sigma_schedule, settings.sigma_min, settings.sigma_max)
            return curve | {"rho": settings.rho} if curve["type"] == "karras" else curve
        if self.rules.family == "flow":
            return self._flow_match()
        if settings.use_flow_sigmas:
            return self._solver_flow()
        return self._converted() if settings.conversion else self._grid()

    def _curve(self, name: str, low: float | None, high: float | None, **rest: Any) -> Data:
        """A curve between two bounds. In one step, every curve is its upper bound alone."""
        curve: Data = {"type": name if self.steps > 1 else "exponential", "steps": self.steps}
        if self.steps == 1 and low and high and low >= high:
            low = high / 2
        curve |= {"sigma_min": low, "sigma_max": high, **rest}
        curve = {key: value for key, value in curve.items() if value is not None}
        # A bare karras would otherwise be cut to its traditional 4 places.
        return curve | {"decimals": None} if curve["type"] == "karras" and not rest else curve

    def _grid(self) -> Data:
        settings, family = self.settings, self.rules.family
        if settings.interpolation_type == "log_linear":
            mend = (
                "it makes one level too many; use the exponential type, or use_exponential_sigmas"
            )
            raise ConfigError(f"log_linear cannot be imported: {mend}", "interpolation_type")
        spacing = "trailing" if family == "lcm" else settings.timestep_spacing
        grid: Data = {"type": "timestep_spacing", "steps": self.steps, "spacing": spacing}
        if family == "solver" and spacing != "trailing":
            grid["endpoint"] = False
        if family == "lcm":
            grid |= {"rounding": "ceil", "grid_steps": settings.original_inference_steps}
        elif spacing == "leading":
            grid |= {"offset": settings.steps_offset} if settings.steps_offset else {}
        elif (family, spacing) == ("euler", "linspace"):
            grid["interpolation"] = "linear"
        else:
            grid["rounding"] = "nearest"
        return self._as_diffusers_rounds(grid | self._clip(spacing) | {"model": "train"})

    def _clip(self, spacing: str) -> Data:
        """`lambda_min_clipped` drops the noisiest entries of the table."""
        clip = self.settings.lambda_min_clipped
        if clip == -math.inf or -clip >= math.log(self._table()[-1]):
            return {}
        if spacing == "trailing":
            mend = "diffusers then runs another number of steps; use linspace or leading spacing"
            raise ConfigError(f"cannot be imported with trailing: {mend}", "lambda_min_clipped")
        return {"sigma_max": math.exp(-clip)}

    def _as_diffusers_rounds(self, grid: Data) -> Data:
        """Our grids are exact. diffusers' are in floats, where a tie may fall the other way."""
        steps, size = self.steps, self.settings.num_train_timesteps
        if steps == 1 and grid["spacing"] == "linspace" and self.rules.family != "solver":
            self.notes.append("In one step diffusers starts at the cleanest level; this does not.")
        if "rounding" not in grid or steps == 1:
            return grid
        ours = self._build(grid).timesteps.round()
        if coarse := grid.get("grid_steps"):
            skipped = np.floor(np.linspace(0, coarse, steps, endpoint=False))
            theirs = (coarse - skipped) * (size // coarse) - 1
        elif grid["spacing"] == "linspace":
            points = steps + (self.rules.family == "solver")
            theirs = np.linspace(0, ours[0], points).round()[::-1][:steps]
        else:
            if not np.array_equal(np.arange(size, 0, -size / steps).round() - 1, ours):
                self.notes.append(
                    f"At {steps} trailing steps, float error moves or adds a timestep in "
                    "diffusers; this is the exact grid."
                )
            return grid
        if np.array_equal(theirs, ours):
            return grid
        self.notes.append(
            f"At {steps} steps diffusers settles a tie unlike timestep_spacing's exact grid, "
            "so its timesteps are listed."
        )
        timesteps = theirs.astype(int).tolist()
        return {"type": "explicit_sigmas", "at_timesteps": timesteps, "model": "train"}

    def _converted(self) -> Data:
        settings, conversion = self.settings, str(self.settings.conversion)
        low, high = settings.sigma_min, settings.sigma_max
        is_karras = conversion == "karras"
        if not self.rules.karras_has_bounds if is_karras else settings.use_lu_lambdas:
            low = high = None
        spans_grid = self.rules.family == "euler" and settings.interpolation_type == "linear"
        if spans_grid and settings.timestep_spacing != "linspace" and not (low and high):
            grid = self._grid()
            if self.steps == 1 and not high:
                return grid
            low, high = self._ends(grid, low, high)
        if settings.is_continuous and low and high:
            return self._curve(conversion, low, high)
        if self.rules.family == "solver":
            self.notes.append("diffusers makes these timesteps whole before the network sees them.")
        return self._curve(conversion, low, high, model="train")

    def _flow_match(self) -> Data:
        settings = self.settings
        if settings.invert_sigmas:
            mend = "schedules here fall; import it without, and take 1 - level"
            raise ConfigError(f"cannot be imported: {mend}", "invert_sigmas")
        flow = self._shifted(settings.shift)
        if self.seq_len is None:
            lowest = time_shift(np.array([1 / settings.num_train_timesteps]), settings.shift)
            flow = {"end": lowest.item(), "endpoint": True} | flow
        if not (settings.conversion and settings.sigma_min and settings.sigma_max):
            self.notes.append(_OWN_GRID if self.seq_len is None else _PIPELINE_GRID)
        flow = {"type": "flow_linear", "steps": self.steps} | flow
        if not settings.conversion:
            return flow
        low, high = self._ends(flow, settings.sigma_min, settings.sigma_max)
        if high > 1:
            self.notes.append("These levels pass 1, so they are sigmas, as Cosmos reads them.")
            return self._curve(settings.conversion, low, high)
        to_flow = {"type": "to_flow", "mapping": "identity"}
        return self._curve(settings.conversion, low, high, transforms=[to_flow])

    def _solver_flow(self) -> Data:
        settings, lowest = self.settings, 1 / self.settings.num_train_timesteps
        if settings.conversion == "karras" and self.rules.flow_from_one:
            table = build(train_config(settings, self.rules)).sigmas
            low, high = settings.sigma_min or table.item(0), settings.sigma_max or table.item(-1)
            return self._curve("karras", low, high, transforms=[{"type": "to_flow"}])
        if settings.conversion:
            mend = "diffusers then reads the table's sigmas as flow levels; turn one of them off"
            message = f"cannot be imported along with {settings.conversion} sigmas: {mend}"
            raise ConfigError(message, "use_flow_sigmas")
        if self.rules.flow_from_one:
            self.notes.append("UniPC takes 1e-6 off the first level, to keep its logarithm finite.")
        grid = {"end": lowest} if self.rules.flow_from_one else {"start": 1 - lowest}
        return (
            {"type": "flow_linear", "steps": self.steps} | grid | self._shifted(settings.flow_shift)
        )

    def _shifted(self, factor: float) -> Data:
        """A flow's fixed or dynamic shift, and its stretch."""
        settings = self.settings
        flow: Data = {}
        transforms = []
        if settings.use_dynamic_shifting:
            transforms.append(self._dynamic_shift())
        elif factor != 1:
            flow["shift"] = factor
        if settings.shift_terminal:
            transforms.append({"type": "shift_terminal", "terminal": settings.shift_terminal})
        return flow | {"transforms": transforms} if transforms else flow

    def _dynamic_shift(self) -> Data:
        settings = self.settings
        if self.seq_len is None:
            mend = "give seq_len (--seq-len), which for Flux is 4096 at 1024 x 1024"
            raise ConfigError(
                f"makes the shift depend on the image; {mend}", "use_dynamic_shifting"
            )
        self.notes.append("Flux 2 finds its shift by another formula: for it, use `rule: flux2`.")
        shift = {
            "type": "resolution_shift",
            "seq_len": self.seq_len,
            "base_seq_len": settings.base_image_seq_len,
            "max_seq_len": settings.max_image_seq_len,
            "base_shift": settings.base_shift,
            "max_shift": settings.max_shift,
        }
        if settings.time_shift_type == "exponential":
            return shift
        self._build({"type": "flow_linear", "steps": 1, "transforms": [shift]})  # validates it
        return {"type": "shift", "factor": ResolutionShift.model_validate(shift).mu(self.steps)}

    def _ends(self, grid: Data, low: float | None, high: float | None) -> tuple[float, float]:
        """The bounds of a conversion: as given, or else the ends of the grid that it replaces."""
        if low and high:
            return low, high
        levels = self._build(grid)
        self.notes.append(f"The bounds are the ends of a {self.steps}-step grid, and move with it.")
        return low or levels[-2], high or levels[0]

    def _note_the_solver(self) -> None:
        settings, rules = self.settings, self.rules
        if rules.note:
            self.notes.append(rules.note)
        if settings.is_continuous:
            self.notes.append(_EDM_TIMESTEPS)
        if settings.final_sigmas_type != "zero" or not rules.reaches_zero:
            self.notes.append(
                "This solver stops at a small sigma; a non-zero end is no part of a schedule, "
                "which always ends in 0."
            )
        floors = rules.family in ("euler", "solver") and "train" in self.schedules
        if floors and settings.rescale_betas_zero_snr and self._table()[-1] > 2**12:
            self.notes.append(
                "diffusers' top sigma, 4096, lies below its neighbour for these betas; "
                "here the table keeps rising."
            )

    def _table(self) -> Array:
        return build(self.schedules["train"]).sigmas

    def _check(self, name: str) -> None:
        self._build(self.schedules[name], name)

    def _build(self, config: Data, name: str = "sample") -> Schedule:
        try:
            return (
                build(config, model=self.schedules["train"]) if "model" in config else build(config)
            )
        except ConfigError as error:
            raise error.under(name) from None
