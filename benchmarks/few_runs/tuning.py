"""Engineering models that the estimator was tuned on."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats
from scipy.special import exprel

from few_runs.problem import Function, Problem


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


def _epidemic(y: np.ndarray, step: float = 0.5) -> np.ndarray:
    """The infected after 40 days."""
    contact, recovery, incubation, infected, susceptible = y.T
    exposed = infected
    for _ in range(round(40 / step)):
        caught = contact * susceptible * infected * step
        falling_ill = exposed / incubation * step
        susceptible = susceptible - caught
        exposed = exposed + caught - falling_ill
        infected = infected + falling_ill - recovery * infected * step
    return infected


def _throw(y: np.ndarray, step: float = 0.05) -> np.ndarray:
    """The height of a ball after two seconds, with drag and wind."""
    speed, angle, mass, diameter, drag, wind, density, height = y.T
    along = speed * np.cos(angle)
    up = speed * np.sin(angle)
    for _ in range(round(2 / step)):
        braking = 0.4 * density * drag * diameter**2 / mass * np.hypot(along - wind, up)
        along = along - step * braking * (along - wind)
        up = up - step * (9.81 + braking * up)
        height = height + step * up
    return height


def _amplifier(y: np.ndarray) -> np.ndarray:
    """An output that clips softly."""
    signal, offset, feedback, resistance, gain, supply = y.T
    return supply * np.tanh((signal + offset) * gain / (1 + gain * resistance / feedback) / supply)


def _fin(y: np.ndarray) -> np.ndarray:
    """The heat through a plate with fins."""
    film, conductivity, length, thickness, base, air, contact = y.T
    m = np.sqrt(2 * film / (conductivity * thickness))
    return (base - air) / (contact + 1 / (conductivity * thickness * m * np.tanh(m * length)))


def _reactor(y: np.ndarray) -> np.ndarray:
    """The yield of the intermediate of two reactions in a row."""
    temperature, first_energy, second_energy, time, feed, catalyst = y.T
    first = catalyst * np.exp(first_energy * (1 / 350 - 1 / temperature))
    second = 0.31 * np.exp(second_energy * (1 / 350 - 1 / temperature))
    return feed * first * time * np.exp(-first * time) * exprel((first - second) * time)


def _footing(y: np.ndarray) -> np.ndarray:
    """The bearing capacity of a strip, less its load."""
    friction, cohesion, weight, width, depth, load = y.T
    surcharge = np.exp(np.pi * np.tan(friction)) * np.tan(np.pi / 4 + friction / 2) ** 2
    own = weight * width * (surcharge + 1) * np.tan(friction)
    return width * (cohesion * (surcharge - 1) / np.tan(friction) + weight * depth * surcharge + own) - load


def _filter(y: np.ndarray) -> np.ndarray:
    """The gain of a Sallen-Key low-pass filter, in decibels."""
    first, second, feedback, shunt, frequency = y.T
    s = 1j * frequency
    return -20 * np.log10(np.abs(1 + s * shunt * (first + second) + s**2 * first * second * feedback * shunt))


def _pump(y: np.ndarray) -> np.ndarray:
    """The flow at which a pump meets its pipe."""
    head, droop, lift, diameter, length, roughness, viscosity, fittings = y.T
    flow = np.full(len(y), 0.02)
    for _ in range(20):
        reynolds = 4 * flow / (np.pi * diameter * viscosity)
        friction = 0.25 / np.log10(roughness / (3.7 * diameter) + 5.74 / reynolds**0.9) ** 2
        flow = np.sqrt((head - lift) / (droop + 0.0826 * (friction * length / diameter + fittings) / diameter**4))
    return flow


def _shaft(y: np.ndarray) -> np.ndarray:
    """The equivalent stress in a tube."""
    side, other, angle, pull, torque, diameter, wall, length = y.T
    area = np.pi * wall * (diameter - wall)
    modulus = np.pi * (diameter**4 - (diameter - 2 * wall) ** 4) / (32 * diameter)
    bending = length * np.hypot(side + other * np.cos(angle), other * np.sin(angle))
    return np.hypot(pull / area + bending / modulus, np.sqrt(3) * torque / (2 * modulus))


def _linkage(y: np.ndarray) -> np.ndarray:
    """The angle of a four-bar linkage's rocker."""
    crank, coupler, rocker, ground, angle = y.T
    diagonal = ground - crank * np.exp(1j * angle)
    reach = np.abs(diagonal)
    return np.angle(diagonal) - np.arccos((rocker**2 + reach**2 - coupler**2) / (2 * rocker * reach))


