"""What a pilot expects of every level and degree, as one table from which any plan's error follows.

Write f = Σ_ℓ g_ℓ with g_0 = f_0 and g_ℓ = f_ℓ − f_{ℓ−1}, and split each g_ℓ into shells of one total degree. A plan
leaves out the shells above each row's degree, and all shells of the levels past its last.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polylevel._types import Array
from polylevel.models.rates import Rates
from polylevel.multilevel.planning.decay import Decay


@dataclass(frozen=True, eq=False)
class Outlook:
    #: (levels, shells): the norm of each g_ℓ in degree 0, 1, ...; the last column holds all higher degrees.
    shells: Array
    #: The cosines between the g_ℓ, and the signs of their means.
    cosines: Array
    signs: Array

    @classmethod
    def of(
        cls, decay: Decay, differences: Sequence[Array], cosines: Array, signs: Array, rates: Rates, L: int, degree: int
    ) -> "Outlook":
        """Levels 0 to L. `decay` is that of g_0, and `differences` are the best errors of the other measured levels."""
        reach = max(degree, decay.degree)
        errors = [decay.extended(reach, rates.alpha)]
        below = decay
        for own in map(Decay.of, differences):
            if below.is_exact:
                errors.append(own.extended(reach, own.rate))
                below = own
            else:
                # Past its own measurements, a level falls as the better known one below it does.
                further = errors[-1][own.degree + 1 :]
                errors.append(np.concatenate([own.errors[:-1], further * (own.errors[-1] / further[0])]))
        while len(errors) <= L:
            # The norm falls at the weak rate, and what polynomials leave of it at the strong one.
            errors.append(np.minimum(errors[-1] * 2**-rates.beta_s, errors[-1][0] * 2**-rates.beta_w))
        squares = np.square(errors)
        measured = np.minimum(np.arange(len(errors)), len(differences))
        shells = np.sqrt(-np.diff(squares, append=0).clip(max=0))
        return cls(shells, cosines[np.ix_(measured, measured)], signs[measured])

    def squares(self, included: np.ndarray) -> Array:
        """The squared norm in each shell of the sum of g_ℓ, where `included` marks levels, or levels and shells."""
        parts = self.shells * included.reshape(len(included), -1)
        squares = np.einsum("ls,ls->s", parts, self.cosines @ parts).clip(0)
        squares[0] = (self.signs @ parts[:, 0]) ** 2
        return squares

    def between(self, coarse: int, fine: int) -> np.ndarray:
        """Marks the g_ℓ that add up to f_fine − f_coarse, where level −1 is zero."""
        levels = np.arange(len(self.shells))
        return (coarse < levels) & (levels <= fine)

    def best_errors(self, coarse: int, fine: int) -> Array:
        """The distance of f_fine − f_coarse from the polynomials of degree 0, 1, ..."""
        return np.sqrt(np.cumsum(self.squares(self.between(coarse, fine))[:0:-1])[::-1])

    def bias(self, level: int) -> float:
        return float(np.sqrt(self.squares(self.between(level, len(self.shells))).sum()))

    def truncation(self, levels: Sequence[int], degrees: Sequence[int]) -> float:
        """The error of a plan whose fits were the best polynomials."""
        kept = np.array([*degrees, -1])[np.searchsorted(levels, np.arange(len(self.shells)))]
        return float(np.sqrt(self.squares(np.arange(self.shells.shape[1]) > kept[:, None]).sum()))
