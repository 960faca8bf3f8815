"""How much more work one level alone would have needed."""

import numpy as np

from polylevel.multilevel.adaptive.ladder import Ladder
from polylevel.multilevel.adaptive.limit import Limit
from polylevel.multilevel.assessment import Assessment


def estimated_saving(ladder: Ladder, limit: Limit, state: Assessment) -> float | None:
    """A prediction, not a measurement. It supposes that a fine level needs as many points as the coarsest did to
    reach the same error, on the first mesh whose bias without extrapolation is within that error."""
    runner, base, top = ladder.runner, ladder.rungs[0], ladder.rungs[-1]
    allowed = np.maximum(state.goal, state.error) / np.sqrt(2)
    if len(ladder.rungs) == 1 or not np.isfinite([allowed, limit.plain_bias]).all():
        return None
    multiplier = np.abs(ladder.multipliers(limit)[0])
    points = min(
        (fit.points for fit in base.history if (fit.estimate * multiplier <= allowed).all()), default=base.size
    )
    cost = runner.cost(top.level)
    if ladder.model.is_hierarchy:
        with np.errstate(divide="ignore"):
            further = np.log(limit.plain_bias / allowed) / -np.log(np.clip(limit.ratio, 1e-3, 0.98))
        cost *= (cost / runner.cost(top.level - 1)) ** np.clip(np.ceil(further.max()), -top.level, 40)
    return float(max(points, top.size) * cost / (runner.work + runner.reused_work))
