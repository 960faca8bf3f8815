"""A surrogate's mean, spread and Sobol indices, as HTML."""

from html import escape

import numpy as np

import polylevel as pl
from polylevel_dashboard import formats, style
from polylevel_dashboard.compute.uploads import sobol_indices
from polylevel_dashboard.glossary import explain


def describe_statistics(result: pl.Result, colour: str, most: int) -> str:
    """Of more than `most` inputs, those with the largest total indices."""
    surrogate = result.surrogate
    tiles = style.tiles(
        (explain("[μ|Mean]"), formats.number(surrogate.mean, 5), ""),
        (explain("[std|Standard deviation]"), formats.number(surrogate.std, 5), ""),
        (
            explain("Error estimate" if result.method == "table" else "[bound|Error bound]"),
            formats.rough(result.error),
            "",
        ),
        (explain("[term|Terms]"), f"{len(surrogate.space):,}", ""),
    )
    indices = sobol_indices(surrogate)
    if not indices:
        return tiles + "<p>The surrogate is constant.</p>"
    shown = sorted(indices, key=lambda entry: -entry[2])[:most]
    has_error = bool(np.isfinite(result.error))
    rows = []
    for name, first, total in shown:
        ends = (formats.percent(float(end)) for end in surrogate.sobol_interval(total))
        limits = " to ".join(dict.fromkeys(ends)) if has_error else "–"
        rows.append((escape(name), style.bar(first, colour), style.bar(total, colour), limits))
    header = "Share of the variance", "[first|Alone]", "[total|In total]", "Range of the total"
    rest = style.footnote(f"The {most} largest of {len(indices)} inputs.") * (len(indices) > most)
    return tiles + style.table(header, rows) + rest
