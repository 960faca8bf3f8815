"""Read a table of runs as simulation tools, spreadsheets and people write it."""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from polylevel._types import one_of, unmasked
from polylevel.polynomials.labels import Columns, are_names, columns_of, plain
from polylevel.tables.body import table_under, without_summaries
from polylevel.tables.cells import looks_numeric
from polylevel.tables.header import NO_ROWS, Header, Layout, MisalignedError
from polylevel.tables.rows import (
    MARK,
    MAX_BYTES,
    NUMBERED,
    SEPARATORS,
    Row,
    is_workbook,
    lines_of,
    split,
    text_rows,
    workbook_rows,
)
from polylevel.tables.table import Table

#: The separator and the header are looked for in this many lines, and comments aside.
_HEAD_ROWS = 400
_SPACED_DECIMALS = re.compile(r"\d,[\dEe+-]+ +[-+]?\d+(,|\s)|(^|\s)[-+]?\d+ +[-+]?\d+,\d")


def read_table(
    source: Any,
    decimal: str | None = None,
    expected: Sequence[str] = (),
    *,
    names: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a table of runs.

    Parameters
    ----------
    source : path, bytes, DataFrame, dict of columns, structured array, or 2-D array
        A file is delimited text or a workbook (.xlsx, .xlsm, .xlsb, .xls, .ods), whatever its name.
    decimal : {".", ","}, optional
        The decimal mark, where nothing in the table settles what "1,234" means.
    expected : sequence of str, optional
        Names that help to tell the header from a title, and the sheet of runs from the others.
    names : sequence of str, optional
        A name for each column, where there is no header or its names cannot be told apart.
    sheet : str, optional
        The sheet of a workbook, where several have such a table.
    encoding : str, optional
        For text in neither UTF-8, UTF-16 nor Windows-1252, such as "cp1251".

    Returns
    -------
    Table
        Its `notes` name the rows that were left out, such as totals.

    Raises
    ------
    ValueError
        If the header's names do not line up with the columns, or a row cannot be told from a summary.
    """
    if decimal is not None:
        one_of("decimal", decimal, (".", ","))
    if names is not None and (isinstance(names, str) or not all(isinstance(name, str) for name in names)):
        raise TypeError(f"names must be a list with a name for each column, such as ['k', 'drag'], not {names!r}.")
    if isinstance(source, Table):
        table = replace(source, decimal=decimal) if decimal else source
    elif isinstance(source, bytes | str | os.PathLike):
        contents = _contents(source)
        if is_workbook(contents):
            table = _from_sheets(workbook_rows(contents, sheet), decimal, expected, names)
        else:
            table = _from_text(lines_of(contents, _known(encoding)), decimal, expected, names)
    else:
        table = _from_memory(source, decimal, names)
    if not len(table):
        raise ValueError(NO_ROWS)
    return table


def _contents(source: bytes | str | os.PathLike[str]) -> bytes:
    size = len(source) if isinstance(source, bytes) else os.path.getsize(source)
    if size > MAX_BYTES:
        raise ValueError(
            f"The file has {size / 2**20:.0f} MB, past the limit of {MAX_BYTES // 2**20}. Pass a DataFrame."
        )
    return source if isinstance(source, bytes) else Path(source).read_bytes()


def _known(encoding: str | None) -> str | None:
    try:
        return encoding and codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}. Use one of Python's names, such as 'cp1251'.") from None


def _from_memory(source: Any, decimal: str | None, names: Sequence[str] | None) -> Table:
    columns = columns_of(source)
    if columns is None and isinstance(source, np.ndarray | list) and np.ndim(source) == 2:
        if names is None:
            raise ValueError("An array has no names for its columns. Pass names=, such as ['k', 'drag'].")
        grid = unmasked(source)
        columns = Columns(range(grid.shape[1]), grid.T.__getitem__)
    if columns is None:
        raise TypeError(f"The runs must be the path of a file or a DataFrame, not {type(source).__name__}.")
    if names is not None and are_names(columns.labels):
        raise ValueError("These columns have names of their own. Rename them, and leave out names=.")
    if names is not None and len(names) != len(columns.labels):
        raise ValueError(f"names= has {len(names)} names for {len(columns.labels)} columns. Give each column one.")
    cells = tuple(unmasked(columns.values(j)) for j in range(len(columns.labels)))
    if len({column.shape for column in cells}) != 1 or cells[0].ndim != 1:
        raise ValueError("The table's columns must be lists of one length, with a cell for each run.")
    row_labels = list(source.index) if hasattr(source, "iloc") else range(len(cells[0]))
    return without_summaries(Table(tuple(map(str, names or columns.labels)), cells, row_labels, decimal))


def _from_text(lines: list[str], decimal: str | None, expected: Sequence[str], names: Sequence[str] | None) -> Table:
    unmarked = (i for i, line in enumerate(lines) if line.strip() and not MARK.match(line))
    head = lines[: next(unmarked, 0) + _HEAD_ROWS]
    separators = _separators(head)
    refusals = []
    for separator, lenient in [*((separator, False) for separator in separators), (separators[0], True)]:
        layout = Layout(list(text_rows(head, separator)), separator, lenient)
        try:
            header = _header(layout, expected, names)
        except MisalignedError as refusal:
            refusals.append(str(refusal))
        else:
            return table_under(header, layout, list(text_rows(lines, separator)), decimal)
    raise ValueError(refusals[0])


def _separators(lines: list[str]) -> list[str]:
    """The first separator that cuts the runs into cells, and blanks where that one may be padding or a decimal mark."""
    runs = [line for line in lines if not MARK.match(line) or NUMBERED.match(line)]
    scores = {separator: sum(_numbers_in(split(line, separator)) for line in runs) for separator in SEPARATORS}
    first = next(separator for separator in SEPARATORS if 2 * scores[separator] >= max(scores.values()))
    if not scores[first]:
        return [","]
    if first not in "\t," or 2 * scores[" "] < scores[first]:
        return [first]
    has_decimal_commas = first == "," and 2 * sum(bool(_SPACED_DECIMALS.search(line)) for line in runs) >= len(runs) - 1
    return [" ", ","] if has_decimal_commas else [first, " "]


def _numbers_in(cells: list[str]) -> int:
    return sum(map(looks_numeric, cells)) if len(cells) > 1 else 0


def _header(layout: Layout, expected: Sequence[str], names: Sequence[str] | None) -> Header:
    return layout.header(expected) if names is None else layout.named(names)


def _from_sheets(
    sheets: dict[str, list[Row]], decimal: str | None, expected: Sequence[str], names: Sequence[str] | None
) -> Table:
    found = {}
    refusals = []
    for title, rows in sheets.items():
        try:
            layout = Layout(rows[:_HEAD_ROWS], None)
            found[title] = _header(layout, expected, names), layout
        except ValueError as refusal:
            refusals.append(f"In the sheet {title!r}: {refusal}")
    if not found:
        raise ValueError(" ".join(refusals) or NO_ROWS)
    known = set(map(plain, expected))
    hits = {title: len(known.intersection(map(plain, header.names))) for title, (header, _) in found.items()}
    best = [title for title in found if hits[title] == max(hits.values())]
    if len(best) > 1:
        raise ValueError(f"The sheets {', '.join(map(repr, best))} each hold a table. Choose one with sheet=.")
    return table_under(*found[best[0]], sheets[best[0]], decimal)
