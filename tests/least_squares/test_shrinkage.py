import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import polylevel as pl
from polylevel import constants
from polylevel._types import keep_going
from polylevel.least_squares.estimator import Data
from polylevel.least_squares.re_expansion import re_expand
from polylevel.least_squares.shrinkage import shrunk
from polylevel.least_squares.shrinkage.average import Borrowed, untuned
from polylevel.least_squares.shrinkage.axes import Axes
from polylevel.least_squares.shrinkage.output_map import OutputMap
from polylevel.least_squares.shrinkage.posterior import Posterior
from polylevel.least_squares.shrinkage.prior import Prior
from polylevel.least_squares.shrinkage.shrunk import Shrinkage
from polylevel.polynomials.inputs import as_inputs
from polylevel.polynomials.products import products_of


def data_of(f, inputs, count, rng, control=None):
    y = inputs.quantile(rng.random((count, len(inputs))))
    return Data(inputs, inputs.standardise(y), np.ones(count), f(y).reshape(count, -1), control and control(y)[:, None])


def error_of(fit, f, inputs):
    y = inputs.quantile(np.random.default_rng(5).random((2000, len(inputs))))
    return np.sqrt(np.mean((fit(inputs.standardise(y)) - f(y).reshape(len(y), -1)) ** 2, axis=0)) / f(y).std(axis=0)


def test_the_covariance_is_the_sum_over_all_terms(rng):
    inputs = as_inputs([stats.uniform(), stats.norm(), stats.gamma(3)])
    axes = untuned(inputs).axes
    prior = Prior(rng.normal(size=4 + 3 * (2 + axes.degree)) / 2, np.zeros(3))
    z = data_of(np.cos, inputs, 6, rng).z
    indices = pl.tensor(3, axes.degree)[1:]
    variances = np.insert(prior.variances, 0, 1, axis=1)[np.arange(3), indices].prod(axis=1)
    variances *= 1 + prior.additive * (np.count_nonzero(indices, axis=1) == 1)
    basis = products_of(inputs, indices).matrix(z)
    covariance = prior.covariance(axes.table(z), axes.table(z))
    assert covariance == pytest.approx(basis * variances @ basis.T)
    assert prior.diagonal(axes.table(z)) == pytest.approx(covariance.diagonal())
    assert prior.total == pytest.approx(variances.sum())


def test_polynomials_of_a_logarithm_are_orthonormal():
    inputs = as_inputs([stats.uniform(1, 20)])
    z, weights = np.polynomial.legendre.leggauss(400)
    table = Axes(inputs, True, np.empty((0, 1))).table(z[:, None])[0, :, :8]
    assert table.T * weights / 2 @ table == pytest.approx(np.eye(8), abs=1e-3)
    assert np.corrcoef(table[:, 0], np.log(11 + 10 * z))[0, 1] == pytest.approx(1)


@given(st.integers(0, 999), st.integers(1, 3), st.booleans())
def test_leave_one_out_is_kriging_from_the_other_runs(seed, outputs, has_control):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(9, 12))
    covariance = root @ root.T
    values, control = rng.normal(size=(2, 9, outputs))
    posterior = Posterior(covariance, values, control if has_control else None)
    for q in range(outputs):
        trend = np.column_stack([np.ones(9), control[:, q]][: 1 + has_control])
        system = np.block([[covariance, trend], [trend.T, np.zeros((trend.shape[1],) * 2)]])
        shares = np.linalg.solve(system[1:, 1:], system[1:, 0])
        assert posterior.leave_one_out[0, q] == pytest.approx(values[0, q] - shares[:8] @ values[1:, q])
        assert posterior.left_out_variances[0, q] == pytest.approx(covariance[0, 0] - shares @ system[1:, 0])


@pytest.mark.parametrize("has_control", [False, True])
def test_the_search_has_the_exact_gradient(has_control, rng, monkeypatch):
    gradients = []
    minimize = optimize.minimize

    def checked(objective, start, **options):
        x = start + 0.2 * rng.normal(size=len(start))
        x[3] = 2.5
        steps = 1e-5 * np.eye(len(x))
        gradients.append((objective(x)[1], [(objective(x + h)[0] - objective(x - h)[0]) / 2e-5 for h in steps]))
        return minimize(objective, start, **options)

    monkeypatch.setattr(optimize, "minimize", checked)
    inputs = pl.Inputs.uniform(3, 1, 2)
    data = data_of(
        lambda y: np.exp(y.prod(axis=1) / 4), inputs, 12, rng, (lambda y: y[:, 0] ** 3) if has_control else None
    )
    output = pl.fit(pl.Space(inputs, pl.total_degree(3, 1)), inputs.physical(data.z), data.difference)
    Shrinkage(keep_going, {}).fit(data, Borrowed(np.ones(3), output) if has_control else None)
    assert len({len(exact) for exact, _ in gradients}) > 1
    for exact, differences in gradients:
        assert exact == pytest.approx(differences, rel=1e-3, abs=1e-3)


