"""Engineering models that were written before any of them was run. Nothing may be tuned on them."""

import numpy as np
from scipy import stats

import polylevel as pl

TIMES = np.linspace(0, 1, 201)


def measured(law, count, seed):
    return law.rvs(count, random_state=np.random.default_rng(seed))


def footing():
    """Terzaghi's bearing capacity; cohesion and friction vary against each other."""

    def capacity(y):
        cohesion, friction, weight, width = y.T
        phi = np.radians(friction)
        n_q = np.exp(np.pi * np.tan(phi)) * np.tan(np.pi / 4 + phi / 2) ** 2
        return cohesion * (n_q - 1) / np.tan(phi) + weight * n_q + weight * width * (n_q - 1) * np.tan(phi)

    inputs = {"c": stats.lognorm(0.3, scale=14), "phi": stats.beta(4, 4, 18, 16), "w": stats.norm(19, 0.8), "B": 2.0}
    return pl.Model(capacity, pl.correlated(inputs, {("c", "phi"): -0.6, ("phi", "w"): 0.3}), 1)


def column():
    def margin(y):
        force, moment, strength = y.T
        return 1 - 4 * moment / (5 * 15**2 * strength) - (force / (5 * 15 * strength)) ** 2

    inputs = {"P": stats.norm(500, 100), "M": stats.gumbel_r(1800, 310), "Y": stats.lognorm(0.1, scale=8)}
    return pl.Model(margin, pl.correlated(inputs, {("P", "M"): 0.5}), 1)


def gear():
    def stress(y):
        teeth, torque, module, face = y.T
        return 2e3 * torque / (teeth * module**2 * face * (0.484 - 2.87 / teeth))

    torque = measured(stats.weibull_min(3, scale=90), 120, 1)
    return pl.Model(stress, {"z": stats.randint(17, 29), "T": torque, "m": 3.0, "b": stats.uniform(28, 4)}, 1)


def heat_sink():
    def resistance(y):
        fins, film, conductivity, height = y.T
        reach = height * np.sqrt(2 * film / (conductivity * 1e-3))
        return 0.1 + 1 / (fins * film * 0.2 * height * np.tanh(reach) / reach)

    film = stats.gaussian_kde(measured(stats.gamma(30, scale=1.5), 80, 2))
    inputs = {"n": stats.binom(8, 0.8, loc=10), "h": film, "k": stats.norm(200, 12), "H": stats.triang(0.5, 0.03, 0.02)}
    return pl.Model(resistance, inputs, 1)


def sea_state():
    def load(y):
        height, period, drag, storms = y.T
        return (drag * height**2 / period + 4 * height / period**2) * (1 + 0.1 * np.log1p(storms))

    inputs = {
        "H": stats.weibull_min(1.8, 0.5, 2.5),
        "T": stats.lognorm(0.18, scale=8),
        "Cd": stats.uniform(0.7, 0.5),
        "storms": stats.poisson(4),
    }
    return pl.Model(load, pl.correlated(inputs, {("H", "T"): 0.75}, rank=True), 1)


def stack_up():
    def gap(y):
        return np.hypot(y[:, :3].sum(axis=1), y[:, 3:].sum(axis=1)) * np.cos(y[:, 0] - y[:, 5])

    lags = np.abs(np.subtract.outer(np.arange(6), np.arange(6)))
    return pl.Model(gap, stats.multivariate_normal(np.linspace(2, 3, 6), 0.04 * 0.8**lags), 1)


def resistors():
    def gain(y):
        a, b, c, d = y.T
        return (1 + b / a) * d / (c + d) - b / a

    inputs = [stats.uniform(0.9, 0.2), stats.uniform(9, 2), stats.uniform(0.9, 0.2), stats.uniform(9, 2)]
    return pl.Model(gain, pl.correlated(inputs, 0.85 + 0.15 * np.eye(4)), 1)


def bolted_joint():
    def slip(y):
        bolts, preload, friction = y.T
        return np.sqrt(bolts) * preload * friction / (1 + 0.004 * preload)

    inputs = {"n": stats.randint(4, 9), "F": measured(stats.norm(60, 7), 60, 3), "mu": stats.beta(5, 9, 0.1, 0.5)}
    return pl.Model(slip, pl.correlated(inputs, {("n", "F"): -0.4, ("F", "mu"): -0.3}), 1)


