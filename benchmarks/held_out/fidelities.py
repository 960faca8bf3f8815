"""Lists of two or three fidelities. Units are SI unless a docstring says otherwise."""

import numpy as np
from scipy import stats

from catalogue import Case, between
from held_out.parts import GAS_CONSTANT, GRAVITY, KINKED, SHARP, SMOOTH, STEEP, Array, Draw, listed, lognormal


def timber_cantilever(_: Draw) -> Case:
    """The tip deflection of a beam 1.5 m long: bending, then shear, then the rotation of its root."""
    laws = [
        stats.gamma(25, scale=240),
        lognormal(1.1e10, 0.13),
        lognormal(7e8, 0.15),
        stats.norm(0.1, 0.002),
        between(0.26, 0.32),
        lognormal(2e7, 0.3),
    ]

    def bending(y: Array) -> Array:
        load, modulus, _, width, depth, _ = y.T
        return 4 * load * 1.5**3 / (modulus * width * depth**3)

    def sheared(y: Array) -> Array:
        load, _, shear_modulus, width, depth, _ = y.T
        return bending(y) + 1.2 * load * 1.5 / (shear_modulus * width * depth)

    def jointed(y: Array) -> Array:
        return sheared(y) + y[:, 0] * 1.5**2 / y[:, 5]

    return listed([bending, sheared, jointed], [1, 6, 50], laws, SMOOTH, smooth=True)


def gas_cylinder(_: Draw) -> Case:
    """The pressure of carbon dioxide at a molar density: ideal, by van der Waals, and by Peng and Robinson."""
    laws = [between(2e3, 9e3), stats.norm(360, 12)]

    def ideal(y: Array) -> Array:
        return GAS_CONSTANT * y[:, 0] * y[:, 1]

    def van_der_waals(y: Array) -> Array:
        return ideal(y) / (1 - 4.267e-5 * y[:, 0]) - 0.364 * y[:, 0] ** 2

    def peng_robinson(y: Array) -> Array:
        density, temperature = y.T
        packing = 2.667e-5 * density
        attraction = 0.396 * (1 + 0.706 * (1 - np.sqrt(temperature / 304.1))) ** 2
        return ideal(y) / (1 - packing) - attraction * density**2 / (1 + 2 * packing - packing**2)

    return listed([ideal, van_der_waals, peng_robinson], [1, 4, 30], laws, SMOOTH, smooth=True)


def quenched_plate(_: Draw) -> Case:
    """The core temperature of steel 60 mm thick after two minutes in oil at 330 K: lumped, and by Fourier series."""
    laws = [lognormal(900, 0.3), between(25, 40), stats.norm(4.6e6, 2e5), stats.norm(1120, 15)]

    def lumped(y: Array) -> Array:
        film, _, capacity, start = y.T
        return 330 + (start - 330) * np.exp(-film * 120 / (capacity * 0.03))

    def series(y: Array) -> Array:
        film, conductivity, capacity, start = y.T
        biot = film * 0.03 / conductivity
        fourier = conductivity * 120 / (capacity * 0.03**2)
        offset = np.pi * np.arange(3)[:, None]
        root = offset + np.arctan(biot / (offset + np.sqrt(biot)))
        for _ in range(6):
            root -= (root - offset - np.arctan(biot / root)) / (1 + biot / (root**2 + biot**2))
        terms = 4 * np.sin(root) / (2 * root + np.sin(2 * root)) * np.exp(-(root**2) * fourier)
        return 330 + (start - 330) * terms.sum(axis=0)

    return listed([lumped, series], [1, 40], laws, SMOOTH, smooth=True)


def stalling_wing(draw: Draw) -> Case:
    """The lift on 12 m² at an angle in degrees: thin aerofoil, lifting line, and Kirchhoff's separated flow."""
    laws = [stats.norm(8, 2.5), between(40, 55), stats.norm(0, 0.6)]

    def incidence(y: Array) -> Array:
        angle, _, margin = y.T
        return angle - margin

    stall = draw.threshold(incidence, laws)

    def aerofoil(y: Array) -> Array:
        angle, speed, _ = y.T
        return 0.6 * speed**2 * 12 * 2 * np.pi * np.radians(angle + 2)

    def lifting_line(y: Array) -> Array:
        return aerofoil(y) / (np.sqrt(1 - (y[:, 1] / 340) ** 2) + 2 / 7.2)

    def separated(y: Array) -> Array:
        attached = np.exp(-np.maximum(incidence(y) - stall, 0) / 3)
        return lifting_line(y) * ((1 + np.sqrt(attached)) / 2) ** 2

    return listed([aerofoil, lifting_line, separated], [1, 10, 300], laws, SHARP, smooth=False)


