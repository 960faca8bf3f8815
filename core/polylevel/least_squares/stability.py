"""The stability theorem of Cohen, Davenport and Leviatan (2013) and Cohen and Migliorati (2017).

With K = sup w Σ φ_k² and M/log M ≥ K/κ_r, the probability that ‖G − I‖ > ½ is at most 2 M^−r.
Here r is called `failure_exponent`, to keep it apart from the degree of the finite elements.
"""

import math

import numpy as np
from scipy.special import lambertw

from polylevel._types import one_of, positive_number
from polylevel.polynomials.space import Space
from polylevel.sampling.measures import MEASURES, weights

_GRID_POINTS = 4096


def kappa(failure_exponent: float) -> float:
    """The stability theorem's constant κ_r = (1 − log 2)/(2 (1 + r)).

    Parameters
    ----------
    failure_exponent : float
        The r > 0 of the theorem's bound 2 M^−r on P(‖G − I‖ > ½).

    Returns
    -------
    float
    """
    return (1 - math.log(2)) / (2 * (1 + positive_number("failure_exponent", failure_exponent)))


def stability_constant(space: Space, measure: str = "optimal") -> float:
    """The stability theorem's K = sup w(y) Σ φ_k(y)², over the range that models run in.

    It is the number of terms |Λ| for the optimal measure. For uniform inputs it is Σ ∏ (2 p_n + 1) under the input
    measure, which is at most |Λ|² for a downward closed set, and at most 2^N |Λ| under the arcsine one.

    Parameters
    ----------
    space : Space
        The basis φ_k.
    measure : {"optimal", "arcsine", "input"}
        The measure whose weights are w, as for `sample`.

    Returns
    -------
    float
        Except for the optimal measure, the supremum is found by a coordinate search from two corners, the centre
        and two points between, so it is a lower bound in general.
    """
    one_of("measure", measure, MEASURES)
    if measure == "optimal":
        return float(len(space))
    N = len(space.inputs)
    grid = np.cos(np.linspace(0, np.pi, _GRID_POINTS + 1))
    starts = np.outer([-1.0, 0.0, 1.0, 0.5, 0.9], np.ones(N))
    best = 0.0
    for point in starts:
        for j in [*range(N)] * 3:
            line = np.tile(point, (len(grid), 1))
            line[:, j] = grid
            y = space.inputs.physical(line)
            values = weights(space, y, measure) * space.optimal_density(y) * len(space)
            point = line[values.argmax()]
            best = max(best, float(values.max()))
    return best


def theorem_sample_size(K: float, failure_exponent: float = 1.0) -> int:
    """The number of points that the stability theorem asks for: the least M ≥ 3 with M/log M ≥ K/κ_r.

    Parameters
    ----------
    K : float
        The `stability_constant`, which is the number of terms for the optimal measure.
    failure_exponent : float
        The r > 0 of the theorem's bound 2 M^−r on P(‖G − I‖ > ½).

    Returns
    -------
    int
    """
    target = max(positive_number("K", K) / kappa(failure_exponent), 3 / math.log(3))
    return math.ceil(-target * lambertw(-1 / target, k=-1).real - 1e-9)


def failure_probability(terms: int, K: float, M: int) -> float:
    """The matrix Chernoff bound on P(‖G − I‖ > ½), with both tails; κ_r covers only the lower one.

    It is |Λ| (exp(−c M/K) + exp(−c' M/K)), with c = (1 − log 2)/2 and c' = (3 log 1.5 − 1)/2.

    Parameters
    ----------
    terms : int
        The number of terms |Λ|.
    K : float
        The `stability_constant`.
    M : int
        The number of points.

    Returns
    -------
    float
        At most 1.
    """
    lower = (1 - math.log(2)) / 2
    upper = (3 * math.log(1.5) - 1) / 2
    ratio = positive_number("M", M) / positive_number("K", K)
    return min(1.0, positive_number("terms", terms) * (math.exp(-lower * ratio) + math.exp(-upper * ratio)))
