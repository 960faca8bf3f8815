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
_STATISTICS = r"mean|median|min(imum)?|max(imum)?|std\.? ?(dev)?|stdev|standard deviation|variance|count"
_TOTAL = re.compile(rf"({_TOTALS})[.:]?", re.IGNORECASE)
_SUMMARY = re.compile(rf"^ *({_TOTALS}|{_STATISTICS})[.:]? *$", re.IGNORECASE | re.MULTILINE)
#: A row is taken for the sum or the mean of those above if it is within this many of their standard deviations.
_AGREEMENT = 2e-3


def table_under(header: Header, layout: Layout, rows: Sequence[Row], decimal: str | None) -> Table:
    """The runs among all of a file's rows."""
    runs = _without_headers(header, layout, rows)
    notes: list[str] = []
    while not layout.has_numbers(runs[-1].cells) and not any(map(looks_numeric, runs[-1].cells[:1])):
        notes.insert(0, f"Row {runs.pop().number} holds no numbers, and was left out.")

    # One more column than the header has, for a total's label that has pushed its numbers along.
    names = [*header.names, ""]
    padding = [""] * len(names)
    columns = tuple(zip(*((row.cells + padding)[: len(names)] for row in runs), strict=True))
    table = without_summaries(Table(tuple(names), columns, [row.number for row in runs], decimal, tuple(notes)))
    kept = set(table.row_labels)
    for row in runs:
        if len(row.cells) != len(header.names) and row.number in kept:
            _check_length(row, header.names, layout)
    width = max(j for j, name in enumerate(names) if name) + 1
    return replace(table, names=table.names[:width], cells=table.cells[:width])


def without_summaries(table: Table) -> Table:
    """Leave out rows that are labelled as totals or averages, and refuse those that may be."""
    found: dict[int, str] = {}
    for column in (*table.cells, table.row_labels):
        if not isinstance(column, np.ndarray) or column.dtype.kind in "OUT":
            found |= _labelled_summaries(column, table.row_labels)
    rows = sorted(found)
    table = table.without(
        rows, [f"Row {table.row_labels[row]}, labelled {found[row]!r}, was left out." for row in rows]
    )
    _check_last_row(table)
    return table


def _without_headers(header: Header, layout: Layout, rows: Sequence[Row]) -> list[Row]:
    """Files that were joined or appended to repeat what stands above the runs."""
    above = {(row.text.strip() or tuple(row.cells)) for row in rows[: header.start]}
    ours = list(map(plain, header.names))
    first, runs = layout.numeric[0], []
    for row in rows[header.start :]:
        if not row.is_comment and first < len(row.cells) and looks_numeric(row.cells[first]):
            runs.append(row)
            continue
        if (row.text.strip() or tuple(row.cells)) in above:
            continue
        names = layout.names_in(row) or []
        theirs = list(map(plain, names))
        if theirs == ours:
            continue
        is_alike = 2 * len(set(ours).intersection(theirs) - {""}) >= len(set(ours) - {""})
        words = {theirs[j] for j in layout.numeric if names and not looks_numeric(names[j])} - set(BLANKS)
        if is_alike or (not row.is_comment and len(words) == len(layout.numeric) > 1):
            raise ValueError(
                f"Row {row.number} is another header, with {', '.join(filter(None, names))} in place of "
                f"{', '.join(filter(None, header.names))}. Give all rows the same columns, or split the file there."
            )
        if not row.is_comment:
            runs.append(row)
    return runs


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
    has_other_labels = any(
        not (looks_numeric(text) or text.strip().lower() in BLANKS or _SUMMARY.fullmatch(text)) for text in texts
    )
    if len(hits) == len(column):
        return {}
    if not has_other_labels:
        return hits
    # Among other labels, a word that recurs is a category, such as "total" beside "static".
    labels = list(hits.values())
    single = {word for word in set(labels) if labels.count(word) == 1 or word.lower().startswith("sub")}
    hits = {row: label for row, label in hits.items() if label in single}
    totals = {row for row, label in hits.items() if _TOTAL.fullmatch(label)}
    at_the_end = set(itertools.takewhile(hits.__contains__, range(len(column) - 1, -1, -1)))
    if at_the_end and not at_the_end & totals:
        raise ValueError(
            f"Row {row_labels[-1]} is labelled {hits[len(column) - 1]!r}. Remove it if it sums up the runs, or give it "
            "another label if it is a run."
        )
    return {row: hits[row] for row in totals | at_the_end}


def _check_last_row(table: Table) -> None:
    """A sum or a mean without a label, or with one in another language, shows in its numbers."""
    if len(table) < 5:
        return
    candidates, varying = ["sum", "mean"], 0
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
