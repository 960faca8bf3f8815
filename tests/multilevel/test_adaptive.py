"""The adaptive method meets the tolerance or says that it has not. benchmarks/error_bounds.py runs more seeds."""

import re

import numpy as np
import pytest
from scipy import stats

import polylevel as pl
from catalogue import BOREHOLE_LAWS, CENTRED, OTL_LAWS, UNIT, cases, forrester, forrester_low, otl_circuit


def run(f, inputs, tol=None, cheap=False, **options):
    return pl.approximate(pl.Model(f, inputs, cost=1, cheap=cheap), tol, **({"rng": 0} | options))


def test_converged_means_within_tolerance(monkeypatch):
    ratios = []
    for case in cases().values():
        monkeypatch.setattr(case.model, "cheap", True)
        for seed, tolerance in enumerate(case.tolerances):
            result, ratio = case.run(tolerance, seed)
            assert result.converged or not case.smooth, (case.name, tolerance, result.message)
            assert not result.converged or ratio <= 2, (case.name, tolerance)
            ratios += [ratio] * result.converged
    assert np.mean(np.array(ratios) <= 1) >= 0.95
    assert np.median(ratios) > 0.25


@pytest.mark.parametrize(("N", "tol", "most"), [(2, 1e-3, 4.6e3), (2, 1e-4, 1.6e4), (2, 1e-5, 1e5), (3, 1e-3, 7.9e3)])
def test_the_work_on_the_elliptic_problem(N, tol, most):
    """The look-ahead, which is one run on the next mesh, comes on top."""
    model = pl.problems.mixed_regularity(N, 2, 1, 3)
    results = [pl.approximate(model, tol, rng=seed) for seed in range(5)]
    assert np.median([result.work - result.other_work for result in results]) <= most
    assert np.median([result.other_work / model.cost(result.L + 1) for result in results]) == 1


def test_the_differences_are_those_of_the_levels():
    model = pl.problems.mixed_regularity(2, 2, 1, 3)
    y = np.random.default_rng(0).uniform(-0.9, 0.9, (20, 2))
    for level, difference in enumerate(pl.approximate(model, 1e-4, rng=0).differences):
        assert difference(y) == pytest.approx(model(y, level) - (model(y, level - 1) if level else 0), rel=0.02)


def test_extrapolation_is_reported_and_can_be_switched_off():
    model = pl.problems.mixed_regularity(2, 2, 1, 3)
    on, off = (pl.approximate(model, 1e-4, extrapolate=choice, rng=0) for choice in (True, False))
    assert on.extrapolated and not off.extrapolated
    assert on.work < off.work and model.reference.error(off.surrogate) <= 1e-4
    assert (on.observed_rates["beta_w"], on.observed_rates["gamma"]) == pytest.approx((2, 2), abs=0.1)
    assert on.saving > 10 and on.discretisation_error < on.error and on.polynomial_error < on.error


@pytest.mark.parametrize("name", ["alternating", "changing shape", "irregular"])
def test_extrapolation_has_to_be_earned(name):
    assert not cases()[f"hierarchy: {name}"].run(1e-2, 0)[0].extrapolated


def test_a_list_is_never_extrapolated_past_its_last_level():
    model = pl.Model([lambda y, n=n: y[:, 0] + 4.0**-n for n in range(5)], [UNIT], [4**n for n in range(5)])
    result = pl.approximate(model, 1e-6, rng=0)
    assert result.converged and not result.extrapolated
    assert result.surrogate.mean == pytest.approx(0.5 + 4.0**-4, abs=1e-6)


def test_a_coarse_level_is_kept_only_where_it_helps():
    assert cases()["fidelities: useless coarse level"].run(1e-3, 0)[0].dropped_levels == (0,)
    assert cases()["fidelities: rough coarse level"].run(1e-3, 0)[0].dropped_levels == (0,)
    helped = pl.approximate(pl.Model([forrester_low, forrester], [UNIT], [0.01, 1]), 1e-4, rng=0)
    assert helped.dropped_levels == () and helped.work < run(forrester, [UNIT], 1e-4).work / 2


def test_a_useless_middle_level_is_dropped():
    def peak(y):
        return np.exp(-2 * (y**2).sum(axis=1) + y[:, 0])

    model = pl.Model(
        [peak, lambda y: np.sin(20 * y.prod(axis=1)), lambda y: peak(y) + y[:, 0]], [CENTRED] * 2, [1, 30, 100]
    )
    result = pl.approximate(model, 1e-4, rng=0)
    assert result.converged and result.dropped_levels == (1,)


def test_an_even_function_gets_even_terms():
    indices = pl.approximate(pl.problems.mixed_regularity(3, 2, 1, 3), 1e-4, rng=0).surrogate.space.indices
    assert (indices % 2 == 0).all(axis=1).mean() > 0.85


def test_a_pure_interaction_is_found_every_time():
    for seed in range(50):
        result = run(lambda y: y.prod(axis=1), [CENTRED] * 3, 1e-6, cheap=seed > 1, rng=seed)
        assert result.converged and result.surrogate.variance == pytest.approx(1 / 27)


