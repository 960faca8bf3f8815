"""Whether given rows say anything about the whole of the inputs' law. Cross-validation alone cannot tell."""

import itertools
import math

import numpy as np
from scipy.special import ndtri

from polylevel._types import Array, IntArray
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.marginal import Marginal

#: A gap counts once it holds this much probability, and independent draws would leave one so rarely.
_LEAST_GAP = 0.02
_CHANCE = 1e-3
#: So much left at one end counts from seven rows on, and on the coarsest level however few they are.
_HALF = 0.45
_MAX_PAIRED = 40
#: A correlation is named from the first of these, and leaves no error estimate from the second.
_WEAK = 0.05
_STRONG = 0.6
_MOST_OUTLIERS = 0.1


def uncovered(inputs: Inputs, y: Array, indices: IntArray, is_coarsest: bool) -> str | None:
    """The first way in which these rows, fitted with these terms, fall short."""
    y = np.unique(y, axis=0)
    for j, (name, law) in enumerate(zip(inputs.names, inputs.marginals, strict=True)):
        values = np.unique(y[:, j])
        n = len(values)
        below, up_to = _probabilities(law, values)
        gaps = np.append(below, 1) - np.append(0, up_to)
        ends = np.isin(np.arange(n + 1), [0, n])
        unlikely = (1 - gaps) ** (len(y) if law.is_discrete else n) * np.where(ends, 1, n) < _CHANCE / len(inputs)
        wide = gaps * ((unlikely & (gaps > _LEAST_GAP)) | (ends & (gaps >= _HALF) & (is_coarsest or n >= 7)))
        if wide.any():
            k = int(wide.argmax())
            side = f"above {values[-1]:g}" if k == n else f"below {values[0]:g}"
            place = side if ends[k] else f"between {values[k - 1]:g} and {values[k]:g}"
            return f"no row has {name!r} {place}, where {gaps[k]:.0%} of its distribution lies"
        has_between = not law.is_discrete or gaps[1:-1].sum() > _LEAST_GAP
        if 2 * n <= len(y) and has_between and indices[:, j].max() >= n - 1:
            return f"{name!r} takes only {n} values, too few to check the fit between them"
    # Rows that were designed as if the inputs were independent cover any copula too.
    gap = _joint_gap(inputs, y)
    return None if gap and inputs.copula and not _joint_gap(inputs.independent, y) else gap


def _joint_gap(inputs: Inputs, y: Array) -> str | None:
    for first, second, correlation in _correlated_pairs(inputs, y):
        if abs(correlation) > _STRONG:
            declared = "otherwise than is declared" if inputs.copula else "but are declared independent"
            return f"{first!r} and {second!r} move together in the rows, {declared}"
    return _empty_region(inputs, _uniforms(inputs, y))


def _probabilities(law: Marginal, x: Array) -> tuple[Array, Array]:
    """Of lying below each value, and of not lying above it."""
    middle = law.probability(x)
    if law.atoms is None:
        return middle, middle
    own = law.mass(law.transform.standardise(x))
    return middle - own / 2, middle + own / 2


def _uniforms(inputs: Inputs, y: Array) -> Array:
    """Rows that follow the inputs' law become independent and uniform. Discrete values are spread at random."""
    rng = np.random.default_rng(0)
    u = inputs.probability(y)
    is_correlated = np.count_nonzero(inputs.score_correlation, axis=0) > 1
    for j in np.flatnonzero(inputs.is_discrete):
        below, up_to = (0, 1) if is_correlated[j] else _probabilities(inputs.marginals[j], y[:, j])
        u[:, j] = below + (up_to - below) * rng.random(len(y))
    return u


