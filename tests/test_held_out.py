"""The held-out models themselves are sound. No method is run on them here."""

import itertools
from collections import Counter
from functools import cache

import numpy as np
import pytest

import held_out
from catalogue import Case

SEEDS = (0, 1, 2)
cases = cache(held_out.cases)


def points(case: Case, count: int) -> np.ndarray:
    rng = np.random.default_rng(3)
    return np.column_stack([law.rvs(count, random_state=rng) for law in case.laws])


def kind(case: Case) -> str:
    if case.model.is_hierarchy:
        return "hierarchy"
    return "list" if case.model.max_level else "single"


def test_the_kinds_and_their_declarations() -> None:
    counts = Counter((kind(case), case.smooth) for case in cases(0).values())
    assert [counts[name, True] for name in ("single", "list", "hierarchy")] == [5, 3, 6]
    assert [counts[name, False] for name in ("single", "list", "hierarchy")] == [7, 6, 9]
    for case in cases(0).values():
        assert 1 <= case.model.rates.sigma == len(case.laws) == len(case.model.inputs) <= 8
        assert case.model.max_level <= 14
        assert len(case.tolerances) == 2


def test_a_seed_fixes_an_instance_and_moves_only_the_rough_models() -> None:
    again = held_out.cases(0)
    for name, case in cases(0).items():
        y = points(case, 4000)
        assert np.array_equal(case.truth(y), again[name].truth(y)), name
        assert np.array_equal(case.truth(y), cases(1)[name].truth(y)) == case.smooth, name


@pytest.mark.parametrize("seed", SEEDS)
def test_values_are_finite_at_extreme_quantiles(seed: int) -> None:
    for name, case in cases(seed).items():
        y = np.array(list(itertools.product(*(law.ppf([1e-9, 0.5, 1 - 1e-9]) for law in case.laws))))
        assert np.isfinite(case.truth(y)).all(), name
        for level in range(case.model.max_level + 1):
            assert np.isfinite(case.model(y, level)).all(), (name, level)


@pytest.mark.parametrize("seed", SEEDS)
def test_levels_tend_to_the_truth(seed: int) -> None:
    for name, case in cases(seed).items():
        y = points(case, 2000)
        truth = case.truth(y)
        errors = [np.sqrt(np.mean((case.model(y, level) - truth) ** 2)) for level in range(case.model.max_level + 1)]
        if not case.model.is_hierarchy:
            assert errors[-1] == 0, name
            continue
        assert errors[-1] < min(case.tolerances) * truth.std() / 10, name
        if case.smooth:
            orders = -np.diff(np.log2(errors[:7]))
            assert orders == pytest.approx(case.model.rates.beta_w, abs=0.3), name


@pytest.mark.parametrize("seed", SEEDS)
def test_thresholds_have_their_probabilities(seed: int) -> None:
    for name, thresholds in held_out.thresholds(seed).items():
        for threshold in thresholds:
            beyond = threshold.governing(points(cases(seed)[name], 100_000)) > threshold.value
            assert 0.003 <= threshold.probability <= 0.3, name
            assert beyond.mean() == pytest.approx(threshold.probability, rel=0.25), name
