"""Well-known functions, from UQTestFuns, and four pairs of fidelities from the literature."""

import numpy as np
import uqtestfuns
from scipy import stats

from few_runs.problem import Problem

ELEVEN = (
    *("Borehole", "OTLCircuit", "Piston", "WingWeight", "Friedman6D", "Ishigami"),
    *("UndampedOscillator", "SolarCell", "Dette8D", "DampedOscillator", "Sulfur"),
)
#: Further functions that the estimator was tuned on.
OTHERS = (
    *("Flood", "RobotArm", "CantileverBeam2D", "DetteExp", "DetteCurved", "Franke1", "LimNonPoly", "McLainS3"),
    *("GenzCornerPeak", "GenzOscillatory", "GenzProductPeak", "Moon3D", "RSCircularPipeCrack", "RSSpeedReducerShaft"),
)


def _law(marginal: uqtestfuns.Marginal) -> object:
    first, second, *_ = marginal.parameters
    match marginal.distribution:
        case "uniform":
            return stats.uniform(first, second - first)
        case "normal":
            return stats.norm(first, second)
        case "lognormal":
            return stats.lognorm(second, scale=np.exp(first))
        case "gumbel":
            return stats.gumbel_r(first, second)
    # Any other law stands as a uniform one over its bulk.
    lower, upper = marginal.icdf(np.array([0.02, 0.98]))
    return stats.uniform(lower, upper - lower)


def function(name: str) -> Problem:
    kind = getattr(uqtestfuns, name)
    f = kind(4) if name.startswith("Genz") else kind()
    return Problem(name, tuple(map(_law, f.prob_input.marginals)), f)


def _coarse_borehole(y: np.ndarray) -> np.ndarray:
    """Xiong, Qian and Wu (2013)."""
    well, reach, upper_flow, upper_head, lower_flow, lower_head, length, conductivity = y.T
    logarithm = np.log(reach / well)
    resistance = 1.5 + 2 * length * upper_flow / (logarithm * well**2 * conductivity) + upper_flow / lower_flow
    return 5 * upper_flow * (upper_head - lower_head) / (logarithm * resistance)


def _park(x: np.ndarray) -> np.ndarray:
    a, b, c, d = x.T
    return (np.sqrt(a**2 + (b + c**2) * d) - a) / 2 + (a + 3 * d) * np.exp(1 + np.sin(c))


def _coarse_park(x: np.ndarray) -> np.ndarray:
    """Xiong, Qian and Wu (2013)."""
    return (1 + np.sin(x[:, 0]) / 10) * _park(x) - 2 * x[:, 0] + x[:, 1] ** 2 + x[:, 2] ** 2 + 0.5


def _currin(x: np.ndarray) -> np.ndarray:
    ratio = np.polyval([2300, 1900, 2092, 60], x[:, 0]) / np.polyval([100, 500, 4, 20], x[:, 0])
    return -np.expm1(-0.5 / np.maximum(x[:, 1], 1e-12)) * ratio


def _coarse_currin(x: np.ndarray) -> np.ndarray:
    """Xiong, Qian and Wu (2013): the mean of four neighbours."""
    return np.mean([_currin(x + np.array([a, b])) for a in (-0.05, 0.05) for b in (-0.05, 0.05)], axis=0)


def pairs() -> list[Problem]:
    borehole = function("Borehole")
    wing = function("WingWeight")
    unit = stats.uniform(0, 1)

    def coarse_wing(y: np.ndarray) -> np.ndarray:
        """After Eweis-Labolle, Oune and Bostanabad (2022): another power of the area, and of the paint's weight."""
        return (wing.f(y) - y[:, 0] * y[:, 9]) * y[:, 0] ** 0.042 + y[:, 9]

    return [
        Problem("Borehole pair", borehole.laws, borehole.f, _coarse_borehole),
        Problem("WingWeight pair", wing.laws, wing.f, coarse_wing),
        Problem("Park pair", (unit,) * 4, _park, _coarse_park),
        Problem("Currin pair", (unit,) * 2, _currin, _coarse_currin),
    ]
