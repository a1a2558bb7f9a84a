import tracemalloc
from functools import partial

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError, build, fit, score
from tests.fitting.mixture import MODEL, TABLE, Counted, Mixture, error
from tests.support import DATA, released_objects

KARRAS = {"type": "karras", "steps": 6, "model": MODEL}
FLOW = {"type": "flow_linear", "steps": 6, "shift": 3}


@pytest.mark.parametrize(
    ("sampler", "start", "gain"),
    [("euler", KARRAS, 1.7), ("told", KARRAS, 1.7), ("flow", FLOW, 1.3)],
)
def test_a_fit_is_better_on_seeds_that_it_never_saw(sampler, start, gain):
    fitted = fit(getattr(Mixture(0), sampler), start).schedule
    run, fine = getattr(Mixture(1, size=64), sampler), build(start, steps=300)
    assert fitted.steps == 6
    assert error(run, build(start), fine) > gain * error(run, fitted, fine)


def test_the_errors_are_those_of_every_fourth_sample():
    run, fine = Mixture().euler, build(KARRAS, steps=80)
    result = fit(run, KARRAS, reference=fine)
    held_out = slice(3, None, 4)
    assert result.error == pytest.approx(error(run, result.schedule, fine, held_out))
    assert result.start_error == pytest.approx(error(run, build(KARRAS), fine, held_out))
    steps = result.equivalent_steps
    fewer, more = (build(KARRAS, steps=round(steps * share)) for share in (0.75, 1.33))
    assert error(run, fewer, fine, held_out) > result.error > error(run, more, fine, held_out)


def test_the_held_out_samples_do_not_steer_the_search():
    mixture, other = Mixture(), Mixture()
    other.noise[3::4] *= -1
    first, second = Counted(mixture.euler), Counted(other.euler)
    fit(first, KARRAS, budget=30), fit(second, KARRAS, budget=30)
    tried = [[each for each in run.schedules if each.steps == 6] for run in (first, second)]
    assert tried[0][:22] == tried[1][:22]


def test_a_gain_that_the_held_out_samples_lack_gives_the_start(tmp_path):
    mixture, start, fine = Mixture(), build(KARRAS), build(KARRAS, steps=100, decimals=None)
    goal = mixture.euler(fine)
    goal[3::4] = mixture.euler(start)[3::4]
    result = fit(mixture.euler, start, reference=goal)
    assert (result.schedule, result.improved, result.equivalent_steps) == (start, False, 6)
    assert "this is the start" in str(result)
    result.save(tmp_path / "fitted.yaml")
    assert build(tmp_path / "fitted.yaml") == start


@pytest.mark.parametrize("seed", range(12))
def test_any_start_and_budget_give_a_valid_schedule_in_its_range(seed, tmp_path):
    rng = np.random.default_rng(seed)
    steps, budget = int(rng.choice([1, 2, 3, 5, 9, 30])), int(rng.integers(10, 45))
    starts = [
        ("told", {"type": "timestep_spacing", "spacing": "trailing", "model": MODEL}),
        ("euler", {"type": "exponential", "sigma_min": 0.01, "sigma_max": 50, "model": MODEL}),
        ("flow", {"type": "flow_linear", "shift": float(rng.uniform(0.5, 6))}),
        ("flow", {"type": "flow_linear", "start": 0.6}),
    ]
    sampler, config = starts[seed % 4]
    run, start = Counted(getattr(Mixture(seed, size=8), sampler)), build(config, steps=steps)
    result = fit(run, config, steps=steps, budget=budget)
    assert len(run.schedules) == result.runs <= budget
    assert result.error <= result.start_error
    assert (result.schedule.kind, result.schedule.steps) == (start.kind, steps)
    assert result.schedule[0] == start[0] or (sampler != "flow" and result.schedule[0] < start[0])
    result.save(tmp_path / "fitted.yaml")
    assert build(tmp_path / "fitted.yaml") == result.schedule


