"""benchmarks/cubature.py runs the same studies with more seeds."""

import itertools

import numpy as np
import pytest
from scipy import stats

import polylevel as pl
from polylevel.cubature.periodising import MAPS

CASES = pl.problems.integrands()
designs = pytest.mark.parametrize("design", ["sobol", "lattice"])


def test_the_exact_values():
    known = [
        2.168309102165481,
        -30.60907500355856,
        0.434304068737134,
        0.0942324505271228,
        625 / 6048,
        0.154100608004907,
    ]
    known += [0.131594897564671, 0.354670313412566, 1 / 7, 5.94020022163352, 1]
    assert [case.exact for case in CASES.values()] == pytest.approx(known, rel=1e-12)


@designs
def test_the_interval_covers_the_truth(design):
    covered = []
    for case, seed in itertools.product(CASES.values(), range(10)):
        result = pl.integrate(case.function, case.d, rtol=1e-2, design=design, rng=seed)
        assert result.converged and result.half_width <= 1e-2 * abs(result.estimate)
        covered.append(result.interval[0] <= case.exact <= result.interval[1])
    assert np.mean(covered) >= 0.99


@pytest.mark.parametrize("design", ["sobol", "lattice", "random"])
def test_doubling_reuses_every_value(design):
    seen = []
    steps = list(
        pl.integrate_steps(
            lambda x: seen.append(x) or np.abs(x - 0.3).prod(axis=1), 2, 1e-9, design=design, max_n=4096, rng=0
        )
    )
    x = np.concatenate(seen)
    assert [step.n for step in steps] == [256, 512, 1024, 2048, 4096, 4096]
    assert len(np.unique(x, axis=0)) == len(x) == steps[-1].work and 0 < x.min() and x.max() < 1
    assert steps[-1].estimate == pytest.approx(np.abs(x - 0.3).prod(axis=1).mean(), rel=1e-13)
    assert not steps[-1].converged and "max_n" in steps[-1].message


@designs
def test_each_coordinate_of_a_design_is_stratified(design):
    x = pl.cubature_points(design, 20, 128, rng=0)
    assert (np.sort((x * 128).astype(int), axis=0) == np.arange(128)[:, None]).all()


@pytest.mark.parametrize("periodise", MAPS)
def test_every_periodising_map_keeps_the_integral(periodise):
    result = pl.integrate(lambda x: np.exp(x @ [1, -2]), 2, 1e-3, design="lattice", periodise=periodise, rng=0)
    assert result.converged and result.estimate == pytest.approx((np.e - 1) * (1 - np.exp(-2)) / 2, abs=1e-3)


def test_round_off_cannot_drive_the_width_to_zero():
    steps = list(
        pl.integrate_steps(
            lambda x: np.exp(x[:, 0]), 1, 1e-18, design="lattice", periodise="c2-sine", max_n=2**18, rng=0
        )
    )
    assert all(step.half_width >= abs(step.estimate - np.expm1(1)) and step.half_width > 1e-16 for step in steps)
    assert not steps[-1].converged and steps[-1].half_width < 1e-9


@designs
def test_equal_values_prove_nothing(design):
    for seed in range(20):
        result = pl.integrate(lambda x: 1.0 * (x < 0.1).all(axis=1), 3, 1e-2, design=design, rng=seed)
        assert result.estimate > 0 and abs(result.estimate - 1e-3) <= result.half_width
    cut_short = pl.integrate(lambda x: np.zeros(len(x)), 3, 1e-3, design=design, max_n=1024, rng=0)
    assert not cut_short.converged and cut_short.half_width > 1 / 1024 and "all equal" in cut_short.message


@designs
def test_a_narrow_peak_is_not_missed(design):
    for seed in range(10):
        result = pl.integrate(
            lambda x: 1e3 * np.exp(-500 * ((x - 0.4) ** 2).sum(axis=1)), 3, 0.1, design=design, rng=seed
        )
        assert abs(result.estimate - 1e3 * (np.pi / 500) ** 1.5) <= result.half_width


def test_a_constant_has_the_width_of_an_event_that_its_points_could_miss():
    result = pl.integrate(lambda x: np.full(len(x), -0.1), 2, rtol=1e-3, rng=0)
    assert result.converged and result.estimate == -0.1
    assert result.half_width == pytest.approx(0.1 * np.log(100) / result.n)


@designs
def test_named_inputs_and_several_outputs(design):
    inputs = {"k": stats.lognorm(0.5), "q": stats.Normal(mu=-3, sigma=2)}
    result = pl.integrate(lambda y: y * [1e-9, 1e9], inputs, rtol=1e-3, design=design, rng=0)
    assert result.converged and result.half_width.shape == (2,)
    assert (np.abs(result.estimate - [1e-9 * np.exp(0.125), -3e9]) <= result.half_width).all()
    assert "Gaussian" in str(result) and result.check.kurtosis > 0


def test_one_point_at_a_time_and_the_seed():
    options = {"vectorized": False, "rare": 1e-2}
    results = [pl.integrate(lambda x: x[0] * x[1], 2, 1e-2, rng=seed, **options).estimate for seed in (1, 1, 2)]
    assert results[0] == results[1] != results[2] and results[0] == pytest.approx(0.25, abs=1e-2)


def test_a_zero_mean_under_a_relative_tolerance_is_explained():
    assert (
        "give tol="
        in pl.integrate(lambda x: np.sin(2 * np.pi * x[:, 0] ** 2) * x[:, 0], 1, rtol=1e-2, max_n=4096, rng=0).message
    )


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (lambda x: np.where(x[:, 0] > 0.99, np.nan, 1), r"nan at y1=0\.99"),
        (lambda x: np.where(x[:, 1] < 0.01, np.inf, 1), r"inf at y1=.*, y2=0\.00"),
        (lambda x: x.sum(), r"shape \(\) for 3 points"),
        (lambda x: x.T, r"shape \(2, 3\) for 3 points"),
    ],
)
def test_a_bad_integrand_is_reported_by_point_or_shape(f, cause):
    with pytest.raises(pl.ModelError, match=cause):
        pl.integrate(f, 2, 1e-3, rng=0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"design": "halton"}, "one of"),
        ({"order": 2}, "order 1"),
        ({"periodise": "x"}, "one of"),
        ({"design": "lattice", "max_n": 2**23}, "4194304"),
        ({"tol": None}, "Give tol"),
    ],
)
def test_bad_options_are_refused_before_any_run(options, cause):
    with pytest.raises(ValueError, match=cause):
        pl.integrate_steps(np.sum, 2, **({"tol": 1} | options))


def test_an_output_that_looks_constant_is_doubted_beside_one_that_varies():
    for seed in range(5):
        result = pl.integrate(lambda x: np.column_stack([x[:, 0], x.sum(axis=1) > 1.95]), 2, rtol=0.05, rng=seed)
        assert abs(result.estimate[1] - 0.00125) <= result.half_width[1]


def test_a_pole_is_covered():
    results = [pl.integrate(lambda x: x[:, 0] ** -0.5, 2, 0.05, rng=seed) for seed in range(20)]
    assert all(abs(result.estimate - 2) <= result.half_width for result in results)
