"""Twelve engineering models, frozen as a test set: tune nothing on them. Units are SI unless stated."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from few_runs.problem import Problem

Array = np.ndarray

GRAVITY = 9.81
GAS_CONSTANT = 8.314
STEFAN_BOLTZMANN = 5.670e-8


def uniform(lower: float, upper: float) -> Any:
    return stats.uniform(lower, upper - lower)


def normal(mean: float, deviation: float) -> Any:
    return stats.norm(mean, deviation)


def lognormal(median: float, spread: float) -> Any:
    return stats.lognorm(spread, scale=median)


def runge_kutta(rate: Callable[[Array], Array], state: Array, span: Array | float, steps: int) -> Array:
    """The state of an autonomous system after `span`, by the classical fourth-order scheme."""
    step = span / steps
    for _ in range(steps):
        first = rate(state)
        second = rate(state + step / 2 * first)
        third = rate(state + step / 2 * second)
        fourth = rate(state + step * third)
        state = state + step / 6 * (first + 2 * second + 2 * third + fourth)
    return state


def tyre_cornering() -> Problem:
    """The side force of a load-sensitive tyre at a slip angle in degrees, by Pacejka's formula."""

    def side_force(points: Array) -> Array:
        slip_angle, load, friction = points.T
        peak = friction * load * (1 - 0.12 * (load / 4000 - 1))
        cornering_stiffness = 75e3 * np.sin(2 * np.arctan(load / 6500))
        slip = cornering_stiffness / (1.35 * peak) * np.tan(np.radians(slip_angle))
        return peak * np.sin(1.35 * np.arctan(slip + 0.6 * (slip - np.arctan(slip))))

    laws = (uniform(0.5, 9), uniform(2000, 6500), uniform(0.55, 1.1))
    return Problem("tyre_cornering", laws, side_force)


def orbit_decay() -> Problem:
    """The height in km that a satellite loses to drag in 90 days, with the solar flux in its usual units."""

    def height_lost(points: Array) -> Array:
        altitude, solar_flux, geomagnetic_index, ballistic_coefficient = points.T
        exosphere = 900 + 2.5 * (solar_flux - 70) + 1.5 * geomagnetic_index

        def sinking(height: Array) -> Array:
            scale_height = exosphere / (27 - 0.012 * (height - 200))
            density = 6e-10 * np.exp(-(height - 175) / scale_height)
            return -1e-3 * density * np.sqrt(3.986e14 * (6378 + height) * 1e3) / ballistic_coefficient

        return altitude - runge_kutta(sinking, altitude, 90 * 86400, 20)

    laws = (uniform(420, 500), uniform(90, 190), uniform(4, 30), uniform(60, 120))
    return Problem("orbit_decay", laws, height_lost)


def perforated_absorber() -> Problem:
    """The absorption at 630 Hz of Maa's micro-perforated panel, which resonates with the cavity behind it."""

    def absorption(points: Array) -> Array:
        hole, thickness, porosity, cavity, temperature = points.T
        pulsation = 2 * np.pi * 630
        density = 353 / temperature
        sound_speed = 20.05 * np.sqrt(temperature)
        viscosity = 1.458e-6 * temperature**1.5 / (temperature + 110.4)
        perforate = hole * np.sqrt(pulsation * density / (4 * viscosity))
        resistance = 32 * viscosity * thickness / (porosity * density * sound_speed * hole**2)
        resistance *= np.sqrt(1 + perforate**2 / 32) + np.sqrt(2) / 32 * perforate * hole / thickness
        plug = thickness * (1 + 1 / np.sqrt(9 + perforate**2 / 2)) + 0.85 * hole
        reactance = pulsation * plug / (porosity * sound_speed) - 1 / np.tan(pulsation * cavity / sound_speed)
        return 4 * resistance / ((1 + resistance) ** 2 + reactance**2)

    laws = (
        uniform(0.4e-3, 0.8e-3),
        uniform(0.6e-3, 1.2e-3),
        uniform(0.007, 0.016),
        uniform(0.025, 0.07),
        normal(293, 5),
    )
    return Problem("perforated_absorber", laws, absorption)


