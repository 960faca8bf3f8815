import numpy as np
from scipy import stats

import polylevel as pl
from polylevel.least_squares.estimator import Data, LevelFit, reselect
from polylevel.least_squares.stepwise import Stepwise


def test_planted_terms_are_found_and_the_inverse_stays_exact(rng):
    columns, indices = rng.normal(size=(300, 600)), np.arange(300)[:, None]
    planted = [*range(100), 150, 222, 299]
    values = columns[planted].sum(axis=0)[:, None] + 1e-3 * rng.normal(size=(600, 1))
    start = Stepwise.of(indices[:120], columns[:120])
    grown = start.with_best_terms(indices[120:], columns[120:], np.full(180, 20.0), start.solve(values)[1], 50, 0)
    pruned = grown.without_weak_terms(values, np.full(len(grown.indices), 20.0), 0)
    assert sorted(pruned.indices[:, 0]) == planted
    np.testing.assert_allclose(pruned.inverse, np.linalg.inv(pruned.columns @ pruned.columns.T), atol=1e-12)


def test_the_inverse_keeps_its_digits_over_many_updates_on_points_from_a_normal_law():
    inputs = pl.Model(np.sum, [stats.norm(), stats.uniform(), stats.lognorm(0.3)]).inputs
    y = inputs.quantile(np.random.default_rng(0).random((3000, 3)))
    values = np.tanh(y @ [[1 / 2], [1], [-1 / 3]])
    fit = LevelFit.of(Data(inputs, inputs.standardise(y), np.ones(len(y)), values, None), np.zeros((1, 3), np.int64))
    for _ in range(6):
        fit, _ = reselect(fit, np.ones(1), fit.indices[:0], lambda: None, most=400)
        gram = fit.basis.columns @ fit.basis.columns.T
        assert np.abs(fit.basis.inverse @ gram - np.eye(len(gram))).max() < 1e-5
    assert len(gram) > 200