def bump_stop(draw: Draw) -> Case:
    """The travel of a suspension: on a linear spring, and with a bushing in series and a rubber stop."""
    laws = [lognormal(4e3, 0.22), stats.norm(5e4, 2500), between(4e5, 9e5), lognormal(2e5, 0.2)]

    def linear(y: Array) -> Array:
        return y[:, 0] / y[:, 1]

    def free(y: Array) -> Array:
        return linear(y) + y[:, 0] / y[:, 2]

    gap = draw.threshold(free, laws)

    def stopped(y: Array) -> Array:
        load, _, _, stop = y.T
        return free(y) - np.maximum(free(y) - gap, 0) * stop / (stop + load / free(y))

    return listed([linear, stopped], [1, 25], laws, KINKED, smooth=False)


def buck_converter(draw: Draw) -> Case:
    """The output at 100 kHz: ideal, with conduction losses, and with discontinuous current at light loads."""
    laws = [stats.norm(24, 0.8), between(0.38, 0.45), lognormal(10, 0.35), between(0.85, 1.15)]

    def critical_inductance(y: Array) -> Array:
        _, duty, load, scatter = y.T
        return (1 - duty) * load / (2e5 * scatter)

    inductance = draw.threshold(critical_inductance, laws)

    def ideal(y: Array) -> Array:
        return y[:, 0] * y[:, 1]

    def lossy(y: Array) -> Array:
        _, duty, load, _ = y.T
        return (ideal(y) - 0.5 * (1 - duty)) * load / (load + 0.15)

    def switched(y: Array) -> Array:
        duty = y[:, 1]
        conduction = (1 - duty) * np.minimum(inductance / critical_inductance(y), 1)
        return lossy(y) * 2 / (duty + np.sqrt(duty**2 + 4 * conduction))

    return listed([ideal, lossy, switched], [1, 5, 200], laws, SHARP, smooth=False)


def boiling_channel(draw: Draw) -> Case:
    """A heated wall's temperature: by convection alone, and with nucleate boiling above saturation."""
    laws = [between(3e5, 9e5), lognormal(2, 0.2), stats.norm(340, 6)]

    def convective(y: Array) -> Array:
        flux, speed, bulk = y.T
        return bulk + flux / (6e3 * speed**0.8)

    saturation = draw.threshold(convective, laws)

    def handbook(y: Array) -> Array:
        flux, speed, bulk = y.T
        return bulk + flux / (5.2e3 * speed**0.85)

    def boiling(y: Array) -> Array:
        excess = np.maximum(convective(y) - saturation, 0)
        film = 6e3 * y[:, 1] ** 0.8
        # Thom's flux, 1,970 times the squared superheat, adds to that of convection.
        superheat = 2 * excess / (1 + np.sqrt(1 + 4 * 1970 * excess / film))
        return convective(y) - excess + superheat

    return listed([handbook, boiling], [1, 60], laws, KINKED, smooth=False)


def wetted_slope(draw: Draw) -> Case:
    """The safety factor of 2 m of soil at 28° as rain in mm a day perches in it: by a rule of thumb, and drained."""
    laws = [stats.gamma(4, scale=12), between(31, 39), lognormal(5e3, 0.25), lognormal(1, 0.2)]
    slope = np.radians(28)

    def wetting(y: Array) -> Array:
        return y[:, 0] / y[:, 3]

    leakage = draw.threshold(wetting, laws)

    def safety(y: Array, saturated: Array) -> Array:
        _, angle, cohesion, _ = y.T
        normal = 2 * (19e3 - 9810 * saturated) * np.cos(slope) ** 2
        return (cohesion + normal * np.tan(np.radians(angle))) / (19e3 * np.sin(2 * slope))

    def rule_of_thumb(y: Array) -> Array:
        return safety(y, np.clip((y[:, 0] - 0.8 * leakage) / 200, 0, 1))

    def drained(y: Array) -> Array:
        return safety(y, -np.expm1(-np.maximum(wetting(y) - leakage, 0) / 120))

    return listed([rule_of_thumb, drained], [1, 100], laws, KINKED, smooth=False)


def braking_distance(draw: Draw) -> Case:
    """A car's stopping distance: at the demanded rate, with air drag, and with wheels that lock and slide."""
    laws = [between(15, 33), between(4, 7), between(0.8, 1.2)]

    def grip_needed(y: Array) -> Array:
        _, demand, road = y.T
        return demand / (GRAVITY * road)

    grip = draw.threshold(grip_needed, laws)

    def distance(speed: Array, deceleration: Array) -> Array:
        return 0.3 * speed + np.log1p(3e-4 * speed**2 / deceleration) / 6e-4

    def uniform(y: Array) -> Array:
        return y[:, 0] ** 2 / (2 * y[:, 1])

    def rolling(y: Array) -> Array:
        return distance(y[:, 0], y[:, 1])

    def locking(y: Array) -> Array:
        speed, demand, road = y.T
        return distance(speed, np.where(grip_needed(y) > grip, 0.8 * grip * road * GRAVITY, demand))

    return listed([uniform, rolling, locking], [1, 8, 120], laws, STEEP, smooth=False)


MODELS = (
    timber_cantilever,
    gas_cylinder,
    quenched_plate,
    stalling_wing,
    bump_stop,
    buck_converter,
    boiling_channel,
    wetted_slope,
    braking_distance,
)
