"""Turn a diffusion problem into a hierarchy of meshes that double."""

from dataclasses import dataclass

from polylevel._types import Array
from polylevel.fem import Diffusion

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
        degree, d = self.problem.degree, self.problem.d
        finest = min(_MAX_ENTRIES ** (1 / d) / (degree * (degree + 2)), _MAX_CELLS)
        return (int(finest) // self.coarsest).bit_length() - 1
