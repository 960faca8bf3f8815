"""Outputs with names, tolerances of their own, and fields."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polylevel as pl
from polylevel.engine import compression

INPUTS = {"a": stats.uniform(), "b": stats.uniform()}
X = np.linspace(0, 1, 301) ** 2
U = pl.Field("u", X)
Y = np.random.default_rng(0).random((500, 2))


def forces(y):
    return {"lift": np.exp(y[..., 0] * y[..., 1]), "drag": 1 / (1.2 - y[..., 0])}


def profile(y, x=X):
    return np.exp(y[..., :1] * x) + y[..., 1:] * x


def model(function, **options):
    return pl.Model(function, INPUTS, 1, cheap=True, **options)


def shuffled(y):
    return dict(sorted(forces(y).items(), reverse=bool(y[0] < 0.5)))


def field_error(s):
    return np.sqrt(np.mean(U.norm(s(Y) - profile(Y)) ** 2))


@pytest.mark.parametrize(
    "named",
    [
        model(forces),
        model(lambda y: pd.DataFrame(forces(y))),
        model(lambda y: np.column_stack([*forces(y).values()]), outputs=["lift", "drag"]),
        model(lambda y: {"solver": "ok"} | forces(y), outputs=["drag", "lift"]),
        model(shuffled, vectorized=False),
    ],
    ids=["dict", "frame", "array", "some of a dict", "keys in changing order"],
)
def test_names_stay_with_their_values(named, tmp_path):
    for _ in range(2):
        result = pl.approximate(named, rtol=1e-4, store=tmp_path / "runs.db", rng=0)
        assert result.converged and set(result.outputs) == {"lift", "drag"} and "lift" in repr(result)
        for name, values in forces(Y).items():
            assert result.surrogate[name](Y) == pytest.approx(values, abs=2e-3)
        assert result.runs.drag.to_numpy() == pytest.approx(1 / (1.2 - result.runs.a))
    assert result.work == 1 and result.surrogate.sensitivity_table().loc["drag", "first", "a"].value == pytest.approx(1)
    with pytest.raises(pl.StoreError, match="belongs to the outputs"):
        pl.approximate(model(forces, outputs=["x", "y"]), rtol=1e-4, store=tmp_path / "runs.db")


def test_each_output_has_its_own_tolerance():
    result = pl.approximate(model(forces), tol={"drag": 1e-7}, rtol={"lift": 0.1}, rng=0)
    assert result.converged and result.tolerance == pytest.approx([0.1 * result.surrogate.std[0], 1e-7])
    mean = pl.expectation(model(forces), tol=[1e-2, 1e-4], rng=0)
    assert mean.outputs == ("lift", "drag") and abs(mean.estimate[1] - np.log(6)) <= mean.half_width[1] <= 1e-4


@pytest.mark.parametrize(
    ("tol", "cause"),
    [({"lift": 1}, "'drag' has no tolerance"), ({"thrust": 1}, "no output 'thrust'"), ([1, 2, 3], "3 entries for 2")],
)
def test_tolerances_that_do_not_fit_are_refused_at_the_first_run(tol, cause):
    made = []
    with pytest.raises(ValueError, match=cause):
        pl.approximate(model(lambda y: made.append(y) or forces(y), vectorized=False), tol, max_time=100)
    assert len(made) == 1
    with pytest.raises(ValueError, match=cause):
        pl.approximate_steps(model(forces, outputs=["lift", "drag"]), tol)


def test_a_message_names_the_output_that_falls_short():
    noise = np.random.default_rng(0)
    result = pl.approximate(model(lambda y: forces(y) | {"buzz": noise.random(len(y))}), 1e-2, rng=0)
    assert result.status is pl.Status.NOISY and "'buzz' by most" in result.message


def test_earlier_runs_in_another_order_are_not_mixed_up():
    runs = pl.approximate(model(forces), rtol=1e-2, rng=0).runs
    swapped = pl.approximate(model(forces, outputs=["drag", "lift"]), rtol=1e-2, runs=runs, rng=0)
    assert swapped.converged and swapped.surrogate["drag"].mean == pytest.approx(np.log(6), abs=0.01)
    turned = pl.approximate(
        model(lambda y: dict(reversed(forces(y).items()))), {"drag": 0.1, "lift": 1e-5}, runs=runs, rng=0
    )
    assert turned.converged and turned.surrogate["lift"](Y) == pytest.approx(forces(Y)["lift"], abs=1e-3)
    fields = pl.approximate(model(profile, outputs=U), 1e-2, rng=0).runs
    assert pl.approximate(model(profile, outputs=U), 1e-2, runs=fields, rng=0).reused_work == len(fields)
    with pytest.raises(pl.ModelError, match="Field in outputs="):
        pl.approximate(model(lambda y: {"u": profile(y)}), 1e-2, runs=fields)


def test_a_field_meets_a_tolerance_in_its_norm_and_has_the_closed_forms():
    result = pl.approximate(model(profile, outputs=U), 1e-5, rng=0)
    s = result.surrogate
    assert result.converged and field_error(s) <= result.error <= 1e-5 and s.coefficients.shape[1] < 10
    x = X[1:]
    mean = np.expm1(x) / x
    own = np.expm1(2 * x) / (2 * x) - mean**2
    assert s.mean[1:] == pytest.approx(mean + x / 2, abs=2e-5)
    assert s.variance[1:] == pytest.approx(own + x**2 / 12, abs=2e-5)
    share = own @ U.weights[1:] / ((own + x**2 / 12) @ U.weights[1:])
    low, high = s.aggregated.sobol_interval(s.aggregated.sobol_first)
    assert low[0] <= share <= high[0] < low[0] + 1e-3
    assert np.isnan(s.sobol_first[:, 0]).all() and s.sobol_first[0, -1] == pytest.approx(
        own[-1] / (own[-1] + 1 / 12), abs=1e-4
    )
    sample = profile(stats.qmc.Sobol(2, rng=0).random(2**13))
    assert s.covariance([100, 300], [200]) == pytest.approx(np.cov(sample[:, [100, 300, 200]].T)[:2, 2:], rel=2e-3)
    assert s.band([0.1, 0.9]) == pytest.approx(np.quantile(sample, [0.1, 0.9], axis=0), abs=0.01)
    assert s.gradient([0.3, 0.5]) == pytest.approx(np.array([X * np.exp(0.3 * X), X]), abs=1e-3)
    assert s.averaged.mean == pytest.approx(s.mean @ U.weights)
    assert result.runs["predicted u_300"].to_numpy() == pytest.approx(result.runs.u_300, abs=1e-2)
    assert np.array_equal(pickle.loads(pickle.dumps(s))(Y), s(Y))
    with pytest.raises(ValueError, match="one number in its norm"):
        s.mean_interval  # noqa: B018


@pytest.mark.parametrize("method", ["adaptive", "theorem"])
def test_levels_may_return_their_own_grids(method):
    def solve(y, level):
        grid = np.linspace(0, 1, 4 * 2**level + 1)
        return {
            "peak": profile(y, 1.0)[:, 0] + 4.0**-level,
            "u": (grid, profile(y, grid) + np.sin(3 * grid) / 4**level),
        }

    rates = {"alpha": 3, "beta_s": 2, "beta_w": 2, "gamma": 1, "sigma": 2}
    levels = pl.Model.hierarchy(solve, INPUTS, lambda level: 2**level, outputs=["peak", U], cheap=True, rates=rates)
    result = pl.approximate(levels, {"peak": 1e-2, "u": 1e-3}, method=method, rng=0)
    assert result.converged and field_error(result.surrogate["u"]) <= result.error[1] <= 1e-3
    assert result.extrapolated == (method == "adaptive")
    total = sum((level.correction for level in result.levels[1:]), result.levels[0].correction)
    assert total(Y) == pytest.approx(result.surrogate(Y))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda y: (X / 2, profile(y)), "'u' from 0 to 0.5, but its coordinates"),
        (lambda y: (X[::-1], profile(y)), "must increase"),
        (lambda y: profile(y)[:, 1:], r"shape \(3, 300\) for 'u'.*\(grid, values\)"),
        (lambda y: profile(y).reshape(-1, 7, 43), "Flatten"),
        (lambda y: profile(y).T, "a row for each of the 3 points"),
    ],
)
def test_a_field_that_does_not_fit_its_coordinates_is_refused(function, cause):
    with pytest.raises(pl.ModelError, match=cause):
        model(function, outputs=U)(Y[:3])


def test_an_unstable_coarse_level_does_not_blur_a_field():
    def solve(y, level):
        return profile(y) + np.sin(3 * X) / 4**level if level else 1e8 * np.cos(9 * y[:, :1] * X)

    levels = pl.Model.hierarchy(solve, INPUTS, lambda level: 2**level, outputs=U, cheap=True)
    result = pl.approximate(levels, rtol=1e-2, rng=0)
    assert result.converged and field_error(result.surrogate) <= result.error < 0.01


def test_a_field_from_a_table_or_told():
    x = X[::30]
    field = pl.Field("u", x)
    table = pd.DataFrame(np.hstack([Y, profile(Y, x)])[:80], columns=["a", "b", *field.columns])
    study = pl.Study(INPUTS, field, tol=1e-3, rng=0)
    while len(batch := study.ask(100)):
        study.tell(batch.join(pd.DataFrame(profile(batch[["a", "b"]].to_numpy(), x), columns=field.columns)))
    for result in (pl.fit_table(table, INPUTS, field), study.result):
        assert result.converged and np.ndim(result.error) == 0
        assert result.surrogate(Y) == pytest.approx(profile(Y, x), abs=1e-3)


def test_what_the_modes_leave_out_counts_in_the_error(monkeypatch):
    monkeypatch.setattr(compression, "MOST_MODES", 2)
    result = pl.approximate(model(profile, outputs=U), 1e-6, rng=0)
    assert result.status is pl.Status.SIZE_LIMIT and "field 'u' needs more" in result.message
    assert field_error(result.surrogate) <= result.error < 10 * field_error(result.surrogate)


def test_fields_that_are_constant_or_never_fitted():
    flat = pl.approximate(model(lambda y: {"zero": 0 * profile(y), "one": 1 + 0 * profile(y)}), 1e-6, rng=0)
    assert flat.converged and flat.surrogate.mean == pytest.approx(np.repeat([0, 1], len(X)))
    unfitted = pl.approximate(model(profile, outputs=U), 1e-3, max_work=1)
    assert unfitted.error == np.inf and np.isnan(unfitted.surrogate(Y)).all() and "Not converged" in repr(unfitted)
