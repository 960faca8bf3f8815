import itertools
import math
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import polylevel as pl
from plans import PROBLEMS, trials

ELLIPTIC = pl.problems.mixed_regularity(N=2)


@pytest.fixture(scope="module")
def pilot():
    return pl.pilot(ELLIPTIC, rng=0)


def planted(y, level):
    """Legendre coefficients 2^−k, times a mesh factor whose error falls as 8^−level."""
    k = np.arange(60)
    return np.polynomial.legendre.legval(y[:, 0], 0.5**k * np.sqrt(2 * k + 1)) * (1 + 8.0**-level)


PLANTED = pl.Model.hierarchy(planted, pl.Inputs.uniform(1), cost=lambda level: 3**level)


@pytest.mark.parametrize("problem", ["elliptic, N = 3", "elliptic, N = 3, d = 3, r = 1, s = 5", "log_diffusion(5)"])
def test_random_plans_are_predicted_within_a_factor_of_two(problem):
    found = list(trials(PROBLEMS[problem](), range(5)))
    assert len(found) == 5
    for trial in found:
        assert 0.5 <= trial.prediction.error / trial.true_error <= 2, trial.plan
        assert trial.prediction.work == trial.result.work


def test_the_pilot_finds_planted_rates_and_errors():
    found = pl.pilot(PLANTED, terms=12, rng=0)
    assert (found.rates.beta_w, found.rates.beta_s, found.rates.gamma) == pytest.approx((3, 3, math.log2(3)), abs=0.2)
    assert found.std == pytest.approx(3**-0.5, rel=0.1)
    assert found.bias(6) == pytest.approx(8.0**-6 * (4 / 3) ** 0.5, rel=0.3)
    # Degree 16 is past the pilot's 11, and so many points add nothing to the best error.
    prediction = found.predict(pl.Plan([12], [16], oversampling=50))
    assert prediction.error == pytest.approx(0.5**17 * (4 / 3) ** 0.5, rel=0.3)


def test_rates_change_only_what_the_pilot_has_not_seen(pilot):
    slow = {"alpha": 1, "beta_s": 1, "beta_w": 1, "gamma": 2, "sigma": 2}
    seen, unseen = pl.Plan([0], [6]), pl.Plan([0, 8], [60, 2])
    assert pilot.predict(seen, slow).errors == pytest.approx(pilot.predict(seen).errors)
    assert pilot.predict(unseen, slow).bias > 10 * pilot.predict(unseen).bias
    assert pilot.predict(unseen, slow).errors[0] > 2 * pilot.predict(unseen).errors[0]


def test_too_few_uniform_points_are_foreseen(pilot):
    optimal, uniform = (pl.Plan([7], [16], 1.5, measure) for measure in ("optimal", "input"))
    assert pilot.predict(uniform).error > 10 * pilot.predict(optimal).error
    assert "too few points" in " ".join(pilot.predict(uniform).cautions)


def test_the_optimum_is_no_dearer_than_a_search_finds(pilot):
    best = pilot.cheapest(3e-3)
    assert pilot.predict(best).error <= 3e-3
    works = [
        prediction.work
        for count in (1, 2, 3)
        for levels in itertools.combinations(range(5), count)
        for degrees in itertools.combinations_with_replacement((8, 6, 4, 2, 0), count)
        if (prediction := pilot.predict(pl.Plan(levels, degrees, 3))).error <= 3e-3
    ]
    assert pilot.predict(best).work <= 1.25 * min(works)
    assert ELLIPTIC.reference.error(pl.run_plan(ELLIPTIC, best, 3e-3, rng=0).surrogate) <= 2 * 3e-3


def test_an_optimum_out_of_reach_is_explained(pilot):
    with pytest.raises(ValueError, match="finest level, 9, would leave a bias"):
        pilot.cheapest(1e-12)
    with pytest.raises(ValueError, match="No plan up to degree 4"):
        pl.pilot(pl.problems.mixed_regularity(N=15), terms=200, rng=0).cheapest(1e-5)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=4, unique=True), st.integers(2, 5), st.integers(0, 99))
def test_the_rows_telescope_to_the_last_level(levels, degree, seed):
    def quadratic(y, level):
        return y[:, 0] * y[:, 1] * level + y[:, 1] ** 2 / (level + 1)

    model = pl.Model.hierarchy(quadratic, [stats.norm(), stats.uniform()], cost=lambda level: level + 1)
    result = pl.run_plan(model, pl.Plan(sorted(levels), [degree] * len(levels)), tol=1, rng=seed)
    y = np.random.default_rng(seed).random((5, 2))
    assert result.surrogate(y) == pytest.approx(quadratic(y, max(levels)), abs=1e-8)


