"""A scheduler's settings as our configs, with notes on what those leave out."""

from schedreg.diffusers.betas import train_config
from schedreg.diffusers.classes import Rules
from schedreg.diffusers.flows import flow_match_sample, solver_flow_sample
from schedreg.diffusers.job import Data, Job, build
from schedreg.diffusers.settings import Settings
from schedreg.diffusers.tables import table_sample
from schedreg.errors import ConfigError


def translate(
    settings: Settings, rules: Rules, steps: int | None, seq_len: int | None
) -> tuple[dict[str, Data], list[str]]:
    """`train` where there are betas and `sample` where `steps` is given, and the notes."""
    schedules = {}
    if rules.family not in ("edm", "flow") and not settings.use_flow_sigmas:
        schedules["train"] = train_config(settings, rules)
        try:
            build(schedules["train"])
        except ConfigError as error:
            raise error.under("train") from None
    if steps is None:
        return schedules, []
    job = Job(settings, rules, steps, seq_len, schedules.get("train"))
    schedules["sample"] = _sample(job)
    job.build(schedules["sample"])
    return schedules, [*dict.fromkeys(job.notes), *_solver_notes(settings, rules)]


def _sample(job: Job) -> Data:
    settings = job.settings
    if job.rules.family == "edm":
        curve = job.curve(settings.sigma_schedule, settings.sigma_min, settings.sigma_max)
        return curve | {"rho": settings.rho} if curve["type"] == "karras" else curve
    if job.rules.family == "flow":
        return flow_match_sample(job)
    return solver_flow_sample(job) if settings.use_flow_sigmas else table_sample(job)


def _solver_notes(settings: Settings, rules: Rules) -> list[str]:
    notes = [rules.note] if rules.note else []
    if rules.family == "edm" or settings.is_continuous:
        notes.append("The network's timestep for a level is ln(sigma) / 4.")
    if settings.final_sigmas_type != "zero" or not rules.reaches_zero:
        notes.append(
            "This solver stops at a small sigma; a non-zero end is no part of a schedule, "
            "which always ends in 0."
        )
    return notes
