"""Find the header among titles, comments and units, and accept it only if its names line up with the columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from polylevel.polynomials.labels import are_names, plain
from polylevel.tables.cells import BLANKS, is_empty, looks_numeric
from polylevel.tables.rows import MARK, SEPARATORS, Row, split

NO_ROWS = "The table has no rows of numbers. It needs a header, then one row for each run."
_UNIT = (
    r"[kMGcmuµμn]?(m|g|s|A|K|N|Nm|Pa|J|W|V|Hz|bar|rad|mol|[lL]|ohm|Ω)|deg\s?[CF]?|°[CF]?|%|h|min|rpm|psi|in|ft|lbf?|1"
)
_UNITS = re.compile(rf"[-–]?|[\[(].*[\])]|({_UNIT})(\^?-?[\d²³])?([/·*\s]({_UNIT})(\^?-?[\d²³])?)*")
_FAILED = re.compile("fail|err|diverg|crash|abort|time.?out|^#")
_WIDE_GAP = re.compile(r"\s*\t\s*|\s{2,}")


class MisalignedError(ValueError):
    """The header's names do not line up with the columns."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    #: The position of the first run among the rows.
    start: int
    is_comment: bool = False
    #: A sentence on each row above the runs that may have been meant as one.
    notes: tuple[str, ...] = ()


