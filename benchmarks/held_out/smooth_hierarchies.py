"""Discretisations that converge regularly, each solved in closed form. Units are SI."""

import numpy as np
from scipy import stats

from catalogue import Case, between
from held_out.parts import GAS_CONSTANT, SMOOTH, Array, Draw, lognormal, refined, sine_eigenvalue


def catalyst_layer(_: Draw) -> Case:
    """The effectiveness of a porous layer with a first-order reaction, by central differences and trapezoids."""
    laws = [stats.norm(600, 10), lognormal(1e-6, 0.25), between(0.8e-3, 1.4e-3)]

    def thiele(y: Array) -> Array:
        temperature, diffusivity, thickness = y.T
        rate = 4 * np.exp(8e4 / GAS_CONSTANT * (1 / 600 - 1 / temperature))
        return thickness * np.sqrt(rate / diffusivity)

    def scheme(y: Array, level: int) -> Array:
        cells = 3 * 2**level
        decay = 2 * np.arcsinh(thiele(y) / (2 * cells))
        return np.tanh(cells * decay) / (2 * cells * np.tanh(decay / 2))

    def limit(y: Array) -> Array:
        return np.tanh(thiele(y)) / thiele(y)

    return refined(scheme, limit, laws, SMOOTH, order=2, gamma=1, max_level=12, smooth=True)


def floor_slab(_: Draw) -> Case:
    """The first frequency of a simply supported concrete slab, by the 13-point stencil."""
    laws = [between(5, 7), between(4, 5), stats.norm(0.18, 0.008), lognormal(3.2e10, 0.1), stats.gamma(4, scale=30)]

    def frequency(y: Array, h: float) -> Array:
        length, width, thickness, modulus, furnishing = y.T
        rigidity = modulus * thickness**3 / (12 * (1 - 0.2**2))
        curvature = sine_eigenvalue(np.pi, h) * (length**-2 + width**-2)
        return curvature * np.sqrt(rigidity / (2400 * thickness + furnishing)) / (2 * np.pi)

    def scheme(y: Array, level: int) -> Array:
        return frequency(y, 0.25 / 2**level)

    return refined(scheme, lambda y: frequency(y, 0), laws, SMOOTH, order=2, gamma=2, max_level=10, smooth=True)


def bare_reactor(_: Draw) -> Case:
    """The multiplication factor of a box-shaped core with two energy groups, by the 7-point stencil."""
    laws = [
        stats.norm(10.5, 0.08),
        stats.norm(8, 0.06),
        lognormal(4e-3, 0.05),
        lognormal(5e-3, 0.08),
        between(0.7, 0.9),
        between(0.7, 0.9),
        between(0.9, 1.3),
    ]

    def multiplication(y: Array, h: float) -> Array:
        production, absorption, diffusion, age = y.T[:4]
        buckling = sine_eigenvalue(np.pi, h) * (y[:, 4:] ** -2).sum(axis=1)
        return production / ((absorption + diffusion * buckling) * (1 + age * buckling))

    def scheme(y: Array, level: int) -> Array:
        return multiplication(y, 0.25 / 2**level)

    return refined(scheme, lambda y: multiplication(y, 0), laws, SMOOTH, order=2, gamma=3, max_level=8, smooth=True)


def ringing_filter(_: Draw) -> Case:
    """The capacitor's voltage in a series RLC circuit 0.25 ms after a 12 V step, by the trapezoidal rule."""
    laws = [between(5, 12), between(0.8e-3, 1.2e-3), between(0.8e-6, 1.2e-6)]

    def pole(y: Array) -> Array:
        resistance, inductance, capacitance = y.T
        decay = resistance / (2 * inductance)
        return 2.5e-4 * (1j * np.sqrt(1 / (inductance * capacitance) - decay**2) - decay)

    def voltage(s: Array, growth: Array) -> Array:
        return 12 * (1 - growth.real + s.real / s.imag * growth.imag)

    def scheme(y: Array, level: int) -> Array:
        steps = 16 * 2**level
        s = pole(y)
        return voltage(s, np.exp(2 * steps * np.arctanh(s / (2 * steps))))

    def limit(y: Array) -> Array:
        return voltage(pole(y), np.exp(pole(y)))

    return refined(scheme, limit, laws, SMOOTH, order=2, gamma=1, max_level=12, smooth=True)


def tubular_reactor(_: Draw) -> Case:
    """The molar concentration of B from A → B → C at the outlet of a plug flow, by upwind cells."""
    laws = [between(0.04, 0.08), stats.loguniform(0.005, 0.02), lognormal(40, 0.25), stats.norm(500, 15)]

    def scheme(y: Array, level: int) -> Array:
        formation, loss, residence, feed = y.T
        cells = 4 * 2**level
        fast, slow = (np.exp(-cells * np.log1p(rate * residence / cells)) for rate in (formation, loss))
        return feed * formation * (slow - fast) / (formation - loss)

    def limit(y: Array) -> Array:
        formation, loss, residence, feed = y.T
        return feed * formation * (np.exp(-loss * residence) - np.exp(-formation * residence)) / (formation - loss)

    return refined(scheme, limit, laws, SMOOTH, order=1, gamma=1, max_level=14, smooth=True)


def consolidating_layer(_: Draw) -> Case:
    """Terzaghi's degree of consolidation after a year, by central differences and backward Euler with dt ∝ h²."""
    laws = [lognormal(8e-8, 0.35), between(4, 6)]
    # Higher modes have died away.
    modes = np.pi * np.arange(1, 32, 2)[:, None]

    def time_factor(y: Array) -> Array:
        return 3.156e7 * y[:, 0] / y[:, 1] ** 2

    def scheme(y: Array, level: int) -> Array:
        cells = 8 * 2**level
        steps = 4 * 4**level
        held = modes[: cells // 2]
        decay = np.exp(-steps * np.log1p(sine_eigenvalue(held, 1 / cells) * time_factor(y) / steps))
        return 1 - (2 * decay / (cells * np.tan(held / (2 * cells))) ** 2).sum(axis=0)

    def limit(y: Array) -> Array:
        return 1 - (8 / modes**2 * np.exp(-(modes**2) * time_factor(y))).sum(axis=0)

    return refined(scheme, limit, laws, SMOOTH, order=2, gamma=3, max_level=9, smooth=True)


MODELS = (catalyst_layer, floor_slab, bare_reactor, ringing_filter, tubular_reactor, consolidating_layer)