def test_timesteps_are_fitted_only_where_run_reads_them():
    told, blind = (fit(run, KARRAS).schedule for run in (Mixture().told, Mixture().euler))
    assert np.abs(told.timesteps - TABLE.timestep_at(told.values[:-1])).max() > 1
    assert "timesteps" not in blind.config
    np.testing.assert_allclose(blind.timesteps, TABLE.timestep_at(blind.values[:-1]), atol=1e-3)


def test_a_listed_start_is_matched_with_karras():
    result = fit(Mixture().euler, {"type": "explicit_sigmas", "values": [80, 40, 20, 10, 0.01]})
    assert result.improved
    assert "karras needs" in str(result)


def test_a_candidate_that_is_not_finite_is_only_a_bad_one():
    mixture = Mixture()

    def run(schedule):
        samples = mixture.euler(schedule)
        samples[2, 1] += np.inf if schedule[0] < 40 else 0
        return samples

    result = fit(run, KARRAS)
    assert result.improved
    assert result.schedule[0] >= 40


def test_a_start_that_is_not_finite_is_left_behind():
    mixture, start = Mixture(), build(KARRAS)
    result = fit(lambda each: mixture.euler(each) * (np.nan if each == start else 1), start)
    assert result.error < result.start_error == np.inf


def test_a_run_may_reuse_its_array():
    mixture, buffer = Mixture(), np.empty((16, 24))

    def run(schedule):
        buffer[:] = mixture.euler(schedule)
        return buffer

    assert fit(run, KARRAS, budget=20) == fit(mixture.euler, KARRAS, budget=20)


def unseeded(schedule, sizes=iter(range(10**6))):  # noqa: B008
    return Mixture(next(sizes)).euler(schedule)


@pytest.mark.parametrize("measure", [fit, score])
@pytest.mark.parametrize(
    ("run", "message"),
    [
        (unseeded, "other samples for the same schedule; seed it"),
        (Mixture().ancestral, "does not converge .* ancestral"),
        (partial(Mixture().ancestral, eta=0.2), "does not converge .* ancestral"),
        (lambda each: Mixture(size=each.steps).euler(each), r"shape \(100, 24\), after \(6, 24\)"),
        (lambda each: Mixture().noise, "same samples for different schedules"),
        (lambda each: None, "gave a NoneType; return one array"),
        (lambda each: [[1.0], [1.0, 2.0]], "gave a list"),
        (lambda each: np.zeros((16, 3), np.uint8), "gave uint8 numbers"),
        (lambda each: np.zeros((0, 3)), "too few samples"),
        (lambda each: np.full((16, 3), np.nan), "reference: has samples that are not finite"),
    ],
)
def test_a_bad_run_is_refused_within_a_few_calls(measure, run, message):
    run = Counted(run)
    with pytest.raises(ConfigError, match=message):
        measure(run, KARRAS)
    assert len(run.schedules) <= 5


def test_an_ancestral_run_is_refused_with_ready_samples_too():
    with pytest.raises(ConfigError, match="does not converge"):
        fit(Mixture().ancestral, KARRAS, reference=Mixture().euler(build(KARRAS, steps=50)))


def test_another_samplers_samples_are_a_fair_reference():
    teacher = 1.5 * Mixture().euler(build(KARRAS, steps=50), order=2)
    assert fit(Mixture().euler, KARRAS, reference=teacher, budget=25).improved


def test_a_little_jitter_is_no_missing_seed():
    mixture, rng = Mixture(), np.random.default_rng(0)
    result = fit(lambda each: mixture.euler(each) + rng.normal(0, 1e-3, (16, 24)), KARRAS)
    assert result.improved
    assert "timesteps" not in result.schedule.config  # nor is it a sign that `run` reads them


