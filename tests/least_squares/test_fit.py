import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import polylevel as pl


def legendre(N, degree):
    return pl.Space(pl.Inputs.uniform(N), pl.total_degree(N, degree))


@given(
    st.integers(1, 4),
    st.integers(0, 5),
    st.sampled_from([pl.total_degree, pl.hyperbolic_cross]),
    st.sampled_from(["optimal", "arcsine", "input"]),
)
def test_polynomials_in_the_space_are_recovered_exactly(N, degree, index_set, measure):
    space, rng = pl.Space(pl.Inputs.uniform(N, 2, 5), index_set(N, degree)), np.random.default_rng(degree)
    planted = rng.normal(size=(len(space), 2))
    y, w = pl.sample(space, 3 * len(space), measure, rng=rng)
    np.testing.assert_allclose(pl.fit(space, y, pl.Expansion(space, planted)(y), w).coefficients, planted, atol=1e-9)


@pytest.mark.parametrize(
    ("N", "degree", "measure", "ratio", "tolerance"),
    [(3, 6, "optimal", 4, 1e-12), (2, 16, "input", 2, 1e-8), (1, 40, "input", 2, 1e-4), (6, 7, "optimal", 3, 1e-8)],
    ids=["Cholesky", "Cholesky, corrected", "QR", "conjugate gradients"],
)
def test_every_solver_agrees_with_lapack(N, degree, measure, ratio, tolerance):
    space = legendre(N, degree)
    y, w = pl.sample(space, ratio * len(space), measure, rng=0)
    values, design = np.abs(y.sum(axis=1)), space.basis(y) * np.sqrt(w)[:, None]
    expected, _, _, singular = np.linalg.lstsq(design, values * np.sqrt(w), rcond=1e-15)
    s = pl.fit(space, y, values, w)
    assert np.linalg.norm(s.coefficients - expected) <= tolerance * np.linalg.norm(expected)
    assert s.diagnostics.gram_deviation == pytest.approx(np.abs(singular**2 / len(y) - 1).max(), rel=0.01)


def test_leave_one_out_residuals_match_refitting():
    space = legendre(2, 2)
    y, w = pl.sample(space, 15, rng=0)
    f = np.exp(y[:, 0] * y[:, 1])
    expected = [f[i] - pl.fit(space, *(np.delete(a, i, axis=0) for a in (y, f, w)))(y[i]) for i in range(15)]
    np.testing.assert_allclose(pl.fit(space, y, f, w).diagnostics.leave_one_out_residuals, expected)


def test_a_weighted_constant_fit():
    s = pl.fit(legendre(1, 0), [[-0.5], [0], [0.5]], [0, 1, 4], weights=[1, 2, 1])
    assert s.mean == pytest.approx(1.5)
    assert s.diagnostics.leave_one_out_error**2 == pytest.approx(77 / 18)


def test_interpolation_has_no_error_estimate():
    y, w = pl.sample(legendre(2, 2), 6, rng=0)
    diagnostics = pl.fit(legendre(2, 2), y, np.exp(y[:, 0]), w).diagnostics
    assert np.isnan(diagnostics.leave_one_out_error)
    assert "unavailable" in repr(diagnostics)


def test_too_few_runs_are_refused_with_both_counts():
    y, w = pl.sample(legendre(3, 10), 200, rng=0)
    with pytest.raises(ValueError, match="200 runs cannot determine 286 terms"):
        pl.fit(legendre(3, 10), y, y[:, 0], w)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": np.tile([[0.1, 0.2], [0.3, -0.5]], (5, 1))}, "do not determine"),
        ({"y": np.full((10, 2), 4.0)}, "Row 0 has y1 = 4, outside"),
        ({"y": np.zeros((2, 10))}, r"shape \(M, 2\)"),
        ({"values": [0.0] * 9 + [np.nan]}, "row 9 is nan"),
        ({"values": np.zeros(9)}, r"shape \(10,\)"),
        ({"values": np.zeros(10, dtype=complex)}, "real numbers"),
        ({"weights": -np.ones(10)}, "at least 0"),
    ],
)
def test_bad_data_name_the_cause(change, cause):
    y, w = pl.sample(legendre(2, 1), 10, rng=0)
    with pytest.raises(ValueError, match=cause):
        pl.fit(legendre(2, 1), **({"y": y, "values": y[:, 0], "weights": w} | change))


def test_the_conditioned_estimator_is_zero_unless_g_is_near_the_identity():
    space = legendre(2, 3)
    for M, expected in [(20, 0), (2000, 1)]:
        y, w = pl.sample(space, M, rng=0)
        s = pl.fit(space, y, 1 + y[:, 0], w, conditioned=True)
        assert (s.diagnostics.gram_deviation <= 0.5) == bool(expected)
        assert s.mean == pytest.approx(expected)
        assert pl.fit(space, y, 1 + y[:, 0], w).mean == pytest.approx(1)


def test_a_huge_mean_does_not_swamp_the_spread():
    space = pl.Space([stats.norm(2e11, 1e9)], pl.total_degree(1, 10))
    y, w = pl.sample(space, 60, rng=0)
    assert pl.fit(space, y, y[:, 0], w).std == pytest.approx(1e9, rel=1e-6)


def test_a_thousand_outputs():
    space = pl.Space([stats.uniform()] * 20, pl.total_degree(20, 1))
    y, w = pl.sample(space, 100, rng=0)
    s = pl.fit(space, y, np.outer(y.sum(axis=1), np.arange(1, 1001)), w)
    np.testing.assert_allclose(s.sobol_first, np.full((20, 1000), 0.05))


@pytest.mark.parametrize("lack", ["a grid", "one term"])
def test_points_that_leave_terms_open_are_refused_in_a_fit_large_enough_to_iterate(lack, rng):
    space = pl.Space(pl.Inputs.uniform(4), pl.total_degree(4, 8))
    y = rng.uniform(-1, 1, (10_000, 4))
    nodes = np.polynomial.legendre.leggauss(8)[0]
    for column in range(4 if lack == "a grid" else 1):
        y[:, column] = rng.choice(nodes, len(y))
    with pytest.raises(ValueError, match="do not determine the 495 terms"):
        pl.fit(space, y, np.exp(y.sum(axis=1)))
