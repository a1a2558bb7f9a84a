import numpy as np
import pytest

from schedreg import build, fit
from schedreg.fitting.search import Search
from tests.fitting.mixture import MODEL, TABLE, Counted, Mixture, error

KARRAS = {"type": "karras", "steps": 6, "model": MODEL}


def searched(minimum, high=np.inf, runs=40):
    mix = np.random.default_rng(0).normal(size=(3, 8, 20))
    points = [np.zeros(3)]

    def gaps(point):
        points.append(point)
        away = point - minimum
        return np.tensordot(np.sinh(2 * away) + 0.5 * np.roll(away, 1) ** 2, mix, 1)

    search = Search(gaps, gaps(points[0]), np.full(3, -np.inf), np.full(3, high))
    search.descend(lambda: len(points) < runs)
    return np.array(points)


def test_it_finds_a_known_minimum():
    minimum = np.array([0.9, -0.7, 0.4])
    assert np.abs(searched(minimum) - minimum).max(1).min() < 1e-3


def test_good_steps_stay_long_until_a_far_minimum_is_reached():
    points = []

    def gaps(point):
        points.append(point.item())
        return np.full((2, 2), point.item() - 6)

    Search(gaps, gaps(np.zeros(1)), np.array([-9.0]), np.array([9.0])).descend(
        lambda: len(points) < 20
    )
    assert min(abs(point - 6) for point in points) < 0.01


def test_it_keeps_to_its_bounds_and_its_runs():
    points = searched(np.array([0.9, -0.7, 0.1]), high=0.3, runs=15)
    assert (len(points), points.max()) == (15, 0.3)


@pytest.mark.parametrize("sampler", ["told", "stepped"])
def test_a_fit_beats_its_own_scan(sampler, monkeypatch):
    run, fine = getattr(Mixture(), sampler), build(KARRAS, steps=200)
    whole = fit(run, KARRAS, reference=fine).schedule
    monkeypatch.setattr(Search, "descend", lambda *_: None)
    scanned = fit(run, KARRAS, reference=fine).schedule
    seen = np.arange(16) % 4 != 3
    assert error(run, whole, fine, seen) < 0.85 * error(run, scanned, fine, seen)


def test_the_search_moves_the_timesteps():
    fit(run := Counted(Mixture().told), KARRAS)
    told = {}
    for each in run.schedules:
        told.setdefault(tuple(each), set()).add(tuple(TABLE.sigma_at(each.timesteps)))
    assert max(map(len, told.values())) > 4  # the scan tells one set of levels in two ways


def test_the_result_is_the_trial_that_is_best_on_the_seen_samples():
    mixture, fine = Mixture(3), build(KARRAS, steps=100)
    result = fit(run := Counted(mixture.told), KARRAS, reference=fine)
    trials, seen = [each for each in run.schedules if each.steps == 6], np.arange(16) % 4 != 3
    best, luckiest = (
        min(trials, key=lambda each: error(mixture.told, each, fine, rows))
        for rows in (seen, ~seen)
    )
    assert result.schedule.fingerprint == best.fingerprint != luckiest.fingerprint
