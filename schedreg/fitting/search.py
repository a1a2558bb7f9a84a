"""Making a batch's error small in few runs.

A run costs seconds, but returns thousands of numbers. So each sample's difference from its
reference is modelled as linear in the parameters, by a regression on all runs so far that trusts
the nearest ones most. The next run tries that model's best point, damped as in Levenberg-Marquardt.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from schedreg.fitting.runs import distance
from schedreg.maths import Array

_PROBE = 0.16
"""A step whose effect stands well above the noise of bfloat16."""
_LONGEST_STEP = 0.5
_FIRST_DAMPING = 0.05
_NEARNESS = 4.5, 0.05
"""A run at the distance d counts as (d + 0.05)^-4.5."""
_PATIENCE, _WORTHWHILE = 10, 0.02
"""The search ends when so many runs together gain less than this share, and its steps are short."""
_POOR, _GOOD = 0.1, 0.5
"""Shares of the predicted gain that a step really brings."""


class Search:
    """`gaps` gives a point's differences from the reference, a row for each sample."""

    def __init__(
        self, gaps: Callable[[Array], Array], at_zero: Array, low: Array, high: Array
    ) -> None:
        self._gaps, self._low, self._high = gaps, low, high
        self._points, self._found = [np.zeros(len(low))], [at_zero]
        self._errors = [_error(at_zero)]

    def descend(self, has_runs: Callable[[], bool]) -> None:
        size = len(self._low)
        for axis in np.eye(size):
            if not has_runs():
                return
            has_room = (self._points[self._best] - _PROBE * axis >= self._low).all()
            self._try(axis * (-_PROBE if has_room else _PROBE))
        damping, is_lost, step, history = _FIRST_DAMPING, False, np.zeros(size), []
        while has_runs():
            history.append(error := self._errors[self._best])
            is_slow = len(history) > _PATIENCE and error > history[-1 - _PATIENCE] * (
                1 - _WORTHWHILE
            )
            # While steps are long, their failure says nothing about shorter ones.
            if error == 0 or (is_slow and np.linalg.norm(step) < _PROBE):
                return
            model, probe = self._model()
            if is_lost:  # the model was wrong, so learn where it knows least
                self._try(min(probe, -probe, key=lambda s: model(s)[0]))
                is_lost = False
                continue
            step = self._best_step(model, damping)
            agreement = (1 - self._try(step) / error) / max(1 - model(step)[0], 1e-9)
            is_lost = agreement < _POOR
            damping *= 3 if is_lost else 0.4 if agreement > _GOOD else 1

    @property
    def _best(self) -> int:
        return int(np.argmin(self._errors))

    def _try(self, step: Array) -> float:
        point = (self._points[self._best] + step).clip(self._low, self._high)
        found = self._gaps(point)
        if np.isfinite(error := _error(found)):
            self._points.append(point)
            self._found.append(found)
            self._errors.append(error)
        return error

    def _model(self) -> tuple[Callable[[Array], tuple[float, Array]], Array]:
        """The error after a step, as a share of today's, with its gradient; and a probe in the
        direction that the runs near the best point say least about."""
        best, (power, floor) = self._best, _NEARNESS
        moves, here = np.array(self._points) - self._points[best], self._found[best]
        weighted = moves.T * (np.linalg.norm(moves, axis=1) + floor) ** -power
        knowledge = weighted @ moves + 1e-9 * np.eye(len(weighted))
        unit = self._errors[best] * np.sqrt(here.shape[1])
        mix = np.linalg.solve(knowledge, weighted) / unit
        mix[:, best] -= mix.sum(1)  # so that it acts on the differences from `here`
        slopes, here = np.tensordot(mix, self._found, 1).transpose(1, 0, 2), here / unit
        # A sample's squared error after the step s is c + 2 g.s + s.H.s
        c, g = (here**2).sum(1), np.einsum("bpn,bn->bp", slopes, here)
        H = slopes @ slopes.transpose(0, 2, 1)

        def model(s: Array) -> tuple[float, Array]:
            bend = H @ s
            errors = np.sqrt(np.maximum(c + (2 * g + bend) @ s, 0) + 1e-6)
            return float(errors.mean()), ((g + bend) / errors[:, None]).mean(0)

        return model, _PROBE * np.linalg.eigh(knowledge)[1][:, 0]

    def _best_step(self, model: Callable[[Array], tuple[float, Array]], damping: float) -> Array:
        def damped(s: Array) -> tuple[float, Array]:
            error, gradient = model(s)
            return error + damping * float(s @ s), gradient + 2 * damping * s

        here = self._points[self._best]
        room = np.stack([self._low - here, self._high - here], 1).clip(
            -_LONGEST_STEP, _LONGEST_STEP
        )
        step: Array = minimize(damped, 0 * here, jac=True, method="L-BFGS-B", bounds=room).x
        return step


def _error(gaps: Array) -> float:
    return distance(gaps, np.zeros(1))
