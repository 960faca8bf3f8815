"""Classic test functions with closed forms. Each costs one unit a run on its finest level."""

from functools import partial

import numpy as np

from polylevel._types import Array
from polylevel.models.model import Model
from polylevel.models.reference import Reference
from polylevel.polynomials.inputs import Inputs, as_inputs
from polylevel.polynomials.marginal import uniform

_BOREHOLE_RANGES = {
    "rw": (0.05, 0.15),
    "r": (100, 50_000),
    "Tu": (63_070, 115_600),
    "Hu": (990, 1110),
    "Tl": (63.1, 116),
    "Hl": (700, 820),
    "L": (1120, 1680),
    "Kw": (9855, 12_045),
}


def ishigami(a: float = 7.0, b: float = 0.1) -> Model:
    """sin y1 + a sin² y2 + b y3⁴ sin y1, with y uniform on [−π, π]³ (Ishigami and Homma, 1991).

    y3 acts only through y1.

    Parameters
    ----------
    a, b : float
        The formula's constants.

    Returns
    -------
    Model
        With one level, a cost of 1 a run, and a reference.

    Examples
    --------
    >>> import polylevel as pl
    >>> model = pl.problems.ishigami()
    >>> space = pl.Space(model.inputs, pl.total_degree(3, 12))
    >>> y, w = pl.sample(space, 4 * len(space), rng=0)
    >>> pl.fit(space, y, model(y), w).sobol_first.round(2).tolist()
    [0.31, 0.44, 0.0]
    """
    inputs = Inputs.uniform(3, -np.pi, np.pi)
    function = partial(_ishigami, a=a, b=b)
    return Model(function, inputs, cost=1, cheap=True, reference=partial(Reference, function, inputs, 1e-14))


def borehole(two_fidelities: bool = False) -> Model:
    """Water flow through a borehole in m³ a year, with eight uniform inputs (Morris, Mitchell and Ylvisaker, 1993).

    f = 2π Tu (Hu − Hl)/(log(r/rw) (1 + Tu/Tl) + 2 L Tu/(rw² Kw)).

    Parameters
    ----------
    two_fidelities : bool
        Whether to add the cruder formula of Xiong, Qian and Wu (2013) as level 0, at a nominal tenth of the cost.
        It has 5 in place of 2π, and 1.5 in place of 1.

    Returns
    -------
    Model
        With a cost of 1 a run on its finest level, and a reference.
    """
    inputs = as_inputs({name: uniform(*ends) for name, ends in _BOREHOLE_RANGES.items()})
    exact = partial(_borehole, factor=2 * np.pi, loss=1.0)
    crude = partial(_borehole, factor=5.0, loss=1.5)
    functions, costs = ([crude, exact], [0.1, 1]) if two_fidelities else ([exact], [1.0])
    return Model(functions, inputs, costs, cheap=True, reference=partial(Reference, exact, inputs, 1e-13))


def _ishigami(y: Array, a: float, b: float) -> Array:
    return np.sin(y[:, 0]) * (1 + b * y[:, 2] ** 4) + a * np.sin(y[:, 1]) ** 2


def _borehole(y: Array, factor: float, loss: float) -> Array:
    rw, r, Tu, Hu, Tl, Hl, L, Kw = y.T
    logarithm = np.log(r / rw)
    return factor * Tu * (Hu - Hl) / (logarithm * (loss + Tu / Tl) + 2 * L * Tu / (rw**2 * Kw))
