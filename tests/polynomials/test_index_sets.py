import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polylevel as pl


def brute_force(N, highest, keep):
    return sorted(p for p in itertools.product(range(highest + 1), repeat=N) if keep(np.array(p)))


@given(st.integers(1, 4), st.integers(0, 7), st.lists(st.sampled_from([1, 1.5, 2, 3.25]), min_size=4, max_size=4))
def test_each_set_matches_its_definition(N, m, weights):
    for indices, keep in [
        (pl.total_degree(N, m), lambda p: p.sum() <= m),
        (pl.hyperbolic_cross(N, m), lambda p: np.prod(p + 1) <= m + 1),
        (pl.anisotropic(weights[:N], m), lambda p: p @ weights[:N] <= m),
        (pl.tensor(N, m), lambda p: True),
    ]:
        assert sorted(map(tuple, indices.tolist())) == brute_force(N, m, keep)
        assert pl.is_downward_closed(indices)
        assert not indices[0].any()


def test_a_lower_total_degree_is_a_prefix_of_a_higher_one():
    low = pl.total_degree(3, 4)
    assert np.array_equal(low, pl.total_degree(3, 7)[: len(low)])


def test_many_inputs():
    assert len(pl.total_degree(100, 2)) == math.comb(102, 2)
    assert len(pl.tensor(2, [1, 3])) == 8


def test_a_gap_is_not_downward_closed():
    assert not pl.is_downward_closed([[0, 0], [1, 0], [1, 1]])
    assert pl.is_downward_closed({(0, 0), (1, 0), (0, 1), (1, 1)})


@pytest.mark.parametrize(
    "build", [lambda: pl.total_degree(50, 50), lambda: pl.tensor(30, 3), lambda: pl.tensor(2, 10**12)]
)
def test_huge_sets_are_refused(build):
    with pytest.raises(ValueError, match="Lower the degree"):
        build()


@pytest.mark.parametrize(
    ("indices", "cause"),
    [
        ([[0, 0], [0, 0]], "repeated"),
        ([[0, -1]], "whole numbers"),
        ([[0.5, 0]], "whole numbers"),
        ([0, 1], "array"),
        ([[0]], "N=2"),
        ([[5000, 0]], "up to 4096"),
    ],
)
def test_bad_sets_name_the_cause(indices, cause):
    with pytest.raises(ValueError, match=cause):
        pl.Space(pl.Inputs.uniform(2), indices)
