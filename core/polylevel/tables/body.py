"""The rows under a header: runs, and the repeated headers, totals and footers among them that are not runs."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polylevel.polynomials.labels import plain
from polylevel.tables.cells import BLANKS, is_empty, looks_numeric
from polylevel.tables.header import Header, Layout
from polylevel.tables.rows import Row
from polylevel.tables.table import Table

_TOTALS = (
    r"(grand |sub-?)?totals?|sum|averages?|avg|summe|gesamt(ergebnis)?|ergebnis|mittelwert|durchschnitt|somme|moyenne"
    r"|totale|totaal|suma|promedio|gemiddelde"
)
#: These could also be the names of load cases.
_STATISTICS = (
    r"(mean|median|min|minimum|max|maximum)( values?)?|std\.? ?(dev)?|stdev|sd|standard deviation|variance|count"
)
_TOTAL = re.compile(rf"({_TOTALS})[.:]?", re.IGNORECASE)
_SUMMARY = re.compile(rf"^ *({_TOTALS}|{_STATISTICS})[.:]? *$", re.IGNORECASE | re.MULTILINE)
#: A row is taken for the sum or the mean of those above if it is within this many of their standard deviations.
_AGREEMENT = 2e-3
_MOST_SUMMARIES = 8


def table_under(header: Header, layout: Layout, rows: Sequence[Row], decimal: str | None) -> Table:
    """The runs among all of a file's rows."""
    runs = _without_headers(header, layout, rows)
    notes: list[str] = []
    while _is_footer(runs[-1].cells, layout):
        notes.insert(0, f"Row {runs.pop().number} holds no numbers, and was left out.")

    # One more column than the header has, for a total's label that has pushed its numbers along.
    names = [*header.names, ""]
    padding = [""] * len(names)
    columns = tuple(zip(*((row.cells + padding)[: len(names)] for row in runs), strict=True))
    table = without_summaries(
        Table(tuple(names), columns, [row.number for row in runs], decimal, (*header.notes, *notes))
    )
    kept = set(table.row_labels)
    for row in runs:
        if len(row.cells) != len(header.names) and row.number in kept:
            _check_length(row, header.names, layout)
    width = max(j for j, name in enumerate(names) if name) + 1
    return replace(table, names=table.names[:width], cells=table.cells[:width])


def without_summaries(table: Table) -> Table:
    """Leave out rows that are labelled as totals or averages, and refuse those that may be."""
    found: dict[int, str] = {}
    # A label stands before the numbers that it sums up. Further right, it belongs to a table at the side.
    numeric = (j for j, column in enumerate(table.cells) if len(column) and looks_numeric(str(column[0])))
    for column in (*table.cells[: next(numeric, 0) + 1], table.row_labels):
        if not isinstance(column, np.ndarray) or column.dtype.kind in "OUT":
            found |= _labelled_summaries(column, table.row_labels)
    rows = sorted(found)
    notes = [f"Row {table.row_labels[row]}, labelled {found[row]!r}, was left out." for row in rows]
    table = table._without(rows, notes)
    _check_last_row(table)
    return table


def _is_footer(cells: Sequence[Any], layout: Layout) -> bool:
    """A spreadsheet fills a footer up with empty cells, but only a run has a word such as "failed" for each number."""
    is_failed_run = layout.has_failed(cells) and not is_empty(cells[layout.numeric[0]])
    return not (is_failed_run or layout.has_numbers(cells) or any(map(looks_numeric, cells[:1])))


def _without_headers(header: Header, layout: Layout, rows: Sequence[Row]) -> list[Row]:
    """Files that were joined or appended to repeat what stands above the runs."""
    above = {(row.text.strip() or tuple(row.cells)) for row in rows[: header.start]}
    ours = list(map(plain, header.names))
    first = layout.numeric[0]
    runs = []
    other_header = None
    for row in rows[header.start :]:
        if row.is_comment or first >= len(row.cells) or not looks_numeric(row.cells[first]):
            is_repeated = (row.text.strip() or tuple(row.cells)) in above
            if list(map(plain, layout.names_in(row) or [])) == ours:
                other_header = None
                continue
            if _is_header(row, header, layout, is_repeated):
                other_header = row
            if is_repeated or row.is_comment or other_header is row:
                continue
        if other_header:
            theirs = layout.names_in(other_header) or [other_header.text.strip()]
            raise ValueError(
                f"Row {other_header.number} is another header, with {', '.join(filter(None, theirs))} in place of "
                f"{', '.join(filter(None, header.names))}. Give all rows the same columns, or split the file there. If "
                "it is only a remark, remove it."
            )
        runs.append(row)
    return runs