def dependence(inputs: Inputs, y: Array) -> list[str]:
    """A sentence on the inputs that are correlated in the rows, if chance does not explain that."""
    pairs = _correlated_pairs(inputs, np.unique(y, axis=0))
    if not pairs or (inputs.copula and not _correlated_pairs(inputs.independent, np.unique(y, axis=0))):
        return []
    listed = ", ".join(f"{first!r} and {second!r} ({value:.2f})" for first, second, value in pairs[:3])
    more = f", and {len(pairs) - 3} more pairs" if len(pairs) > 3 else ""
    beyond, declared = (" beyond what is declared", "") if inputs.copula else ("", ", in which they are independent,")
    return [
        f"In the rows, {listed}{more} are correlated{beyond}. The mean, variance and Sobol indices are for the "
        f"declared law{declared} and not for the rows. State correlations with correlated()."
    ]


def require_within_reach(inputs: Inputs, y: Array) -> None:
    """Refuse rows of which many lie where their distribution all but never does."""
    for name, law, column in zip(inputs.names, inputs.marginals, y.T, strict=True):
        slack = (law.upper - law.lower) / 20
        share = np.mean((column < law.lower - slack) | (column > law.upper + slack))
        if share > _MOST_OUTLIERS:
            raise ValueError(
                f"{share:.0%} of the rows lie where {name!r} all but never does. {_ranges(name, law, column)}"
            )


def worst_mismatch(inputs: Inputs, y: Array) -> str:
    """A sentence on the input whose rows are least like its distribution."""
    even = (np.arange(len(y))[:, None] + 0.5) / len(y)
    j = int(np.abs(np.sort(inputs.independent.probability(y), axis=0) - even).max(axis=0).argmax())
    return _ranges(inputs.names[j], inputs.marginals[j], y[:, j])


def _ranges(name: str, law: Marginal, column: Array) -> str:
    low, high = law.quantile(np.array([0.005, 0.995]), tabulated=False)
    return (
        f"The rows have {name!r} from {column.min():.3g} to {column.max():.3g}, and 99% of its distribution lies from "
        f"{low:.3g} to {high:.3g}. Check the units and the distribution."
    )


def _correlated_pairs(inputs: Inputs, y: Array) -> list[tuple[str, str, float]]:
    """The pairs whose correlation is past what independent draws give, the strongest first."""
    varying = np.flatnonzero(np.ptp(y, axis=0))
    if len(varying) < 2 or len(y) < 8:
        return []
    from scipy.stats import rankdata

    # Ranks make the test hold for any distribution.
    correlations = np.triu(
        np.corrcoef(rankdata((_uniforms(inputs, y) if inputs.copula else y)[:, varying], axis=0).T), 1
    )
    by_chance = -ndtri(_CHANCE / 100 / math.comb(len(varying), 2)) / np.sqrt(len(y))
    found = np.argwhere(np.abs(correlations) > np.clip(by_chance, _WEAK, 0.98))
    pairs = [(inputs.names[varying[i]], inputs.names[varying[j]], float(correlations[i, j])) for i, j in found]
    return sorted(pairs, key=lambda pair: -abs(pair[2]))


def _empty_region(inputs: Inputs, u: Array) -> str | None:
    """Two inputs whose combinations the rows leave out, as sweeps of one input at a time do."""
    pairs = list(itertools.combinations(range(min(len(inputs), _MAX_PAIRED)), 2))
    for side in (3, 4, 6):
        cell = np.minimum((u.T * side).astype(int), side - 1)
        for i, j in pairs:
            filled = np.bincount(cell[i] * side + cell[j], minlength=side**2).reshape(side, side) > 0
            # Empty strips are gaps in one input, which have been judged already.
            filled = filled[filled.any(axis=1)][:, filled.any(axis=0)]
            empty = int(filled.size - filled.sum())
            if empty and math.comb(filled.size, empty) * (1 - empty / side**2) ** len(u) < _CHANCE / len(pairs):
                both = f"{inputs.names[i]!r} and {inputs.names[j]!r}"
                return f"the rows leave out {empty / side**2:.0%} of the combinations of {both}"
    return None
