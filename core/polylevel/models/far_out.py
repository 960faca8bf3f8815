"""Explain a failure at a point that an unbounded input all but never takes."""

import numpy as np

from polylevel import constants
from polylevel._types import Array
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.marginal import Marginal

#: Corners are far out too, so this leaves them room.
_FAR = 2 * constants.PROBE_PROBABILITY
_MOST_NAMED = 3


def far_out_hint(inputs: Inputs, point: Array) -> str:
    """Sentences on the inputs that lie far out in a tail at this point, or none."""
    tails = []
    for name, law, x in zip(inputs.names, inputs.marginals, point.tolist(), strict=True):
        below = float(law.probability(np.array(x))) if len(law.tail_points) and not law.is_discrete else 0.5
        if below < _FAR and law.lower > law.support[0]:
            tails.append((below, name, x, "below", law))
        elif 1 - below < _FAR and law.upper < law.support[1]:
            tails.append((1 - below, name, x, "above", law))
    if not tails:
        return ""
    tails.sort(key=lambda tail: tail[0])
    places = "; ".join(
        f"{name} lies {side} {x:.4g} with probability {p:.1g}" for p, name, x, side, _ in tails[:_MOST_NAMED]
    )
    probability, name, _, side, law = tails[0]
    return (
        f" That is far out in a tail: {places}. If the model is not meant for such values, truncate the distribution "
        f"where it still holds, as in {name!r}: {_truncation(law, side, probability)}."
    )


def _truncation(law: Marginal, side: str, probability: float) -> str:
    """The call that cuts this tail off, a good way further in."""
    beyond = min(np.sqrt(probability), 10 * _FAR)
    limit = float(law.quantile(np.array(beyond if side == "below" else 1 - beyond), tabulated=False))
    bound = f"{'lb' if side == 'below' else 'ub'}={limit:.4g}"
    return f"stats.truncate({law.exact.spelling if law.exact else 'X'}, {bound})"