def wing():
    def forces(y):
        angle, speed, aspect = y.T
        lift = 2 * np.pi * np.sin(np.radians(angle)) * aspect / (aspect + 2)
        return {"lift": 0.6 * speed**2 * lift, "drag": 0.6 * speed**2 * (0.01 + lift**2 / (2.7 * aspect))}

    inputs = {"angle": stats.uniform(2, 6), "speed": stats.norm(60, 5), "aspect": stats.uniform(7, 2)}
    return pl.Model(forces, pl.correlated(inputs, {("angle", "speed"): -0.7}), 1)


def ring_down():
    def motion(y):
        stiffness, damping, start = y.T[:, :, None]
        return start * np.exp(-damping * TIMES) * np.cos(np.sqrt(stiffness - damping**2) * TIMES)

    inputs = {"k": stats.uniform(120, 60), "c": stats.lognorm(0.15, scale=2), "x0": stats.norm(1, 0.1)}
    return pl.Model(motion, pl.correlated(inputs, {("k", "c"): 0.4}), 1, outputs=pl.Field("x", TIMES))


def plume():
    x = np.stack(np.meshgrid(np.linspace(1, 5, 40), np.linspace(-2, 2, 30)), axis=-1).reshape(-1, 2)

    def concentration(y):
        stacks, wind, spread, heading = y.T[:, :, None]
        width = spread * x[:, 0] ** 0.8
        field = stacks / (wind * width) * np.exp(-(((x[:, 1] - heading * x[:, 0]) / width) ** 2) / 2)
        return {"c": field, "dose": field.mean(axis=1)}

    wind = measured(stats.gamma(20, scale=0.25), 300, 4)
    inputs = {"n": stats.randint(1, 4), "u": wind, "s": stats.uniform(0.4, 0.2), "a": stats.uniform(-0.15, 0.3)}
    return pl.Model(concentration, inputs, 1, outputs=[pl.Field("c", x), "dose"])


def logistic_growth(y, level):
    """By Heun's method, on each level's own grid."""
    rate, capacity, start = y.T
    steps = 4 * 2**level
    path = [start]
    for _ in range(steps):
        slope = rate * path[-1] * (1 - path[-1] / capacity)
        guess = path[-1] + slope / steps
        path.append(path[-1] + (slope + rate * guess * (1 - guess / capacity)) / (2 * steps))
    return np.linspace(0, 1, steps + 1), np.transpose(path)


def culture():
    inputs = {"r": stats.uniform(3, 2), "K": stats.lognorm(0.1, scale=10), "u0": stats.randint(1, 4)}
    inputs = pl.correlated(inputs, {("r", "K"): 0.5})
    return pl.Model.hierarchy(logistic_growth, inputs, lambda level: 2**level, 9, outputs=pl.Field("u", TIMES))


def pump_station():
    def flow(y):
        pumps, pipes, bypass = y.T
        return np.sqrt(30 / (4 / (pumps + 0.3 * bypass + 0.1) ** 2 + 9 / pipes**2))

    return pl.Model(
        flow, {"pumps": stats.binom(5, 0.85), "pipes": stats.randint(1, 4), "bypass": stats.bernoulli(0.3)}, 1
    )


def bridge():
    def conductance(y):
        a, b, c, d, e = 0.05 + y.T
        return (a * b * (c + d) + c * d * (a + b) + e * (a + b) * (c + d)) / ((a + c) * (b + d) + e * (a + b + c + d))

    return pl.Model(conductance, [stats.bernoulli(0.85)] * 5, 1)


def laminate():
    def deflection(y):
        plies, voids, load = y.T
        return load * (1 + 0.08 * voids) ** 2 / plies**3

    return pl.Model(deflection, {"n": stats.randint(4, 11), "v": stats.poisson(1.5), "P": stats.gumbel_r(10, 1)}, 1)


def workshop():
    def delay(y):
        machines, jobs, rush, pace = y.T
        return np.ceil(jobs / machines) * pace * (1 + 0.5 * rush)

    inputs = {"m": stats.randint(2, 5), "j": stats.binom(9, 0.5), "r": stats.bernoulli(0.15), "p": stats.uniform(1, 1)}
    return pl.Model(delay, inputs, 1)


MODELS = [
    footing,
    column,
    gear,
    heat_sink,
    sea_state,
    stack_up,
    resistors,
    bolted_joint,
    wing,
    ring_down,
    plume,
    culture,
    pump_station,
    bridge,
    laminate,
    workshop,
]
