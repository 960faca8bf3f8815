"""Stability as it is measured: how often ‖G − I‖ ≤ ½ holds as the number of points grows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polylevel._types import Array, IntArray, Seed, one_of, whole_number
from polylevel.least_squares.fit import gram_matrix
from polylevel.polynomials.space import Space
from polylevel.sampling.measures import MEASURES, sample

_GROWTH = 2**0.5
_MAX_ENTRIES = 50_000_000


@dataclass(frozen=True, eq=False)
class StabilityCurve:
    """The measured share of stable trials against the number of points. `stability_curve` returns one.

    Attributes
    ----------
    samples : array of int
        The numbers of points M, ascending.
    probability : array
        For each M, the share of the trials in which ‖G − I‖ ≤ ½.
    """

    samples: IntArray
    probability: Array

    def needed(self, probability: float = 0.5) -> float:
        """The M at which the share of stable trials first reaches `probability`, by interpolation in log M.

        Parameters
        ----------
        probability : float
            Above 0 and at most 1.

        Returns
        -------
        float
            NaN if the share never reaches it.
        """
        _check_share("probability", probability)
        reached = self.probability >= probability
        if not reached.any():
            return np.nan
        end = int(reached.argmax())
        last = slice(max(end - 1, 0), end + 1)
        return float(np.exp(np.interp(probability, self.probability[last], np.log(self.samples[last]))))


def stability_curve(
    space: Space,
    measure: str = "optimal",
    *,
    trials: int = 40,
    max_samples: int = 100_000,
    until: float = 1.0,
    should_stop: Callable[[], bool] | None = None,
    rng: Seed = None,
) -> StabilityCurve:
    """Measure how often ‖G − I‖ ≤ ½ holds as the number of points grows.

    Each trial starts with as many independent points as there are terms, and has √2 times as many after each step.

    Parameters
    ----------
    space : Space
        The space whose Gram matrix is G.
    measure : {"optimal", "arcsine", "input"}
        As for `sample`.
    trials : int
        The number of trials. Their Gram matrices may take 400 MB.
    max_samples : int
        End before a trial has more points than this.
    until : float
        End once this share of the trials is stable.
    should_stop : callable, optional
        Asked, with no arguments, before each draw. If it returns True, the steps that are complete are returned.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    StabilityCurve

    Examples
    --------
    >>> import polylevel as pl
    >>> space = pl.Space(pl.Inputs.uniform(1), pl.total_degree(1, 9))
    >>> curve = pl.stability_curve(space, rng=0)
    >>> curve.samples[:4].tolist()
    [10, 15, 22, 32]
    >>> curve.needed(0.5) < pl.theorem_sample_size(len(space))
    True
    """
    one_of("measure", measure, MEASURES)
    _check_share("until", until)
    K = len(space)
    generator = np.random.default_rng(rng)
    if whole_number("trials", trials, 1) * K**2 > _MAX_ENTRIES:
        raise ValueError(f"{trials} Gram matrices of {K:,} terms pass the limit of 400 MB. Lower either.")
    sums = np.zeros((trials, K, K))
    identity = np.eye(K)
    sizes: list[int] = []
    shares: list[float] = []
    M = K
    limit = whole_number("max_samples", max_samples, 1)
    while limit >= M and max(shares, default=0) < until:
        count = M - max(sizes, default=0)
        # Several trials share a call of the sampler while they are small.
        for group in np.array_split(np.arange(trials), min(trials, 1 + trials * count // 20_000)):
            if should_stop and should_stop():
                return StabilityCurve(np.array(sizes), np.array(shares))
            y, w = sample(space, count * len(group), measure, rng=generator)
            for trial, rows in zip(group, np.arange(len(y)).reshape(len(group), count), strict=True):
                sums[trial] += count * gram_matrix(space, y[rows], w[rows])
        sizes.append(M)
        shares.append(float(np.mean([_is_stable(total / M - identity, identity) for total in sums])))
        M = int(np.ceil(M * _GROWTH))
    return StabilityCurve(np.array(sizes), np.array(shares))


def _check_share(name: str, share: float) -> None:
    if not 0 < share <= 1:
        raise ValueError(f"{name} must be above 0 and at most 1, not {share!r}. Write 95% as 0.95.")


def _is_stable(deviation: Array, identity: Array) -> bool:
    """Two Cholesky factorisations answer this in a fraction of the time that the eigenvalues take."""
    try:
        np.linalg.cholesky(identity / 2 + deviation)
        np.linalg.cholesky(identity / 2 - deviation)
    except np.linalg.LinAlgError:
        return False
    return True
