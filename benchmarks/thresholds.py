"""More problems for tuning: the kinds of trouble of false_convergence.py, at random places and with other costs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import stats

import polylevel as pl
from catalogue import UNIT, Case

LAWS = (UNIT, stats.norm(1, 0.15), stats.lognorm(0.2))


def _rates(N: int, order: float, growth: float) -> dict[str, float]:
    return {"alpha": 2.5, "beta_s": order, "beta_w": order, "gamma": np.log2(growth), "sigma": N}


def _cases(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng([seed, 12])
    for N in (1, 2, 3, 5):
        laws = tuple(LAWS[k] for k in rng.integers(3, size=N))
        centre, spread = np.array([[law.mean(), law.std()] for law in laws]).T
        slopes = rng.normal(size=N)
        direction = rng.normal(size=N) * (rng.random(N) < 0.7) + np.eye(N)[0] * 0.3

        def smooth(y, centre=centre, spread=spread, slopes=slopes):
            return 3 * np.exp((y - centre) / spread @ slopes / np.linalg.norm(slopes) / 3)

        def load(y, centre=centre, spread=spread, direction=direction):
            return (y - centre) / spread @ direction / np.linalg.norm(direction)

        sample = np.column_stack([law.rvs(20_000, random_state=rng) for law in laws])
        limit = np.quantile(load(sample), 1 - 10 ** rng.uniform(-2.5, -0.7))
        strength = 10 ** rng.uniform(-0.3, 0.7)
        growth = int(rng.choice([2, 4, 8]))
        place = rng.uniform(0.2, 0.8)

        def kink(y, shift=0.0, smooth=smooth, load=load, limit=limit, strength=strength):
            return smooth(y) + strength * np.maximum(load(y) - limit - shift, 0)

        def jump(y, smooth=smooth, load=load, limit=limit, strength=strength):
            return smooth(y) - strength / 5 * (load(y) > limit)

        def moving(y, level, kink=kink):
            return kink(y, 1.5 * 2.0**-level) * (1 + 0.1 * 4.0**-level)

        def snapped(y, level, smooth=smooth, place=place):
            return smooth(y) * (1 + round(place * 4 * 2**level) / (4 * 2**level) + 0.05 * 4.0**-level)

        def layer(y, level, smooth=smooth, load=load, place=place):
            h, width = 2.0 ** -(level + 1), place / 20 * np.exp(load(y) / 8)
            return smooth(y) + 5 * h / 2 / np.tanh(h / 2 / width)

        def case(name: str, model: pl.Model, truth: object, N: int = N, laws: tuple = laws) -> Case:
            return Case(f"{name}, N = {N}", model, truth, (1e-1, 3e-2), False, laws)

        for name, f in {"kink": kink, "jump": jump}.items():
            yield case(name, pl.Model(f, laws, 1, rates=_rates(N, 1, 2)), f)
            coarse = partial(lambda y, smooth: 0.9 * smooth(y) + 0.1, smooth=smooth)
            yield case(f"{name} in the target alone", pl.Model([coarse, f], laws, [1, 30], rates=_rates(N, 1, 30)), f)
        for name, (g, order, cost) in {
            "moving kink": (moving, 1, growth),
            "snapped": (snapped, 2, min(growth, 4)),
            "layer": (layer, 2, min(growth, 4)),
        }.items():
            model = pl.Model.hierarchy(g, laws, lambda level, cost=cost: cost**level, 14, rates=_rates(N, order, cost))
            yield case(name, model, partial(g, level=40))


def cases(seed: int) -> dict[str, Case]:
    return {case.name: case for case in _cases(seed)}
