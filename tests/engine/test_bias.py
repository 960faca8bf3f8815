import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polylevel.engine.bias import assess_limit
from polylevel.engine.corrections import Correction
from polylevel.least_squares.validation import inflation, root_mean_square


def remaining_bias(sizes, scale):
    corrections = [Correction(np.array([size]), np.array([size]), np.ones(1)) for size in sizes]
    return assess_limit(corrections, np.array([scale], dtype=float), 0.0, extrapolate=False).bias


@given(st.floats(0.02, 0.95), st.integers(3, 6))
def test_a_geometric_tail_is_bounded_closely(ratio, L):
    errors = ratio ** np.arange(L + 1)
    assert errors[-1] <= remaining_bias(-np.diff(errors), 1)[0] <= 1.2 * errors[-1]


@given(st.floats(0.7, 4), st.integers(3, 15))
def test_an_algebraic_tail_is_not_underestimated(power, L):
    errors = np.arange(1, L + 2) ** -power
    assert remaining_bias(-np.diff(errors), 1)[0] >= errors[-1]


@pytest.mark.parametrize("norms", [[], [1.0], [1, 1, 1], [0, 0, 1], [1, 2, 4]])
def test_no_evidence_of_convergence_gives_no_estimate(norms):
    assert remaining_bias(np.array(norms, dtype=float), 1)[0] == np.inf


def test_one_vanishing_difference_proves_nothing():
    assert remaining_bias(np.array([1, 0.25, 0]), 1)[0] > 0.02


@pytest.mark.parametrize("count", [5, 20, 200])
@pytest.mark.parametrize("draw", ["standard_normal", "laplace"])
def test_the_inflated_root_mean_square_is_a_95_percent_bound(rng, count, draw):
    residuals, weights = getattr(rng, draw)(size=(count, 4000)), np.ones(count)
    bounds = root_mean_square(residuals, weights) * inflation(residuals, weights, count)
    assert np.mean(bounds >= residuals.std()) >= 0.95
