"""Six models with two fidelities, frozen as a test set: tune nothing on them. Units are SI unless stated."""

from functools import partial

import numpy as np

from few_runs.frozen_models import GRAVITY, STEFAN_BOLTZMANN, Array, lognormal, normal, runge_kutta, uniform
from few_runs.problem import Problem


def tridiagonal(lower: Array, diagonal: Array, upper: Array, load: Array) -> Array:
    """One tridiagonal system's solution for each column, by Thomas's algorithm."""
    pivot = diagonal.copy()
    solution = load.copy()
    for row in range(1, len(pivot)):
        factor = lower[row] / pivot[row - 1]
        pivot[row] -= factor * upper[row - 1]
        solution[row] -= factor * solution[row - 1]
    solution[-1] /= pivot[-1]
    for row in reversed(range(len(pivot) - 1)):
        solution[row] = (solution[row] - upper[row] * solution[row + 1]) / pivot[row]
    return solution


def journal_bearing() -> Problem:
    """The dimensionless load of an oil film: by Reynolds's equation, and by Ocvirk's short-bearing theory."""

    def reynolds(points: Array) -> Array:
        eccentricity, slenderness = points.T
        step = np.pi / 40
        angle = step * np.arange(1, 40)[:, None]
        behind = (1 + eccentricity * np.cos(angle - step / 2)) ** 3 / step**2
        ahead = (1 + eccentricity * np.cos(angle + step / 2)) ** 3 / step**2
        leakage = (1 + eccentricity * np.cos(angle)) ** 3 / slenderness**2
        wedge = 6 * eccentricity * np.sin(angle)
        pressure = np.zeros_like(wedge)
        for mode in (1, 3, 5, 7, 9):
            diagonal = behind + ahead + leakage * (mode * np.pi / 2) ** 2
            pressure += 8 / (mode * np.pi) ** 2 * tridiagonal(-behind, diagonal, -ahead, wedge)
        return step * np.abs((pressure * np.exp(1j * angle)).sum(axis=0))

    def ocvirk(points: Array) -> Array:
        eccentricity, slenderness = points.T
        closure = 1 - eccentricity**2
        return slenderness**2 * eccentricity / closure**2 * np.sqrt(np.pi**2 * closure + 16 * eccentricity**2)

    return Problem("journal_bearing", (uniform(0.2, 0.8), uniform(0.3, 1)), reynolds, ocvirk)


def sensor_diaphragm() -> Problem:
    """The deflection of a clamped, prestressed silicon disc: with the stretching of its mid-plane, and linearised."""

    def deflection(points: Array, stretching: float) -> Array:
        pressure, radius, thickness, prestress = points.T
        modulus = 160e9
        poisson = 0.22
        bending = 16 / 3 * modulus * thickness**3 / ((1 - poisson**2) * radius**4)
        stiffness = bending + 4 * prestress * thickness / radius**2
        hardening = stretching * bending / thickness**2
        centre = pressure / stiffness
        for _ in range(20 if stretching else 0):
            centre -= (stiffness * centre + hardening * centre**3 - pressure) / (stiffness + 3 * hardening * centre**2)
        return centre

    laws = (uniform(20e3, 200e3), uniform(400e-6, 600e-6), uniform(4e-6, 8e-6), lognormal(20e6, 0.4))
    return Problem("sensor_diaphragm", laws, partial(deflection, stretching=0.488), partial(deflection, stretching=0))


def radiating_fin() -> Problem:
    """The heat shed by a metre of tapered fin 60 mm high that convects and radiates: on 32 cells, and on 3."""

    def heat(points: Array, cells: int) -> Array:
        root, conductivity, thickness, convection, emissivity = points.T
        ambient = 300
        step = 0.06 / cells
        faces = conductivity * thickness * np.linspace(1, 0.3, cells + 1)[:, None] / step
        faces[0] *= 2
        faces[-1] = 0
        temperature = np.tile(root, (cells, 1))
        for _ in range(6):
            radiative = emissivity * STEFAN_BOLTZMANN * temperature**3
            diagonal = faces[:-1] + faces[1:] + 2 * step * (convection + 4 * radiative)
            irradiation = emissivity * STEFAN_BOLTZMANN * ambient**4
            load = 2 * step * (convection * ambient + irradiation + 3 * radiative * temperature)
            load[0] += faces[0] * root
            temperature = tridiagonal(-faces[:-1], diagonal, -faces[1:], load)
        return faces[0] * (root - temperature[0])

    laws = (uniform(450, 800), normal(45, 3), uniform(2e-3, 5e-3), lognormal(25, 0.35), uniform(0.3, 0.9))
    return Problem("radiating_fin", laws, partial(heat, cells=32), partial(heat, cells=3))


