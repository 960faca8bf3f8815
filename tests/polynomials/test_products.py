import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import legendre

import polylevel as pl
from polylevel import _pieces
from polylevel.polynomials.products import products_of

TERMS = st.lists(st.lists(st.sampled_from([0, 0, 1, 2, 5, 256]), min_size=3, max_size=3), min_size=1, max_size=12)


@given(TERMS, st.sampled_from([0, 1, 31, 32, 33, 100]))
def test_any_terms_in_any_order_even_repeated_match_numpy(terms, M):
    rng, indices = np.random.default_rng(M), np.array(terms)
    z, c, v = rng.uniform(-1, 1, (M, 3)), rng.standard_normal((len(terms), 9)), rng.standard_normal(M)
    table = legendre.legvander(z, 256) * np.sqrt(2 * np.arange(257) + 1)
    expected = table[:, np.arange(3), indices].prod(axis=2)
    products = products_of(pl.Inputs.uniform(3), indices)
    assert products.matrix(z, v) == pytest.approx(expected * v[:, None], abs=1e-9)
    assert products.project(z, v) == pytest.approx(v @ expected, abs=1e-9)
    assert products.combine(z, c[:, 0], squared=True) == pytest.approx(expected**2 @ c[:, 0], abs=1e-9)
    for outputs in (2, 9):
        assert products.apply(z, c[:, :outputs]) == pytest.approx(expected @ c[:, :outputs], abs=1e-9)


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch, rng):
    space = pl.Space(pl.Inputs.uniform(6), pl.total_degree(6, 6))
    s, y = pl.Expansion(space, rng.standard_normal(len(space))), rng.uniform(-1, 1, (70_001, 6))
    model, results = pl.problems.mixed_regularity(6), []
    for count in (1, 3):
        monkeypatch.setattr(_pieces, "thread_count", lambda count=count: count)
        results.append([s(y), s.gradient(y), space.products.project(y, y[:, 0]), model(y[:50], 5)])
    assert all(map(np.array_equal, *results))


def test_a_worker_thread_starts_no_threads_of_its_own():
    counts = []
    worker = threading.Thread(target=lambda: counts.append(_pieces.thread_count()))
    worker.start()
    worker.join()
    assert counts == [1]
