"""Engineering models that are held out from tuning. They are frozen: never adjust one to how a method behaves."""

import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from catalogue import Case
from held_out import fidelities, rough_hierarchies, single, smooth_hierarchies
from held_out.parts import Draw, Threshold


def _instances(seed: int) -> Iterator[tuple[Case, Draw]]:
    for build in (*single.MODELS, *fidelities.MODELS, *smooth_hierarchies.MODELS, *rough_hierarchies.MODELS):
        draw = Draw(np.random.default_rng([seed, zlib.crc32(build.__name__.encode())]))
        yield replace(build(draw), name=build.__name__.replace("_", " ")), draw


def cases(seed: int) -> dict[str, Case]:
    """The 36 models, with the thresholds of those that are not smooth drawn from `seed`."""
    return {case.name: case for case, _ in _instances(seed)}


def thresholds(seed: int) -> dict[str, list[Threshold]]:
    """Where each of `cases(seed)` changes regime."""
    return {case.name: draw.thresholds for case, draw in _instances(seed)}
