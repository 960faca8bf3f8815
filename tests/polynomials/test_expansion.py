import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import polylevel as pl


def fitted(f, inputs, degree):
    space = pl.Space(inputs, pl.total_degree(len(inputs), degree))
    y, w = pl.sample(space, 4 * len(space), rng=0)
    return pl.fit(space, y, f(y), w)


@given(st.sets(st.tuples(*[st.integers(0, 5)] * 4), min_size=1, max_size=30), st.integers(1, 300))
def test_any_set_of_terms_evaluates_as_the_plain_sum(terms, M):
    indices, rng = np.array(list(terms)), np.random.default_rng(M)
    y, c = rng.uniform(-1, 1, (M, 4)), rng.normal(size=(len(indices), 2))
    expected = np.prod(special.eval_legendre(indices, y[:, None, :]) * np.sqrt(2 * indices + 1), axis=2) @ c
    space = pl.Space(pl.Inputs.uniform(4), indices)
    np.testing.assert_allclose(pl.Expansion(space, c)(y), expected, atol=1e-10)
    np.testing.assert_allclose(pl.Expansion(space, c[:, 0])(y), expected[:, 0], atol=1e-10)


def test_moments_and_indices_match_closed_forms():
    s = fitted(lambda y: 2 + y[:, 0] + 3 * y[:, 1] * y[:, 2], {name: stats.uniform(-1, 2) for name in "abc"}, 2)
    assert (s.mean, s.variance) == pytest.approx((2, 4 / 3))
    assert s.sobol_first == pytest.approx([0.25, 0, 0])
    assert s.sobol_total == pytest.approx([0.25, 0.75, 0.75])
    assert s.sobol_group(["b", "c"]) == pytest.approx(0.75)
    assert s.sobol_group(["a", "b"]) == pytest.approx(0.25)
    assert s.sobol_group([0, 1], total=True) == pytest.approx(1)
    with pytest.raises(ValueError, match="no input 'z'"):
        s.sobol_group(["z"])


def test_gradients_are_in_physical_units():
    def f(y):
        return np.column_stack([y[:, 0] ** 3 * np.log(y[:, 1]) + y[:, 2], y[:, 2] ** 2])

    s = fitted(f, [stats.uniform(1, 4), stats.lognorm(0.5), stats.norm(10, 2)], 4)
    a, b, c = point = np.array([2.0, 1.5, 9.0])
    expected = [[3 * a**2 * np.log(b), 0], [a**3 / b, 0], [1, 2 * c]]
    np.testing.assert_allclose(s.gradient(point), expected, atol=1e-9)
    assert s.gradient([point] * 5).shape == (5, 3, 2)
    assert s(point).shape == s.mean.shape == (2,)
    assert s.sobol_total.shape == (3, 2)


def test_gradients_through_a_heavy_tail_match_differences():
    s, y = fitted(lambda y: np.arctan(y[:, 0]), [stats.t(3)], 9), np.array([[-4.0], [0.3], [7.0]])
    np.testing.assert_allclose(s.gradient(y)[:, 0], (s(y + 1e-5) - s(y - 1e-5)) / 2e-5, rtol=1e-6)


def test_quantiles_and_exceedance():
    s = fitted(lambda y: y[:, 0] + 2 * y[:, 1], [stats.norm(), stats.norm(1, 1)], 1)
    exact = stats.norm(2, 5**0.5)
    assert s.quantile([0.05, 0.5, 0.99]) == pytest.approx(exact.ppf([0.05, 0.5, 0.99]), abs=0.01)
    assert s.exceedance([2, 7]) == pytest.approx(exact.sf([2, 7]), abs=3e-4)
    with pytest.raises(ValueError, match="95%"):
        s.quantile(95)


@given(st.integers(0, 10**6), st.floats(0.001, 3))
def test_intervals_hold_every_function_within_the_error(seed, error):
    rng, space = np.random.default_rng(seed), pl.Space(pl.Inputs.uniform(2), pl.total_degree(2, 2))
    c, change = rng.normal(size=(2, 6))
    s, other = pl.Expansion(space, c, error), pl.Expansion(space, c + error * change / np.linalg.norm(change))
    for (low, high), value in [
        (s.mean_interval, other.mean),
        (s.variance_interval, other.variance),
        (s.sobol_interval(s.sobol_first), other.sobol_first),
        (s.sobol_interval(s.sobol_total), other.sobol_total),
    ]:
        assert np.all(low <= value) and np.all(value <= high)


def test_sums_are_one_expansion(rng):
    inputs, y = pl.Inputs.uniform(2), rng.uniform(-1, 1, (9, 2))
    first = pl.Expansion(pl.Space(inputs, pl.tensor(2, [3, 0])), rng.normal(size=4))
    second = pl.Expansion(pl.Space(inputs, pl.total_degree(2, 2)), rng.normal(size=6))
    np.testing.assert_allclose((first - 2 * second)(y), first(y) - 2 * second(y))
    assert len((first + second).space) == 7
    with pytest.raises(ValueError, match="same inputs"):
        first + pl.Expansion(pl.Space(pl.Inputs.uniform(2, 0, 1), [[0, 0]]), [1.0])


def test_a_factor_is_one_number_or_one_for_each_output():
    space = pl.Space(pl.Inputs.uniform(1), [[0], [1]])
    one = pl.Expansion(space, [1.0, 2.0])
    two = pl.Expansion(space, [[1.0, 2.0], [3.0, 4.0]])
    for factors in ([2, 10], np.array([2, 10]), pd.Series([2, 10])):
        assert (factors * two).mean.tolist() == (two * factors).mean.tolist() == [2, 20]
        for first, second in ((one, factors), (factors, one)):
            with pytest.raises(ValueError, match="one for each output"):
                first * second
    assert (np.float64(3) * one).mean == 3
    for other in (one, 1j):
        with pytest.raises(TypeError, match="real numbers"):
            one * other


def test_points_outside_the_inputs_range_are_flagged():
    s = fitted(lambda y: y[:, 0], {"k": stats.uniform(0, 1)}, 1)
    with pytest.warns(RuntimeWarning, match=r"k = 3, outside its range \[0, 1\]"):
        assert s([[3.0]]) == pytest.approx([3])
    with pytest.raises(ValueError, match=r"shape \(M, 1\)"):
        s(np.zeros((1, 4)))


def test_a_fit_can_be_sent_to_another_process():
    s = fitted(lambda y: y[:, 0] ** 2, [stats.gamma(2)], 2)
    assert pickle.loads(pickle.dumps(s))([3.0]) == pytest.approx(9)
