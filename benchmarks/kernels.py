"""Seconds for the basic operations, the best of three. The PDE runs are timed beside plain scikit-fem.

python benchmarks/kernels.py
"""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import skfem
from skfem.helpers import dot, grad

import polylevel as pl


def best(call: Callable[[], object]) -> float:
    call()
    return min(timeit.repeat(call, number=1, repeat=3))


def polynomials() -> None:
    print("N, degree (terms)   rejection  inversion  marginalisation  fit  100,000 values")
    for N, degree in [(2, 20), (6, 6), (10, 4), (4, 20)]:
        space = pl.Space(pl.Inputs.uniform(N), pl.total_degree(N, degree))
        draw = partial(pl.sample, space, 4 * len(space), rng=0)
        y, w = draw()
        fit = partial(pl.fit, space, y, np.exp(y @ (0.5 / np.arange(1, N + 1))), w)
        samplers = ["rejection", "inversion"] + ["marginalisation"] * (len(space) < 2000)
        times = [best(partial(draw, sampler=name)) for name in samplers] + [np.nan] * (3 - len(samplers))
        times += [best(fit), best(partial(fit(), np.random.default_rng(0).uniform(-1, 1, (100_000, N))))]
        print(f"{N}, {degree} ({len(space)})".ljust(18), *(f"{seconds:10.2g}" for seconds in times))


def coefficient(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.exp(y[:, :1] * x[:, 0] + y[:, 1:] * x[:, 1] ** 2)


def plain_run(basis: skfem.Basis, x: np.ndarray, load: np.ndarray, boundary: np.ndarray, y: np.ndarray) -> float:
    a = coefficient(x.reshape(len(x), -1).T, y[None]).reshape(x.shape[1:])
    matrix = skfem.BilinearForm(lambda u, v, w: w.a * dot(grad(u), grad(v))).assemble(basis, a=a)
    return load @ skfem.solve(*skfem.condense(matrix, load, D=boundary))


def finite_elements() -> None:
    print("\nmesh     ours  scikit-fem  ratio")
    for d, cells in [(2, 4), (2, 16), (2, 32), (2, 64), (2, 256), (2, 512), (3, 8), (3, 16)]:
        y = np.random.default_rng(0).uniform(-1, 1, (max(2, 2**17 // cells**d), 2))
        run = partial(pl.fem.Diffusion(d, 1, coefficient), y, cells)
        mesh = (skfem.MeshQuad1 if d == 2 else skfem.MeshHex1).init_tensor(*[np.linspace(-1, 1, cells + 1)] * d)
        basis = skfem.Basis(mesh, mesh.elem(), intorder=3)
        load = skfem.LinearForm(lambda v, w: v).assemble(basis)
        plain = partial(plain_run, basis, np.array(basis.global_coordinates()), load, basis.get_dofs().all(), y[0])
        assert np.isclose(run()[0], plain(), rtol=1e-9)
        ours, theirs = best(run) / len(y), best(plain)
        print(f"{cells}^{d}".ljust(6), f"{ours:8.2g} {theirs:9.2g} {theirs / ours:6.0f}")


if __name__ == "__main__":
    polynomials()
    finite_elements()