@pytest.mark.parametrize(
    ("start", "options", "message"),
    [
        (MODEL, {}, "start: is a beta schedule; start from sampling levels"),
        ("train-edm", {}, "start: is a training schedule"),
        (KARRAS, {"budget": 9}, "budget: must be a whole number of runs from 10 up"),
        (KARRAS, {"steps": 251}, "at most 250"),
        (KARRAS, {"reference": FLOW}, "reference: is a flow schedule"),
        (KARRAS, {"reference": KARRAS | {"steps": 3}}, "reference: has 3 steps, and the start 6"),
        (KARRAS, {"step_weights": "no"}, "step_weights: must be True or False"),
        (KARRAS, {"budjet": 50}, "budjet"),
    ],
)
def test_bad_input_is_refused_before_any_call(start, options, message):
    with pytest.raises(ConfigError, match=message):
        fit(pytest.fail, start, **options)


def test_three_samples_are_too_few_to_hold_one_out():
    with pytest.raises(ConfigError, match=r"too few samples \(3\); return at least 4"):
        fit(Mixture(size=3).euler, KARRAS)


def test_an_exception_passes_through_unchanged():
    mixture, failure = Mixture(), ValueError("out of memory")

    def run(schedule):
        if schedule[0] < 100:
            raise failure
        return mixture.euler(schedule)

    with pytest.raises(ValueError, match="out of memory") as caught:
        fit(run, KARRAS)
    assert caught.value is failure
    assert failure.fit.schedule == build(KARRAS)


def test_a_stopped_fit_carries_its_best():
    with pytest.raises(KeyboardInterrupt) as stopped:
        fit(Counted(Mixture().euler, stop=20), KARRAS)
    assert (stopped.value.fit.improved, stopped.value.fit.runs) == (True, 20)
    with pytest.raises(KeyboardInterrupt) as stopped:
        fit(Counted(Mixture().euler, stop=1), KARRAS)
    assert stopped.value.fit is None


def test_a_run_that_is_never_finite_at_that_count_is_refused():
    with pytest.raises(ConfigError, match="no finite samples at 6 steps"):
        fit(lambda each: Mixture().euler(each) * (np.nan if each.steps < 10 else 1), KARRAS)


def reference_of(source, **overrides):
    score(run := Counted(Mixture().euler), build(source, **overrides))
    return next(each for each in run.schedules if each.steps == 100)


def test_the_reference_spans_the_models_table_unless_the_schedule_is_cut():
    table = build("sdxl:train").sigmas
    whole = reference_of("sdxl:sample", steps=1)
    assert (whole[0], whole[-2]) == pytest.approx((table[-1], table[0]))
    for cut in ({"sigma_max": 3}, {"transforms": [{"type": "denoise", "strength": 0.5}]}):
        assert reference_of(KARRAS, **cut)[0] == pytest.approx(build(KARRAS, **cut)[0])


def test_a_fit_may_raise_its_first_level():
    start = build("sdxl:sample", steps=2)
    wide = Mixture()
    wide.variances = 30 * wide.variances
    assert fit(wide.euler, start).schedule[0] > 1.2 * start[0]


def test_the_reference_of_a_list_goes_down_as_far_as_karras():
    levels = {"type": "explicit_sigmas", "values": [14.6, 4, 1.6, 0.69]}
    assert reference_of(levels)[-2] == pytest.approx(0.002)
    result = fit(run := Counted(Mixture().euler), levels, budget=12)
    last, steps = run.schedules[-1].steps, result.equivalent_steps
    assert steps is None or 1 <= last / 1.25 <= steps <= last


def test_convergence_is_judged_over_the_references_range():
    fine = build(type="karras", steps=100, model="sdxl:train")
    one = build("sdxl:sample", steps=1)
    (found,) = score(Mixture().euler, one, reference=fine).values()
    assert found == pytest.approx(error(Mixture().euler, one, fine))


def test_lists_of_levels_are_sources():
    run, fine = Mixture().euler, build(type="karras", steps=50)
    expected = error(run, build([3, 1], kind="sigma"), fine)
    for levels in (fine.tolist(), fine.values, fine[:-1]):
        assert score(run, {"a": [3, 1]}, reference=levels) == {"a": pytest.approx(expected)}