def fatigue_crack() -> Problem:
    """The cycles for an edge crack to cross 40% of a plate, by Paris's law with Walker's correction, in MPa."""

    def cycles(points: Array) -> Array:
        flaw, stress_range, stress_ratio, growth_rate, exponent, width = points.T
        nodes, weights = np.polynomial.legendre.leggauss(16)
        span = np.log(0.4 * width / flaw)
        crack = flaw * np.exp(span * (nodes[:, None] + 1) / 2)
        shape = np.polyval([30.38, -21.71, 10.55, -0.231, 1.12], crack / width)
        intensity = shape * stress_range * np.sqrt(np.pi * crack) / (1 - stress_ratio) ** 0.3
        return span / 2 * (weights @ (crack / (growth_rate * (intensity / 12) ** exponent)))

    laws = (
        lognormal(1e-3, 0.3),
        normal(80, 6),
        uniform(0.05, 0.4),
        lognormal(1.2e-8, 0.25),
        uniform(2.7, 3.3),
        uniform(0.06, 0.1),
    )
    return Problem("fatigue_crack", laws, cycles)


def batch_reactor() -> Problem:
    """The conversion of an exothermic second-order reaction after an hour in a jacketed vessel."""

    def conversion(points: Array) -> Array:
        jacket, charge, rate_constant, activation_energy, enthalpy, cooling_time = points.T

        def balances(state: Array) -> Array:
            concentration, temperature = state
            arrhenius = np.exp(activation_energy / GAS_CONSTANT * (1 / 330 - 1 / temperature))
            reaction = rate_constant * arrhenius * concentration**2
            return np.array([-reaction, enthalpy * reaction / 3.6e6 - (temperature - jacket) / cooling_time])

        return 1 - runge_kutta(balances, np.array([charge, jacket]), 3600, 90)[0] / charge

    laws = (
        uniform(315, 340),
        uniform(1200, 2000),
        lognormal(2e-7, 0.2),
        normal(65e3, 2.5e3),
        uniform(55e3, 80e3),
        uniform(400, 1200),
    )
    return Problem("batch_reactor", laws, conversion)


def lagged_steam_pipe() -> Problem:
    """The heat lost by a metre of insulated pipe to wind, buoyancy and radiation."""

    def heat_loss(points: Array) -> Array:
        steam, ambient, wind, diameter, lagging, conductivity, emissivity = points.T
        outer = diameter + 2 * lagging
        forced = 0.026 / outer * 0.193 * (wind * outer / 1.5e-5) ** 0.618 * 0.71 ** (1 / 3)
        surface = ambient + 20
        for _ in range(30):
            natural = 1.32 * (np.abs(surface - ambient) / outer) ** 0.25
            radiative = emissivity * STEFAN_BOLTZMANN * (surface**2 + ambient**2) * (surface + ambient)
            film = 1 / (np.pi * outer * (np.cbrt(forced**3 + natural**3) + radiative))
            warm_conductivity = conductivity * (1 + 0.0035 * ((steam + surface) / 2 - 293))
            loss = (steam - ambient) / (film + np.log(outer / diameter) / (2 * np.pi * warm_conductivity))
            surface = ambient + loss * film
        return loss

    laws = (
        uniform(420, 580),
        normal(285, 7),
        lognormal(2.5, 0.5),
        uniform(0.08, 0.22),
        uniform(0.025, 0.09),
        normal(0.04, 0.003),
        uniform(0.1, 0.9),
    )
    return Problem("lagged_steam_pipe", laws, heat_loss)