def test_an_interaction_among_many_inputs_is_found():
    result = run(lambda y: y[:, 0] + y[:, [2, 5, 7, 9]].prod(axis=1), [CENTRED] * 10, 1e-6)
    assert result.converged and result.surrogate.variance == pytest.approx(1 / 3 + 1 / 81)


def test_a_step_within_a_budget():
    result = run(lambda y: 1.0 * (y[:, 0] > 0.3), [UNIT], 1e-8, max_work=500)
    assert not result.converged and result.work <= 500
    assert (result.surrogate.mean, result.surrogate.variance) == pytest.approx((0.7, 0.21), abs=0.02)


@pytest.mark.parametrize(
    ("model", "tol", "cause"),
    [
        (pl.Model(lambda y: 1.0 * (y.sum(axis=1) > 0.7), [UNIT] * 2, 1), 1e-8, "falls too slowly"),
        (pl.Model(lambda y: y[:, 0] + 0.01 * np.sin(1e9 * y[:, 0]), [UNIT], 1), 1e-4, "numerical noise"),
        (pl.Model(lambda y: np.exp(y[:, 0]), [UNIT], 1), 1e-30, "round-off"),
        (pl.Model(lambda y: y[:, 0], {"load": stats.cauchy()}, 1), 1e-2, "infinite.*'load'"),
        (pl.Model.hierarchy(lambda y, n: y[:, 0] + n, [UNIT], lambda n: 2**n), 1e-2, "do not converge"),
        (pl.Model.hierarchy(lambda y, n: y[:, 0] + 0.95**n + 1 / (n + 1), [UNIT], lambda n: 2**n), 1e-6, "too slowly"),
        (pl.Model.hierarchy(lambda y, n: y[:, 0] + 2.0**-n, [UNIT], [1, 2, 4]), 1e-3, "max_level"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hopeless_run_ends_and_says_why(model, tol, cause):
    result = pl.approximate(model, tol, rng=0)
    assert not result.converged
    assert re.search(cause, result.message), result.message


def test_infinite_variance_is_not_hidden_by_a_relative_tolerance():
    assert not run(lambda y: y[:, 0], [stats.cauchy()], rtol=0.1).converged


def test_noise_is_named_above_the_tolerance_and_harmless_below_it(rng):
    def noisy(y):
        return np.exp(y[:, 0]) + 0.01 * rng.normal(size=len(y))

    tight, loose = run(noisy, [UNIT], 1e-3), run(noisy, [UNIT], 0.03)
    assert not tight.converged and "noisy" in tight.message and tight.work < 500
    assert loose.converged and loose.surrogate.mean == pytest.approx(np.e - 1, abs=0.01)


def test_levels_that_differ_only_by_small_noise_converge(rng):
    model = pl.Model.hierarchy(lambda y, n: y[:, 0] + 1e-7 * rng.normal(size=len(y)), [UNIT], lambda n: 4**n)
    result = pl.approximate(model, 1e-3, rng=0)
    assert result.converged and result.L <= 5


def test_a_rare_event_is_not_taken_for_a_constant():
    for seed in range(10):
        assert not run(
            lambda y: 1.0 * (y.sum(axis=1) < 0.2), [UNIT] * 2, 1e-3, seed > 1, max_work=400, rng=seed
        ).converged


@pytest.mark.parametrize("value", [0.0, 3.7, -1e12])
def test_a_constant_converges_and_has_no_indices(value):
    result = run(lambda y: np.full(len(y), value), [UNIT, stats.norm()], rtol=1e-6)
    assert result.converged and result.surrogate.mean == value
    with pytest.warns(RuntimeWarning, match="constant"):
        assert np.isnan(result.surrogate.sobol_first).all()


def test_tiny_values_keep_their_indices():
    result = run(lambda y: 1e-15 * (y[:, 0] + 2 * y[:, 1]), [UNIT] * 2, rtol=1e-6)
    assert result.surrogate.sobol_first == pytest.approx([0.2, 0.8])


@pytest.mark.parametrize(
    ("f", "inputs", "mean"),
    [
        (lambda y: y[:, 0], [stats.lognorm(0.5)], 1.133148),
        (lambda y: np.exp(y[:, 0] / 2) + y[:, 1] ** 2, [stats.norm()] * 2, 2.133148),
        (lambda y: y[:, 0], [stats.truncate(stats.Normal(), lb=0)], 0.797885),
        (otl_circuit, OTL_LAWS, 5.434054),
    ],
)
def test_known_means(f, inputs, mean):
    result = run(f, inputs, 1e-5)
    assert result.converged and result.surrogate.mean == pytest.approx(mean, abs=2e-6)


def test_inputs_of_different_widths():
    widths = np.arange(1, 13)
    s = run(lambda y: y.sum(axis=1), [stats.uniform(0, width) for width in widths], rtol=1e-8).surrogate
    assert s.mean == pytest.approx(39)
    assert s.sobol_first == pytest.approx(widths**2 / 650)


def test_a_normal_radius_is_never_negative():
    radii = []
    result = run(lambda y: radii.append(y[:, 0].min()) or pl.problems.borehole()(y), BOREHOLE_LAWS, rtol=1e-4)
    assert min(radii) > 0
    assert result.converged and result.surrogate.variance == pytest.approx(817.72266, rel=2e-4)


def test_a_tail_that_matters_counts_in_the_error():
    """For a lognormal law with σ = 2, the cut at 1 − 1e-9 removes 2% of the variance."""
    result = run(lambda y: y[:, 0], {"k": stats.lognorm(2)}, rtol=1e-3)
    assert not result.converged and "tails of input 'k'" in result.message
    assert result.surrogate.std_interval[1] >= stats.lognorm(2).std()


def test_a_high_degree_does_not_blow_up_beyond_the_runs():
    result = run(lambda y: np.tanh(2 * y[:, 0]), [stats.norm()], 1e-3)
    x = np.linspace(-12, 12, 4001)
    error = result.surrogate(x[:, None]) - np.tanh(2 * x)
    assert result.converged and np.sqrt(np.trapezoid(error**2 * stats.norm.pdf(x), x)) <= 1e-3


def test_options_of_the_schedules_are_not_silently_ignored():
    with pytest.raises(ValueError, match="method='theorem'"):
        run(forrester, [UNIT], 0.1, samples="theorem")


def halving(g, laws):
    return pl.Model.hierarchy(g, laws, lambda level: 2**level, 16)


def midpoints(n):
    return (np.arange(n) + 0.5) / n


@pytest.mark.parametrize("tol", [1e-3, 1e-4, 1e-5])
def test_meshes_that_miss_a_thin_layer_are_not_extrapolated_to_the_wrong_limit(tol):
    def trapezoid(y, level):
        x = np.linspace(0, 1, 2 ** (level + 1) + 1)
        return np.trapezoid(np.exp(-x / y), x, axis=1)

    result = pl.approximate(halving(trapezoid, [stats.uniform(0.002, 0.004)]), tol, rng=0)
    assert result.converged and result.surrogate.mean == pytest.approx(0.004, abs=tol)


def test_levels_that_damp_the_solution_away_do_not_pass_for_converged():
    model = halving(lambda y, n: ((1 - 10j * y[:, 0] / 2**n) ** -(2 ** (n + 1))).real, [stats.uniform(0.9, 0.2)])
    result = pl.approximate(model, 1e-2, rng=0)
    assert result.converged and result.surrogate.mean == pytest.approx((np.sin(22) - np.sin(18)) / 4, abs=1e-2)


def test_unstable_coarse_levels_are_dropped():
    model = halving(lambda y, n: (1 - 100 * y[:, 0] / 2**n) ** 2**n + y[:, 0], [stats.uniform(0.8, 0.4)])
    result = pl.approximate(model, 1e-3, rng=0)
    assert result.converged and result.dropped_levels == (0, 1, 2, 3, 4, 5)
    assert result.surrogate.mean == pytest.approx(1, abs=1e-3)


def test_two_zero_differences_prove_nothing():
    result = pl.approximate(halving(lambda y, n: (midpoints(8 * 2**n) < 0.618).mean() + y[:, 0], [UNIT]), 1e-3, rng=0)
    assert result.converged and result.surrogate.mean == pytest.approx(1.118, abs=1e-3)


def test_a_fit_that_looked_exact_until_a_run_passed_a_threshold_goes_on():
    model = pl.Model(lambda y: y.sum(axis=1) + 10 * np.maximum(y.sum(axis=1) - 1.7, 0), [UNIT] * 2, 1, cheap=True)
    truth = pl.Reference(model, model.inputs, 0)
    for seed in range(10):
        result = pl.approximate(model, 0.03, rng=seed)
        assert result.converged and truth.error(result.surrogate) <= 0.045


@pytest.mark.parametrize(("f", "law"), [(np.sin, stats.lognorm(0.5)), (np.arctan, stats.cauchy())])
def test_a_bounded_output_of_a_heavy_tailed_input_converges(f, law):
    result = run(lambda y: f(y[:, 0]), [law], rtol=1e-3)
    assert result.converged and result.surrogate.mean == pytest.approx(f(law.ppf(midpoints(10**5))).mean(), abs=1e-3)


def test_a_hopeless_output_is_named_and_does_not_hold_back_the_rest():
    result = run(
        lambda y: np.column_stack([np.exp(y.prod(axis=1)), y.sum(axis=1) - y[:, 0] - y[:, 1]]), [UNIT] * 2, rtol=1e-4
    )
    assert not result.converged and "output 1" in result.message
    assert result.error[0] <= result.tolerance[0]


def test_an_error_that_hides_in_a_corner_is_found():
    for seed in (203, 204, 205):
        result, ratio = cases()["corner peak"].run(1e-3, seed)
        assert result.converged and ratio <= 1
