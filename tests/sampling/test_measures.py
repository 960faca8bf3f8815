"""One suite over every measure and sampler."""

import numpy as np
import pytest
from numpy.polynomial import Legendre
from scipy import stats

import polylevel as pl
from polylevel.sampling.greedy import choose_rows
from polylevel.sampling.mixture import Mixture

INDICES = np.array([[0, 0], [1, 0], [0, 1], [2, 0], [3, 0], [4, 0], [1, 1], [5, 0], [0, 2]])
SPACE = pl.Space(pl.Inputs.uniform(2), INDICES)
SAMPLERS = [("optimal", name) for name in ("rejection", "inversion", "marginalisation")] + [
    ("arcsine", None),
    ("input", None),
]


def term_cdf(k):
    return (Legendre.basis(k) ** 2 * (k + 0.5)).integ(lbnd=-1)


def cell_probabilities(measure, edges):
    if measure == "optimal":
        return np.mean([np.outer(np.diff(term_cdf(i)(edges)), np.diff(term_cdf(j)(edges))) for i, j in INDICES], axis=0)
    line = np.diff(np.arcsin(edges) / np.pi if measure == "arcsine" else edges / 2)
    return np.outer(line, line)


@pytest.mark.parametrize(("measure", "sampler"), SAMPLERS)
def test_the_joint_distribution_is_right(measure, sampler):
    y, _ = pl.sample(SPACE, 200_000, measure, sampler=sampler, rng=1)
    edges = -np.cos(np.linspace(0, np.pi, 15))
    counts = np.histogram2d(*y.T, bins=[edges, edges])[0]
    assert stats.chisquare(counts.ravel(), len(y) * cell_probabilities(measure, edges).ravel()).pvalue > 1e-3


@pytest.mark.parametrize("sampler", ["rejection", "inversion", "marginalisation"])
def test_a_high_degree_is_sampled_right(sampler):
    y, _ = pl.sample(pl.Space(pl.Inputs.uniform(1), [[150]]), 20_000, sampler=sampler, rng=2)
    assert stats.kstest(y[:, 0], term_cdf(150)).pvalue > 1e-3
    # The fine structure too: draws avoid the polynomial's zeros, so E[φ²] is far above the arcsine law's.
    z, w = np.polynomial.legendre.leggauss(400)
    bounded = lambda x: 301 * Legendre.basis(150)(x) ** 2 * np.sqrt(1 - x**2)  # noqa: E731
    assert bounded(y[:, 0]).mean() == pytest.approx(w @ (bounded(z) * 301 * Legendre.basis(150)(z) ** 2) / 2, rel=0.01)


@pytest.mark.parametrize(("measure", "sampler"), SAMPLERS)
def test_the_gram_matrix_has_expectation_identity(measure, sampler):
    y, w = pl.sample(SPACE, 200_000, measure, sampler=sampler, rng=3)
    assert np.abs(pl.gram_matrix(SPACE, y, w) - np.eye(len(SPACE))).max() < 0.02


@pytest.mark.parametrize(
    ("laws", "measure", "sampler"),
    [
        ([stats.norm(5, 2), stats.lognorm(1)], "optimal", None),
        ([stats.gamma(2), stats.t(4)], "optimal", "marginalisation"),
        ([stats.beta(2, 3), stats.loguniform(1, 1e4)], "arcsine", None),
    ],
)
def test_so_it_has_for_other_laws(laws, measure, sampler):
    space = pl.Space(laws, INDICES)
    y, w = pl.sample(space, 200_000, measure, sampler=sampler, rng=4)
    assert np.abs(pl.gram_matrix(space, y, w) - np.eye(len(space))).max() < 0.025
    assert np.mean(w * (y[:, 0] < laws[0].ppf(0.3))) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(("measure", "sampler"), SAMPLERS)
def test_a_seed_fixes_the_points(measure, sampler):
    first, again, other = (
        pl.sample(SPACE, 9, measure, sampler=sampler, rng=seed)[0] for seed in (5, np.random.default_rng(5), 6)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_arcsine_weights_have_their_closed_form():
    y, w = pl.sample(SPACE, 50, "arcsine", rng=0)
    np.testing.assert_allclose(w, np.prod(np.pi / 2 * np.sqrt(1 - y**2), axis=1))


def test_unbounded_inputs_stay_within_their_quantiles():
    radius = stats.norm(0.1, 0.0161812)
    y, _ = pl.sample(pl.Space([radius], pl.total_degree(1, 30)), 20_000, rng=0)
    assert 0 < radius.ppf(1e-9) <= y.min() < radius.ppf(1e-8)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"measure": "arcsine"}, "'y1' is unbounded"),
        ({"sampler": "rejection"}, "needs uniform"),
        ({"measure": "best"}, "one of"),
    ],
)
def test_impossible_requests_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        pl.sample(pl.Space([stats.norm()], [[0], [1]]), 5, **options)


@pytest.mark.parametrize("stratified", [False, True])
def test_a_growing_space_keeps_its_earlier_points(rng, stratified):
    mixture, batches = Mixture.empty(SPACE.inputs, "optimal"), []
    for terms in (3, 9):
        batch = mixture.top_up(INDICES[:terms], 20_000 * terms)
        batches.append(batch.draw(rng, stratified=stratified))
        mixture += batch
    z = np.concatenate(batches)
    np.testing.assert_allclose(mixture.weights(z), pl.weights(SPACE, z))
    assert np.abs(pl.gram_matrix(SPACE, z, mixture.weights(z)) - np.eye(9)).max() < 0.02


def test_greedy_choice_matches_brute_force(rng):
    start, pool = rng.normal(size=(8, 5)), rng.normal(size=(40, 5))
    gram, expected = start.T @ start, []
    for _ in range(6):
        traces = [
            np.inf if i in expected else np.trace(np.linalg.inv(gram + np.outer(a, a))) for i, a in enumerate(pool)
        ]
        expected.append(int(np.argmin(traces)))
        gram = gram + np.outer(pool[expected[-1]], pool[expected[-1]])
    images = pool @ np.linalg.inv(start.T @ start)
    covariance = images @ pool.T
    assert choose_rows(images, covariance.__getitem__, covariance.diagonal(), 1, 6).tolist() == expected
