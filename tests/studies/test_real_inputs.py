"""Discrete, fixed, measured and correlated inputs, through each way to run a study."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polylevel as pl
from real_inputs import frozen
from real_inputs.bounds import trial

LOADS = np.random.default_rng(0).gamma(9, 1, 80)
LAWS = {"k": stats.uniform(1, 1), "teeth": stats.randint(1, 5), "g": 9.81, "load": LOADS}
INPUTS = pl.correlated(LAWS, {("k", "load"): 0.5})
MEAN = 9.81 * 2.5 + 1.5 * LOADS.mean() + 0.5 * LOADS.std() / np.sqrt(12)


def f(y):
    k, teeth, g, load = y.T
    assert np.isin(teeth, [1, 2, 3, 4]).all() and (g == 9.81).all()
    assert (LOADS.min() <= load).all() and (load <= LOADS.max()).all()
    return g * teeth + k * load


def model(inputs=INPUTS):
    return pl.Model(f, inputs, 1, cheap=True)


def rows(count, inputs=INPUTS):
    y = inputs.quantile(np.random.default_rng(1).random((count, 4)))
    return pd.DataFrame(y, columns=inputs.names).assign(f=f(y))


def told(study):
    while len(batch := study.ask(100)):
        study.tell(batch.assign(f=f(batch[list(LAWS)].to_numpy())).round(9))
    return study.result


@pytest.mark.parametrize(
    "run",
    [
        lambda: pl.approximate(model(), rtol=1e-3, rng=0),
        lambda: pl.approximate(pl.Model(f, INPUTS, 1), max_work=20, rng=0),
        lambda: pl.approximate(model(), rtol=1e-3, runs=rows(40).drop(columns="g"), rng=0),
        lambda: told(pl.Study(INPUTS, rtol=1e-3, rng=0)),
        lambda: pl.fit_table(rows(60).drop(columns="g"), INPUTS, "f"),
        lambda: pl.fit_table(rows(60, INPUTS.independent), INPUTS, "f"),
    ],
    ids=["tolerance", "budget", "earlier runs", "study", "table", "table of independent rows"],
)
def test_a_surrogate_has_the_mean_of_the_joint_law(run):
    result = run()
    assert result.error < 1e-3 and "correlated" not in result.message
    assert result.surrogate.mean == pytest.approx(MEAN, abs=2e-4)
    assert result.surrogate.sobol_total[2] == 0


def test_cubature_has_it_too():
    for found in (pl.integrate(f, INPUTS, tol=3e-3, rng=0), pl.expectation(model(), tol=3e-3, rng=0)):
        assert found.converged and abs(found.estimate - MEAN) <= found.half_width + 1e-4


def test_a_count_alone():
    s = pl.approximate(pl.Model(lambda y: y[:, 0], {"k": stats.randint(1, 5)}, 1), rtol=1e-6, rng=0).surrogate
    assert (s.mean, s.variance) == pytest.approx((2.5, 1.25), abs=1e-12)


COMBINATIONS = {
    "two chains": ([stats.bernoulli(0.2)] * 6, lambda y: 1 - (1 - y[:, :3].prod(axis=1)) * (1 - y[:, 3:].prod(axis=1))),
    "counts alone": ([stats.randint(1, 6), stats.binom(4, 0.3)], lambda y: 1 / y.sum(axis=1)),
    "two rare faults": (
        [*[stats.bernoulli(0.1)] * 2, stats.uniform()],
        lambda y: (1 + y[:, 2]) / (2.5 - y[:, 0] - y[:, 1]),
    ),
    "a kink": ([stats.poisson(2), stats.poisson(1)], lambda y: np.maximum(y[:, 0] - y[:, 1], 1)),
}


@pytest.mark.parametrize("name", COMBINATIONS)
def test_combinations_that_no_draw_has_had_are_not_taken_on_trust(name):
    laws, function = COMBINATIONS[name]
    counts = pl.Model(function, laws, 1, cheap=True)
    y = counts.inputs.quantile(stats.qmc.Sobol(len(laws), rng=0).random(2**15))
    for seed in range(5):
        result = pl.approximate(counts, rtol=1e-2, rng=seed)
        assert result.converged and np.sqrt(np.mean((result.surrogate(y) - function(y)) ** 2)) <= result.tolerance


def test_a_fine_level_is_not_judged_by_two_values_of_a_count():
    levels = pl.Model.hierarchy(
        lambda y, level: y[:, 0] + np.cos(y[:, 0]) / 4**level, [stats.randint(1, 4)], lambda level: 4**level, cheap=True
    )
    for seed in range(10):
        result = pl.approximate(levels, 1e-2, rng=seed)
        assert result.converged and result.surrogate([[1], [2], [3]]) == pytest.approx([1, 2, 3], abs=2e-2)


def test_every_combination_is_known_without_repeats():
    laws, function = COMBINATIONS["counts alone"]
    result = pl.approximate(pl.Model(function, laws, 1), max_work=100, rng=0)
    table = pl.fit_table(result.runs.drop_duplicates(["y1", "y2"]), laws, "f")
    assert result.work < 40 and table.converged
    assert max(result.error, table.error, (result.surrogate - table.surrogate).norm) < 1e-12


def test_a_budget_ends_where_draws_only_repeat():
    series = pl.Model(lambda y: {"u": np.cos(y * np.linspace(0, 1, 12))}, [stats.poisson(2)], 1)
    result = pl.approximate(series, max_work=200, rng=0)
    assert result.work < 40 and result.error < 1e-3 and "Every probable combination" in result.message


def test_the_theorems_method_takes_counts_but_no_correlation():
    rates = {"alpha": 2, "beta_s": 2, "beta_w": 2, "gamma": 2, "sigma": 2}
    result = pl.approximate(model(LAWS), 1e-6, method="theorem", rates=rates, rng=0)
    assert result.converged and result.surrogate.mean == pytest.approx(9.81 * 2.5 + 1.5 * LOADS.mean(), abs=1e-4)
    with pytest.raises(ValueError, match="independent inputs"):
        pl.approximate(model(), 1e-2, method="theorem", rates=rates)
    with pytest.raises(ValueError, match="continuous, independent inputs"):
        pl.pilot(model())


def test_a_store_resumes_and_belongs_to_its_joint_law(tmp_path):
    store = tmp_path / "runs.db"
    first = pl.approximate(model(), rtol=1e-3, store=store, rng=0)
    again = pl.approximate(model(), rtol=1e-3, store=store, store_check=False)
    assert again.work == 0 and again.surrogate.mean == first.surrogate.mean
    for other, cause in [
        (LAWS, "correlation of 'k' and 'load'"),
        (pl.correlated(LAWS, {("k", "load"): 0.4}), "correlation of 'k' and 'load'"),
        (pl.correlated(LAWS | {"g": 9.8}, {("k", "load"): 0.5}), "input 'g'"),
    ]:
        with pytest.raises(pl.StoreError, match=cause):
            pl.approximate(model(other), rtol=1e-3, store=store)


def test_a_table_must_keep_to_the_inputs_values_and_cover_them():
    table = rows(100)
    with pytest.raises(ValueError, match=r"column 'teeth' is 2\.5, which that input cannot take"):
        pl.fit_table(table.assign(teeth=2.5), INPUTS, "f")
    with pytest.raises(ValueError, match=r"column 'g' is 1\.62"):
        pl.fit_table(table.assign(g=1.62), INPUTS, "f")
    assert "no row has 'teeth' above 3, where 25%" in pl.fit_table(table[table.teeth < 4], INPUTS, "f").message
    opposed = rows(100, pl.correlated(LAWS, {("k", "load"): -0.8}))
    assert "'k' and 'load' move together in the rows, otherwise" in pl.fit_table(opposed, INPUTS, "f").message


@pytest.mark.parametrize("build", [frozen.footing, frozen.heat_sink, frozen.bolted_joint, frozen.ring_down])
def test_the_bound_holds_on_frozen_models(build):
    converged, bound_over_error, *_ = trial((build, "rtol 1e-2", 0))
    assert converged and bound_over_error >= 1
