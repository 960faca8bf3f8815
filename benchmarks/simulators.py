"""Stand-ins for a user's solver, in a module that worker processes can import."""

import os
import time
from pathlib import Path

import numpy as np
from scipy import stats

import polylevel as pl

INPUTS = {"k": stats.uniform(0, 1), "q": stats.uniform(0, 1)}
#: The mean of the limit, exp(kq).
MEAN = 1.3179021514544
RATES = {"alpha": 3, "beta_s": 2, "beta_w": 2, "gamma": 2, "sigma": 2}


def solver(y: np.ndarray, level: int) -> np.ndarray:
    k, q = y.T
    return np.exp(k * q) + np.cos(k + level * q / 20) / 4 ** (level + 1)


def hierarchy(function=solver, **options: object) -> pl.Model:
    return pl.Model.hierarchy(function, INPUTS, lambda level: 4**level, rates=RATES, **options)


def sleeping(y: np.ndarray) -> float:
    time.sleep(0.05)
    return np.exp(y[0] * y[1])


def logged(path: str, y: np.ndarray, level: int) -> np.ndarray:
    """Writes a line as each run starts."""
    with open(path, "a", encoding="ascii") as log:
        log.write(f"{level} {y.tolist()}\n")
    time.sleep(0.004)
    return solver(y, level)


def crashing(y: np.ndarray) -> float:
    if y[0] > 0.9:
        os._exit(1)
    return y[0]


def meeting(folder: str, y: np.ndarray) -> float:
    """Run k = 0 fails once the others have begun; those end when there is a file named go."""
    meeting_place = Path(folder)
    (meeting_place / f"began {y[0]} {time.time()}").touch()
    for _ in range(6000):
        if y[0] == 0 and len(list(meeting_place.glob("began *"))) >= 4:
            (meeting_place / "go").touch()
            raise RuntimeError("diverged")
        if y[0] > 0 and (meeting_place / "go").exists():
            break
        time.sleep(0.01)
    time.sleep(0.3)
    return y[0]


def raising(y: np.ndarray) -> float:
    raise RuntimeError("the stiffness matrix is singular")