def surge_tank() -> Problem:
    """The level in a throttled surge tank 100 s after a load rejection: by Runge-Kutta, and by 8 symplectic steps."""

    def acceleration(points: Array, velocity: Array, level: Array) -> Array:
        _, length, tunnel, _, friction, throttle = points.T
        losses = (friction * length / tunnel + throttle) / (2 * GRAVITY)
        return -GRAVITY / length * (level + losses * velocity * np.abs(velocity))

    def steady(points: Array) -> Array:
        discharge, length, tunnel, _, friction, _ = points.T
        velocity = 4 * discharge / (np.pi * tunnel**2)
        return np.array([velocity, -friction * length / tunnel * velocity**2 / (2 * GRAVITY)])

    def fine(points: Array) -> Array:
        area_ratio = (points[:, 2] / points[:, 3]) ** 2

        def oscillation(state: Array) -> Array:
            return np.array([acceleration(points, *state), area_ratio * state[0]])

        return runge_kutta(oscillation, steady(points), 100, 50)[1]

    def coarse(points: Array) -> Array:
        area_ratio = (points[:, 2] / points[:, 3]) ** 2
        velocity, level = steady(points)
        for _ in range(8):
            velocity = velocity + 12.5 * acceleration(points, velocity, level)
            level = level + 12.5 * area_ratio * velocity
        return level

    laws = (
        uniform(20, 40),
        uniform(2000, 3500),
        uniform(3.5, 4.5),
        uniform(8, 12),
        lognormal(0.016, 0.15),
        uniform(5, 40),
    )
    return Problem("surge_tank", laws, fine, coarse)


def sprinting_cyclist() -> Problem:
    """The distance ridden in a minute as the rider tires: with inertia, and at the steady speed of the mean power."""

    def resistance(points: Array, speed: Array) -> Array:
        _, _, _, mass, drag_area, rolling, grade, headwind = points.T
        airspeed = speed + headwind
        return 0.6 * drag_area * airspeed * np.abs(airspeed) + mass * GRAVITY * (rolling + grade)

    def transient(points: Array) -> Array:
        critical_power, burst, fatigue_time, mass = points.T[:4]

        def motion(state: Array) -> Array:
            _, speed, reserve = state
            force = (critical_power + reserve) / speed - resistance(points, speed)
            return np.array([speed, force / (mass + 2), -reserve / fatigue_time])

        return runge_kutta(motion, np.array([np.zeros_like(mass), np.full_like(mass, 4), burst]), 60, 60)[0]

    def steady(points: Array) -> Array:
        critical_power, burst, fatigue_time, _, drag_area, _, _, headwind = points.T
        power = critical_power - burst * fatigue_time / 60 * np.expm1(-60 / fatigue_time)
        speed = np.full_like(power, 30)
        for _ in range(12):
            force = resistance(points, speed)
            speed -= (force * speed - power) / (force + 1.2 * drag_area * np.abs(speed + headwind) * speed)
        return 60 * speed

    laws = (
        uniform(220, 340),
        uniform(300, 700),
        lognormal(25, 0.25),
        normal(82, 6),
        uniform(0.24, 0.38),
        uniform(0.003, 0.007),
        uniform(-0.01, 0.05),
        normal(0, 1.5),
    )
    return Problem("sprinting_cyclist", laws, transient, steady)


def summer_room() -> Problem:
    """An office's air in °C at 4 p.m. on a heat wave's third day: with a mass apart from the air, and lumped."""

    def temperature(points: Array, steps_an_hour: int, lumped: bool) -> Array:
        outdoor, swing, sun, glazing, transmittance, air_changes, envelope, gains, mass, film = points.T
        step = 3600 / steps_an_hour
        air = np.full(len(points), 22.0)
        fabric = air
        furnishings = 3e5
        coupling = 90 * film
        solar_gain = sun * glazing * transmittance
        for hour in np.arange(1, 64 * steps_an_hour + 1) / steps_an_hour % 24:
            outside = outdoor + swing * np.cos(np.pi * (hour - 15) / 12)
            solar = solar_gain * max(np.cos(np.pi * (hour - 13) / 12), 0)
            occupied = 8 < hour <= 18
            conductance = envelope + 1.4 * glazing + 25 * air_changes * (1 if occupied or lumped else 2.5)
            source = conductance * outside + gains * occupied
            if lumped:
                inertia = (mass + furnishings) / step
                air = (inertia * air + source + solar) / (inertia + conductance)
            else:
                inertia = furnishings / step
                air = (inertia * air + source + 0.3 * solar + coupling * fabric) / (inertia + conductance + coupling)
                fabric = fabric + step * (coupling * (air - fabric) + 0.7 * solar) / mass
        return air

    laws = (
        normal(24, 1.5),
        uniform(4, 8),
        uniform(400, 650),
        uniform(3, 8),
        uniform(0.15, 0.55),
        lognormal(1.5, 0.4),
        uniform(6, 18),
        uniform(200, 700),
        uniform(3e6, 10e6),
        uniform(2.5, 6),
    )
    fine = partial(temperature, steps_an_hour=10, lumped=False)
    coarse = partial(temperature, steps_an_hour=1, lumped=True)
    return Problem("summer_room", laws, fine, coarse)


def pairs() -> list[Problem]:
    """The six pairs, by their number of inputs."""
    return [journal_bearing(), sensor_diaphragm(), radiating_fin(), surge_tank(), sprinting_cyclist(), summer_room()]
