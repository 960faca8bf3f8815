"""One run of −div(a ∇u) = 1 with a coefficient that is not affine in y. No side's mesh, basis or load is timed."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyamg
import skfem
from skfem.helpers import dot, grad

import polylevel as pl
from timing import Row, best_time

MESHES = [(2, cells) for cells in (4, 8, 16, 32, 64, 128, 256, 512)] + [(3, cells) for cells in (8, 16, 32)]
_FORM = skfem.BilinearForm(lambda u, v, w: w.a * dot(grad(u), grad(v)))
_AGREEMENT = 1e-9


def _coefficient(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.exp(y[:, :1] * x[:, 0] + y[:, 1:] * x[:, 1] ** 2)


def _multigrid(build: object, matrix: object, load: np.ndarray) -> np.ndarray:
    # The loosest tolerance at which the answers still agree.
    return build(matrix).solve(load, tol=1e-5, accel="cg")


def _peers(d: int, cells: int, y: np.ndarray, expected: float) -> dict[str, float]:
    mesh = (skfem.MeshQuad1 if d == 2 else skfem.MeshHex1).init_tensor(*[np.linspace(-1, 1, cells + 1)] * d)
    basis = skfem.Basis(mesh, mesh.elem(), intorder=3)
    x, inside = np.array(basis.global_coordinates()), basis.complement_dofs(basis.get_dofs())
    load = skfem.LinearForm(lambda v, w: v).assemble(basis)

    def run(solver: object) -> float:
        matrix = _FORM.assemble(basis, a=_coefficient(x.reshape(d, -1).T, y[None]).reshape(x.shape[1:]))
        return load @ skfem.solve(*skfem.condense(matrix, load, I=inside), solver=solver)

    solvers = {"scikit-fem": [None] * (cells**d < 30_000 or d == 2)}
    if cells >= 64 or d == 3:
        builders = pyamg.ruge_stuben_solver, pyamg.smoothed_aggregation_solver
        solvers["with pyamg"] = [partial(_multigrid, build) for build in builders]
    found = {name: [best_time(partial(run, solver)) for solver in tried] for name, tried in solvers.items() if tried}
    assert all(abs(value / expected - 1) < _AGREEMENT for runs in found.values() for _, value in runs)
    return {name: min(runs)[0] for name, runs in found.items()}


def rows() -> Iterator[Row]:
    growth = []
    for d, cells in MESHES:
        y = np.random.default_rng(0).uniform(-1, 1, (max(4, 2**17 // cells**d), 2))
        seconds, values = best_time(partial(pl.fem.Diffusion(d, 1, _coefficient), y, cells))
        peers, target = _peers(d, cells, y[0], values[0]), 5 if d == 3 or cells > 32 else 10 if cells == 32 else 50
        yield Row("PDE run", f"{cells}{'²³'[d - 2]} cells", seconds / len(y), peers, target)
        growth += [((cells - 1) ** 2, seconds / len(y))] * (d == 2 and cells >= 64)
    print(
        f"From 64² to 512², a run's time grows as the unknowns to the power {np.polyfit(*np.log(growth).T, 1)[0]:.2f}."
    )
