"""How far out runs go in the inputs whose tails are cut off, and what a surrogate can miss between there and the cut.

The cut is where the polynomials' law ends. A loose tolerance needs no runs that far out, where models often fail.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.expansion import Expansion
from polylevel.polynomials.families import TAIL_PROBABILITY
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.marginal import Marginal
from polylevel.polynomials.tails import energy, overlap_by_degree

#: The lower and the upper end in the standard variable.
_ENDS = (-1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Reach:
    inputs: Inputs
    #: The probability that is left without runs on each cut side, unless that side needs runs further out.
    probability: float
    #: (2, N): that probability below and above each input, which is 0 where runs may go to the end.
    sides: Array

    @classmethod
    def of(cls, inputs: Inputs, probability: float) -> "Reach":
        """Heavy tails get less than that probability, so that none holds a greater share of its input's variance."""
        sides = np.zeros((2, len(inputs)))
        for side, column in np.argwhere(cut_sides(inputs)).tolist() if probability else ():
            shares = _variance_shares(inputs.marginals[column], side)
            sides[side, column] = min(probability, np.interp(probability, *shares))
        return cls(inputs, probability, _or_to_the_cut(sides))

    @classmethod
    def of_points(cls, inputs: Inputs, z: Array, probability: float = 0.0) -> "Reach":
        """As far out as these points go, and no further."""
        return cls(inputs, probability, 0.5 * cut_sides(inputs)).covering(z)

    def covering(self, z: Array) -> "Reach":
        """Widened on each side to the furthest of these points."""
        sides = self.sides.copy()
        for side, column in np.argwhere(sides):
            law = self.inputs.marginals[column]
            below = law.standard_probability(z[:, column])
            sides[side, column] = min(sides[side, column], np.min(1 - below if side else below))
        return replace(self, sides=_or_to_the_cut(sides))

    def clip(self, z: Array) -> Array:
        """These points, with what lies beyond the reach folded into a strip within it that has the same probability.

        On the edge itself, points of one input would coincide, and each would vouch for the fit at the other.
        """
        z = z.copy()
        for side, column in np.argwhere(self.sides):
            end = _ENDS[side]
            edge, inner = _strip(self.inputs.marginals[column], side, self.sides[side, column])
            # The edge of a discrete input can be its last value.
            depth = (z[:, column] - edge) / (end - edge or np.inf)
            z[:, column] = np.where(depth > 0, edge + depth * (inner - edge), z[:, column])
        return z

    def edges_past(self, other: "Reach", z: Array) -> Array:
        """For each side on which this reach is the wider one, one of these points, moved to the edge there."""
        further = np.argwhere(self.sides < other.sides)
        points = other.clip(np.resize(z, (len(further), z.shape[1])))
        for point, (side, column) in zip(points, further, strict=True):
            point[column] = _strip(self.inputs.marginals[column], side, self.sides[side, column])[0]
        return points


@dataclass(frozen=True, eq=False)
class Beyond:
    """What a polynomial with (K, Q) coefficients, whose L2 error within the reach is `within`, can miss beyond it."""

    reach: Reach
    polynomial: Expansion
    within: Array

    @cached_property
    def error(self) -> Array:
        errors = (self._error(side, column, self.reach.sides[side, column]) for side, column in self._sides)
        return np.hypot.reduce([np.zeros_like(self.within), *errors])

    def reach_for(self, allowed: Array) -> Reach:
        """The reach beyond which this polynomial would miss no more than that."""
        sides = self.reach.sides.copy()

        def square(side: tuple[int, int]) -> float:
            return float(np.max(self._error(*side, sides[side]) / allowed)) ** 2 if sides[side] else 0.0

        squares = {side: square(side) for side in self._sides}
        while sum(squares.values()) > 1:
            worst = max(squares, key=squares.__getitem__)
            sides[worst] = _or_to_the_cut(sides[worst] / 2)
            squares[worst] = square(worst)
        return replace(self.reach, sides=sides)

    @cached_property
    def _sides(self) -> list[tuple[int, int]]:
        is_open = (self.reach.sides > 0) & self.polynomial.space.indices.any(axis=0)
        return [(side, column) for side, column in np.argwhere(is_open).tolist()]

    def _error(self, side: int, column: int, probability: float) -> Array:
        """The polynomial's change out there, but no more than the error within can grow to: an exact fit has none."""
        law = self.reach.inputs.marginals[column]
        overlap = overlap_by_degree(self.polynomial.space, self.polynomial.coefficients, column)
        edge, _ = _strip(law, side, probability)
        change = np.sqrt(energy(law, overlap, *_rule(law, side, probability), less=edge))
        # The error within is taken to be that of the next two degrees.
        degree = min(overlap.shape[1] + 1, law.max_degree)
        return np.minimum(change, _amplification(law, side, probability, degree) * self.within)


@lru_cache(maxsize=8)
def cut_sides(inputs: Inputs) -> np.ndarray:
    """(2, N): whether each input's law is cut off below, and above."""
    return np.array([[(law.tail_points * end > 0).any() for law in inputs.marginals] for end in _ENDS])


def _or_to_the_cut(probabilities: Array) -> Array:
    return probabilities * (probabilities > TAIL_PROBABILITY)


def _strip(law: Marginal, side: int, probability: float) -> Array:
    """The edge of the reach, and the point within it that has twice its probability beyond."""
    beyond = probability * np.array([1, 2])
    return law.standard_quantile(1 - beyond if side else beyond)


@lru_cache(maxsize=256)
def _variance_shares(law: Marginal, side: int) -> tuple[Array, Array]:
    """From the cut inwards: E[(x − edge)²; x beyond the edge]/Var(x), and the probability beyond that edge."""
    inwards = slice(None, None, -1 if side else 1)
    masses = law.masses[inwards]
    x = law.physical((law.edges[1:] + law.edges[:-1]) / 2)[inwards]
    x = x - masses @ x
    probabilities, first, second = (np.cumsum(masses * x**power) for power in range(3))
    shares = (second - 2 * x * first + x**2 * probabilities) / second[-1]
    return np.maximum.accumulate(shares), probabilities


@lru_cache(maxsize=256)
def _rule(law: Marginal, side: int, probability: float) -> tuple[Array, Array]:
    """The points and masses of a quadrature rule from the edge of the reach to the cut."""
    edge, _ = _strip(law, side, probability)
    z = (law.edges[1:] + law.edges[:-1]) / 2
    is_beyond = (z - edge) * _ENDS[side] > 0
    return z[is_beyond], law.masses[is_beyond]


@lru_cache(maxsize=256)
def _amplification(law: Marginal, side: int, probability: float, degree: int) -> float:
    """The largest ratio of a polynomial's norm beyond the reach to that within it."""
    z, masses = _rule(law, side, probability)
    basis = np.array(list(law.polynomials(z, degree)))
    share = max(np.linalg.eigvalsh((basis * masses) @ basis.T)[-1], 0)
    # The rule is too coarse to tell how near to 1 a share is, and an exact fit must still add nothing.
    return float(np.sqrt(share / max(1 - share, 1e-12)))
