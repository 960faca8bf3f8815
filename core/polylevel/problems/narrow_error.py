"""A hierarchy in closed form that lies in the complexity theorem's improved regime."""

from functools import partial

import numpy as np

from polylevel._types import Array
from polylevel.models.model import Model
from polylevel.models.rates import Rates
from polylevel.models.reference import Reference
from polylevel.polynomials.inputs import Inputs


def narrow_error() -> Model:
    """A hierarchy in closed form that lies in the complexity theorem's improved regime.

    f_ℓ(y) = |y|^(3/2) (1 + 2^−ℓ exp(−2^(ℓ+2) y²)), with y uniform on [−1, 1].

    The kink gives α = 2. Each level's error is half as high as the last, and narrower too: it falls as 2^−ℓ in the norm
    that measures smoothness, but as 4^−ℓ in L2. So β_s = 1 and β_w = 2.

    Returns
    -------
    Model
        With levels 0 to 16 at a nominal cost of 4^ℓ, declared rates, and a reference.
    """
    inputs = Inputs.uniform(1)
    rates = Rates(alpha=2, beta_s=1, beta_w=2, gamma=2, sigma=1)
    reference = partial(Reference, _limit, inputs, 1e-15)
    return Model.hierarchy(_on_level, inputs, partial(pow, 4), 16, cheap=True, rates=rates, reference=reference)


def _limit(y: Array) -> Array:
    return np.abs(y[:, 0]) ** 1.5


def _on_level(y: Array, level: int) -> Array:
    return _limit(y) * (1 + np.exp(-(2 ** (level + 2)) * y[:, 0] ** 2) / 2**level)
