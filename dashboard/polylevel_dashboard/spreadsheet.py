"""Columns as CSV text."""

import csv
import io
import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

Columns: TypeAlias = Mapping[str, Any]


def to_csv(columns: Columns) -> str:
    """With a byte-order mark, by which a spreadsheet knows UTF-8. Unknown numbers are empty cells."""
    text = io.StringIO("\ufeff")
    text.seek(1)
    csv.writer(text).writerows(map(_cells, [columns, *zip(*columns.values(), strict=True)]))
    return text.getvalue()


def renamed(data: Columns, headings: Mapping[str, str]) -> dict[str, Any]:
    """The columns of a plot's data that have a heading, under it."""
    return {heading: data[name] for name, heading in headings.items()}


def stacked(label: str, parts: Mapping[Any, Columns]) -> Columns:
    """Several series in one table, with a first column that tells them apart."""
    columns: dict[str, list[Any]] = {label: []}
    for name, part in parts.items():
        columns[label] += [name] * len(next(iter(part.values())))
        for heading, values in part.items():
            columns.setdefault(heading, []).extend(values)
    return columns


def on_grid(across: tuple[str, Any], up: tuple[str, Any], images: Columns) -> Columns:
    """A row for each pixel of images whose rows follow `up`."""
    x, y = np.meshgrid(across[1], up[1])
    return {across[0]: x.ravel(), up[0]: y.ravel()} | {name: np.ravel(image) for name, image in images.items()}


def _cells(row: Iterable[Any]) -> list[Any]:
    return [_cell(value.item() if isinstance(value, np.generic) else value) for value in row]


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run text that begins like a formula.
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if math.isnan(value) else value
