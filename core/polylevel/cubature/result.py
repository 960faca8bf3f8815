"""What a cubature returns, at its end and after each doubling."""

from dataclasses import dataclass

import numpy as np

from polylevel._text import printable, show_numbers
from polylevel._types import PerOutput
from polylevel.cubature.posterior import GaussianCheck
from polylevel.engine.result import Report


@dataclass(frozen=True, eq=False)
class CubatureLevel:
    """The mean of one level's difference from the level below."""

    level: int
    label: str
    n: int
    estimate: PerOutput
    half_width: PerOutput
    work: float
    blind_spot: float
    #: For each output, the kernel's order and shape γ, and the check of the assumption behind the interval.
    kernels: tuple[tuple[int, float], ...]
    checks: tuple[GaussianCheck, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cubature(Report):
    """A mean with its 99% interval. Both have an entry for each output, where there are several.

    Attributes
    ----------
    estimate : float or array
    half_width : float or array
        It includes `bias`, and is infinite where the values support no interval.
    bias : float or array
        The estimated distance from the finest level's mean to the limit.
    tolerance : float or array
        max(tol, rtol·|estimate|), or NaN if none was given.
    design : str
    levels : tuple
        Each level's `n`, `estimate`, `half_width`, `work` and `blind_spot`.
    status, reason, outputs, history, blind_spot, work, reused_work, seconds
        As in `Result`.
    """

    estimate: PerOutput
    half_width: PerOutput
    bias: PerOutput
    design: str
    levels: tuple[CubatureLevel, ...] = ()

    @property
    def n(self) -> int:
        """The number of points, over all levels."""
        return sum(level.n for level in self.levels)

    @property
    def error(self) -> PerOutput:
        """The half-width, under the name that `Result` uses."""
        return self.half_width

    @property
    def interval(self) -> tuple[PerOutput, PerOutput]:
        """Its lower and upper end."""
        return self.estimate - self.half_width, self.estimate + self.half_width

    @property
    def check(self) -> GaussianCheck | None:
        """Of all levels and outputs, the check that finds the values roughest. Independent points have none."""
        checks = (check for level in self.levels for check in level.checks)
        return max(checks, key=lambda check: (not check.plausible, check.roughness), default=None)

    def __repr__(self) -> str:
        lines = [
            self.message,
            *[f"Outputs:   {', '.join(self.outputs)}"] * bool(self.outputs),
            f"Estimate:  {show_numbers(self.estimate, 10)} ± {show_numbers(self.half_width, 2)} (99%)",
            f"Points:    {self.n:,} ({self.design}), work {self.work:.4g}, {self.seconds:.2f} s",
        ]
        if self.levels:
            lines.append(f"Unseen:    {self._blind_spots(self.levels[-1].blind_spot)}")
        if self.reused_work:
            lines.append(f"Reused:    work {self.reused_work:.4g}, from the store")
        if check := self.check:
            verdict = "plausible" if check.plausible else "not supported, so the interval rests on its calibration"
            lines.append(f"Gaussian:  {verdict} (kurtosis {check.kurtosis:.2g}, roughness {check.roughness:.2g})")
        if len(self.levels) > 1:
            lines.append(f"Bias:      {show_numbers(self.bias, 2)}, which the interval includes")
            lines += [
                f"Level {part.level}:".ljust(11)
                + f"{show_numbers(part.estimate, 4)} ± {np.max(part.half_width):.1e}, {part.n:,} points, "
                + f"{part.work / (self.work + self.reused_work):.0%} of the work"
                for part in self.levels
            ]
        return printable("\n".join(lines))
