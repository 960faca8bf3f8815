import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polylevel as pl


@given(st.integers(1, 3), st.integers(0, 6))
def test_k_for_each_measure(N, degree):
    space = pl.Space(pl.Inputs.uniform(N), pl.total_degree(N, degree))
    assert pl.stability_constant(space) == len(space)
    assert pl.stability_constant(space, "input") == pytest.approx(np.prod(2 * space.indices + 1, axis=1).sum())
    y, w = pl.sample(space, 5000, "arcsine", rng=0)
    sampled = (w * np.sum(space.basis(y) ** 2, axis=1)).max()
    assert 0.999 * sampled <= pl.stability_constant(space, "arcsine") <= 2**N * len(space)


def test_kappa():
    assert pl.kappa(1) == pytest.approx(0.0767132)


@given(st.floats(1, 1e5), st.floats(0.1, 20))
def test_the_sample_size_is_the_least_that_the_theorem_allows(K, r):
    M = pl.theorem_sample_size(K, r)
    assert (M - 1) / math.log(M - 1) < K / pl.kappa(r) <= M / math.log(M) * (1 + 1e-12)


def test_the_failure_probability_has_both_tails():
    assert pl.failure_probability(10, 10, 800) == pytest.approx(
        10 * (math.exp(-0.1534 * 80) + math.exp(-0.1082 * 80)), rel=1e-3
    )
    assert pl.failure_probability(10, 10, 20) == 1


def test_the_theorem_holds():
    space = pl.Space(pl.Inputs.uniform(2), pl.total_degree(2, 3))
    for seed in range(30):
        y, w = pl.sample(space, pl.theorem_sample_size(len(space)), rng=seed)
        assert np.linalg.norm(pl.gram_matrix(space, y, w) - np.eye(len(space)), 2) <= 0.5