def overhead_conductor() -> Problem:
    """The sag of a power line warmed and loaded after its stringing at 15 °C, by the change-of-state equation."""

    def sag(points: Array) -> Array:
        span, stringing_tension, temperature, modulus, expansion, creep, wind = points.T
        weight = 15.0
        load = np.hypot(weight, 0.6 * 0.028 * wind**2)
        stiffness = modulus * 470e-6
        slack = (weight * span / stringing_tension) ** 2 / 24 + expansion * (temperature - 15) + creep
        offset = stiffness * slack - stringing_tension
        constant = stiffness * (load * span) ** 2 / 24
        tension = np.cbrt(constant) + np.abs(offset)
        for _ in range(25):
            tension -= (tension**2 * (tension + offset) - constant) / (tension * (3 * tension + 2 * offset))
        return tension / load * (np.cosh(load * span / (2 * tension)) - 1)

    laws = (
        uniform(220, 360),
        uniform(22e3, 34e3),
        uniform(-10, 90),
        normal(72e9, 3e9),
        normal(19e-6, 0.7e-6),
        lognormal(3e-4, 0.3),
        uniform(0, 28),
    )
    return Problem("overhead_conductor", laws, sag)


def pumping_main() -> Problem:
    """The flow at which a variable-speed pump's curve meets that of a main with Colebrook's friction."""

    def flow(points: Array) -> Array:
        speed_ratio, shutoff_head, lift, length, diameter, roughness, fittings, temperature = points.T
        viscosity = 1.79e-6 / (1 + 0.0337 * temperature + 0.000221 * temperature**2)
        area = np.pi * diameter**2 / 4
        friction = np.full(len(points), 0.02)
        for _ in range(15):
            losses = (friction * length / diameter + fittings) / (2 * GRAVITY * area**2)
            discharge = np.sqrt((shutoff_head * speed_ratio**2 - lift) / (2500 + losses))
            reynolds = discharge * diameter / (area * viscosity)
            friction = (2 * np.log10(roughness / (3.7 * diameter) + 2.51 / (reynolds * np.sqrt(friction)))) ** -2
        return discharge

    laws = (
        uniform(0.8, 1.05),
        normal(60, 1.5),
        uniform(15, 30),
        uniform(800, 2000),
        uniform(0.18, 0.26),
        lognormal(2e-4, 0.7),
        uniform(4, 18),
        uniform(4, 25),
    )
    return Problem("pumping_main", laws, flow)


def oral_dose() -> Problem:
    """The plasma level in mg/L 12 hours after a tablet, with two compartments and saturable elimination."""

    def trough(points: Array) -> Array:
        dose, bioavailability, absorption, mass, central, peripheral, exchange, capacity, michaelis = points.T
        size = mass / 70
        allometry = size**0.75

        def amounts(state: Array) -> Array:
            gut, plasma, tissue = state
            level = plasma / (central * size)
            uptake = absorption * gut
            distribution = exchange * allometry * (level - tissue / (peripheral * size))
            elimination = allometry * level * (0.8 + capacity / (michaelis + level))
            return np.array([-uptake, uptake - distribution - elimination, distribution])

        swallowed = np.outer([1, 0, 0], dose * bioavailability)
        return runge_kutta(amounts, swallowed, 12, 72)[1] / (central * size)

    laws = (
        uniform(300, 600),
        uniform(0.65, 0.95),
        lognormal(0.9, 0.35),
        uniform(50, 100),
        lognormal(30, 0.2),
        lognormal(45, 0.25),
        lognormal(7, 0.3),
        lognormal(25, 0.25),
        lognormal(5, 0.3),
    )
    return Problem("oral_dose", laws, trough)


def retaining_wall() -> Problem:
    """The margin in kN/m of a gravity wall against sliding, under Coulomb's thrust and groundwater."""

    def margin(points: Array) -> Array:
        height, base, friction, roughness, slope, soil, surcharge, water_ratio, base_friction, adhesion = points.T
        friction = np.radians(friction)
        slope = np.radians(slope)
        wall_friction = roughness * friction
        wedge = np.sin(friction + wall_friction) * np.sin(friction - slope) / (np.cos(wall_friction) * np.cos(slope))
        active = np.cos(friction) ** 2 / (np.cos(wall_friction) * (1 + np.sqrt(wedge)) ** 2)
        water = water_ratio * height
        water_thrust = GRAVITY * water**2 / 2
        thrust = active * (soil * height**2 / 2 + surcharge * height - water_thrust)
        bearing = 23.5 * height * (base + 0.5) / 2 + thrust * np.sin(wall_friction) - GRAVITY * water * base / 2
        resistance = bearing * np.tan(np.radians(base_friction)) + adhesion * base
        return resistance - thrust * np.cos(wall_friction) - water_thrust

    laws = (
        uniform(3.5, 5.5),
        uniform(1.8, 2.8),
        normal(33, 2),
        uniform(0.5, 0.8),
        uniform(0, 15),
        normal(19, 0.8),
        lognormal(10, 0.35),
        uniform(0, 0.65),
        uniform(24, 32),
        lognormal(4, 0.4),
    )
    return Problem("retaining_wall", laws, margin)


