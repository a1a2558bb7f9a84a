import copy
import tracemalloc
from functools import partial

import numpy as np
import pytest

from schedreg import ConfigError, build, fit, score
from schedreg.fitting.weights import adams_bashforth
from tests.fitting.mixture import MODEL, Counted, Mixture, error

KARRAS = {"type": "karras", "steps": 6, "model": MODEL}
FLOW = {"type": "flow_linear", "steps": 6}
STARTS = pytest.mark.parametrize("start", [KARRAS, FLOW], ids=["sigma", "flow"])
EIGHT, UNSEEN = Mixture(size=8), Mixture(1, size=48)


def unseen_errors(schedules, start):
    """From 1,000 Euler steps, in a loop that has no stepper."""
    goal = (UNSEEN.flow if start is FLOW else UNSEEN.euler)(build(start, steps=1000))
    return [np.median(np.linalg.norm(UNSEEN.stepped(each) - goal, axis=1)) for each in schedules]


def test_adams_bashforth_has_the_classical_weights_on_an_even_grid():
    rows = adams_bashforth(np.array([4.0, 3, 2, 1, 0]))
    expected = [[1, -1], [1, -3 / 2, 1 / 2], [1, -23 / 12, 16 / 12, -5 / 12], [1, -1]]
    for row, classical in zip(rows, expected, strict=True):
        assert row == pytest.approx(classical)


@STARTS
def test_six_fitted_steps_beat_twenty_of_eulers_in_one_batch_or_in_chunks(start):
    fits = [fit(partial(EIGHT.stepped, chunk=chunk), start).schedule for chunk in (None, 3, 1)]
    *errors, eulers = unseen_errors([*fits, build(start, steps=20)], start)
    assert max(errors) < eulers
    assert max(errors) < 1.5 * errors[0]


@pytest.mark.parametrize("chunk", [None, 1])
@pytest.mark.parametrize("stop", [None, 14])
def test_the_error_is_that_of_the_saved_numbers_on_held_out_samples(chunk, stop, tmp_path):
    fine = build(KARRAS, steps=200)
    run = Counted(partial(EIGHT.stepped, chunk=chunk), stop)
    try:
        result = fit(run, KARRAS, reference=fine)
    except KeyboardInterrupt as stopped:
        result = stopped.fit
    result.save(tmp_path / "fitted.yaml")
    saved, held_out = build(tmp_path / "fitted.yaml"), slice(3, None, 4)
    assert (saved, result.improved) == (result.schedule, True)
    assert result.error == pytest.approx(error(EIGHT.stepped, saved, fine, held_out))
    assert result.start_error == pytest.approx(error(EIGHT.stepped, build(KARRAS), fine, held_out))


@pytest.mark.parametrize("chunk", [None, 1])
def test_held_out_samples_change_neither_weights_nor_levels(chunk):
    other = Mixture(size=8)
    other.noise[3::4] *= -1
    first, second = (fit(partial(each.stepped, chunk=chunk), FLOW) for each in (EIGHT, other))
    assert first.schedule == second.schedule
    assert first.error != second.error


@STARTS
def test_a_whole_fit_of_six_steps_takes_at_most_2400_network_calls(start):
    fit(run := Counted(EIGHT.stepped), start)
    assert 8 * sum(schedule.steps for schedule in run.schedules) <= 2400


@pytest.mark.parametrize("seed", range(10))
def test_any_count_budget_and_chunks_give_a_valid_fit(seed):
    rng = np.random.default_rng(seed)
    steps, budget = [2, 1, 3, 2, 4, 3, 9, 9, 20, 20][seed], int(rng.integers(10, 30))
    start = [KARRAS, FLOW | {"start": 0.7}][seed % 2]
    run = Counted(partial(Mixture(seed, size=5).stepped, chunk=int(rng.integers(1, 6))))
    result = fit(run, start, steps=steps, budget=budget)
    assert len(run.schedules) == result.runs <= budget
    assert result.error <= result.start_error
    assert result.schedule.steps == steps
    assert result.schedule.kind == "sigma" or result.schedule[0] == 0.7


def test_of_many_samples_some_whole_chunks_are_passed_over():
    result = fit(partial(Mixture(size=280).stepped, chunk=1), FLOW, steps=2, budget=10)
    assert result.error < 0.7 * result.start_error


def test_without_step_weights_it_is_the_fit_of_a_loop_that_has_no_stepper():
    levels = fit(EIGHT.stepped, FLOW, step_weights=False).schedule
    assert not levels.columns
    assert levels.tolist() == pytest.approx(fit(EIGHT.flow, FLOW).schedule.tolist(), rel=1e-3)


