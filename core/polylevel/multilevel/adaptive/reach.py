"""Go no further into the inputs' tails than the tolerance needs, since models often fail far out."""

import numpy as np

from polylevel import constants
from polylevel.engine.certificate import Certificate
from polylevel.models.runs import TAIL, Batch
from polylevel.multilevel.adaptive.level import AdaptiveLevel
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.reach import Reach
from polylevel.sampling.mixture import Mixture


def needed_reach(inputs: Inputs, certificate: Certificate | None) -> Reach:
    """The reach of the next batch, which clips its points to it and notes its `probability` as the role "reach"."""
    if certificate is None:
        return Reach.of(inputs, constants.PROBE_PROBABILITY)
    present = certificate.total.beyond[0].reach
    probability = min(certificate.negligible_probability, present.probability)
    return Reach(inputs, probability, np.minimum(Reach.of(inputs, probability).sides, present.sides))


def runs_further_out(levels: list[AdaptiveLevel], certificate: Certificate, rng: np.random.Generator) -> list[Batch]:
    """Where what lies beyond the reach stands in the way, the points out there that the level to blame lacks.

    A fit is free to do anything where it has no runs, so the reach widens in one step, and the new stretch is filled.
    """
    total = certificate.total
    is_in_the_way = (certificate.error > certificate.tolerance) & (
        total.tail_error > constants.TAIL_SHARE * certificate.tolerance
    )
    # While the fits are the larger part of the error, what they do far out says little.
    is_in_the_way &= total.reach_error > total.sampling_error
    if not is_in_the_way.any():
        return []
    allowed = np.where(is_in_the_way, np.minimum(certificate.tolerance, total.reach_error), np.inf)
    position = int(np.argmax([np.max(beyond.error / allowed) for beyond in total.beyond]))
    level = levels[position]
    beyond = total.beyond[position]
    wider = beyond.reach_for(allowed * min(np.max(beyond.error / allowed), 1) / 2)
    drawn = level.proposal(level.size).draw(rng, stratified=True)
    is_left_out = (beyond.reach.clip(drawn) != wider.clip(drawn)).any(axis=1)
    z = np.vstack([wider.edges_past(beyond.reach, drawn), wider.clip(drawn[is_left_out])])
    density = Mixture.of_the_edges(level.inputs, level.mixture.measure, len(z))
    return [
        Batch(level.levels, level.inputs.physical(z), {"use": TAIL, "chosen": len(z), "reselected": False}, density)
    ]
