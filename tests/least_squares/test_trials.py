import numpy as np
import pytest

import polylevel as pl

SPACE = pl.Space(pl.Inputs.uniform(2), pl.total_degree(2, 3))


@pytest.mark.parametrize("measure", ["optimal", "arcsine", "input"])
def test_the_curve_matches_a_direct_count_and_obeys_the_theorem(measure, rng):
    curve = pl.stability_curve(SPACE, measure, trials=300, rng=0)
    middle = np.argmin(np.abs(curve.probability - 0.5))
    grams = [pl.gram_matrix(SPACE, *pl.sample(SPACE, curve.samples[middle], measure, rng=rng)) for _ in range(300)]
    counted = np.mean([np.linalg.norm(gram - np.eye(len(SPACE)), 2) <= 0.5 for gram in grams])
    assert curve.probability[middle] == pytest.approx(counted, abs=0.12)

    K = pl.stability_constant(SPACE, measure)
    assert all(1 - p <= pl.failure_probability(len(SPACE), K, M) for M, p in zip(*vars(curve).values(), strict=True))
    assert curve.needed(0.95) < pl.theorem_sample_size(K)


def test_uniform_points_need_the_square_of_what_optimal_ones_do():
    def growth(measure):
        spaces = [pl.Space(pl.Inputs.uniform(1), pl.total_degree(1, degree)) for degree in (9, 39)]
        few, many = (pl.stability_curve(space, measure, until=0.5, rng=0).needed() for space in spaces)
        return np.log(many / few) / np.log(4)

    assert 1 <= growth("optimal") < 1.5 < 1.75 < growth("input") < 2.25


def test_a_curve_that_is_cut_short_claims_nothing():
    assert np.isnan(pl.stability_curve(SPACE, max_samples=20, rng=0).needed())
    assert np.isnan(pl.stability_curve(SPACE, should_stop=lambda: True).needed())
    assert pl.StabilityCurve(np.array([10, 40]), np.array([0.0, 1.0])).needed() == pytest.approx(20)
    with pytest.raises(ValueError, match="Lower either"):
        pl.stability_curve(pl.Space(SPACE.inputs, pl.total_degree(2, 60)))
