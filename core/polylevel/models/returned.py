"""Named values that a model returns, as one flat row a run."""

from typing import Any, TypeAlias

import numpy as np

from polylevel._types import Array, unmasked
from polylevel.polynomials.labels import are_names, columns_of, match
from polylevel.polynomials.outputs import Field, Outputs, spans

#: Each output's name, and its number of values if it is a field, or 0.
Layout: TypeAlias = tuple[tuple[str, int], ...]


class Misfit(ValueError):
    """Its text goes on from "The model returned"."""


def layout_of(outputs: Outputs) -> Layout:
    return tuple((name, len(outputs.fields.get(name, ()))) for name in outputs)


def outputs_of(layout: Layout) -> Outputs:
    """A field that was not declared has the coordinates 0, 1, ..."""
    return Outputs(Field(name, np.arange(size), np.ones(size)) if size else name for name, size in layout)


def flattened(returned: Any, declared: Outputs, shape: tuple[int, ...]) -> tuple[Any, Layout]:
    """What has names, as an array; anything else as it is. `shape` is (M,) for a vectorised call, and else ()."""
    named = _by_name(returned, declared)
    if named is None:
        return returned, ()
    parts = []
    layout = []
    for name, given in named.items():
        field = declared.fields.get(name)
        has_grid = _has_grid(given, shape)
        if has_grid and not field:
            raise Misfit(f"a grid and values for {name!r}. Give its coordinates, as in outputs=[Field({name!r}, x)].")
        values = _on_coordinates(field, *given) if field and has_grid else _numbers(name, given)
        size = values.shape[-1] if values.ndim > len(shape) else 0
        wanted = (*shape, len(field)) if field else shape if declared or not size else (*shape, size)
        if values.shape != wanted:
            raise Misfit(f"shape {values.shape} for {name!r}. {_remedy(values.shape, shape, field)}")
        parts.append(values.reshape(*shape, -1))
        layout.append((name, size))
    flat = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
    # A frame has always had an axis for its columns.
    is_scalar = len(layout) == 1 and not layout[0][1] and not hasattr(returned, "__array__")
    return flat[..., 0] if is_scalar else flat, tuple(layout)


def reordered(values: Array, layout: Layout, wanted: Layout) -> Array:
    """(M, Q) values with the same outputs in another order."""
    places = dict(zip(layout, spans(size or 1 for _, size in layout), strict=True))
    return np.hstack([values[:, places[output]] for output in wanted])


def _by_name(returned: Any, declared: Outputs) -> dict[str, Any] | None:
    columns = columns_of(returned)
    if columns is None or not are_names(columns.labels):
        is_one_field = len(declared) == 1 and declared.fields
        return {declared[0]: returned} if is_one_field else None
    labels = list(map(str, columns.labels))
    if not declared:
        is_usable = len(set(labels)) == len(labels)
        return {label: columns.values(j) for j, label in enumerate(labels)} if is_usable else None
    try:
        return {name: columns.values(j) for name, j in zip(declared, match(declared, labels, "output"), strict=True)}
    except ValueError as refusal:
        raise Misfit(f"other names than outputs= has. {refusal}") from None


def _remedy(found: tuple[int, ...], shape: tuple[int, ...], field: Field | None) -> str:
    if found[: len(shape)] != shape:
        return f"It needs a row for each of the {shape[0]} points. If the function takes one, pass vectorized=False."
    if len(found) > len(shape) + 1:
        return "Flatten each run's values, in the order of the field's coordinates."
    if field:
        return f"The field has {len(field):,} coordinates. On a grid of its own, return the pair (grid, values)."
    return "It is declared as one number. If it is a field, make it a Field in outputs=."


def _has_grid(given: Any, shape: tuple[int, ...]) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and [*map(np.ndim, given)] == [1, len(shape) + 1]


def _numbers(name: str, given: Any) -> Array:
    try:
        values = unmasked(given)
    except (TypeError, ValueError):
        values = np.array(None)
    if values.dtype.kind not in "biuf":
        raise Misfit(f"something other than real numbers in one array for {name!r}. List the numeric ones in outputs=.")
    return values


def _on_coordinates(field: Field, given_grid: Any, given_values: Any) -> Array:
    """By a cubic spline, which keeps the order of a solver up to the fourth."""
    from scipy.interpolate import make_interp_spline

    grid = _numbers(field.name, given_grid)
    values = _numbers(field.name, given_values)
    x = field.coordinates
    if x.ndim != 1 or len(grid) < 2 or len(grid) != values.shape[-1] or not (np.diff(grid) > 0).all():
        raise Misfit(
            f"a grid of {len(grid):,} points with {values.shape[-1]:,} values for {field.name!r}. A field of one "
            "coordinate may come on a grid of its own, which must increase and have a point for each value."
        )
    # A grid of cell centres ends half a cell short.
    if x.min() < 2 * grid[0] - grid[1] or x.max() > 2 * grid[-1] - grid[-2]:
        raise Misfit(
            f"{field.name!r} from {grid[0]:g} to {grid[-1]:g}, but its coordinates go from {x.min():g} to {x.max():g}. "
            "Solve over all of them, or narrow the field."
        )
    spline = make_interp_spline(grid, values, k=min(3, len(grid) - 1), axis=-1, check_finite=False)
    return np.asarray(spline(x))
