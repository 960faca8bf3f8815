"""Indices by conditional variances, against closed forms and sampling."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import polylevel as pl


def exact(f, inputs, degree, error=0.0):
    inputs = pl.Model(f, inputs).inputs
    indices = pl.total_degree(len(inputs), degree)
    space = pl.Space(inputs, indices[(indices <= inputs.max_degrees).all(axis=1)])
    y, weights = pl.sample(space, 6 * len(space), rng=0)
    return pl.Expansion(space, pl.fit(space, y, f(y), weights).coefficients, error)


def shapley_of(explained, N):
    effects = np.zeros(N)
    orderings = list(itertools.permutations(range(N)))
    known = {frozenset(S): explained(list(S)) for size in range(N + 1) for S in itertools.combinations(range(N), size)}
    for ordering in orderings:
        for place, j in enumerate(ordering):
            effects[j] += known[frozenset(ordering[: place + 1])] - known[frozenset(ordering[:place])]
    return effects / len(orderings)


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_sum_of_correlated_normals(names):
    s = exact(lambda y: y.sum(axis=1), pl.correlated(dict.fromkeys(names, stats.norm()), {("a", "b"): 0.5}), 1)
    assert s.variance == pytest.approx(3, abs=1e-6) and s.variance_interval[0] <= 3 <= s.variance_interval[1]
    assert np.array([s.sobol_first, s.sobol_total, s.shapley]).T == pytest.approx(
        np.array([[0.75, 0.25, 0.5]] * 2), abs=1e-6
    )
    assert s.sobol_second == pytest.approx(np.array([[0, -0.5], [-0.5, 0]]), abs=1e-6)


@pytest.mark.parametrize("N", [3, 6])
def test_a_linear_function_of_normals_has_the_closed_forms(N, rng):
    factor = rng.standard_normal((N, 2 * N))
    covariance = factor @ factor.T
    slopes = rng.standard_normal(N)
    moments = covariance @ slopes

    def explained(S):
        return moments[S] @ np.linalg.solve(covariance[np.ix_(S, S)], moments[S]) / (slopes @ moments) if S else 0.0

    s = exact(lambda y: y @ slopes, stats.multivariate_normal(np.arange(N), covariance), 1)
    assert s.sobol_first == pytest.approx([explained([j]) for j in range(N)], abs=1e-5)
    assert s.sobol_total == pytest.approx([1 - explained([k for k in range(N) if k != j]) for j in range(N)], abs=1e-5)
    assert s.shapley == pytest.approx(shapley_of(explained, N), abs=1e-5)


def test_many_correlated_inputs_get_sampled_orderings():
    s = exact(lambda y: y.sum(axis=1), stats.multivariate_normal(np.zeros(11), 0.4 + 0.6 * np.eye(11)), 1)
    assert s.shapley == pytest.approx(np.full(11, 1 / 11), abs=1e-5)


def test_a_nonlinear_case_of_other_laws_agrees_with_sampling_in_any_order():
    def f(a, b, c, n):
        return a * b**2 + c * (a - 0.5) * n + 0.3 * n

    laws = {"a": stats.uniform(), "b": stats.gamma(4, scale=0.3), "c": stats.norm(1, 1), "n": stats.randint(1, 4)}
    pairs = {("a", "b"): 0.6}
    s = exact(lambda y: f(*y.T), pl.correlated(laws, pairs, rank=True), 3)
    correlation = np.eye(4)
    correlation[0, 1] = correlation[1, 0] = 2 * np.sin(np.pi * 0.6 / 6)
    normals = stats.norm.ppf(stats.qmc.Sobol(8, rng=0).random(2**15))

    def values(order, normals):
        scores = (normals @ np.linalg.cholesky(correlation[np.ix_(order, order)]).T)[:, np.argsort(order)]
        return f(*(law.ppf(stats.norm.cdf(column)) for law, column in zip(laws.values(), scores.T, strict=True)))

    def explained(S):
        order = S + [j for j in range(4) if j not in S]
        first = values(order, normals[:, :4])
        second = values(order, np.hstack([normals[:, : len(S)], normals[:, 4 + len(S) :]]))
        return 1 - np.mean((first - second) ** 2) / (2 * first.var())

    sample = values([0, 1, 2, 3], normals[:, :4])
    assert (s.mean, s.variance) == pytest.approx((sample.mean(), sample.var()), rel=3e-3)
    assert s.sobol_first == pytest.approx([explained([j]) for j in range(4)], abs=0.01)
    assert s.sobol_total == pytest.approx([1 - explained([k for k in range(4) if k != j]) for j in range(4)], abs=0.01)
    assert s.shapley == pytest.approx(shapley_of(explained, 4), abs=0.01)
    assert s.sobol_second[0, 3] == pytest.approx(explained([0, 3]) - explained([0]) - explained([3]), abs=0.01)
    assert s.quantile(0.9) == pytest.approx(np.quantile(sample, 0.9), rel=0.01)
    turned = exact(lambda y: f(*y.T[::-1]), pl.correlated(dict(reversed(laws.items())), pairs, rank=True), 3)
    assert turned.shapley[::-1] == pytest.approx(s.shapley, abs=1e-9)


@given(st.integers(0, 999))
def test_independent_inputs_share_each_term_equally(seed):
    space = pl.Space(pl.Inputs.uniform(4), pl.total_degree(4, 3))
    s = pl.Expansion(space, np.random.default_rng(seed).standard_normal((len(space), 2)))
    assert s.shapley == pytest.approx(np.transpose([shapley_of(s[q].sobol_group, 4) for q in range(2)]))
    assert s.sobol_second[1, 3] == pytest.approx(s.sobol_group([1, 3]) - s.sobol_first[1] - s.sobol_first[3])
    assert s.aggregated.sobol_total == pytest.approx(s.sobol_total @ s.variance / s.variance.sum())


def test_the_table_has_every_index_by_name_with_its_interval():
    s = pl.approximate(pl.problems.ishigami(), rtol=1e-3, rng=0).surrogate
    table = s.sensitivity_table()
    published = {
        ("first", "y1"): 0.3139,
        ("total", "y3"): 0.2437,
        ("second", "y1 × y3"): 0.2437,
        ("shapley", "y1"): 0.4357,
    }
    for row, value in published.items():
        assert table.loc[row].low - 1e-4 <= value <= table.loc[row].high + 1e-4
    assert len(table) == 12 and (table.high - table.low).max() < 0.005
    assert pl.Expansion(s.space, s.coefficients).sensitivity_table().low.isna().all()
