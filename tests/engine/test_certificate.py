"""benchmarks/false_convergence.py and error_bounds.py run the same trials with more seeds."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import polylevel as pl
from false_convergence import TRIALS, yielding
from polylevel.engine.probes import CORNER, Probes
from simulators import INPUTS, hierarchy

SLOW = (
    "yielding",
    "mode_crossing",
    "stall",
    "hinge",
    "event of 1e-6",
    "pole in three inputs",
    "strong pole",
    "no mean",
)
METHODS = {
    "adaptive": pl.approximate,
    "theorem": lambda model, tol, rng: pl.approximate(model, tol, method="theorem", rng=rng),
    "single-level": lambda model, tol, rng: pl.approximate(model, tol, method="single-level", rng=rng),
    "plan": lambda model, tol, rng: pl.run_plan(model, pl.Plan([1, 2, 3, 4], [6, 3, 2, 2]), tol, rng=rng),
}


@pytest.mark.parametrize("name", TRIALS)
def test_what_is_called_converged_is_right(name):
    assert not any(TRIALS[name](seed) > 1 for seed in range(1 if name in SLOW else 3))


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_the_extremes_and_a_deeper_level_are_run_before_convergence(method):
    result = method(hierarchy(), 1e-2, rng=0)
    runs = result.runs
    finest = runs[runs.level == result.L]
    assert result.status is pl.Status.CONVERGED and runs.level.max() > result.L
    assert (
        len(set(zip(finest.k[finest.use == "corner"] > 0.5, finest.q[finest.use == "corner"] > 0.5, strict=True))) == 4
    )
    low, high = np.quantile(result.surrogate.output_samples(2**12), [0.05, 0.95])
    assert finest["predicted f"].min() <= low + 0.01 and finest.f.max() > high
    assert runs.id.is_unique and not runs.duplicated(["level", "k", "q"]).any()
    assert result.work == (4.0**runs.level).sum() == sum(level.work for level in result.levels) + result.other_work


@given(st.integers(1, 15), st.integers(0, 99))
def test_every_two_inputs_meet_in_all_four_corners(N, seed):
    batch = Probes(pl.Inputs.uniform(N), seed).fixed([0])[0]
    assert batch.role["use"] == CORNER and (np.abs(batch.y) > 0.99).all()
    for pair in itertools.combinations(range(N), 2):
        assert len(np.unique(batch.y[:, pair] > 0, axis=0)) == 4


@pytest.mark.parametrize("seed", [1, 3, 10, 11])
def test_a_level_is_not_trusted_on_a_moving_kink_that_its_points_could_have_missed(seed):
    """Without that rule, these seeds converge at twice the tolerance after a work of 1.2e6."""
    case = yielding(seed)
    case.model.cheap = True
    y, values = case.test_set
    result = pl.approximate(case.model, 0.03 * values.std(), max_work=2e6, rng=seed)
    assert np.sqrt(np.mean((result.surrogate(y) - values) ** 2)) <= result.error


def test_what_a_probe_finds_draws_further_runs_to_it():
    def share_in_the_corner(f):
        runs = pl.approximate(pl.Model(f, pl.Inputs.uniform(2), 1), max_work=150, measure="input", rng=0).runs
        return ((runs.y1 > 0.4) & (runs.y2 > 0.4)).mean()

    assert share_in_the_corner(lambda y: y[:, 0] + 30 * np.maximum(y.sum(axis=1) - 1.8, 0)) > 1.5 * 0.09


@pytest.mark.parametrize("method", ["adaptive", "theorem"])
def test_predictions_come_from_fits_that_had_not_seen_their_run(method):
    def spiked(y, level):
        return y.sum(axis=1) * (1 + 4.0**-level) + 1.0 * (y[:, 0] == spike) * (level == 0)

    spike = None
    clean = pl.approximate(hierarchy(spiked), 1e-2, method=method, rng=0).runs
    assert np.abs(clean.f - clean["predicted f"])[clean.level < clean.level.max()].max() < 1e-2
    spike = clean.k[0]
    steps = pl.approximate_steps(hierarchy(spiked), 1e-2, method=method, rng=0)
    run = next(steps).runs.iloc[0]
    assert run.f - run["predicted f"] > 0.7


def test_the_blind_spot_is_missed_in_one_study_of_twenty():
    model = pl.Model(lambda y: y[:, 0], INPUTS, 1, cheap=True)
    results = [pl.approximate(model, 0.1, measure="input", rng=seed) for seed in range(60)]
    missed = [not result.runs.k.between(0.3, 0.3 + result.blind_spot).any() for result in results]
    assert 0.02 < results[0].blind_spot < 0.07 and np.mean(missed) <= 0.1 and "Blind spot" in str(results[0])


@pytest.mark.parametrize("method", [pl.approximate, pl.expectation])
def test_a_budget_alone_is_a_goal(method):
    small, large = (method(hierarchy(cheap=True), max_work=work, rng=0) for work in (3e3, 1e5))
    assert large.status is pl.Status.WORK_SPENT and not large.converged and large.message == "The budget is spent."
    assert 3e4 < large.work <= 1e5 and large.error < small.error / 3 and np.isnan(large.tolerance)


def test_an_event_of_one_in_ten_thousand_is_seen_unless_less_is_asked():
    def f(x):
        return x[:, 0] + 50 * (np.abs(x - 0.3) < 0.05).all(axis=1)

    def sees(seed, **options):
        seen = []
        pl.integrate(lambda x: seen.append(f(x).max()) or f(x), 4, 0.1, rng=seed, **options)
        return max(seen) > 1

    assert sum(map(sees, range(40))) >= 37 and sum(sees(seed, rare=1e-2) for seed in range(40)) < 10
    with pytest.raises(ValueError, match="rare is a probability"):
        pl.integrate(f, 4, 0.1, rare=100)


def test_a_fit_that_explains_nothing_keeps_its_error_but_is_not_converged(rng):
    result = pl.fit_table({"x": rng.random(200), "f": rng.normal(size=200)}, {"x": stats.uniform()}, "f")
    assert result.status is pl.Status.NO_FIT and not result.converged and 0.9 < result.error < 1.5
    assert result.runs.f.corr(result.runs["predicted f"]) < 0.2
