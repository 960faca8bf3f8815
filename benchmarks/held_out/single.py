"""Models with one level. Units are SI unless a docstring says otherwise."""

import numpy as np
from scipy import special, stats

from catalogue import Case, between
from held_out.parts import GAS_CONSTANT, GRAVITY, KINKED, SHARP, SMOOTH, STEEP, Array, Draw, lognormal, one_level


def thermistor_divider(_: Draw) -> Case:
    """The voltage of a 5 V divider with a 10 kΩ NTC thermistor."""

    def voltage(y: Array) -> Array:
        resistance = 1e4 * np.exp(3950 * (1 / y[:, 0] - 1 / 298.15))
        return 5 * resistance / (resistance + 6.8e3)

    return one_level(voltage, [stats.norm(315, 14)], SMOOTH, smooth=True)


def strip_footing(_: Draw) -> Case:
    """Vesić's bearing capacity of a strip 2 m wide, with the friction angle in degrees."""
    laws = [stats.beta(3, 3, 24, 16), lognormal(8e3, 0.35), stats.norm(18e3, 900), between(0.8, 1.6)]

    def capacity(y: Array) -> Array:
        angle, cohesion, weight, depth = y.T
        friction = np.tan(np.radians(angle))
        surcharge = np.exp(np.pi * friction) * np.tan(np.radians(45 + angle / 2)) ** 2
        return cohesion * (surcharge - 1) / friction + weight * (depth * surcharge + 2 * (surcharge + 1) * friction)

    return one_level(capacity, laws, SMOOTH, smooth=True)


def counterflow_exchanger(_: Draw) -> Case:
    """The duty of an oil cooler, by effectiveness and transfer units."""
    laws = [between(0.8, 2.4), between(0.5, 1.5), lognormal(450, 0.2), stats.norm(380, 6), stats.norm(293, 4)]

    def duty(y: Array) -> Array:
        oil_flow, water_flow, transfer, hot, cold = y.T
        oil = 2100 * oil_flow
        units = 12 * transfer / oil
        reduced = units * special.exprel(-units * (1 - oil / (4180 * water_flow)))
        return oil * (hot - cold) * reduced / (1 + reduced * oil / (4180 * water_flow))

    return one_level(duty, laws, SMOOTH, smooth=True)


def engine_mount(_: Draw) -> Case:
    """The share of a 15 Hz force that an isolator passes on, above its resonance."""
    laws = [between(90, 130), between(3e5, 6e5), lognormal(1800, 0.25)]

    def transmissibility(y: Array) -> Array:
        mass, stiffness, damping = y.T
        omega = 30 * np.pi
        return np.hypot(stiffness, damping * omega) / np.hypot(stiffness - mass * omega**2, damping * omega)

    return one_level(transmissibility, laws, SMOOTH, smooth=True)


def two_stage_rocket(_: Draw) -> Case:
    """The burn-out speed of two stages, less the first stage's gravity loss."""
    laws = [
        stats.norm(285, 3),
        stats.norm(340, 4),
        stats.norm(9e4, 1500),
        stats.norm(2e4, 400),
        lognormal(7e3, 0.06),
        lognormal(2e3, 0.08),
        between(800, 2500),
        stats.triang(0.5, 1.5e6, 4e5),
    ]

    def speed(y: Array) -> Array:
        impulse_1, impulse_2, fuel_1, fuel_2, dry_1, dry_2, payload, thrust = y.T
        first = impulse_1 * np.log1p(fuel_1 / (dry_1 + fuel_2 + dry_2 + payload))
        second = impulse_2 * np.log1p(fuel_2 / (dry_2 + payload))
        burn_time = fuel_1 * impulse_1 * GRAVITY / thrust
        return GRAVITY * (first + second - 0.7 * burn_time)

    return one_level(speed, laws, SMOOTH, smooth=True)


def bolted_joint(draw: Draw) -> Case:
    """The force in a preloaded bolt, which takes the whole load once the joint opens."""
    laws = [stats.gumbel_r(4e4, 6e3), stats.norm(1, 0.1), between(0.2, 0.35)]

    def opening(y: Array) -> Array:
        load, tightening, share = y.T
        return (1 - share) * load / tightening

    preload = draw.threshold(opening, laws)

    def force(y: Array) -> Array:
        load, tightening, share = y.T
        return np.maximum(preload * tightening + share * load, load)

    return one_level(force, laws, KINKED, smooth=False)


def oil_line(draw: Draw) -> Case:
    """The pressure gradient in a pipe whose friction turns from laminar to Blasius's between Re = 2,300 and 3,000."""
    laws = [between(1e-3, 3e-3), lognormal(0.025, 0.25), stats.norm(870, 12)]

    def reynolds_diameter(y: Array) -> Array:
        flow, viscosity, density = y.T
        return 4 * density * flow / (np.pi * viscosity)

    diameter = draw.threshold(reynolds_diameter, laws) / 2300

    def gradient(y: Array) -> Array:
        flow, _, density = y.T
        reynolds = reynolds_diameter(y) / diameter
        turbulent = np.clip((reynolds - 2300) / 700, 0, 1)
        friction = (1 - turbulent) * 64 / reynolds + turbulent * 0.316 / reynolds**0.25
        return 8 * friction * density * flow**2 / (np.pi**2 * diameter**5)

    return one_level(gradient, laws, SHARP, smooth=False)


