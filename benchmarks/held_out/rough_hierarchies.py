"""Discretisations with a change of regime or a scale that coarse levels miss, each in closed form. Units are SI."""

import numpy as np
from scipy import special, stats

from catalogue import Case, between
from held_out.parts import KINKED, SHARP, Array, Draw, lognormal, refined, sine_eigenvalue


def fibre_section(draw: Draw) -> Case:
    """The moment in a yielding steel section of 50 by 200 mm at a given curvature, by layers of fibres."""
    laws = [lognormal(0.01, 0.3), stats.norm(2.05e11, 6e9), lognormal(1, 0.07)]

    def surface_stress(y: Array) -> Array:
        curvature, modulus, scatter = y.T
        return 0.1 * curvature * modulus / scatter

    strength = draw.threshold(surface_stress, laws)

    def scheme(y: Array, level: int) -> Array:
        layers = 2 * 2**level
        core = strength / surface_stress(y)
        elastic = np.minimum(np.floor(core * layers + 0.5), layers)
        shape = elastic * (4 * elastic**2 - 1) / (12 * layers**3 * core) + (1 - (elastic / layers) ** 2) / 2
        return 1e-3 * strength * y[:, 2] * shape

    def limit(y: Array) -> Array:
        core = strength / surface_stress(y)
        return 1e-3 * strength * y[:, 2] * np.where(core < 1, 1 / 2 - core**2 / 6, 1 / (3 * core))

    return refined(scheme, limit, laws, (3e-2, 1e-2), order=2, gamma=1, max_level=10, smooth=False)


def sagging_belt(draw: Draw) -> Case:
    """The reaction at a roller of a loaded belt that may sag onto a flat bed, with contact at the nodes only."""
    laws = [lognormal(400, 0.3), stats.norm(8e3, 700), between(2.8, 3.2)]

    def sag(y: Array) -> Array:
        load, tension, span = y.T
        return load * span**2 / (8 * tension)

    gap = draw.threshold(sag, laws)

    def scheme(y: Array, level: int) -> Array:
        load, tension, span = y.T
        h = span / (3 * 2**level)
        before = np.maximum(np.floor(np.sqrt(2 * tension * gap / load) / h), 1) * h
        touching = [tension * gap / x + load * x / 2 for x in (before, before + h)]
        return np.where(sag(y) > gap, np.minimum(load * span / 2, np.minimum(*touching)), load * span / 2)

    def limit(y: Array) -> Array:
        load, tension, span = y.T
        return np.minimum(load * span / 2, np.sqrt(2 * load * tension * gap))

    return refined(scheme, limit, laws, KINKED, order=2, gamma=1, max_level=12, smooth=False)


def buried_pile(draw: Draw) -> Case:
    """The buckling load of a pinned pile in soft soil, in one half-wave or more, by central differences."""
    laws = [lognormal(2e5, 0.35), stats.norm(2e6, 1.5e5)]
    half_waves = np.pi * np.arange(1, 6)[:, None]

    def support(y: Array) -> Array:
        return (y[:, 0] / y[:, 1]) ** 0.25

    length = np.pi * np.sqrt(2) / draw.threshold(support, laws)

    def load(y: Array, h: float) -> Array:
        soil, rigidity = y.T
        curvature = sine_eigenvalue(half_waves, h) / length**2
        return (rigidity * curvature + soil / curvature).min(axis=0)

    def scheme(y: Array, level: int) -> Array:
        return load(y, 1 / (6 * 2**level))

    return refined(scheme, lambda y: load(y, 0), laws, (5e-2, 2e-2), order=2, gamma=1, max_level=10, smooth=False)


def fan_bracket(draw: Draw) -> Case:
    """The steady vibration of a fan whose bracket resonates near the top speed, by backward Euler, which damps it."""
    laws = [between(60, 300), between(0.03, 0.06), lognormal(2e-3, 0.2)]
    natural = draw.threshold(lambda y: y[:, 0], laws)

    def amplitude(y: Array, s: Array) -> Array:
        speed, damping, unbalance = y.T
        frame = 1 / (40 * (s**2 + 360 * s + 900**2))
        bracket = 1 / (4e3 * (s**2 + 2 * damping * natural * s + natural**2))
        return unbalance * speed**2 * np.abs(frame + bracket)

    def scheme(y: Array, level: int) -> Array:
        dt = 2e-3 / 2**level
        return amplitude(y, -np.expm1(-1j * y[:, 0] * dt) / dt)

    def limit(y: Array) -> Array:
        return amplitude(y, 1j * y[:, 0])

    return refined(scheme, limit, laws, KINKED, order=1, gamma=1, max_level=14, smooth=False)


def corroded_busbar(draw: Draw) -> Case:
    """The voltage along a tapered bar 2 m long with a corroded stretch, whose ends snap to the cells."""
    laws = [stats.norm(800, 40), between(300, 360), stats.beta(2, 3, 0.3, 0.5)]
    extent = 0.03 * 10 ** draw.rng.random()
    start = draw.rng.uniform(0, 1 - extent)

    def voltage(y: Array, whole: float, corroded: float) -> Array:
        current, temperature, loss = y.T
        resistivity = 1.68e-8 * (1 + 0.0039 * (temperature - 293))
        return current * resistivity * 2 / 2e-4 * (whole + corroded * loss / (1 - loss))

    def scheme(y: Array, level: int) -> Array:
        cells = 8 * 2**level
        # The area grows as 1 + x, so the midpoint sums are differences of the digamma function.
        sums = special.digamma(cells + 0.5 + np.round(cells * np.array([0, start, start + extent, 1])))
        return voltage(y, sums[3] - sums[0], sums[2] - sums[1])

    def limit(y: Array) -> Array:
        return voltage(y, np.log(2), np.log1p(extent / (1 + start)))

    return refined(scheme, limit, laws, (1e-1, 1e-2), order=1, gamma=1, max_level=14, smooth=False)