@given(st.floats(-8, 8), st.integers(0, 999))
def test_a_map_is_undone_and_keeps_its_pole_as_values_are_added(bend, seed):
    values = np.random.default_rng(seed).normal(size=12)
    output_map = OutputMap.over(values, bend)
    mapped = output_map.forward(values)
    assert output_map.backward(mapped) == pytest.approx(values, abs=1e-9)
    more = output_map.backward(np.append(mapped, [-0.1, 1.1]))
    assert output_map.extended(more).forward(values) == pytest.approx((mapped + 0.1) / 1.2, abs=1e-6)


@pytest.mark.parametrize(
    ("f", "runs", "error"),
    [
        (lambda y: y[:, 0] ** 2 * np.sqrt(y[:, 1]) / (y[:, 2] * y[:, 3] ** 3), 14, 1e-4),
        (lambda y: np.sin(2 * y[:, 0]) + np.cos(2 * y[:, 1]), 30, 3e-3),
        (lambda y: np.column_stack([y[:, 0] / y[:, 1], np.sin(y[:, 2]) - 0.7]), 25, 1e-3),
        (lambda y: np.exp(y[:, :1] * np.linspace(0.2, 1, 30)) + y[:, 1:2], 25, 1e-3),
    ],
    ids=["a product of powers", "two inputs of four", "two outputs", "many outputs"],
)
def test_structure_is_learnt_from_few_runs(f, runs, error, rng):
    inputs = pl.Inputs.uniform(4, 1, 3)
    assert (error_of(Shrinkage(keep_going, {}).fit(data_of(f, inputs, runs, rng), None).fit, f, inputs) < error).all()


def test_a_ridge_is_found(rng, monkeypatch):
    def f(y):
        return np.sin(y @ [1, -0.7, 0.5, -0.8])

    inputs = pl.Inputs.uniform(4)
    data = data_of(f, inputs, 40, rng)
    with_ridges = error_of(Shrinkage(keep_going, {}).fit(data, None).fit, f, inputs)
    monkeypatch.setattr(constants, "MOST_RIDGES", 0)
    assert 10 * with_ridges < error_of(Shrinkage(keep_going, {}).fit(data, None).fit, f, inputs)


def test_runs_past_the_limit_check_the_fit(rng, monkeypatch):
    monkeypatch.setattr(shrunk, "MOST_RUNS", 50)
    data = data_of(lambda y: np.abs(y.sum(axis=1)), pl.Inputs.uniform(2), 60, rng)
    found = Shrinkage(keep_going, {}).fit(data, None)
    assert found.residuals[50:] == pytest.approx(data.difference[50:] - found.fit(data.z[50:]))


def test_noise_is_smoothed_and_shows_in_the_residuals(rng):
    inputs = pl.Inputs.uniform(2)
    data = data_of(lambda y: np.sin(y.sum(axis=1)) + 0.1 * rng.normal(size=len(y)), inputs, 100, rng)
    found = Shrinkage(keep_going, {}).fit(data, None)
    assert error_of(found.fit, lambda y: np.sin(y.sum(axis=1)), inputs) < 0.07
    assert found.validation.estimate == pytest.approx(0.1, rel=0.25)


def test_a_fresh_run_has_no_say_in_its_own_prediction(rng):
    inputs = pl.Inputs.uniform(2)
    data = data_of(lambda y: np.sin(y.sum(axis=1)), inputs, 24, rng, lambda y: y[:, 0] ** 5)
    before = Shrinkage(keep_going, {}).fit(data, None)
    data.difference[-1] += 0.5
    after = Shrinkage(keep_going, {}).fit(data, None)
    assert after.residuals[-1] - before.residuals[-1] == pytest.approx(0.5, abs=1e-6)


def test_a_lognormal_is_expanded_with_its_own_moments():
    inputs = as_inputs([stats.norm(0, 0.3)] * 4)
    aim = np.array([1e-4])
    polynomial, distance = re_expand(
        lambda z: np.exp(inputs.physical(z).sum(axis=1, keepdims=True)), inputs, aim, aim, keep_going
    )
    law = stats.lognorm(0.6)
    assert distance <= 1.5 * aim
    assert (polynomial.mean[0], polynomial.std[0]) == pytest.approx((law.mean(), law.std()), abs=1e-4)
