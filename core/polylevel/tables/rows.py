"""A file's rows, before anything is known of which is the header. Libraries decode, unpack and split them."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from polylevel.tables.cells import is_empty, looks_numeric

MAX_BYTES = 100 * 2**20
MAX_CELLS = 20_000_000
#: In this order, since a file with tabs or semicolons may have decimal commas too. A space stands for any blanks.
SEPARATORS = ("\t", ";", "|", ",", " ")
#: What comments begin with. A spreadsheet's error values, such as #N/A and #DIV/0!, are cells.
MARK = re.compile(r'\s*("?)(?!#(?:N/[AD]|NV\b|[A-Z/0]+[!?]))(?:[#%]+|(?:!+|//)(?=\s|$))')
NUMBERED = re.compile(r'\s*"?#\d+(?![.\d])')
_LABEL = re.compile(r'\s*"?#[^\W\d_]')
_COUNTED = re.compile(r"\s*\d+[\s,;|]")
#: Programs in C and Fortran fill up a text with NULs. A disk's lost sector leaves more of them, or ends the file.
_PADDING = re.compile(r'(?<!\0)\0{1,256}(?=[\s,;|"])')
_ZIP = b"PK\x03\x04"
_OLE = b"\xd0\xcf\x11\xe0"


class Row(NamedTuple):
    number: int
    cells: list[Any]
    is_comment: bool
    #: The line as it was written; empty in a workbook.
    text: str = ""


def is_workbook(contents: bytes) -> bool:
    return contents.startswith((_ZIP, _OLE))


def lines_of(contents: bytes, encoding: str | None) -> list[str]:
    from bs4 import UnicodeDammit

    if not contents:
        return []
    # It heeds a byte-order mark first. Statistical detectors take the lone ° of a table of numbers for Chinese.
    decoded = UnicodeDammit(contents, [encoding] if encoding else [], user_encodings=["utf-8", "windows-1252"])
    # Files that were joined have further byte-order marks.
    text = (decoded.unicode_markup or "").replace("\ufeff", "")
    if "\0" in text:
        text = _PADDING.sub("", text)
    if "\0" in text:
        raise ValueError(
            "The file is neither text nor a workbook. Save it as CSV, or name its encoding with encoding=."
        )
    return io.StringIO(text, newline="").readlines()


def split(line: str, separator: str) -> list[str]:
    return next(_reader([line], separator), [])


def text_rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    """The rows that are not empty."""
    is_comment = _comments(lines, separator)
    # A quotation mark in a comment must not open a cell.
    reader = _reader(["\n" if comment else line for line, comment in zip(lines, is_comment, strict=True)], separator)
    start = 0
    try:
        for cells in reader:
            if is_comment[start]:
                yield Row(start + 1, [], True, lines[start])
            elif "".join(cells).strip():
                if reader.line_num > start + 1:
                    _check_quotes(lines[start + 1 : reader.line_num], start + 1, separator)
                yield Row(start + 1, cells, False, "".join(lines[start : reader.line_num]))
            start = reader.line_num
    except csv.Error as error:
        raise ValueError(f"Row {start + 1} cannot be split into cells: {error}. Check its quotation marks.") from None


def workbook_rows(contents: bytes, sheet: str | None) -> dict[str, list[Row]]:
    """The rows of each visible sheet that has any, or of the one that is named."""
    from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

    try:
        if contents.startswith(_ZIP):
            _check_unpacked_size(contents)
        book = load_workbook(io.BytesIO(contents))
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"There is no sheet {sheet!r}. The sheets are {', '.join(map(repr, book.sheet_names))}.")
        usual = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        visible = [part.name for part in book.sheets_metadata if (part.typ, part.visible) == usual]
        sheets = {}
        room = MAX_CELLS
        for name in visible if sheet is None else [sheet]:
            grid = book.get_sheet_by_name(name, load_merged_cells=False)
            room -= grid.height * grid.width
            if room < 0:
                raise ValueError(
                    f"With the sheet {name!r}, the workbook is past the limit of {MAX_CELLS:,} cells. Remove stray "
                    "cells far from the table, or pass a DataFrame."
                )
            if grid.start is not None:
                sheets[name] = list(_sheet_rows(grid.to_python(preserve_errors=True), grid.start[0] + 1))
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise ValueError(f"The workbook cannot be read ({error}). Save it again, as .xlsx or CSV.") from None
    return sheets


def _reader(lines: Sequence[str], separator: str) -> Any:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _comments(lines: Sequence[str], separator: str) -> list[bool]:
    """Cells such as "#1" and "#ff00" label runs, and do not comment them out."""
    marked = [MARK.match(line) is not None for line in lines]
    unmarked = [i for i, line in enumerate(lines) if line.strip() and not marked[i]]
    for i in np.flatnonzero(marked).tolist():
        is_label = NUMBERED.match(lines[i]) or (_LABEL.match(lines[i]) and unmarked and unmarked[0] < i)
        if not is_label or not any(map(looks_numeric, split(lines[i], separator))):
            continue
        marked[i] = False
        if NUMBERED.match(lines[i]) and any(_COUNTED.match(lines[other]) for other in unmarked[-3:]):
            raise ValueError(
                f"Row {i + 1} begins with # where others begin with a number. Put a space after the # if the row is "
                "commented out, or else remove the #."
            )
    return marked


def _check_quotes(further_lines: Sequence[str], number: int, separator: str) -> None:
    """A cell may have line breaks, but a stray quotation mark would make one cell of many runs."""
    for line in further_lines:
        quoted = split(line.partition('"')[0], separator)
        if len(quoted) > 1 and any(map(looks_numeric, quoted)):
            raise ValueError(
                f"Row {number} opens a quotation that runs on over rows of numbers. Close it, or remove the mark."
            )


def _sheet_rows(grid: list[list[Any]], first: int) -> Iterator[Row]:
    from python_calamine import CellError

    for number, row in enumerate(grid, first):
        cells = [str(cell) if isinstance(cell, CellError) else cell for cell in row]
        if not all(map(is_empty, cells)):
            lead = cells[0] if isinstance(cells[0], str) else ""
            yield Row(number, cells, bool(MARK.match(lead)) and not NUMBERED.match(lead))


def _check_unpacked_size(contents: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(contents)) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        if size > MAX_BYTES:
            raise ValueError(
                f"The workbook unpacks to {size / 2**20:,.0f} MB, past the limit of {MAX_BYTES // 2**20}. Save the "
                "sheet of runs as CSV, or pass a DataFrame."
            )
        # This reads no further than the stated sizes, so a part that understates its size fails its checksum.
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"its part {damaged!r} is damaged")