def _is_header(row: Row, header: Header, layout: Layout, is_repeated: bool) -> bool:
    """Whether a row that differs from the header names columns too."""
    ours = [name for name in map(plain, header.names) if name]
    names = layout.names_in(row) or []
    words = names or re.split(r"[\s,;:|#%]+", row.text)
    shared = [word for word in map(plain, words) if word in ours]
    if is_repeated:
        return bool(names) and sorted(shared) == sorted(ours)
    if 2 * len(set(shared)) >= len(set(ours)) and (names or len(shared) > 1) and shared != ours:
        return True
    distinct = {plain(names[j]) for j in layout.numeric if names and not looks_numeric(names[j])} - set(BLANKS)
    return row.is_comment <= header.is_comment and len(distinct) == len(layout.numeric) > 1


def _check_length(row: Row, names: list[str], layout: Layout) -> None:
    count = len(row.cells)
    if count > len(names) and not all(map(is_empty, row.cells[len(names) :])):
        raise ValueError(
            f"Row {row.number} has {count} cells under a header of {len(names)}. Name every column, and do not use "
            "the separator in a cell or as a decimal mark."
        )
    # The gap could be anywhere in the row, or the file could have been cut off within its last number.
    if count < len(names) and (layout.separator == " " or count <= layout.numeric[-1]):
        raise ValueError(
            f"Row {row.number}, column {names[count]!r} is empty, or an earlier one is: the row has {count} cells "
            f"under a header of {len(names)}. Fill it in: leaving out a run that failed would bias the answer."
        )


def _labelled_summaries(column: Sequence[Any] | np.ndarray, row_labels: Sequence[Any]) -> dict[int, str]:
    texts = [cell for cell in column if isinstance(cell, str)]
    if not _SUMMARY.search("\n".join(texts)):
        return {}
    hits = {row: cell.strip() for row, cell in enumerate(column) if isinstance(cell, str) and _SUMMARY.fullmatch(cell)}
    if len(hits) == len(column):
        return {}
    labelled = [row for row, cell in enumerate(column) if isinstance(cell, str) and not _is_plain(cell)]
    # In a column of numbers or blanks, whatever is labelled at the end, after a summary, sums up too.
    others = [row for row in labelled if row not in hits]
    if hits and (not others or (others[0] > min(hits) and others[0] >= len(column) - _MOST_SUMMARIES)):
        return {row: str(column[row]).strip() for row in labelled}
    # Among other labels, a word that recurs is a category, such as "total" beside "static".
    labels = list(hits.values())
    hits = {row: label for row, label in hits.items() if labels.count(label) == 1 or label.lower().startswith("sub")}
    totals = {row for row, label in hits.items() if _TOTAL.fullmatch(label)}
    at_the_end = set(itertools.takewhile(hits.__contains__, range(len(column) - 1, -1, -1)))
    summaries = totals | at_the_end if at_the_end & totals else totals
    doubtful = [row for row in hits.keys() - summaries if row >= max(len(column) - _MOST_SUMMARIES, len(column) / 2)]
    if doubtful:
        raise ValueError(
            f"Row {row_labels[min(doubtful)]} is labelled {hits[min(doubtful)]!r}. Remove it if it sums up the "
            "runs, or give it another label if it is a run."
        )
    return {row: hits[row] for row in summaries}


def _is_plain(cell: str) -> bool:
    return looks_numeric(cell) or cell.strip().lower() in BLANKS


def _check_last_row(table: Table) -> None:
    """A sum or a mean without a label, or with one in another language, shows in its numbers."""
    if len(table) < 5:
        return
    candidates = ["sum", "mean"]
    varying = 0
    for column in range(len(table.names)):
        try:
            values = table.numbers_at(column)
        except ValueError:
            continue
        *above, last = values / (np.abs(values).max() or 1)
        spread = np.std(above)
        if spread > 0:
            varying += 1
            misses = {"sum": np.sum(above) - last, "mean": np.mean(above) - last}
            candidates = [name for name in candidates if abs(misses[name]) <= _AGREEMENT * spread]
        if not candidates:
            return
    if varying > 1:
        raise ValueError(
            f"Row {table.row_labels[-1]} holds the {candidates[0]} of the rows above it. Remove it, or move it "
            "up if it is a run."
        )
