import numpy as np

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