def test_a_run_converges_only_on_its_own_evidence():
    def run(levels, tol=1e-2):
        return pl.run_plan(PLANTED, pl.Plan(levels, [13] * len(levels)), tol, rng=0)

    assert run([0, 2, 4]).converged
    assert run([0, 2, 4]).discretisation_error >= 8.0**-4 * (4 / 3) ** 0.5
    for levels in ([4], [0, 4], [0, 1, 4]):
        assert not run(levels).converged and "three evenly spaced" in run(levels).message
    assert "Add a finer level" in run([0, 1, 2]).message
    assert "Raise the degree" in run([5, 6, 7], 1e-5).message
    short = pl.run_plan(pl.problems.borehole(two_fidelities=True), pl.Plan([0], [2]), rtol=1, rng=0)
    assert short.error == math.inf and "the target is level 1" in short.message


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        (pl.Plan([0, 12], [2, 2]), "no level 12"),
        (pl.Plan([1, 1], [2, 2]), "Level 1 follows level 1"),
        (pl.Plan([0], [8], 1), "45 points for 45 terms"),
        (pl.Plan([0], [400]), "80,601 terms"),
        (pl.Plan([0], [8], 1e9), "points, past the limit"),
    ],
)
def test_an_impossible_plan_is_explained_before_any_run(plan, cause, pilot):
    untouched = pl.Model.hierarchy(lambda y, level: pytest.fail("It ran."), ELLIPTIC.inputs, ELLIPTIC.cost, 9)
    with pytest.raises(ValueError, match=cause):
        pilot.predict(plan)
    with pytest.raises(ValueError, match=cause):
        pl.run_plan(untouched, plan, tol=1)


@pytest.mark.parametrize("arguments", [([], []), ([0, 1], [2]), (0, 2), ([0], [-1]), ([0], [2.5]), ([0], [2], 0)])
def test_a_malformed_plan_is_refused(arguments):
    with pytest.raises(ValueError, match=r"must be|needs at least|are lists"):
        pl.Plan(*arguments)


def test_budgets_are_kept():
    result = pl.run_plan(ELLIPTIC, pl.Plan([0, 5], [4, 4]), tol=1, max_work=1000)
    assert (result.converged, result.work) == (False, 0) and "work budget" in result.message
    with pytest.raises(ValueError, match=r"The pilot ended on level 0\. The work budget"):
        pl.pilot(ELLIPTIC, max_work=100)


def test_a_store_pays_only_for_the_edited_row(tmp_path):
    first, second = (
        pl.run_plan(ELLIPTIC, pl.Plan([0, 1, 2], [degree, 4, 2]), 1, store=tmp_path / "runs.db", store_check=False)
        for degree in (6, 8)
    )
    assert 0 < second.work <= second.levels[0].work + second.other_work
    assert second.reused_work >= first.work - first.levels[0].work


def test_plans_from_a_schedule_and_from_a_result():
    steps = pl.schedule(ELLIPTIC.rates, L=3, N=2)
    assert pl.Plan.from_schedule(steps).steps(2) == steps
    result = pl.approximate(ELLIPTIC, 1e-3, rng=0)
    plan = pl.Plan.from_result(result)
    assert plan.levels == tuple(level.level for level in result.levels)
    assert all(0 <= degree <= level.degree for degree, level in zip(plan.degrees, result.levels, strict=True))


def test_one_of_several_outputs_and_a_constant():
    model = pl.Model(lambda y: np.column_stack([np.ones(len(y)), 3 * y[:, 0]]), [stats.norm()], cost=1)
    assert pl.pilot(model, terms=8, output=1, rng=0).std == pytest.approx(3, rel=1e-4)
    assert pl.pilot(model, terms=8, rng=0).cheapest(1e-6).degrees == (0,)
    with pytest.raises(ValueError, match="output must be a whole number from 0 to 1"):
        pl.pilot(model, terms=8, output=2)


def test_costs_in_seconds_are_measured_and_extended(monkeypatch):
    clock = [0.0]

    def timed(y, level):
        clock[0] += len(y) * 4.0**level
        return planted(y, level)

    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    model, plan = pl.Model.hierarchy(timed, PLANTED.inputs), pl.Plan([0, 3, 7], [8, 4, 1])
    assert pl.pilot(model, terms=8, rng=0).predict(plan).work == pytest.approx(pl.run_plan(model, plan, 1).work)


def test_a_peak_that_a_small_fit_misses_is_found_by_its_checks():
    peak = pl.Model(lambda y: np.exp(-20 * (y**2).sum(axis=1)), pl.Inputs.uniform(2), cost=1)
    for degree in (0, 1, 2):
        # The true error is above 0.12, and a bound may fail in 5 runs of 100.
        assert sum(pl.run_plan(peak, pl.Plan([0], [degree]), 0.05, rng=seed).converged for seed in range(100)) <= 5


@pytest.mark.parametrize("terms", [20, 60, 1000])
def test_a_coarse_level_that_is_a_polynomial_misleads_nothing(terms):
    def euler(y, level):
        return y[:, 1] * (1 - y[:, 0] / (4 * 2**level)) ** (4 * 2**level)

    model = pl.Model.hierarchy(euler, [stats.uniform(1, 1), stats.norm(10, 1)], cost=lambda level: 2**level)
    found, plan = pl.pilot(model, terms=terms, rng=0), pl.Plan([0, 4, 8, 12], [6, 4, 2, 1])
    exact = pl.Reference(lambda y: y[:, 1] * np.exp(-y[:, 0]), model.inputs, 0)
    assert found.rates.alpha > 5
    assert 0.5 < found.predict(plan).error / exact.error(pl.run_plan(model, plan, 1, rng=0).surrogate) < 2