def crane_girder(draw: Draw) -> Case:
    """The moment at a splice of a 20 m girder, under a trolley whose load goes to the nearest node."""
    laws = [between(2, 14), lognormal(8e4, 0.15)]
    splice = draw.threshold(lambda y: y[:, 0], laws)

    def moment(position: Array, load: Array) -> Array:
        influence = np.minimum(position, splice) * (20 - np.maximum(position, splice)) / 20
        return load * influence + 1500 * splice * (20 - splice) / 2

    def scheme(y: Array, level: int) -> Array:
        h = 2 / 2**level
        return moment(h * np.round(y[:, 0] / h), y[:, 1])

    return refined(scheme, lambda y: moment(*y.T), laws, KINKED, order=1, gamma=1, max_level=14, smooth=False)


def seepage_probe(draw: Draw) -> Case:
    """The salinity in kg/m³ just under a sea bed with fresh water rising through 2 m, by upwind differences."""
    laws = [lognormal(4e-8, 0.45), lognormal(1e-9, 0.2), stats.norm(33, 1.2), between(0.5, 3)]

    def layer(y: Array) -> Array:
        return y[:, 1] / y[:, 0]

    # The probe is two thicknesses of the layer down, or less, with the drawn probability.
    depth = 2 * draw.threshold(layer, laws)

    def salinity(y: Array, decay: Array, x: float) -> Array:
        _, _, sea, fresh = y.T
        return fresh + (sea - fresh) * np.exp(-decay * x) * np.expm1(-decay * (2 - x)) / np.expm1(-2 * decay)

    def scheme(y: Array, level: int) -> Array:
        h = 0.125 / 2**level
        decay = np.log1p(h / layer(y)) / h
        node, part = divmod(depth / h, 1)
        return (1 - part) * salinity(y, decay, node * h) + part * salinity(y, decay, (node + 1) * h)

    def limit(y: Array) -> Array:
        return salinity(y, 1 / layer(y), depth)

    return refined(scheme, limit, laws, KINKED, order=1, gamma=1, max_level=14, smooth=False)


def river_stage(draw: Draw) -> Case:
    """The peak depth 40 km below a cycling dam, where the river may leave its banks, by upwind steps at Courant ½."""
    laws = [lognormal(120, 0.2), between(0.3, 0.8), between(5 * 3600, 9 * 3600), stats.norm(0.032, 0.003)]

    def channel_depth(y: Array, survival: Array | float = 1) -> Array:
        mean, swing, _, roughness = y.T
        return (mean * (1 + swing * survival) * roughness / (50 * np.sqrt(6e-4))) ** 0.6

    bank = draw.threshold(channel_depth, laws)

    def stage(y: Array, survival: Array | float) -> Array:
        depth = channel_depth(y, survival)
        return np.minimum(depth, bank) + 0.25 * np.maximum(depth - bank, 0)

    def scheme(y: Array, level: int) -> Array:
        cells = 8 * 2**level
        phase = 2 * np.pi * 4e4 / (2 * y[:, 2] * cells)
        return stage(y, np.cos(phase / 2) ** (2 * cells))

    return refined(scheme, lambda y: stage(y, 1), laws, SHARP, order=1, gamma=2, max_level=12, smooth=False)


def potted_coil(draw: Draw) -> Case:
    """The hot spot of a block whose current folds back above a limit, from the hottest cell of a 7-point grid."""
    laws = [lognormal(1.2e5, 0.2), lognormal(1.1, 0.12), between(0.07, 0.09), between(295, 325)]

    def unprotected(y: Array, h: float = 0) -> Array:
        heating, conductivity, side, casing = y.T
        # The source is a product of half sines, and no cell's centre is at its peak.
        curvature = sine_eigenvalue(np.pi, h) * (2 / side**2 + 1 / 0.12**2)
        return casing + 2 * heating * np.cos(np.pi * h / 2) ** 3 / (conductivity * curvature)

    foldback = draw.threshold(unprotected, laws)

    def hot_spot(y: Array, h: float) -> Array:
        free = unprotected(y, h)
        # The power falls by 5% of its full value for each kelvin over the limit.
        gain = 0.05 * (free - y[:, 3])
        return free - np.maximum(free - foldback, 0) * gain / (1 + gain)

    def scheme(y: Array, level: int) -> Array:
        return hot_spot(y, 0.25 / 2**level)

    return refined(scheme, lambda y: hot_spot(y, 0), laws, SHARP, order=2, gamma=3, max_level=8, smooth=False)


MODELS = (
    fibre_section,
    sagging_belt,
    buried_pile,
    fan_bracket,
    corroded_busbar,
    crane_girder,
    seepage_probe,
    river_stage,
    potted_coil,
)
