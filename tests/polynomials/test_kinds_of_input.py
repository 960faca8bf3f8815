"""Discrete, fixed, measured and correlated inputs, as laws."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import polylevel as pl

DATA = np.random.default_rng(0).gamma(2, 3, 150)
NORMALS = dict.fromkeys("abc", stats.norm())


def inputs_of(**laws):
    return pl.Model(np.sum, laws).inputs


def identity(inputs):
    """The expansion of y ↦ y, for inputs whose standard variables are linear."""
    space = pl.Space(inputs, inputs.linear_terms)
    y, _ = pl.sample(space, 50, rng=0)
    return pl.fit(space, y, y)


def draws(inputs, count=2**16):
    return inputs.quantile(stats.qmc.Sobol(len(inputs), rng=0).random(count))


@pytest.mark.parametrize(
    "law",
    [
        stats.randint(1, 5),
        stats.poisson(3),
        stats.poisson(5000),
        stats.geom(0.2, loc=0.5),
        stats.bernoulli(0.001),
        stats.randint(0, 60),
        stats.rv_discrete(values=([0.1, 0.25, 7], [0.2, 0.5, 0.3])),
    ],
)
def test_a_discrete_law_has_its_moments_orthonormal_polynomials_and_only_its_values(law):
    inputs = inputs_of(k=law)
    space = pl.Space(inputs, pl.total_degree(1, inputs.max_degrees[0]))
    atoms = inputs.marginals[0].atoms
    basis = space.basis(atoms[:, None]) * np.sqrt(law.pmf(atoms) / law.pmf(atoms).sum())[:, None]
    assert np.abs(basis.T @ basis - np.eye(len(space))).max() < 1e-7
    y, weights = pl.sample(space, 4000, rng=0)
    assert (law.pmf(y) > 0).all() and weights.mean() == pytest.approx(1, abs=0.3)
    s = identity(inputs)
    assert (s.mean[0], s.variance[0]) == pytest.approx((law.mean(), law.var()), rel=1e-6)


def test_the_tail_of_a_count_goes_past_its_cut():
    s = identity(inputs_of(k=stats.poisson(3)))[0]
    thresholds = np.array([1, 2, 3, 4, 9.5, 20])
    assert s.exceedance(thresholds) == pytest.approx(stats.poisson(3).sf(thresholds), rel=0.08)
    assert identity(inputs_of(k=stats.Binomial(n=3, p=0.5)))[0].quantile([0, 0.4, 1]) == pytest.approx(
        [0, 1, 3], abs=1e-9
    )


@given(st.integers(5, 400), st.floats(0.1, 2), st.integers(0, 99))
def test_measurements_keep_their_mean_variance_and_range(count, skew, seed):
    data = np.random.default_rng(seed).lognormal(0, skew, count)
    inputs = inputs_of(x=data)
    s = identity(inputs)
    assert (s.mean[0], s.variance[0]) == pytest.approx((data.mean(), data.var()), rel=1e-3)
    assert data.min() <= draws(inputs, 256).min() and draws(inputs, 256).max() <= data.max()


def test_measurements_keep_their_steep_side():
    data = np.random.default_rng(0).lognormal(0, 1, 300)
    assert np.mean(1 / draws(inputs_of(x=data))) == pytest.approx(np.mean(1 / data), rel=0.01)


def test_measured_counts_stay_whole_and_a_kernel_estimate_is_itself():
    assert set(draws(inputs_of(k=pd.Series([2, 3, 3, 3, 5, 5]))).ravel()) == {2, 3, 5}
    assert set(draws(inputs_of(k=[17, 19, 21, 23, 25])).ravel()) == {17, 19, 21, 23, 25}
    kde = stats.gaussian_kde(DATA)
    inputs = inputs_of(x=kde)
    assert identity(inputs).variance[0] == pytest.approx(DATA.var() + kde.covariance[0, 0], rel=1e-5)
    assert inputs.probability([[4.0]])[0, 0] == pytest.approx(kde.integrate_box_1d(-np.inf, 4), abs=1e-5)


def test_a_fixed_input_may_be_left_out_of_labelled_points_but_not_changed():
    s = identity(inputs_of(x=stats.uniform(), g=9.81))
    assert s({"x": 0.5}) == pytest.approx([0.5, 9.81])
    with pytest.warns(RuntimeWarning, match="g = 1.62"):
        s([0.5, 1.62])
    with pytest.raises(ValueError, match="Every input is a fixed number"):
        inputs_of(g=9.81)


def test_the_scores_correlations_are_the_closed_forms():
    uniforms = pl.correlated([stats.uniform()] * 2, {(0, 1): 0.6})
    assert uniforms.score_correlation[0, 1] == pytest.approx(2 * np.sin(np.pi * 0.6 / 6), abs=1e-7)
    lognormals = pl.correlated([stats.lognorm(0.5), stats.lognorm(1)], {("y1", "y2"): -0.3})
    expected = np.log1p(-0.3 * np.sqrt(np.expm1(0.25) * np.expm1(1))) / 0.5
    assert lognormals.score_correlation[0, 1] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rank", [False, True])
def test_draws_have_the_stated_correlations(rank):
    laws = {"k": stats.lognorm(0.6), "n": stats.poisson(2), "g": 9.81, "load": DATA}
    inputs = pl.correlated(laws, {("k", "load"): 0.5, ("n", "load"): -0.4}, rank=rank)
    found = pd.DataFrame(draws(inputs), columns=inputs.names).corr("spearman" if rank else "pearson")
    assert [found.k.load, found.n.load, found.k.n] == pytest.approx([0.5, -0.4, 0], abs=0.005)


def test_a_matrix_is_read_by_its_labels_and_a_multivariate_normal_is_the_same():
    matrix = pd.DataFrame([[1, 0.3], [0.3, 1]], index=["c", "a"], columns=["c", "a"])
    normal = stats.multivariate_normal([0, 0, 0], [[1, 0, 0.3], [0, 1, 0], [0.3, 0, 1]])
    expected = pl.Model(np.sum, {("a", "b", "c"): normal}).inputs
    for correlations in (matrix, normal.cov, {("C", "a"): 0.3}):
        assert pl.correlated(NORMALS, correlations).score_correlation == pytest.approx(
            expected.score_correlation, abs=1e-6
        )
    assert pl.Model(np.sum, [stats.uniform(), normal]).inputs.names == ("y1", "y2", "y3", "y4")


@pytest.mark.parametrize(
    ("laws", "correlations", "cause"),
    [
        (
            NORMALS | {"d": stats.norm()},
            {("a", "b"): 0.9, ("b", "d"): 0.9, ("a", "c"): 0.1},
            "of 'a', 'b', 'd' are impossible",
        ),
        ({"a": stats.expon(), "b": stats.expon()}, {("a", "b"): -0.8}, "'a' and 'b' can have .* between -0.645"),
        ({"a": stats.t(2), "b": stats.norm()}, {("a", "b"): 0.5}, "'a' seems to have no finite variance"),
        ({"a": 1.0, "b": stats.norm()}, {("a", "b"): 0.5}, "'a' is fixed"),
        (NORMALS, {("a", "b"): 1}, "strictly between"),
        (NORMALS, {("a", "b"): 0.2, ("b", "a"): 0.3}, "two different correlations"),
        (NORMALS, {("a", "z"): 0.2}, "no input 'z'"),
        (NORMALS, 2 * np.eye(3), "not covariances"),
    ],
)
def test_impossible_correlations_are_refused_with_the_inputs_named(laws, correlations, cause):
    with pytest.raises(ValueError, match=cause):
        pl.correlated(laws, correlations)


def test_weights_lead_back_to_the_joint_law():
    laws = {"a": stats.uniform(), "b": stats.gumbel_r(), "n": stats.randint(0, 3)}
    inputs = pl.correlated(laws, {("a", "b"): 0.7, ("n", "a"): -0.5})
    y, weights = pl.sample(pl.Space(inputs, pl.tensor(3, 2)), 100_000, rng=0)
    plain = draws(inputs)
    for i, j in itertools.combinations_with_replacement(range(3), 2):
        assert np.mean(weights * y[:, i] * y[:, j]) == pytest.approx(np.mean(plain[:, i] * plain[:, j]), abs=0.03)