class Layout:
    """The shape of the runs among a file's first rows, and how other rows read as names for those columns.

    `separator` is None for a workbook. With `lenient`, a header may use another separator than the runs do, as
    NumPy's savetxt allows.
    """

    def __init__(self, rows: Sequence[Row], separator: str | None, lenient: bool = False) -> None:
        self.rows = rows
        self.separator = separator
        self._lenient = lenient
        patterns = [_numeric_columns(row) for row in rows]
        counts = Counter(len(pattern) for pattern in patterns if pattern)
        if not counts:
            raise ValueError(NO_ROWS)
        usual = max(counts, key=lambda count: (counts[count], count))
        #: The columns that hold numbers in a usual run.
        self.numeric = Counter(pattern for pattern in patterns if len(pattern) == usual).most_common(1)[0][0]
        self._first = next(i for i, pattern in enumerate(patterns) if set(self.numeric) <= set(pattern))
        runs = [row for row, pattern in zip(rows, patterns, strict=True) if set(self.numeric) <= set(pattern)]
        lengths = Counter(len(row.cells) for row in runs)
        self._width = lengths.most_common(1)[0][0] if separator == " " else max(lengths)
        self._filled = min(_filled_length(row.cells) for row in runs)
        first_cells = [row.cells[0] for row in runs]
        self._counts_rows = len(runs) > 2 and any(first_cells == [str(i + k) for i in range(len(runs))] for k in (0, 1))

    def header(self, expected: Sequence[str]) -> Header:
        known = set(map(plain, expected))
        above = [i for i in range(self._first - 1, -1, -1) if not self._is_filler(i)]
        # A header may begin with a number, such as a time.
        above = above or [
            i for i in range(self._first) if known.intersection(map(plain, self.names_in(self.rows[i]) or ()))
        ]
        if not above:
            raise ValueError("The table has no header. Add a first row with the columns' names, or pass names=.")

        def hits(names: Sequence[str]) -> int:
            return len(known.intersection(map(plain, names)))

        lined_up = {i: names for i in range(self._first) if (names := self.names_in(self.rows[i], known))}
        # The header is the nearest row of text, unless comments lie between, or another row has more expected names.
        chosen = next((i for i in above if not self.rows[i].is_comment), above[0])
        if chosen not in lined_up:
            chosen = above[0]
        nearest_hits = (
            hits(lined_up[chosen]) if chosen in lined_up else max(map(hits, self._readings(self.rows[chosen])))
        )
        best = max(lined_up, key=lambda i: (hits(lined_up[i]), i), default=chosen)
        if best in lined_up and hits(lined_up[best]) > nearest_hits:
            chosen = best
        if chosen not in lined_up:
            raise self._misaligned(self.rows[chosen])
        return Header(lined_up[chosen], self._start(chosen + 1), self.rows[chosen].is_comment)

    def named(self, names: Sequence[str]) -> Header:
        """Take these names, whatever stands above the runs."""
        if not self._lines_up(list(names)):
            raise MisalignedError(f"names= has {len(names)} names for {self._filled} columns. Give each column one.")
        start = self._first
        while start and self._is_run(self.rows[start - 1]):
            start -= 1
        for row in self.rows[max(start - 2, 0) : start]:
            own = list(map(plain, self.names_in(row) or ()))
            if are_names(own) and any(
                plain(name) in own and own[j] != plain(name) for j, name in enumerate(names[: len(own)])
            ):
                raise ValueError(f"Row {row.number} has these names in another order. Leave out names=.")
        counting = [str(j) for j in range(len(names))]
        following = self.rows[start + 1].cells if start + 1 < len(self.rows) else []
        # pandas writes such a first row for a frame without names.
        if len(names) > 1 and self.rows[start].cells == counting and not all(map(str.isdecimal, following)):
            raise ValueError(
                f"Row {self.rows[start].number} counts the columns. Remove it, or write 0.0 if it is a run."
            )
        doubtful = (row for row in self.rows[:start] if not row.is_comment and self.has_numbers(row.cells))
        notes = tuple(f"Row {row.number} has both text and numbers, and was left out as a header." for row in doubtful)
        return Header(list(names), start, notes=notes)

    def names_in(self, row: Row, known: set[str] | None = None) -> list[str] | None:
        """The row as a name for each column, if it can be read so."""
        readings = [names for names in self._readings(row) if self._lines_up(names)]
        return max(readings, key=lambda names: plain(names[0]) in (known or ()), default=None)

    def has_numbers(self, cells: Sequence[Any]) -> bool:
        return any(looks_numeric(cells[j]) for j in self.numeric if j < len(cells))

    def has_failed(self, cells: Sequence[Any]) -> bool:
        """Whether the row has the same word for each number, as a run that failed has."""
        words = {str(cells[j]).strip().lower() for j in self.numeric if j < len(cells)}
        return len(cells) == self._width and len(words) == 1 and _is_failure(words.pop())

    def _lines_up(self, names: list[str]) -> bool:
        if self.separator == " ":
            return len(names) == self._width
        # Unnamed columns at the end may hold notes, but not the runs' numbers.
        return self.numeric[-1] < _filled_length(names) <= self._width and len(names) >= self._filled

    def _readings(self, row: Row) -> Iterator[list[str]]:
        """The ways to cut a row into names, the surest first."""
        if self.separator is None:
            cells = [f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in row.cells]
            yield from _around_the_mark(cells, [_unmarked(cells[0]), *cells[1:]])
            return
        written = row.text.rstrip("\r\n")
        text = _unmarked(written)
        if self.separator == " ":
            yield from self._blank_readings(text)
            if self._counts_rows and written.split()[:1] == ["#"]:
                yield from self._blank_readings(written)
        else:
            yield from _around_the_mark(split(written, self.separator), split(text, self.separator))
        if self._lenient and (self.separator == " " or self.separator not in text):
            for other in SEPARATORS[:-1]:
                yield [name.strip() for name in split(text.strip(), other)]
            if not re.search("[,;|]", text):
                yield from self._blank_readings(text)

    def _blank_readings(self, text: str) -> Iterator[list[str]]:
        yield [name.strip('",;') for name in _WIDE_GAP.split(text.strip())]
        if "\t" in text.strip():
            return
        words = split(re.sub(r'(?<=[^\s"]) ([\[(][^\])]*[\])])', lambda unit: unit[0].replace(" ", "\0"), text), " ")
        # Commas after some words but not others show that those others are parts of names.
        if len({word.endswith(",") for word in words[:-1]}) < 2:
            yield [word.replace("\0", " ").rstrip(",;") for word in words]
        # In a table of fixed widths, each name begins where its numbers do.
        starts = [cell.start() for cell in re.finditer(r"\S+", self.rows[self._first].text)][1:]
        padded = text.ljust(max(starts, default=0) + 1)
        is_padded = self.separator == " " and "  " in self.rows[self._first].text.strip()
        if is_padded and all(padded[start - 1] == " " != padded[start] for start in starts):
            yield [padded[a:b].strip() for a, b in zip([0, *starts], [*starts, None], strict=True)]

    def _is_filler(self, i: int) -> bool:
        """Whether this row is a rule, a row of units or an incomplete run, which cannot be the header."""
        row = self.rows[i]
        cells = self.names_in(row) or max(self._readings(row), key=len)
        if not any(map(str.isalnum, "".join(cells))) or self._begins_with_number(cells):
            return True
        if len(self.numeric) > 1 and self.has_failed(cells):
            return True
        is_units = all(_UNITS.fullmatch(cell) for cell in cells)
        return (
            is_units
            and i > 0
            and (self.names_in(self.rows[i - 1]) is not None or any(cell[:1] in "[(" for cell in cells if cell))
        )

    def _begins_with_number(self, cells: Sequence[Any]) -> bool:
        """Or has only numbers but for values that failed."""
        filled = [cells[j] for j in self.numeric if j < len(cells) and not is_empty(cells[j])]
        numbers = [cell for cell in filled if not _is_failure(cell)]
        return bool(numbers) and (looks_numeric(filled[0]) or all(map(looks_numeric, numbers)))

    def _is_run(self, row: Row) -> bool:
        return not row.is_comment and (self._begins_with_number(row.cells) or self.has_failed(row.cells))

    def _start(self, after: int) -> int:
        """The first run from this row on: it has a number, or has failed."""
        for i in range(after, self._first):
            cells = [str(cell).strip() for cell in self.rows[i].cells]
            if self.rows[i].is_comment or not any(map(str.isalnum, "".join(cells))):
                continue
            # A row of units may have a 1.
            is_units = all(map(_UNITS.fullmatch, cells)) and any(map(str.isalpha, "".join(cells)))
            if (self.has_numbers(cells) and not is_units) or self.has_failed(cells):
                return i
        return self._first

    def _misaligned(self, row: Row) -> MisalignedError:
        names = max(self._readings(row), key=len) if self.separator == " " else next(self._readings(row))
        remedy = (
            "Its names may hold spaces or run together: quote them"
            if self.separator == " "
            else "Name every column, quote names that hold the separator, and do not use that as a decimal mark"
        )
        return MisalignedError(
            f"Row {self.rows[self._first].number} has {self._filled} cells, and the header in row {row.number} has "
            f"{_filled_length(names)} names, so they do not line up. {remedy}; or pass names=."
        )


def _is_failure(cell: Any) -> bool:
    word = str(cell).strip().lower()
    return word in BLANKS or bool(_FAILED.search(word))


def _unmarked(text: str) -> str:
    """With spaces for a comment's mark, so that the names keep their places."""
    mark = MARK.match(text)
    return text if mark is None else mark[1].rjust(mark.end()) + text[mark.end() :]


def _around_the_mark(written: list[str], unmarked: list[str]) -> Iterator[list[str]]:
    """A comment's mark may stand before the first name, be that name or part of it, or have a cell of its own."""
    names = [cell.strip() for cell in unmarked]
    if names and names[0]:
        yield names
    yield [cell.strip() for cell in written]
    if written != unmarked and names and not names[0]:
        yield names[1:]


def _numeric_columns(row: Row) -> tuple[int, ...]:
    return () if row.is_comment else tuple(j for j, cell in enumerate(row.cells) if looks_numeric(cell))


def _filled_length(cells: Sequence[Any]) -> int:
    return max((j + 1 for j, cell in enumerate(cells) if not is_empty(cell)), default=0)
