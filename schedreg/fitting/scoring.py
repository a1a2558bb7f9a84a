"""`score`: ranking schedules with the user's own sampler."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from schedreg._api.resolver import Resolver, Sources, labelled
from schedreg._config.roles import DEFAULT_CATALOGUE
from schedreg._kinds import KINDS
from schedreg._numbers.columns import STEP_WEIGHTS
from schedreg.errors import ConfigError
from schedreg.fitting.reference import Reference
from schedreg.fitting.runs import Run, Runner, distance
from schedreg.schedule import Schedule


def score(run: Run, *schedules: Sources, reference: Any = None) -> dict[str, float]:
    """Each schedule's distance from the same sampler's many-step samples, best first.

    It takes what `plot` takes, and passes over betas and training schedules. `run` and `reference`
    are as for `fit`.
    """
    return Scorer(labelled(Resolver(DEFAULT_CATALOGUE), schedules), reference).score(run)


class Scorer:
    """It checks its input before it needs `run`."""

    def __init__(self, named: Iterable[tuple[str, Schedule]], reference: Any) -> None:
        self._candidates: dict[str, Schedule] = {}
        uses: Counter[str] = Counter()
        for name, schedule in named:
            if KINDS[schedule.kind].has_final_zero:
                uses[name] += 1
                self._candidates[f"{name} ({uses[name]})" if uses[name] > 1 else name] = schedule
        kinds = {schedule.kind for schedule in self._candidates.values()}
        if not kinds:
            raise ConfigError("nothing to score; give at least one sigma or flow schedule")
        if len(kinds) > 1:
            raise ConfigError("one sampler cannot run both sigmas and flow levels; score one kind")
        self.reference = Reference(reference, *self._candidates.values())

    def score(self, run: Run) -> dict[str, float]:
        runner, schedules = Runner(run, fewest_samples=1), list(self._candidates.values())
        first = next((each for each in schedules if STEP_WEIGHTS in each.columns), schedules[0])
        with runner.progress("scoring", len(schedules) + 4):
            has_weights = STEP_WEIGHTS in first.columns
            samples, _ = self.reference.begin(runner, first, probes=has_weights)
            if has_weights:
                self.reference.use_third_order()
            goal = self.reference.measure(runner, samples)
            errors = [distance(samples if s is first else runner(s), goal) for s in schedules]
        return dict(sorted(zip(self._candidates, errors, strict=True), key=lambda pair: pair[1]))
