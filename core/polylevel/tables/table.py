"""Named columns of cells, which become numbers when they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.labels import match
from polylevel.tables.cells import BLANKS, decimal_mark, read_number

#: The decimal mark is judged from this many rows.
_VOTING_ROWS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A table of runs, as `read_table` returns it.

    Attributes
    ----------
    names : tuple of str
        The columns' names.
    cells : tuple of sequences
        The cells as they were read, a column at a time.
    row_labels : sequence
        What messages call each row: its line in a file, or a frame's index.
    decimal : str or None
        The decimal mark, if one was given.
    notes : tuple of str
        A sentence on each row that was left out, such as a total.
    """

    names: tuple[str, ...]
    cells: tuple[Sequence[Any] | np.ndarray, ...]
    row_labels: Sequence[Any]
    decimal: str | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.row_labels)

    def __repr__(self) -> str:
        return f"Table({len(self):,} rows of {', '.join(self.names)})"

    def find(self, name: str) -> int:
        """The position of a column.

        Parameters
        ----------
        name : str
            Letter case and spaces count only where they tell two columns apart.

        Returns
        -------
        int
        """
        return match([str(name)], self.names)[0]

    def where(self, row: int, column: int) -> str:
        """How a message about a cell begins.

        Parameters
        ----------
        row, column : int
            Its position.

        Returns
        -------
        str
        """
        return f"Row {self.row_labels[row]}, column {self.names[column]!r}"

    def numbers(self, name: str) -> Array:
        """A column's finite values. Any other cell raises a ValueError that names it.

        Parameters
        ----------
        name : str

        Returns
        -------
        array
        """
        return self.numbers_at(self.find(name))

    def numbers_at(self, column: int, blanks: bool = False) -> Array:
        """`numbers`, by position.

        Parameters
        ----------
        column : int
        blanks : bool
            Whether an empty cell is read as NaN, and not refused.

        Returns
        -------
        array
        """
        values = self._plain_numbers(column)
        if values is None:
            is_blank = [blanks and str(cell).strip().lower() in BLANKS for cell in self.cells[column]]
            values = np.array([np.nan if blank else self._number(row, column) for row, blank in enumerate(is_blank)])
        return values

    def _without(self, rows: Sequence[int], notes: Sequence[str]) -> "Table":
        """The table less the rows at these positions, with sentences that say why."""
        if not rows:
            return self
        kept = np.delete(np.arange(len(self)), rows).tolist()
        cells = tuple(
            column[kept] if isinstance(column, np.ndarray) else [column[row] for row in kept] for column in self.cells
        )
        return replace(
            self, cells=cells, row_labels=[self.row_labels[row] for row in kept], notes=(*self.notes, *notes)
        )

    def _plain_numbers(self, column: int) -> Array | None:
        """The whole column at once, where NumPy reads each cell as `read_number` would."""
        cells = self.cells[column]
        if not (isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf"):
            kinds = set(map(type, cells))
            is_text = kinds == {str} and self._mark == "." and "_" not in "".join(cells)
            if not (is_text or kinds <= {int, float, bool}):
                return None
        try:
            values = np.array(cells, dtype=float)
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    def _number(self, row: int, column: int) -> float:
        try:
            return read_number(self.cells[column][row], self._mark)
        except ValueError as fault:
            raise ValueError(f"{self.where(row, column)} {fault}") from None

    @cached_property
    def _mark(self) -> str | None:
        return self.decimal or decimal_mark(cell for column in self.cells for cell in column[:_VOTING_ROWS])
