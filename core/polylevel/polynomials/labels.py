"""The one rule by which labels are matched to names, for points and tables alike."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from polylevel._types import Array, unmasked


class Columns(NamedTuple):
    """Labelled data: its labels, and a function from a label's position to its values."""

    labels: Sequence[Any]
    values: Callable[[int], Any]


def plain(label: object) -> str:
    """What is left of a label without letter case, spaces, underscores and Unicode's alternative spellings."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(label))).casefold()


def match(names: Sequence[str], labels: Sequence[Any], kind: str = "column", remedy: str = "") -> list[int]:
    """The position among `labels` of each name. Letter case and spaces count only where they tell two apart."""
    exact = defaultdict(list)
    loose = defaultdict(list)
    wanted = {name.strip() for name in names}
    for position, label in enumerate(labels):
        text = str(label).strip()
        exact[text].append(position)
        # A label that spells one name exactly cannot stand in for another.
        if text not in wanted:
            loose[plain(text)].append(position)

    owners: dict[int, str] = {}
    positions = []
    for name in names:
        found = exact.get(name.strip()) or loose.get(plain(name))
        if not found:
            listed = ", ".join(repr(str(label)) for label in labels[:60]) + ", ..." * (len(labels) > 60)
            raise ValueError(f"There is no {kind} {name!r}. The {kind}s are {listed}.{remedy}")
        if len(found) > 1:
            raise ValueError(f"{len(found)} {kind}s are named {name!r}. Rename all but one.")
        owner = owners.setdefault(found[0], name)
        if owner != name:
            raise ValueError(
                f"The {kind} {str(labels[found[0]])!r} could be {owner!r} or {name!r}. Spell each name exactly."
            )
        positions.append(found[0])
    return positions


def present(names: Sequence[str], optional: Collection[str], labels: Sequence[Any]) -> list[str]:
    """The names, less the optional ones that no label spells."""
    spelt = {plain(label) for label in labels if str(label).strip() not in names} if optional else set()
    return [name for name in names if name not in optional or name in labels or plain(name) in spelt]


def columns_of(data: Any) -> Columns | None:
    """The columns of a data frame, series, dict, named tuple or structured array; None for anything else."""
    if type(data) is np.ndarray and data.dtype.names is None:
        return None
    if isinstance(data, Mapping):
        keys = list(data)
        return Columns(keys, lambda j: data[keys[j]])
    if hasattr(data, "indexes") and hasattr(data, "to_pandas"):
        # An xarray DataArray.
        data = data.to_pandas()
    if hasattr(data, "iloc"):
        if data.ndim == 1:
            return Columns(list(data.index), lambda j: data.iloc[j])
        return Columns(list(data.columns), lambda j: data.iloc[:, j])
    if hasattr(data, "_fields"):
        return Columns(data._fields, data.__getitem__)
    # Structured arrays, then Arrow's tables, then Polars' and others'.
    fields = getattr(getattr(data, "dtype", None), "names", None)
    labels = list(fields or getattr(data, "column_names", None) or getattr(data, "columns", ()))
    return Columns(labels, lambda j: data[labels[j]]) if labels else None


def are_names(labels: Sequence[Any]) -> bool:
    """Whether these labels say what the values are. Numbers, such as pandas' default ones, do not."""
    return any(isinstance(label, tuple) or (isinstance(label, str) and not label.isdecimal()) for label in labels)


def in_order(data: Any, names: Sequence[str], fixed: Mapping[str, float]) -> Array:
    """Points as real numbers, whose last axis follows `names`. Only unlabelled data are read by position.

    Labelled data may leave out the `fixed` inputs.
    """
    columns = columns_of(data)
    if columns is None:
        if not isinstance(data, list | tuple) or all(type(row) in (list, float, np.ndarray) for row in data):
            return _real(data)
        _refuse_sideways([getattr(row, "name", None) for row in data], names)
        return np.array([in_order(row, names, fixed) for row in data]) if any(map(columns_of, data)) else _real(data)
    if not (are_names(columns.labels) or isinstance(data, Mapping) or set(names) <= set(map(str, columns.labels))):
        _refuse_sideways(getattr(data, "index", [])[: len(names)], names)
        return _real(data)
    if isinstance(data, Mapping):
        require_same_rows(**{str(name): column for name, column in data.items()})
    remedy = " Rename them as the inputs, or pass a plain array in the order of the inputs."
    kind = "column" if hasattr(data, "columns") else "label"
    wanted = present(names, fixed, columns.labels)
    positions = dict(zip(wanted, match(wanted, columns.labels, kind, remedy), strict=True))
    values = [_real(columns.values(positions[name]) if name in positions else fixed[name]) for name in names]
    if len({value.shape for value in values if value.ndim}) > 1:
        raise ValueError("The inputs' columns differ in length. Give each input one value for each point.")
    return np.stack(np.broadcast_arrays(*values), axis=-1)


def require_same_rows(**tables: Any) -> None:
    """Refuse pandas objects that have the same row labels in another order: both ways to pair them are plausible."""
    indexed = [(name, table.index) for name, table in tables.items() if hasattr(table, "iloc")]
    for name, index in indexed[1:]:
        first_name, first = indexed[0]
        if not index.equals(first) and set(index) == set(first):
            raise ValueError(
                f"{first_name} and {name} have the same row labels in different orders. Pass "
                f"{name}.loc[{first_name}.index] to pair them by label, or {name}.to_numpy() to pair them by position."
            )


def _refuse_sideways(row_labels: Sequence[Any], names: Sequence[str]) -> None:
    if {plain(label) for label in row_labels if are_names([label])}.intersection(map(plain, names)):
        raise ValueError(
            "The inputs' names label the rows here. Pass a row for each point, and a column for each input."
        )


def _real(data: Any) -> Array:
    array = unmasked(data)
    if array.dtype.kind in "cmM":
        raise ValueError(f"Points must be real numbers, not {array.dtype}. Convert them to the inputs' units.")
    return array.astype(float, copy=False)
