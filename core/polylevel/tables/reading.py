"""Read a table of runs as people save it: any usual separator or decimal mark, with title and empty rows."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polylevel._types import Array, one_of

MAX_BYTES = 100 * 2**20
#: In this order, since a file with tabs or semicolons may have decimal commas too.
_SEPARATORS = ("\t", ";", ",", "|", " ")
#: The header is looked for in this many rows.
_HEAD_ROWS = 400
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*([eEdD][-+−]?\d+)?")
#: A mark in such a number could separate thousands just as well.
_UNDECIDED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    names: tuple[str, ...]
    #: The cells, a column at a time, and what messages call each row: its line in a file, or a frame's index.
    cells: tuple[Sequence[Any] | np.ndarray, ...]
    row_labels: Sequence[Any]
    decimal: str | None = None

    def __len__(self) -> int:
        return len(self.row_labels)

    def __repr__(self) -> str:
        return f"Table({len(self):,} rows of {', '.join(self.names)})"

    def find(self, name: str) -> int:
        """The column of this name. Letter case and spaces count only where they tell two columns apart."""
        for same in (str.strip, _plain):
            matches = [column for column, header in enumerate(self.names) if same(header) == same(str(name))]
            if len(matches) > 1:
                raise ValueError(f"{len(matches)} columns are named {name!r}. Rename all but one.")
            if matches:
                return matches[0]
        raise ValueError(f"There is no column {name!r}. The columns are {', '.join(map(repr, self.names))}.")

    def where(self, row: int, column: int) -> str:
        return f"Row {self.row_labels[row]}, column {self.names[column]!r}"

    def numbers(self, name: str) -> Array:
        column = self.find(name)
        cells = self.cells[column]
        try:
            values = np.array(cells, dtype=float)
            if np.isfinite(values).all() and (not isinstance(cells[0], str) or self._mark == "."):
                return values
        except (ValueError, TypeError):
            pass
        return np.array([self._number(row, column) for row in range(len(self))])

    def _number(self, row: int, column: int) -> float:
        cell = self.cells[column][row]
        text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", str(cell).strip()).replace("−", "-")
        if text.lower() in ("", "nan", "none", "<na>", "na", "n/a", "#n/a"):
            raise ValueError(
                f"{self.where(row, column)} is empty{f' ({text})' * bool(text)}. Fill it in: leaving out a run that "
                "failed would bias the answer."
            )
        mark = self._mark if isinstance(cell, str) else "."
        if mark is None and "," in text:
            raise ValueError(
                f"{self.where(row, column)} is {cell!r}, where the comma may mark decimals or thousands. "
                "Pass decimal=',' or decimal='.'."
            )
        other = "." if mark == "," else ","
        if _GROUPED[mark or "."].fullmatch(text):
            text = text.replace(other, "")
        if _NUMBER.fullmatch(text) and other not in text and text.count(mark or ".") <= 1:
            value = float(re.sub("[dD]", "e", text.replace(",", ".")))
            if np.isfinite(value):
                return value
        raise ValueError(
            f"{self.where(row, column)} is {cell!r}, which is not a finite number with the decimal mark "
            f"{mark or '.'!r}. Correct it, or remove the row if it holds no run."
        )

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark of most numbers that leave no doubt, or None if there are commas and no such number."""
        if self.decimal:
            return self.decimal
        texts = (cell.strip() for cells in self.cells for cell in cells[:2000] if isinstance(cell, str))
        marked = [text for text in texts if _NUMBER.fullmatch(text) and ("." in text or "," in text)]
        votes: Counter[str] = Counter()
        for text in marked:
            if not _UNDECIDED.fullmatch(text):
                last = max(".,", key=text.rfind)
                votes[last if text.count(last) == 1 else ".,".replace(last, "")] += 1
        return votes.most_common(1)[0][0] if votes else None if any("," in text for text in marked) else "."


def read_table(source: Any, decimal: str | None = None, expected: Sequence[str] = ()) -> Table:
    """A CSV file in UTF-8, given by its path or as bytes, or a data frame.

    `decimal` settles "1,234" where nothing else does. Names that are `expected` help to tell the header from a title.
    """
    if decimal is not None:
        one_of("decimal", decimal, (".", ","))
    if isinstance(source, Table):
        return source
    if hasattr(source, "columns"):
        cells = tuple(np.asarray(source.iloc[:, column]) for column in range(len(source.columns)))
        return _with_rows(Table(tuple(map(str, source.columns)), cells, list(source.index), decimal))
    if not isinstance(source, bytes | str | os.PathLike):
        raise TypeError(f"The runs must be the path of a CSV file or a pandas DataFrame, not {type(source).__name__}.")
    size = len(source) if isinstance(source, bytes) else os.path.getsize(source)
    if size > MAX_BYTES:
        raise ValueError(
            f"The file has {size / 2**20:.0f} MB, past the limit of {MAX_BYTES // 2**20}. Pass a DataFrame."
        )
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
            return _with_rows(_parse(file.read().decode("utf-8-sig"), decimal, expected))
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"The file is not CSV text in UTF-8 ({error}). Save it as 'CSV UTF-8'.") from None


def _with_rows(table: Table) -> Table:
    if not len(table):
        raise ValueError("The table has no rows of numbers. It needs a header, then one row for each run.")
    return table


def _parse(text: str, decimal: str | None, expected: Sequence[str]) -> Table:
    reader = _reader(text, _separator(text[:200_000]))
    rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
    start, first = _find_header([row for _, row in rows[:_HEAD_ROWS]], expected)
    if first is None:
        return Table((), (), [])
    header = [cell.strip().removeprefix("#").strip() for cell in rows[start][1]]
    rows = [(line, row) for line, row in rows[first:] if not row[0].lstrip().startswith("# ")]
    width = max(column for column, name in enumerate(header) if name) + 1
    for line, row in rows:
        if len(row) > width and "".join(row[width:]).strip():
            raise ValueError(
                f"Row {line} has {len(row)} cells under a header of {width}. Name every column, and do not use the "
                "separator as a decimal mark."
            )
        row += [""] * (width - len(row))
    columns = zip(*(row[:width] for _, row in rows), strict=True)
    return Table(tuple(header[:width]), tuple(columns), [line for line, _ in rows], decimal)


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _separator(sample: str) -> str:
    """The first that splits most lines into several cells."""
    for separator in _SEPARATORS:
        widths = [len(row) for row in _reader(sample, separator) if "".join(row).strip()]
        if 2 * sum(width > 1 for width in widths) > len(widths):
            return separator
    return ","


def _find_header(rows: list[list[str]], expected: Sequence[str]) -> tuple[int, int | None]:
    """The header's row, and the first row of data if there is one. A row of units may lie between them."""
    counts = [sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in row) for row in rows]
    if not any(counts):
        return 0, None
    usual = max(Counter(filter(None, counts)).items(), key=lambda pair: pair[::-1])[0]
    known = set(map(_plain, expected))

    def likeness(i: int) -> tuple[int, int, int]:
        cells = [cell.strip(" #") for cell in rows[i]]
        names = sum(bool(cell) and cell[0] not in "[(" for cell in cells) - counts[i]
        return len(known.intersection(map(_plain, cells))), names, i

    above = range(next(i for i, count in enumerate(counts) if count >= usual))
    if not above:
        raise ValueError("The table has no header. Add a first row with the columns' names.")
    start = max(above, key=likeness)
    return start, next(i for i in range(start + 1, len(rows)) if counts[i])


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()
