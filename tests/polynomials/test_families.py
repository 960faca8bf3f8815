import numpy as np
import pytest
from scipy import integrate, special, stats

import polylevel as pl

LAWS = {
    "uniform": stats.uniform(3, 4),
    "normal": stats.norm(2e11, 1e9),
    "lognormal": stats.lognorm(1.0, scale=2000),
    "loguniform": stats.loguniform(1e-3, 1e3),
    "gamma": stats.gamma(3),
    "beta with poles": stats.beta(0.5, 0.5),
    "concentrated beta": stats.beta(200, 300),
    "triangular": stats.triang(0.3),
    "Student": stats.t(5),
    "Pareto": stats.pareto(6),
    "truncnorm": stats.truncnorm(-1, 3),
    "new normal": stats.Normal(mu=1, sigma=2),
    "new uniform": stats.Uniform(a=-2, b=5),
    "new truncated": stats.truncate(stats.Normal(), lb=0.5),
    "new shifted": 3 * stats.make_distribution(stats.gamma)(a=2) + 1,
    "mixture": stats.Mixture([stats.Normal(mu=-2), stats.Normal(mu=3)], weights=[0.3, 0.7]),
}


@pytest.mark.parametrize("name", LAWS)
def test_the_basis_is_orthonormal_for_the_law_within_its_range(name):
    law = LAWS[name]
    space = pl.Space([law], pl.total_degree(1, 8))
    marginal = space.inputs.marginals[0]
    lower_tail, upper_tail = (law.ppf, law.isf) if hasattr(law, "ppf") else (law.icdf, law.iccdf)
    gram = 0
    for quantile, end, own in zip(
        (lower_tail, upper_tail), (marginal.lower, marginal.upper), marginal.support, strict=True
    ):
        # An independent rule: Simpson's, in the logarithm of the probability.
        t = np.linspace(np.log(1e-14 if end == own else 1e-9), np.log(0.5), 4001)
        basis = space.basis(quantile(np.exp(t))[:, None])
        gram += integrate.simpson(basis[:, :, None] * basis[:, None, :] * np.exp(t)[:, None, None], x=t, axis=0)
    assert np.abs(gram - np.eye(9)).max() < 2e-5


def test_legendre_products_match_scipy(rng):
    indices, y = pl.total_degree(3, 9), rng.uniform(-1, 1, (300, 3))
    expected = np.prod(special.eval_legendre(indices, y[:, None, :]) * np.sqrt(2 * indices + 1), axis=2)
    np.testing.assert_allclose(pl.Space([stats.uniform(-1, 2)] * 3, indices).basis(y), expected, atol=1e-11)


def test_low_degrees_of_a_normal_input_are_hermite():
    x = np.linspace(-3, 3, 7)[:, None]
    expected = special.eval_hermitenorm(np.arange(4), x) / np.sqrt([1, 1, 2, 6])
    np.testing.assert_allclose(pl.Space([stats.norm()], pl.total_degree(1, 3)).basis(x), expected, atol=2e-4)


def test_the_highest_degree_is_still_orthonormal():
    space = pl.Space([stats.norm()], pl.total_degree(1, 256))
    z, w = np.polynomial.legendre.leggauss(800)
    x = z * stats.norm.isf(1e-9)
    w = w * stats.norm.pdf(x)
    basis = space.basis(x[:, None])
    assert np.abs(basis.T @ (basis * (w / w.sum())[:, None]) - np.eye(257)).max() < 1e-5


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        (stats.uniform(7, -4), "scale must be positive"),
        (stats.loguniform(0, 5), r"invalid parameters: loguniform\(0, 5\)"),
        (stats.Normal(sigma=-1), "invalid parameters"),
        (stats.poisson(-3), "invalid parameters"),
        (stats.poisson, "lacks its parameters"),
        (stats.randint(0, 10**9), "more than 100,000 values"),
        (stats.zipf(2), "more than 100,000 values"),
        (np.nan, "finite number"),
        ([1.5, 2, np.nan, 3, 4], "is nan"),
        (np.ones((9, 2)), "one flat array"),
        (stats.gaussian_kde([[1, 2, 4], [1, 3, 2]]), "2 variables"),
        ("uniform", "must be a scipy.stats distribution"),
        (stats.dirichlet([1, 2]), "multivariate"),
        (stats.norm([0, 1]), "array parameters"),
        (stats.gamma, "lacks its parameters"),
        ((0, 1), "2 measurements.*stats.uniform"),
    ],
)
def test_unusable_inputs_are_refused_by_name(law, cause):
    with pytest.raises((ValueError, TypeError), match=f"'k'.*{cause}"):
        pl.Model(np.sum, {"k": law})
