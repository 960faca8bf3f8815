"""Turn a diffusion problem into a model whose levels are meshes that double."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, whole_number
from polylevel.fem import Diffusion
from polylevel.models.model import Model
from polylevel.models.rates import RatesLike
from polylevel.models.reference import Reference
from polylevel.polynomials.inputs import Inputs

#: The finest level keeps to this many matrix entries, which is about 1 GB at its peak.
_MAX_ENTRIES = 17_000_000
#: In one dimension, round-off outgrows the error of the mesh beyond this many cells.
_MAX_CELLS = 2**14


@dataclass(frozen=True)
class DoublingMeshes:
    """Level ℓ has `coarsest` × 2^ℓ cells a side, and a run costs its number of cells."""

    problem: Diffusion
    coarsest: int = 2

    def __call__(self, y: Array, level: int) -> Array:
        return self.problem(y, self.cells(level))

    def cells(self, level: int) -> int:
        return int(self.coarsest * 2**level)

    def cost(self, level: int) -> int:
        return int(self.cells(level) ** self.problem.d)

    def label(self, level: int) -> str:
        return f"{self.cells(level)}{('', '²', '³')[self.problem.d - 1]} cells"

    @property
    def max_level(self) -> int:
        degree = self.problem.degree
        d = self.problem.d
        finest = min(_MAX_ENTRIES ** (1 / d) / (degree * (degree + 2)), _MAX_CELLS)
        return (int(finest) // self.coarsest).bit_length() - 1


class Fields(NamedTuple):
    """The coefficient and the solution of one run, on a grid. `DiffusionModel.fields` returns one.

    Attributes
    ----------
    x : (P,) array
        The grid's places along every axis.
    coefficient, solution : array
        a and u: a (P,) line for d = 1, else a (P, P) plane whose rows follow x_2.
    """

    x: Array
    coefficient: Array
    solution: Array


class DiffusionModel(Model):
    """A model that can also show the fields behind a run.

    `mixed_regularity`, `log_diffusion` and `cookies` return one.

    Attributes
    ----------
    meshes : DoublingMeshes
        `meshes.problem` is the `fem.Diffusion`, and `meshes.cells(level)` a level's number of cells a side.
    """

    meshes: DoublingMeshes

    @classmethod
    def on(
        cls,
        meshes: DoublingMeshes,
        inputs: Inputs,
        max_level: int,
        is_hierarchy: bool = True,
        *,
        vectorized: bool = True,
        timeout: float | None = None,
        rates: RatesLike | None = None,
        reference: Callable[[], Reference] | None = None,
    ) -> "DiffusionModel":
        """Build a model whose levels are meshes that double. A run costs its number of cells.

        Parameters
        ----------
        meshes : DoublingMeshes
            The problem and its coarsest mesh, such as another model's `meshes`.
        inputs : Inputs
            The parameters of the coefficient.
        max_level : int
            The finest level.
        is_hierarchy : bool
            Whether the target is the limit of the levels, not the last of them.
        vectorized, timeout, rates, reference
            As for `Model`. The meshes take batches of points, so `vectorized` must stay True.

        Returns
        -------
        DiffusionModel
        """
        options: dict[str, Any] = {"vectorized": vectorized, "timeout": timeout, "rates": rates, "reference": reference}
        if is_hierarchy:
            model = cls.hierarchy(meshes, inputs, meshes.cost, max_level, cheap=True, labels=meshes.label, **options)
        else:
            fidelities = [partial(meshes, level=level) for level in range(max_level + 1)]
            model = cls(fidelities, inputs, meshes.cost, cheap=True, labels=meshes.label, **options)
        model.meshes = meshes
        return model

    def fields(self, y: ArrayLike, level: int, points: int = 97) -> Fields:
        """The coefficient a(·, y) and the solution u(·, y) on a grid; in 3-D, on the middle plane of x_3.

        Parameters
        ----------
        y : (N,) array or labelled data
            One point.
        level : int
            The level whose mesh is solved on.
        points : int
            The grid's number of places a side, from 2 to 1,025.

        Returns
        -------
        Fields
        """
        problem = self.meshes.problem
        point = self.inputs.points(self.inputs.in_order(y).reshape(1, -1))
        x = np.linspace(*problem.domain, whole_number("points", points, 2, 1025))
        axes = [x, x, x.mean(keepdims=True)]
        grid: Any = np.meshgrid(*axes[: problem.d])
        places = np.column_stack([axis.ravel() for axis in grid])
        shape = grid[0].shape[:2]
        coefficient = problem.coefficient(problem.features(places) if problem.features else places, point)
        solution = problem.solution(point, self.meshes.cells(self.level_or_last(level)), places)
        return Fields(x, np.reshape(coefficient, shape), solution.reshape(shape))