def test_a_cut_start_is_matched_in_steps_that_are_really_taken():
    cut = FLOW | {"steps": 8, "transforms": [{"type": "denoise", "strength": 0.5}]}
    result = fit(run := Counted(Mixture().stepped), cut)
    assert result.schedule.steps == 4
    assert result.equivalent_steps == pytest.approx(run.schedules[-1].steps, rel=0.2)


def test_the_start_is_named_as_it_was_given():
    run = Mixture().flow
    assert "ltx-video needs" in str(fit(run, "ltx-video", steps=4))
    assert "flow_linear shift=5 needs" in str(fit(run, "flow_linear", steps=4, shift=5))
    assert "the start needs" in str(fit(run, FLOW))


def test_a_model_from_a_separate_registry_is_saved_as_its_betas(tmp_path):
    registry = schedreg.Registry()

    @registry.register(kind="beta")
    def private(steps: int):
        return np.linspace(1e-4, 0.02, steps)

    start = registry.build(KARRAS | {"model": {"type": "private", "steps": 1000}})
    result = fit(Mixture().told, start, budget=20)
    result.save(tmp_path / "fitted.yaml")
    assert result.improved
    assert build(tmp_path / "fitted.yaml").fingerprint == result.schedule.fingerprint


def test_a_fit_that_release_0_2_saved_opens():
    old = released_objects()["fit"]
    assert str(old).endswith("from 0.245 to 0.0975. To match that, karras needs 9.5 steps.")
    saved = build(DATA / "saved-0.2.0" / "fitted.yaml")
    assert saved.timesteps.tolist() == [572.35, 363.315, 189.226, 52.922]
    assert saved.fingerprint == old.schedule.fingerprint
    assert schedreg.loads(old.to_yaml())["schedule"].fingerprint == saved.fingerprint


@pytest.mark.parametrize("shape", [(16, 625_000), (10**7,)])
def test_large_samples_need_little_memory(shape):
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    out = np.empty_like(noise)

    def run(schedule):  # Euler on data of variance 1
        s = schedule.values
        gain = np.hypot(s[0], 1) * np.prod((1 + s[:-1] * s[1:]) / (1 + s[:-1] ** 2))
        return np.multiply(noise, np.float32(gain), out=out)

    tracemalloc.start()
    result = fit(run, KARRAS, budget=20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.improved
    assert peak < 150e6


def test_saving_replaces_only_an_earlier_fit(tmp_path):
    result, path = fit(Mixture().told, KARRAS, budget=15), tmp_path / "fitted.yaml"
    result.save(path), result.save(path)
    assert schedreg.load(path)["fitted"] == result.schedule
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))  # as git may check it out
    result.save(path)
    path.write_text(path.read_text().replace("steps: 1000", "steps: 1001"))
    with pytest.raises(ConfigError, match="may have been edited"):
        result.save(path)
    path.write_text("notes: mine")
    with pytest.raises(ConfigError, match="no fit"):
        result.save(path)
    assert path.read_text() == "notes: mine"


def test_score_ranks_every_sampling_schedule_of_its_sources(write):
    run, fine = Mixture().euler, build(KARRAS, steps=100, decimals=None)
    text = """
    schedules:
      train: {type: linear, steps: 1000}
      few: {type: karras, steps: 4, model: train}
      many: {type: karras, steps: 12, model: train}
    """
    errors = score(run, write(text), {"six": KARRAS})
    assert list(errors) == ["many", "six", "few"]
    expected = [error(run, build(KARRAS, steps=steps), fine) for steps in (12, 6, 4)]
    assert list(errors.values()) == pytest.approx(expected, rel=1e-3)


def test_score_keeps_schedules_of_one_name_apart():
    assert len(score(Mixture().euler, [KARRAS, KARRAS | {"rho": 3}, KARRAS])) == 3


@pytest.mark.parametrize(
    ("sources", "message"), [([MODEL], "nothing"), ([KARRAS, FLOW], "one kind")]
)
def test_score_needs_sampling_schedules_of_one_kind(sources, message):
    with pytest.raises(ConfigError, match=message):
        score(pytest.fail, sources)
