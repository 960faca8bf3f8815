"""Studies that must neither waste runs or time, nor refuse a model that they can fit."""

import re

import numpy as np
import pytest
from scipy import stats

import polylevel as pl
from polylevel.multilevel.adaptive.moves import Moves

SQUARE = pl.Inputs.uniform(2)
MODULUS = stats.norm(1, 0.2)


def stress(y):
    with np.errstate(invalid="ignore"):
        return y[:, 0] / np.sqrt(y[:, 1])


def test_many_hopeless_outputs_cost_no_more_than_each_alone(monkeypatch):
    computed = []
    importance = Moves.importance
    monkeypatch.setattr(Moves, "importance", lambda *given: computed.append(np.size(p := importance(*given))) or p)
    t = np.linspace(1, 2, 2000)
    model = pl.Model.hierarchy(lambda y, n: np.exp(y[:, :1] * t) + 2.0**-n, SQUARE, [1, 2, 4, 8])
    result = pl.approximate(model, 1e-3, extrapolate=False, rng=0)
    assert result.status is pl.Status.FINEST_LEVEL
    assert sum(computed) < 100 * len(t)


def test_the_clock_is_read_between_outputs():
    asked = []
    t = np.linspace(1, 2, 2000)
    model = pl.Model(lambda y: y[:, :1] * t, SQUARE, 1)
    result = pl.approximate(model, 1e-30, should_stop=lambda: asked.append(1) or len(asked) > 1000, rng=0)
    assert result.status is pl.Status.STOPPED


@pytest.mark.parametrize(
    "scatter",
    [lambda y: 0.0125, lambda y: 0.02 * np.exp(3 * y[:, 0]), lambda y: 0.1 * (y[:, 0] > 0.3)],
    ids=["near the tolerance", "varying", "in part of the range"],
)
def test_fresh_noise_is_named(scatter, rng):
    model = pl.Model(lambda y: np.exp(y.mean(axis=1)) + scatter(y) * rng.normal(size=len(y)), SQUARE, 1)
    assert {pl.approximate(model, 1e-2, rng=seed).status for seed in range(12)} == {pl.Status.NOISY}


@pytest.mark.parametrize(("cheap", "seeds"), [(True, 10), (False, 4)])
def test_runs_go_no_further_out_than_the_tolerance_needs(cheap, seeds):
    model = pl.Model(stress, {"F": stats.uniform(0, 2), "E": MODULUS}, 1, cheap=cheap)
    mean = MODULUS.expect(lambda x: x**-0.5, lb=0.01, ub=3)
    for seed in range(seeds):
        result = pl.approximate(model, rtol=1e-2, rng=seed)
        assert result.converged and MODULUS.cdf(result.runs.E.min()) > 1e-6
        assert result.surrogate.mean == pytest.approx(mean, abs=result.error)


def test_a_failure_where_only_the_tolerance_leads_keeps_the_surrogate(tmp_path):
    """The variance of 1/√E is infinite, and with so narrow an F that shows at this tolerance."""
    model = pl.Model(stress, {"F": stats.norm(1, 0.1), "E": MODULUS}, 1, cheap=True)
    for seed in range(5):
        result = pl.approximate(model, rtol=1e-2, rng=seed, store=tmp_path / f"{seed}.db")
        assert result.status is pl.Status.HEAVY_TAILS and result.error < 0.1 * result.surrogate.std
        assert pl.approximate(model, rtol=0.1, store=tmp_path / f"{seed}.db").converged


def test_a_shrunk_fit_of_that_model_stays_physical_or_ends_with_the_cause():
    model = pl.Model(stress, {"F": stats.norm(1, 0.1), "E": MODULUS}, 1)
    loose, tight = (pl.approximate(model, rtol=rtol, rng=0) for rtol in (3e-2, 1e-2))
    assert loose.converged and loose.runs.E.min() > 0
    assert tight.status is pl.Status.HEAVY_TAILS and "truncate" in tight.message


def test_an_exact_fit_needs_no_runs_far_out():
    result = pl.approximate(pl.Model(lambda y: y[:, 0] + y[:, 1] ** 2, [stats.norm()] * 2, 1), rtol=0.1, rng=0)
    assert result.converged and result.error < 1e-9
    assert result.surrogate.variance == pytest.approx(3, rel=1e-5)


@pytest.mark.parametrize("f", [np.exp, lambda x: np.tanh(2 * x), lambda x: np.sin(2 * x)])
@pytest.mark.parametrize("rtol", [0.1, 0.01])
def test_what_lies_beyond_the_reach_counts_in_the_error(f, rtol):
    x = np.linspace(-6, 6, 4001)
    for seed in range(5):
        result = pl.approximate(pl.Model(lambda y: f(y[:, 0]), [stats.norm()], 1), rtol=rtol, rng=seed)
        error = np.sqrt(np.trapezoid((result.surrogate(x[:, None]) - f(x)) ** 2 * stats.norm.pdf(x), x))
        assert result.converged and error <= result.error and result.work < 200


