import numpy as np
import pytest
from scipy import stats

import polylevel as pl
from catalogue import UNIT, cases


@pytest.mark.parametrize(
    ("N", "mean", "design"), [(2, 0.2354842, "sobol"), (3, 0.2024295, "lattice"), (6, 0.1289922, "sobol")]
)
def test_the_elliptic_means_for_a_tenth_of_the_work_on_one_mesh(N, mean, design):
    model = pl.problems.mixed_regularity(N, 2, 1, 3)
    result = pl.expectation(model, 5e-5, design=design, rng=0)
    assert result.converged and result.bias < result.half_width <= 5e-5
    assert abs(result.estimate - mean) <= result.half_width
    # 128 cells a side is the coarsest mesh that is certain to do.
    assert result.work <= pl.integrate(model.reference, model.inputs, 5e-5, design=design, rng=0).n * 128**2 / 10
    assert 0 < result.other_work == result.work - sum(level.work for level in result.levels) and "Level 3" in str(
        result
    )


@pytest.mark.parametrize("name", [name for name in cases() if name.startswith(("hierarchy", "fidelities"))])
def test_it_meets_the_tolerance_or_says_that_it_has_not(name):
    case = cases()[name]
    truth = case.test_set[1].mean()
    for seed, tol in enumerate((3e-2, 3e-3)):
        result = pl.expectation(case.model, tol, rng=seed)
        assert result.converged or not case.smooth
        assert not result.converged or abs(result.estimate - truth) <= tol


def test_differences_whose_mean_is_zero():
    model = pl.Model.hierarchy(lambda y, n: y[:, 0] + (y[:, 1] - 0.5) / 4**n, [UNIT] * 2, lambda n: 4**n)
    result = pl.expectation(model, 1e-3, rng=0)
    assert result.converged and result.estimate == pytest.approx(0.5, abs=1e-3) and len(result.levels) <= 7


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"max_work": 5}, "max_work"), ({"max_work": 3000}, "max_work"), ({"max_n": 512}, "max_n"), ({}, "max_level")],
)
def test_limits_end_the_run_with_the_reason(options, cause):
    depth = 12 if options else 4
    model = pl.Model.hierarchy(lambda y, n: np.exp(y[:, 0]) + 4.0**-n, [UNIT], lambda n: 4**n, depth)
    result = pl.expectation(model, 1e-6, rng=0, **options)
    assert not result.converged and cause in result.message and result.work <= options.get("max_work", np.inf)
    assert not abs(result.estimate - np.expm1(1)) > result.half_width


@pytest.mark.parametrize("design", ["sobol", "lattice"])
def test_equal_differences_prove_nothing(design):
    def fails(y, level):
        return 1.0 * (y.sum(axis=1) / 2**0.5 + 0.5 / 2**level > 1.5)

    def trapezoid(y, level):
        x = np.linspace(0, 1, 2 ** (level + 1) + 1)
        return np.trapezoid(np.abs(x - y), x, axis=1)

    plastic = [lambda y: y.sum(axis=1), lambda y: y.sum(axis=1) + 20 * np.maximum(y.sum(axis=1) - 1.8, 0)]
    for model, tol, truth in [
        (pl.Model.hierarchy(fails, [stats.norm()] * 2, lambda n: 2**n), 5e-3, stats.norm.sf(1.5)),
        (pl.Model.hierarchy(trapezoid, [UNIT], lambda n: 2**n), 1e-5, 1 / 3),
        (pl.Model(plastic, [UNIT] * 2, [1, 10]), 1e-3, 1 + 20 * 0.2**3 / 6),
    ]:
        for seed in range(4):
            result = pl.expectation(model, tol, design=design, rng=seed)
            assert result.converged and abs(result.estimate - truth) <= tol