def lithium_cell() -> Problem:
    """The voltage of a self-heating cell after ten minutes at constant power, with its capacity in Ah."""

    def voltage(points: Array) -> Array:
        power, charge, capacity, ambient, ohmic, polarisation, relaxation = points.T[:7]
        exchange_current, activation_energy, heat_capacity, cooling = points.T[7:]
        temperature = ambient
        diffusion = np.zeros(len(points))
        current = power / 3.6
        step = 5.0
        for _ in range(120):
            open_circuit = np.polyval([0.3201, -0.1178, 0.2156, 3.685], charge) - 1.031 * np.exp(-35 * charge)
            arrhenius = np.exp(activation_energy / GAS_CONSTANT * (1 / temperature - 1 / 298))
            kinetic = 2 * GAS_CONSTANT * temperature / 96485 * np.arcsinh(current * arrhenius / (2 * exchange_current))
            overpotential = current * ohmic * np.sqrt(arrhenius) + kinetic + diffusion
            terminal = open_circuit - overpotential
            current = power / terminal
            diffusion = diffusion + step * (current * polarisation * arrhenius - diffusion) / relaxation
            heating = current * overpotential - cooling * (temperature - ambient)
            temperature = temperature + step * heating / heat_capacity
            charge = charge - step * current / (3600 * capacity)
        return terminal

    laws = (
        uniform(8, 24),
        uniform(0.55, 0.95),
        normal(4.8, 0.12),
        uniform(273, 313),
        lognormal(0.018, 0.15),
        uniform(0.008, 0.018),
        uniform(40, 160),
        lognormal(4, 0.3),
        uniform(20e3, 35e3),
        normal(70, 3),
        uniform(0.04, 0.25),
    )
    return Problem("lithium_cell", laws, voltage)


def power_transistor() -> Problem:
    """The junction temperature in °C of a switching MOSFET whose resistance grows as it warms."""

    def junction_temperature(points: Array) -> Array:
        current, bus, frequency, duty, on_resistance, miller_charge, gate_resistance = points.T[:7]
        threshold, output_capacitance, interface, airflow, ambient = points.T[7:]
        thermal_resistance = 0.7 + interface + 7 / np.sqrt(1 + 1.8 * airflow)
        junction = ambient
        for _ in range(40):
            plateau = threshold - 0.005 * (junction - 25) + np.sqrt(current / 14)
            transition = miller_charge * gate_resistance * (1 / (12 - plateau) + 1 / plateau)
            switching = frequency * bus * (current * transition + output_capacitance * bus) / 2
            conduction = duty * current**2 * on_resistance * ((junction + 273) / 298) ** 2.1
            junction = ambient + thermal_resistance * (switching + conduction)
        return junction

    laws = (
        uniform(12, 28),
        uniform(40, 60),
        uniform(80e3, 250e3),
        uniform(0.3, 0.7),
        normal(7e-3, 0.4e-3),
        normal(18e-9, 1.5e-9),
        uniform(3, 10),
        normal(3.2, 0.2),
        normal(0.9e-9, 0.07e-9),
        lognormal(0.6, 0.25),
        uniform(0.5, 3),
        uniform(20, 55),
    )
    return Problem("power_transistor", laws, junction_temperature)


def models() -> list[Problem]:
    """The twelve models, by their number of inputs."""
    return [
        tyre_cornering(),
        orbit_decay(),
        perforated_absorber(),
        fatigue_crack(),
        batch_reactor(),
        lagged_steam_pipe(),
        overhead_conductor(),
        pumping_main(),
        oral_dose(),
        retaining_wall(),
        lithium_cell(),
        power_transistor(),
    ]
