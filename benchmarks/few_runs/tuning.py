"""Engineering models that the estimator was tuned on."""

import numpy as np
from scipy import stats

from few_runs.problem import Problem


def _between(*ranges: tuple[float, float]) -> tuple:
    return tuple(stats.uniform(lower, upper - lower) for lower, upper in ranges)


def _exchanger(y: np.ndarray) -> np.ndarray:
    """The hot outlet of a counterflow exchanger."""
    hot, cold, hot_flow, cold_flow, area, film, fouling = y.T
    units = area / (1 / film + fouling) / hot_flow
    decay = np.exp(-units * (1 - hot_flow / cold_flow))
    return hot - (hot - cold) * (1 - decay) / (1 - decay * hot_flow / cold_flow)


def _mount(y: np.ndarray) -> np.ndarray:
    """The force that an isolator transmits."""
    mass, stiffness, damping, frequency, force = y.T
    ratio = frequency / np.sqrt(stiffness / mass)
    return force * np.hypot(1, 2 * damping * ratio) / np.hypot(1 - ratio**2, 2 * damping * ratio)


def _column(y: np.ndarray) -> np.ndarray:
    """The margin against yield, by the secant formula."""
    load, modulus, length, width, depth, offset, strength = y.T
    angle = length / 2 * np.sqrt(12 * load / (modulus * width * depth**3))
    return strength - load / (width * depth) * (1 + 6 * offset / depth / np.cos(angle))


def _epidemic(y: np.ndarray) -> np.ndarray:
    """The infected after 40 days."""
    contact, recovery, incubation, infected, susceptible = y.T
    exposed = infected
    for _ in range(80):
        caught = contact * susceptible * infected / 2
        falling_ill = exposed / incubation / 2
        susceptible = susceptible - caught
        exposed = exposed + caught - falling_ill
        infected = infected + falling_ill - recovery * infected / 2
    return infected


def _throw(y: np.ndarray) -> np.ndarray:
    """The height of a ball after two seconds, with drag and wind."""
    speed, angle, mass, diameter, drag, wind, density, height = y.T
    along = speed * np.cos(angle)
    up = speed * np.sin(angle)
    for _ in range(40):
        braking = 0.4 * density * drag * diameter**2 / mass * np.hypot(along - wind, up)
        along = along - 0.05 * braking * (along - wind)
        up = up - 0.05 * (9.81 + braking * up)
        height = height + 0.05 * up
    return height


def _amplifier(y: np.ndarray) -> np.ndarray:
    """An output that clips softly."""
    signal, offset, feedback, resistance, gain, supply = y.T
    return supply * np.tanh((signal + offset) * gain / (1 + gain * resistance / feedback) / supply)


def models() -> list[Problem]:
    exchanger = _between((80, 95), (10, 25), (1e3, 2e3), (2.1e3, 4e3), (3, 5), (400, 1200))
    column = (
        stats.lognorm(0.12, scale=6e4),
        stats.norm(2.1e5, 8e3),
        *_between((1800, 2400), (45, 55), (45, 55), (2, 12)),
    )
    throw = _between((20, 45), (0.3, 1.2), (0.05, 0.15), (0.06, 0.08), (0.3, 0.6))
    return [
        Problem("exchanger", (*exchanger, stats.lognorm(0.5, scale=3e-4)), _exchanger),
        Problem("mount", (*_between((80, 120), (3e4, 5e4), (0.1, 0.3), (20, 40)), stats.norm(100, 8)), _mount),
        Problem("column", (*column, stats.lognorm(0.07, scale=300)), _column),
        Problem("epidemic", _between((0.3, 0.6), (0.1, 0.2), (3, 6), (1e-3, 1e-2), (0.7, 0.95)), _epidemic),
        Problem("throw", (*throw, stats.norm(0, 4), *_between((1.1, 1.3), (0, 2))), _throw),
        Problem(
            "amplifier",
            (*_between((0.1, 1)), stats.norm(0, 0.05), *_between((8, 14), (0.8, 1.2), (30, 200), (4, 6))),
            _amplifier,
        ),
    ]
