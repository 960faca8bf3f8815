import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import polylevel as pl
from polylevel.polynomials.output.worst_case import clearable_distance, movable_probability
from tails import cases


def identity(law, error=0.0):
    space = pl.Space([law], [[0], [1]])
    y = law.ppf([[0.2], [0.5], [0.8]])
    return pl.Expansion(space, pl.fit(space, y, y[:, 0]).coefficients, error)


@pytest.mark.parametrize(
    ("N", "name"), [(N, name) for N in (1, 6, 20) for name in list(cases(N))[:: 2 if N == 20 else 1]]
)
def test_tails_of_exact_surrogates_are_within_a_tenth(N, name):
    case, probabilities = cases(N)[name], [1e-3, 1e-8]
    thresholds = [case.threshold(p) for p in probabilities]
    assert case.surrogate().exceedance(thresholds) == pytest.approx(probabilities, rel=0.1, abs=0)


def test_a_normal_output_from_approximate_and_from_its_file(tmp_path):
    s = pl.approximate(pl.Model(lambda y: y[:, 0], [stats.norm()], 1), 1e-6, rng=0).surrogate
    s.save(tmp_path / "s.npz")
    for surrogate in (s, pl.load(tmp_path / "s.npz")):
        assert surrogate.exceedance(4.753) == pytest.approx(1e-6, rel=0.05)
        assert 1 - surrogate.exceedance(-4.753) == pytest.approx(1e-6, rel=0.05)
        assert surrogate.quantile([1e-8, 1 - 1e-8]) == pytest.approx([-5.612, 5.612], abs=0.01)


@pytest.mark.parametrize(
    "law", [stats.beta(2, 5), stats.beta(40, 40), stats.weibull_min(2), stats.gumbel_r(), stats.triang(0.3)]
)
def test_both_tails_of_other_laws(law):
    low, high = identity(law).quantile([1e-8, 1 - 1e-8])
    assert [law.cdf(low), law.sf(high)] == pytest.approx([1e-8, 1e-8], rel=0.1, abs=0)


def test_zero_is_returned_only_past_the_largest_value():
    uniform, normal = identity(stats.uniform()), identity(stats.norm())
    assert uniform.exceedance([-np.inf, -1, 1.001, np.inf]).tolist() == [1, 1, 0, 0]
    assert uniform.quantile([0, 1]) == pytest.approx([0, 1], abs=1e-9)
    with pytest.raises(ValueError, match=r"exceedance\(9\) can only be placed between 0 and .*down to 1e-12"):
        normal.exceedance(9)
    with pytest.raises(ValueError, match=r"quantile\(1\) can only be placed between 7.* and inf"):
        normal.quantile(1)
    with pytest.warns(RuntimeWarning, match=r"exceedance\(9\).*NaN"):
        assert normal.exceedance([-9, 0, 9]) == pytest.approx([1, 0.5, np.nan], abs=1e-4, nan_ok=True)
    assert 0 == normal.exceedance_interval(9)[0] < normal.exceedance_interval(9)[1] < 1e-11


def test_an_event_that_cannot_be_sampled_is_refused():
    space = pl.Space([stats.norm()] * 2, pl.total_degree(2, 4))
    y, weights = pl.sample(space, 100, rng=0)
    ring = pl.fit(space, y, -((np.sum(y**2, axis=1) - 2) ** 2), weights)
    with pytest.raises(ValueError, match="thin shell"):
        ring.exceedance(-1e-10)


def test_a_constant_and_a_surrogate_of_nan():
    space = pl.Space([stats.norm()], [[0], [1]])
    constant = pl.Expansion(space, [3, 0], 0.0)
    assert constant.exceedance([2, 3, 4]).tolist() == [1, 0, 0]
    assert constant.quantile([0, 1e-6, 0.5, 1]).tolist() == [3] * 4
    assert np.isnan(pl.Expansion(space, [np.nan] * 2, np.inf).quantile(0.5))


def test_an_answer_that_the_error_leaves_open_warns_and_its_interval_holds_the_truth():
    model = pl.Model(lambda y: np.maximum(y.sum(axis=1) - 1, 0), pl.Inputs.uniform(2, 0, 1), 1)
    s = pl.approximate(model, rtol=0.05, rng=0).surrogate
    with pytest.warns(RuntimeWarning, match=r"exceedance\(0\).*leaves it open"):
        s.exceedance(0)
    low, high = s.exceedance_interval([0, 0.5])
    assert (low < [0.5, 0.125]).all() and (high > [0.5, 0.125]).all()
    assert s.exceedance(0.5) == pytest.approx(0.125, rel=0.05)
    with pytest.warns(RuntimeWarning, match="leaves it open"):
        s.quantile(1 - 1e-4)
    low, high = s.quantile_interval(1 - 1e-4)
    assert low < 1 - np.sqrt(2e-4) < high


@pytest.mark.parametrize("threshold", [-3, 1, 4])
def test_the_intervals_are_attained_by_functions_within_the_error(threshold):
    """Lifting every x in (t − 0.2, t) to just above t is the cheapest way to make P(f > t) that of x > t − 0.2."""
    law = stats.norm()
    error = law.expect(lambda x: (threshold - x) ** 2, lb=threshold - 0.2, ub=threshold) ** 0.5
    s, p = identity(law, error), law.sf(threshold - 0.2)
    assert s.exceedance_interval(threshold)[1] - p == pytest.approx(0.04 * min(p, 1 - p), abs=0.06 * min(p, 1 - p))
    assert s.quantile_interval(1 - p)[1] == pytest.approx(threshold + 0.01, abs=0.02)


@given(st.integers(0, 1000), st.floats(1e-3, 2))
def test_the_worst_cases_use_up_the_norm(seed, norm):
    rng = np.random.default_rng(seed)
    values, weights = np.sort(rng.exponential(2, 5000)), rng.dirichlet(np.ones(5000))
    distance = clearable_distance(values, weights, 0, norm)
    assert weights @ np.maximum(distance - values, 0) ** 2 == pytest.approx(norm**2)
    moved = np.diff(np.minimum(np.cumsum(weights), movable_probability(values, weights, 0, norm)), prepend=0)
    assert moved @ values**2 == pytest.approx(norm**2)


def test_quantiles_of_a_thousand_outputs_take_little_memory(rng):
    space = pl.Space([stats.norm()] * 3, pl.total_degree(3, 1))
    s = pl.Expansion(space, rng.normal(size=(4, 1000)), np.full(1000, 1e-4))
    tracemalloc.start()
    quantiles = s.quantile([0.05, 0.95])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * 2**20
    assert quantiles == pytest.approx(s.mean + 1.6449 * np.outer([-1, 1], s.std), abs=0.02)
