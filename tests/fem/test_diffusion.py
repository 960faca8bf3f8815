import pickle

import numpy as np
import pytest
import skfem
from skfem.helpers import dot, grad

import polylevel as pl
from polylevel.fem import Diffusion, PointValue
from polylevel.fem.banded import Banded

Y = np.array([[0.3, -0.8], [-0.5, 0.9], [1.0, 0.1]])


def coefficient(x, y):
    return np.exp(np.outer(y[:, 0], np.sin(2 * x[:, 0])) + np.outer(y[:, 1], x[:, -1] * x[:, 0] ** 2))


def source(x):
    return 1 + x[:, 0] - x[:, -1] ** 2


def weight(x):
    return np.cos(x[:, -1] + 0.4)


def plain_scikit_fem(d, degree, cells, y, probe):
    """The same problem on scikit-fem's own d-dimensional mesh, assembled and solved for one sample."""
    mesh = (skfem.MeshLine1, skfem.MeshQuad1, skfem.MeshHex1)[d - 1].init_tensor(*[np.linspace(-1, 2, cells + 1)] * d)
    element = (
        (skfem.ElementHex1, skfem.ElementHex2)[degree - 1]()
        if d == 3
        else (skfem.ElementLinePp, skfem.ElementQuadP)[d - 1](degree)
    )
    basis = skfem.Basis(mesh, element, intorder=2 * degree + 1)
    x = np.array(basis.global_coordinates())

    def at_points(f):
        return f(x.reshape(d, -1).T).reshape(x.shape[1:])

    matrix = skfem.BilinearForm(lambda u, v, w: w.a * dot(grad(u), grad(v))).assemble(
        basis, a=at_points(lambda p: coefficient(p, y[None]))
    )
    load, functional = (
        skfem.LinearForm(lambda v, w: w.g * v).assemble(basis, g=at_points(f)) for f in (source, weight)
    )
    u = skfem.solve(*skfem.condense(matrix, load, D=basis.get_dofs()))
    return functional @ u, (basis.probes(probe[:, None]) @ u)[0]


SMALL = [
    (1, 1, 2),
    (1, 2, 5),
    (1, 3, 7),
    (1, 4, 9),
    (2, 1, 2),
    (2, 1, 9),
    (2, 2, 5),
    (2, 3, 4),
    (2, 4, 3),
    (3, 1, 4),
    (3, 2, 3),
]
MULTIGRID = [(2, 1, 64), (2, 1, 51), (2, 2, 36), (2, 3, 24), (2, 4, 18), (3, 1, 13), (3, 2, 7)]


@pytest.mark.parametrize(("d", "degree", "cells"), SMALL + MULTIGRID)
def test_batches_agree_with_plain_scikit_fem(d, degree, cells):
    probe = np.array([0.37, -0.21, 1.3])[:d]
    problem = Diffusion(d, degree, coefficient, source, [weight, PointValue(probe)], domain=(-1, 2))
    values = problem(Y, cells)
    assert values[1] == pytest.approx(plain_scikit_fem(d, degree, cells, Y[1], probe), rel=1e-9)
    assert problem.solution(Y, cells, [probe])[:, 0] == pytest.approx(values[:, 1])
    assert type(problem._mesh(cells).solver).__name__ == ("Banded" if (d, degree, cells) in SMALL else "Multigrid")


@pytest.mark.parametrize("degree", [3, 4])
def test_high_degrees_in_three_dimensions_reproduce_a_polynomial(degree):
    def load(x):
        return sum(2 * np.delete(1 - x**2, k, axis=1).prod(axis=1) for k in range(3))

    assert Diffusion(3, degree, lambda x, y: y[:, :1], load)([[2.0]], 3) == pytest.approx([(4 / 3) ** 3 / 2])


@pytest.mark.parametrize("cells", [8, 64])
def test_a_result_does_not_depend_on_its_batch(rng, cells):
    problem, y = Diffusion(2, 1, coefficient), rng.uniform(-1, 1, (19, 2))
    np.testing.assert_allclose(problem(y, cells), [problem(row[None], cells)[0] for row in y], rtol=1e-14)


def test_multigrid_agrees_with_elimination_at_high_contrast(monkeypatch):
    def layered(x, y):
        return np.where(np.abs(x[:, 0]) < 0.5, y, 1.0)

    iterated = Diffusion(2, 1, layered)([[1e-4], [1e4]], 60)
    monkeypatch.setattr("polylevel.fem.diffusion._solver", lambda grid, *_: Banded(grid))
    assert iterated == pytest.approx(Diffusion(2, 1, layered)([[1e-4], [1e4]], 60), rel=1e-9)


def test_operators_are_built_once_a_mesh():
    built = []
    problem = Diffusion(2, 1, lambda x, y: 1 + y**2 + x, features=lambda x: built.append(len(x)) or x[:, 0] ** 2)
    for cells in (4, 8, 4, 8):
        problem([[0.5]], cells)
    assert built == [64, 256]


def test_a_model_can_be_sent_to_another_process():
    model = pl.problems.mixed_regularity()
    expected = model(Y, 2)
    assert np.array_equal(pickle.loads(pickle.dumps(model))(Y, 2), expected)


@pytest.mark.parametrize(
    ("problem", "cells", "cause"),
    [
        (Diffusion(1, 1, lambda x, y: y[:, :1] + 0 * x.T), 4, r"positive.*-0.5 at x = .*y = \[-0.5, 0.9\]"),
        (Diffusion(1, 1, lambda x, y: y[:, 0]), 4, r"shape \(3, 8\), not \(3,\)"),
        (Diffusion(2, 1, coefficient, quantity=PointValue([0, 3])), 4, "within"),
        (Diffusion(3, 2, coefficient), 512, "fewer cells"),
    ],
)
def test_bad_problems_name_the_cause(problem, cells, cause):
    with pytest.raises(ValueError, match=cause):
        problem(Y, cells)
