import time

import numpy as np
import pytest
from scipy import stats

import polylevel as pl

TWO = {"k": stats.uniform(1, 2), "q": stats.norm(10, 1)}


def product(y):
    return y[:, 0] * y[:, 1]


def test_the_three_forms():
    y = [[1.0, 2.0]]
    assert pl.Model(product, TWO)(y) == [2]
    listed = pl.Model([lambda y: y[:, 0], product], TWO, cost=[1, 8])
    assert (listed(y, 0), listed(y), listed.cost(1)) == ([1], [2], 8)
    hierarchy = pl.Model.hierarchy(lambda y, level: product(y) + level, TWO, cost=lambda level: 4**level, max_level=9)
    assert (hierarchy(y, 3), hierarchy.cost(3)) == ([5], 64)
    with pytest.raises(ValueError, match="from 0 to 9"):
        hierarchy(y, 10)


def test_one_point_at_a_time():
    model = pl.Model(lambda y: [y[0] * y[1], y[0]], TWO, vectorized=False)
    assert pl.approximate(model, 1e-4, rng=0).surrogate.mean == pytest.approx([20, 2])


@pytest.mark.parametrize("N", [1, 2, 3, 5, 12])
def test_a_function_of_one_point_never_passes_for_a_vectorised_one(N):
    with pytest.raises(pl.ModelError, match="vectorized=False"):
        pl.approximate(pl.Model(lambda y: y[0] * y[-1], [stats.uniform()] * N), 0.1, rng=0)


def test_failed_runs_are_reported_with_their_points():
    model = pl.Model(lambda y: np.where(y[:, 0] > 0.9, np.nan, y[:, 0]), {"x": stats.uniform()})
    with pytest.raises(pl.ModelError, match=r"not finite at .*: nan at x=0\.9"):
        pl.approximate(model, 1e-3, rng=0)


def test_an_exception_is_reported_with_its_level_and_point():
    model = pl.Model.hierarchy(lambda y, level: y[0] + 1 / (level - 2), TWO, vectorized=False)
    with pytest.raises(pl.ModelError, match=r"level 2 the model raised ZeroDivisionError.* at k="):
        pl.approximate(model, 1e-3, rng=0)


def test_levels_must_agree_on_their_outputs():
    with pytest.raises(pl.ModelError, match="same outputs"):
        pl.approximate(pl.Model([product, lambda y: y], TWO), 1e-3, rng=0)


def test_a_model_that_overwrites_its_points_does_no_harm():
    def careless(y):
        y[:, 0] *= 2
        return y[:, 0]

    assert pl.approximate(pl.Model([careless, careless], TWO), 1e-4, rng=0).surrogate.mean == pytest.approx(4)


def test_without_costs_work_is_measured_seconds():
    spent = []

    def slow(y):
        time.sleep(0.001 * len(y))
        spent.append(0.001 * len(y))
        return product(y)

    result = pl.approximate(pl.Model(slow, TWO), 1e-3, rng=0)
    assert sum(spent) <= result.work <= result.seconds


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: pl.Model([product, product], TWO, cost=[1]), "2 levels but 1 costs"),
        (lambda: pl.Model(product, TWO, cost=0), "positive"),
        (lambda: pl.Model("solver.exe", TWO), "A model is a function"),
        (lambda: pl.Model(product, stats.norm()), "a dict or a list"),
        (lambda: pl.Model(product, []), "from 1 to 1000 inputs"),
        (lambda: pl.Inputs({"k": stats.norm()}), "Pass their dict or list itself"),
        (lambda: pl.Inputs(["k"], [stats.norm()]), "Pass their dict or list itself"),
        (lambda: pl.Inputs.uniform(2.5), "number of inputs must be a whole number"),
        (lambda: pl.Model.hierarchy(np.add, TWO)([[0, 0]]), "Pass level=, from 0 to 20"),
        (lambda: pl.Model(product, TWO, rates={"alpha": 1}), "exactly the keys"),
        (lambda: pl.Rates(alpha=1, beta_s=2, beta_w=1, gamma=1, sigma=1), "cannot be below"),
    ],
)
def test_bad_models_name_the_cause(build, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        build()


def test_masked_values_count_as_failures():
    model = pl.Model(lambda y: np.ma.masked_greater(y[:, 0], 0.9), [stats.uniform()])
    with pytest.raises(pl.ModelError, match="not finite"):
        pl.approximate(model, 0.1, rng=0)


def test_values_whose_squares_leave_the_floating_point_range_are_refused():
    with pytest.raises(pl.ModelError, match="Rescale"):
        pl.approximate(pl.Model(lambda y: 1e160 * y[:, 0], TWO), rtol=0.1, rng=0)
    assert "Rescale" in pl.approximate(pl.Model(lambda y: 1e-170 * y[:, 0], TWO), rtol=0.1, rng=0).message


def test_a_data_frame_is_read_by_its_column_names():
    import pandas as pd

    s = pl.approximate(pl.Model(lambda y: y[:, 0] - y[:, 1], TWO), 1e-3, rng=0).surrogate
    assert s(pd.DataFrame({"q": [10.0], "note": ["a"], "k": [2.0]})) == pytest.approx([-8])


@pytest.mark.parametrize(
    ("function", "vectorized", "cause"),
    [
        (lambda y: (1.0, [2, 3]), False, r"returned \(1.0, \[2, 3\]\) at y1=0.0.*one flat row"),
        (lambda y: {1.0}, False, r"returned \{1.0\}"),
        (lambda y: {"lift": 1.0, "solver": "ok"}, False, "other than real numbers in one array for 'solver'"),
        (lambda y: (y[:, 0], y[:, 0] + 1), True, "tuple of 2 arrays.*column_stack"),
    ],
)
def test_what_a_solver_returned_is_shown(function, vectorized, cause):
    with pytest.raises(pl.ModelError, match=cause):
        pl.Model(function, pl.Inputs.uniform(1), vectorized=vectorized)([[0], [1]])


@pytest.mark.parametrize(
    "options", [{"method": "theorem", "min_batch": -5}, {"should_stop": True}, {"store": 3}, {"store_check": "no"}]
)
def test_faulty_options_are_refused_by_name(options):
    with pytest.raises((ValueError, TypeError), match=list(options)[-1]):
        pl.approximate_steps(pl.problems.mixed_regularity(), 0.1, **options)


def test_a_reference_takes_distributions_and_several_outputs():
    reference = pl.Reference(lambda y: y, [stats.uniform()] * 2, accuracy=0.01)
    assert reference.resolves(reference.error(lambda y: y + np.array([1, 0.01]))).tolist() == [True, False]