def _plume(y: np.ndarray) -> np.ndarray:
    """The concentration on the ground downwind of a stack."""
    rate, wind, height, rise, distance, offset, spread = y.T
    across = spread * distance**0.9
    upwards = 0.7 * spread * distance**0.85
    return (
        rate
        / (wind * across * upwards)
        * np.exp(-(((height + rise / wind) / upwards) ** 2 + (offset / across) ** 2) / 2)
    )


def models() -> list[Problem]:
    exchanger = _between((80, 95), (10, 25), (1e3, 2e3), (2.1e3, 4e3), (3, 5), (400, 1200))
    column = (
        stats.lognorm(0.12, scale=6e4),
        stats.norm(2.1e5, 8e3),
        *_between((1800, 2400), (45, 55), (45, 55), (2, 12)),
    )
    throw = _between((20, 45), (0.3, 1.2), (0.05, 0.15), (0.06, 0.08), (0.3, 0.6))
    soil = stats.norm(0.52, 0.04), stats.lognorm(0.3, scale=10)
    pipe = _between((35, 45), (8e3, 1.5e4), (10, 25), (0.08, 0.14), (100, 400))
    loads = stats.norm(2e3, 300), stats.norm(1.5e3, 300), *_between((0, 2.5))
    tube = _between((38, 46), (4, 6), (80, 120))
    stack = _between((2, 8), (30, 60), (40, 120), (500, 1200))
    return [
        Problem(
            "fin", _between((20, 120), (50, 220), (0.02, 0.08), (1e-3, 3e-3), (60, 100), (10, 35), (0.01, 0.1)), _fin
        ),
        Problem(
            "reactor", (stats.norm(350, 8), *_between((5e3, 7e3), (7e3, 1e4), (1, 4), (0.8, 1.2), (0.6, 1.4))), _reactor
        ),
        Problem("footing", (*soil, *_between((17, 21), (1.5, 2.5), (0.5, 1.5)), stats.gumbel_r(900, 150)), _footing),
        Problem("filter", _between((0.8, 1.2), (0.8, 1.2), (2, 3), (0.3, 0.5), (0.6, 1.3)), _filter),
        Problem("pump", (*pipe, stats.lognorm(0.6, scale=1e-4), *_between((5e-7, 1.5e-6), (2, 12))), _pump),
        Problem("shaft", (*loads, stats.norm(12e3, 2e3), stats.norm(1.5e5, 3e4), *tube), _shaft),
        Problem("linkage", (*_between((0.9, 1.1), (2.7, 3.3), (2.2, 2.8), (2.8, 3.2), (0.3, 2.8)),), _linkage),
        Problem("plume", (stats.lognorm(0.3), *stack, stats.norm(0, 40), *_between((0.15, 0.3))), _plume),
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


def _fixing(problem: Problem, values: dict[int, float]) -> Function:
    """The model with some physics left out, by holding these inputs."""

    def coarse(y: np.ndarray) -> np.ndarray:
        y = y.copy()
        y[:, list(values)] = list(values.values())
        return problem.f(y)

    return coarse


def pairs() -> list[Problem]:
    named = {problem.name: problem for problem in models()}
    coarse = {
        "epidemic": partial(_epidemic, step=2.5),
        "throw": partial(_throw, step=0.4),
        "fin": _fixing(named["fin"], {6: 0}),
        "mount": _fixing(named["mount"], {2: 0.25}),
        "column": _fixing(named["column"], {1: 1e9}),
        "pump": _fixing(named["pump"], {5: 0, 7: 0}),
        "shaft": _fixing(named["shaft"], {3: 0, 4: 0}),
        "amplifier": _fixing(named["amplifier"], {5: 9}),
    }
    return [replace(named[name], name=f"{name} pair", coarse=f) for name, f in coarse.items()]