def test_a_fit_can_start_from_a_fit():
    fitted = fit(EIGHT.stepped, FLOW).schedule
    assert "step_weights" in fit(EIGHT.stepped, fitted).schedule.columns
    with pytest.raises(ConfigError, match=r"has no stepper .* step_weights=null"):
        fit(EIGHT.flow, fitted)
    for drop in (None, False):
        assert not fit(EIGHT.flow, fitted, step_weights=drop, budget=12).schedule.columns


def test_a_run_that_steps_only_where_there_are_weights_gets_them():
    def run(schedule):
        return (EIGHT.stepped if schedule.columns else EIGHT.flow)(schedule)

    assert "step_weights" in fit(run, FLOW).schedule.columns


def test_a_loop_may_overwrite_known_numbers_between_steps():
    def inpaint(schedule):
        x, step = EIGHT.noise, schedule.stepper()
        for i, level in enumerate(schedule[:-1]):
            x = step(i, x, EIGHT.slope(x, level, is_flow=True))
            x[:, :4] = schedule[i + 1] * EIGHT.noise[:, :4]
        return x

    result = fit(inpaint, FLOW)
    assert result.error < 0.7 * result.start_error


def loop(schedule, x=EIGHT.noise, steps=None, churn=0.0):
    step, rng = schedule.stepper(), np.random.default_rng(0)
    for i, level in enumerate(schedule[:-1][:steps]):
        x = step(i, x, EIGHT.slope(x.reshape(-1, 24), level, is_flow=True).reshape(x.shape))
        x = x + churn * np.sqrt(level - schedule[i + 1]) * rng.normal(size=x.shape)
    return x.reshape(-1, 24)


def backwards_if_short(schedule):
    order = 1 if schedule.steps > 6 else -1
    return np.concatenate([loop(schedule, x[None]) for x in EIGHT.noise[::order]])[::order]


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda each: loop(copy.deepcopy(each)), "a copy of its schedule"),
        (lambda each: loop(each, EIGHT.noise.ravel()), "stepped 192 rows for 8 samples"),
        (lambda each: loop(each) + loop(each), "stepped 16 rows for 8 samples"),
        (lambda each: EIGHT.stepped(each, 2 if each.steps > 6 else 4), "changed its chunks"),
        (backwards_if_short, "changed its chunks"),
        (lambda each: (loop if each.steps < 9 else EIGHT.flow)(each), "in every call"),
    ],
)
def test_what_hides_the_steps_is_refused_and_the_way_out_works(run, message):
    with pytest.raises(ConfigError, match=f"{message}.*step_weights=False"):
        fit(run, FLOW)
    assert not fit(run, FLOW, step_weights=False, budget=12).schedule.columns


def test_a_loop_that_stops_early_or_adds_noise_is_refused():
    with pytest.raises(ConfigError, match="take all of the schedule's steps"):
        fit(partial(loop, steps=6), FLOW)
    with pytest.raises(ConfigError, match="does not converge"):
        fit(partial(loop, churn=0.2), FLOW)


def test_score_runs_weights_only_with_a_stepper():
    fitted = fit(EIGHT.stepped, FLOW).schedule
    candidates = {"twelve": FLOW | {"steps": 12}, "fitted": fitted}
    errors = score(EIGHT.stepped, candidates)
    assert list(errors) == ["fitted", "twelve"]
    assert errors["fitted"] == pytest.approx(
        error(EIGHT.stepped, fitted, build(FLOW, steps=4000)), rel=0.1
    )
    assert score(lambda each: EIGHT.stepped(copy.copy(each)), candidates) == errors
    with pytest.raises(ConfigError, match=r"has no stepper .* step_weights=null"):
        score(EIGHT.flow, candidates)


def test_large_samples_are_fitted_from_a_part_of_their_numbers():
    noise = np.random.default_rng(0).standard_normal((4, 200_000), np.float32)

    def run(schedule):  # data of variance 1
        x, step = noise, schedule.stepper()
        for i, s in enumerate(schedule[:-1]):
            x = step(i, x, x * ((2 * s - 1) / (s**2 + (1 - s) ** 2)))
        return x

    tracemalloc.start()
    result = fit(run, FLOW, steps=3, budget=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.abs(run(result.schedule) - noise).mean() < 0.01  # the exact flow is the identity
    assert peak < 100e6
