"""The sum of the levels' means, in the form that the certificate judges."""

from collections.abc import Sequence

import numpy as np

from polylevel._types import Array
from polylevel.cubature.rule import Mean
from polylevel.cubature.widths import MISSED
from polylevel.engine.corrections import Correction
from polylevel.engine.estimate import Total
from polylevel.engine.probes import INTERIOR, Probes
from polylevel.models.model import Model


class MeanSum:
    stride = 1
    extrapolates = False

    def __init__(self, means: Sequence[Mean], probes: Probes, model: Model) -> None:
        self.means = means
        self.levels: Sequence[int] = range(len(means))
        self.points = {level: mean.n for level, mean in enumerate(means)}
        self.declared_ratio = 2**-model.rates.beta_w if model.rates else 0.0
        self._widths = [self._width(level, probes, model.is_hierarchy) for level in self.levels]
        self.corrections: Sequence[Correction] = self._corrections() if model.is_hierarchy else ()

    @property
    def scale(self) -> Array:
        return self.means[0].norm

    def total(self, richardson: Array, bias: Array) -> Total:
        sampling_error = np.hypot.reduce(self._widths)
        size = np.abs(np.sum([mean.estimate for mean in self.means], axis=0))
        return Total(self._widths, sampling_error, sampling_error + bias, size, self.scale)

    def _width(self, level: int, probes: Probes, is_hierarchy: bool) -> Array:
        """Values that are equal, or vary at a few points only, may hide a region as large as what else is known."""
        mean = self.means[level]
        size = np.zeros_like(mean.spread)
        for known in self.means[level::-1]:
            size = np.where(size > 0, size, known.spread * ~known.is_constant)
        # With nothing to go by, the scale is that of the values, or of an indicator.
        size = np.where(size > 0, size, np.where(self.scale > 0, self.scale, 1) * (level == 0))
        # A mesh's error may well be the same everywhere, unless it is zero.
        is_offset = mean.is_constant & (np.abs(mean.estimate) > mean.spread) & is_hierarchy & (level > 0)
        hidden = size * ((mean.is_constant & ~is_offset) | mean.rests_on_few)
        for probe in probes.on((level - 1, level)) if level else ():
            beyond = np.abs(probe.values[level] - probe.values[level - 1] - mean.estimate).max(axis=0)
            # What a random point finds is no rare event: the design has aliased with the mesh.
            weight = mean.n / MISSED if probe.kind == INTERIOR else 1
            hidden = np.maximum(hidden, np.where(beyond > 2 * mean.spread, weight * beyond, 0))
        return np.maximum(mean.half_width, hidden * MISSED / mean.n)

    def _corrections(self) -> list[Correction]:
        """The means tell the bias of the mean where their signs are known. The L2 norms bound it in any case."""
        means = self.means[1:]
        widths = self._widths[1:]
        is_known = np.all(
            [np.abs(mean.estimate) > width for mean, width in zip(means[-3:], widths[-3:], strict=True)], axis=0
        )
        corrections: list[Correction] = []
        for number, (mean, width) in enumerate(zip(means, widths, strict=True)):
            size = np.where(is_known, np.abs(mean.estimate), mean.norm)
            cosine = np.where(is_known, np.sign(mean.estimate) * np.sign(means[number - 1].estimate), 1)
            slowest: Array | float = 0.0
            if number and number == len(means) - 1:
                # A ratio is only as sure as its two means, whose standard errors are under a third of their widths.
                below = corrections[-1].size - widths[-2] / 3
                slowest = np.divide(size + width / 3, below, out=np.zeros_like(size), where=is_known)
            corrections.append(Correction(size, size + np.minimum(width, size), cosine, slowest))
        return corrections