def clipping_amplifier(draw: Draw) -> Case:
    """The RMS output of an amplifier whose rails clip a sine."""
    laws = [lognormal(0.2, 0.3), stats.norm(47e3, 800), stats.norm(1e3, 17), between(0.95, 1.05)]

    def drive(y: Array) -> Array:
        signal, feedback, shunt, supply = y.T
        return signal * (1 + feedback / shunt) / supply

    rail = draw.threshold(drive, laws)

    def rms(y: Array) -> Array:
        overdrive = drive(y) / rail
        angle = np.arcsin(np.minimum(1 / overdrive, 1))
        square = overdrive**2 * (angle - np.sin(2 * angle) / 2) / np.pi + 1 - 2 * angle / np.pi
        return rail * y[:, 3] * np.sqrt(square)

    return one_level(rms, laws, KINKED, smooth=False)


def tubular_strut(draw: Draw) -> Case:
    """The capacity of a tube of radius 40 mm: its squash load, or Euler's where that is lower."""
    laws = [lognormal(3.8e8, 0.07), stats.norm(2.05e11, 8e9), stats.norm(4e-3, 2e-4), between(0.7, 1)]

    def slenderness(y: Array) -> Array:
        strength, modulus, _, fixity = y.T
        return fixity * np.sqrt(2 * strength / modulus) / (np.pi * 0.04)

    length = 1 / draw.threshold(slenderness, laws)

    def capacity(y: Array) -> Array:
        strength, _, wall, _ = y.T
        return 2 * np.pi * 0.04 * wall * strength / np.maximum(length * slenderness(y), 1) ** 2

    return one_level(capacity, laws, SHARP, smooth=False)


def clay_settlement(draw: Draw) -> Case:
    """The settlement of 4 m of clay, five times as compressible past its preconsolidation pressure."""
    laws = [lognormal(7e4, 0.3), between(5e4, 7e4), lognormal(0.05, 0.25), stats.norm(1, 0.08)]

    def stress(y: Array) -> Array:
        return y[:, 0] + y[:, 1]

    preconsolidation = draw.threshold(stress, laws)

    def settlement(y: Array) -> Array:
        _, overburden, recompression, voids = y.T
        virgin = np.log10(np.maximum(stress(y) / preconsolidation, 1))
        return 4 * recompression * (np.log10(stress(y) / overburden) + 4 * virgin) / (1 + voids)

    return one_level(settlement, laws, SHARP, smooth=False)


def mast_drag(draw: Draw) -> Case:
    """The wind load on a metre of round mast, whose drag coefficient collapses at Re = 300,000."""
    laws = [stats.weibull_min(2.2, scale=12), between(258, 308)]

    def unit_reynolds(y: Array) -> Array:
        wind, temperature = y.T
        return wind / (1.5e-5 * (temperature / 293) ** 1.75)

    diameter = 3e5 / draw.threshold(unit_reynolds, laws)

    def load(y: Array) -> Array:
        wind, temperature = y.T
        drag = 1.2 - 0.6 * special.expit((unit_reynolds(y) * diameter - 3e5) / 1.5e4)
        density = 101325 * 0.029 / (GAS_CONSTANT * temperature)
        return drag * density * wind**2 * diameter / 2

    return one_level(load, laws, STEEP, smooth=False)


def choked_vent(draw: Draw) -> Case:
    """The flow of air through an orifice of 1 cm², which chokes when the pressure ratio is low enough."""
    laws = [between(2.2e5, 3e5), between(0.85, 1.15), stats.norm(300, 8), stats.triang(0.5, 0.8, 0.08)]
    critical = (2 / 2.4) ** 3.5

    def drive(y: Array) -> Array:
        return y[:, 0] / y[:, 1]

    back_pressure = critical * draw.threshold(drive, laws)

    def flow(y: Array) -> Array:
        pressure, _, temperature, discharge = y.T
        ratio = np.maximum(back_pressure / drive(y), critical)
        expansion = 7 * (ratio ** (2 / 1.4) - ratio ** (2.4 / 1.4))
        return 1e-4 * discharge * pressure * np.sqrt(expansion / (287 * temperature))

    return one_level(flow, laws, (3e-2, 1e-2), smooth=False)


MODELS = (
    thermistor_divider,
    strip_footing,
    counterflow_exchanger,
    engine_mount,
    two_stage_rocket,
    bolted_joint,
    oil_line,
    clipping_amplifier,
    tubular_strut,
    clay_settlement,
    mast_drag,
    choked_vent,
)
