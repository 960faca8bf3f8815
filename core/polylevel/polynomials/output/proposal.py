"""An importance density for a rare event in standard normal scores, fitted to points that lie in it."""

from dataclasses import dataclass

import numpy as np

from polylevel._types import Array

_EM_STEPS = 4
#: A component's variances lean on the pooled ones as if those came from this many of its points.
_PRIOR_POINTS = 12
#: The shares of the fitted components, of their copies with at least unit variance, and of the search for new regions.
_SHARES = 0.5, 0.38, 0.12


@dataclass(frozen=True, eq=False)
class Proposal:
    """Gaussians that are diagonal on common axes, and a search in which a few scores of each point are wide.

    A high power of one input can rule the far tail and play no part nearer in. Only the search can find that.
    """

    #: (N, N), an axis a column.
    axes: Array
    shares: Array
    means: Array
    variances: Array
    #: The standard deviation of a wide score.
    width: float

    @classmethod
    def around(cls, points: Array, width: float, rng: np.random.Generator) -> "Proposal":
        """An event may have a region on either side of every input, so each of those can get a component."""
        axes = _axes(points)
        shares, means, variances = _fit(
            points @ axes, min(2 * points.shape[1] + 8, 64) * (1 + len(points) // 10_000), rng
        )
        return cls(
            axes,
            np.concatenate([_SHARES[0] * shares, _SHARES[1] * shares]),
            np.vstack([means, means]),
            np.vstack([1.1 * variances, np.maximum(variances, 1)]),
            width,
        )

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """The components take turns in proportion to their shares, which removes the variance between them."""
        scores = rng.standard_normal((count, self.means.shape[1]))
        ends = np.floor(np.cumsum(self.shares) * count + rng.random()).astype(int)
        sizes = np.diff(ends, prepend=0)
        fitted = scores[: ends[-1]]
        search = scores[ends[-1] :]
        fitted *= np.repeat(np.sqrt(self.variances), sizes, axis=0)
        fitted += np.repeat(self.means, sizes, axis=0)
        fitted[:] = fitted @ self.axes.T
        search[rng.random(search.shape) < self._wide_share] *= self.width
        return scores

    def weights(self, scores: Array) -> Array:
        """The standard normal density over this one."""
        squares = scores**2
        turned = scores @ self.axes
        logs = _log_densities(turned, turned**2, np.log(self.shares), self.means, self.variances)
        logs += squares.sum(axis=1, keepdims=True) / 2
        share = self._wide_share
        with np.errstate(over="ignore"):
            search = (1 - share + share / self.width * np.exp(squares * (1 - self.width**-2) / 2)).prod(axis=1)
            ratio = np.exp(np.maximum(logs, -80, out=logs), out=logs).sum(axis=1) + _SHARES[2] * search
        return 1 / np.minimum(ratio, 1e100)

    @property
    def _wide_share(self) -> float:
        return min(0.7, 2.5 / self.means.shape[1])


def _axes(points: Array) -> Array:
    """The points' principal axes, if they are more correlated than chance makes them, and else the inputs' own."""
    N = points.shape[1]
    covariance = np.atleast_2d(np.cov(points.T)) + 1e-14 * np.eye(N)
    variances, axes = np.linalg.eigh(covariance)
    gain = np.log(np.diag(covariance)).sum() - np.log(np.maximum(variances, 1e-14)).sum()
    return axes if gain > 0.2 + 2 * N**2 / len(points) else np.eye(N)


def _fit(points: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Expectation-maximisation from centres that are far apart."""
    squares = points**2
    membership = np.eye(count)[_nearest_centre(points, count, rng)]
    for step in range(_EM_STEPS + 1):
        membership = membership[:, membership.sum(axis=0) > 0.5]
        sizes = membership.sum(axis=0)[:, None]
        means = membership.T @ points / sizes
        scatter = np.maximum(membership.T @ squares - sizes * means**2, 0)
        pooled = scatter.sum(axis=0) / len(points) + 1e-14
        variances = (scatter + _PRIOR_POINTS * pooled) / (sizes + _PRIOR_POINTS)
        shares = sizes[:, 0] / sizes.sum()
        if step < _EM_STEPS:
            logs = _log_densities(points, squares, np.log(shares), means, variances)
            membership = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -80))
            membership /= membership.sum(axis=1, keepdims=True)
    return shares, means, variances


def _nearest_centre(points: Array, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each centre is the furthest from the earlier ones among some random points, so that no region goes without."""
    lengths = np.vecdot(points, points)
    nearest = np.zeros(len(points), dtype=int)
    distances = np.full(len(points), np.inf)
    for centre in range(count):
        candidates = rng.integers(len(points), size=len(points) if centre % 4 == 1 else 40)
        chosen = candidates[distances[candidates].argmax()]
        new = lengths - 2 * points @ points[chosen] + lengths[chosen]
        nearest[new < distances] = centre
        distances = np.minimum(distances, new)
    return nearest


def _log_densities(points: Array, squares: Array, log_shares: Array, means: Array, variances: Array) -> Array:
    """(M, components), without the factor that all normal densities share."""
    logs = points @ (means / variances).T
    logs -= squares @ (0.5 / variances).T
    logs += log_shares - (means**2 / variances + np.log(variances)).sum(axis=1) / 2
    return logs