def test_a_study_that_has_widened_its_reach_resumes_exactly(tmp_path):
    model = pl.Model(lambda y: np.tanh(2 * y[:, 0]), [stats.norm()], 1, cheap=True)
    first, again = (pl.approximate(model, rtol=1e-2, rng=0, store=tmp_path / "s.db", store_check=False) for _ in "12")
    assert "tail" in set(first.runs.use) and again.work == 0
    assert np.array_equal(first.surrogate.coefficients, again.surrogate.coefficients)


def test_a_heavy_tail_with_a_finite_variance_converges():
    model = pl.Model(lambda y: y.sum(axis=1), [stats.t(4), stats.uniform(-1, 2)], 1)
    for seed in range(30):
        model.cheap = seed >= 5
        result = pl.approximate(model, rtol=1e-2, rng=seed)
        assert result.converged and result.surrogate.std == pytest.approx(np.sqrt(2 + 1 / 3), abs=result.error)


@pytest.mark.parametrize("law", [stats.t(2), stats.t(1.5), stats.pareto(2), stats.cauchy()])
@pytest.mark.parametrize("rtol", [0.1, 0.01])
def test_an_infinite_variance_is_refused(law, rtol):
    model = pl.Model(lambda y: y.sum(axis=1), [law, stats.uniform(-1, 2)], 1)
    assert {pl.approximate(model, rtol=rtol, rng=seed).status for seed in range(3)} == {pl.Status.HEAVY_TAILS}


@pytest.mark.parametrize("seed", [1, 6])
def test_a_loose_tolerance_does_not_hide_an_infinite_variance(seed):
    inputs = [stats.t(2), stats.uniform()]
    assert (
        pl.approximate(pl.Model(lambda y: y.sum(axis=1), inputs, 1), rtol=0.3, rng=seed).status is pl.Status.HEAVY_TAILS
    )
    assert pl.approximate(pl.Model(lambda y: np.arctan(y[:, 0]), inputs, 1, cheap=True), rtol=0.3, rng=seed).converged


@pytest.mark.parametrize(
    ("law", "side", "sign"),
    [(stats.norm(1, 0.4), "below", -1), (stats.lognorm(0.5, scale=2), "above", 1), (stats.gumbel_r(3, 2), "above", 1)],
)
@pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning:scipy")
def test_a_failure_far_out_shows_how_to_truncate(law, side, sign):
    limit = law.ppf(0.5 + sign * 0.497)

    def f(y):
        return np.where(sign * (y[:, 1] - limit) > 0, np.nan, y.sum(axis=1))

    with pytest.raises(pl.ModelError, match=f"E lies {side} .* with probability 0.00") as failure:
        pl.approximate(pl.Model(f, {"F": stats.uniform(), "E": law}, 1), rtol=1e-2, rng=0)
    truncated = eval(re.search(r"'E': (stats.truncate.*)\.$", str(failure.value))[1], {"stats": stats})
    assert truncated.median() == pytest.approx(law.median(), rel=0.05)
    assert pl.approximate(pl.Model(f, {"F": stats.uniform(), "E": truncated}, 1), rtol=1e-2, rng=0).converged


def test_a_failure_elsewhere_does_not_blame_the_tails():
    model = pl.Model(lambda y: np.where(abs(y[:, 0]) < 1, np.nan, 0), [stats.norm()], 1)
    with pytest.raises(pl.ModelError) as failure:
        pl.approximate(model, 1e-2, rng=0)
    assert "tail" not in str(failure.value)


PLACES = np.linspace(0, 1, 201)


def cooling(y, level):
    """Implicit Euler for u_t = k u_xx up to t = 0.05, from a hat, interpolated from the level's grid."""
    n = 4 * 2**level
    x = np.linspace(0, 1, n + 1)
    modes = np.sin(np.pi * np.outer(np.arange(1, n), x))
    rates = (2 * n * np.sin(np.pi * np.arange(1, n) / (2 * n))) ** 2
    u = (1 + 0.05 * y * rates / n) ** -n * (modes @ np.minimum(x, 1 - x) * 2 / n) @ modes
    return np.array([np.interp(PLACES, x, row) for row in u])


def test_a_profile_converges_though_some_of_its_corrections_are_irregular():
    k = np.linspace(0.21, 0.79, 30)[:, None]
    waves = np.pi * np.arange(1, 40, 2)
    exact = (4 * np.sin(waves / 2) / waves**2 * np.exp(-0.05 * k * waves**2)) @ np.sin(np.outer(waves, PLACES))
    model = pl.Model.hierarchy(cooling, [stats.uniform(0.2, 0.6)], lambda level: 4**level, 6)
    for seed in range(3):
        result = pl.approximate(model, 2e-3, rng=seed)
        assert result.converged and np.sqrt(np.mean((result.surrogate(k) - exact) ** 2, axis=0)).max() <= 2e-3


def test_an_output_that_drifts_is_not_vouched_for_by_the_others():
    def outputs(y, level):
        return y[:, :1] + np.array([4.0**-level, 3.0**-level, 1e-6 * level])

    result = pl.approximate(pl.Model.hierarchy(outputs, SQUARE, lambda level: 2**level, 8), 1e-2, rng=0)
    assert not result.converged and result.error[2] == np.inf
