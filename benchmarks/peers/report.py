"""The comparisons as a table and a plot."""

import math
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure

from timing import Row

DOCS = Path(__file__).parents[2] / "docs"
_PACKAGES = ("pyapprox", "openturns", "chaospy", "Tasmanian", "qmcpy", "scikit-fem", "pyamg")


def _figure(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.10g}"


def line(row: Row) -> str:
    peers = ", ".join(
        f"{name} {'over ' * math.isinf(seconds)}{_figure(1000 * (row.limit if math.isinf(seconds) else seconds))}"
        for name, seconds in sorted(row.peers.items(), key=lambda item: item[1])
    )
    ratio = "over " * math.isinf(min(row.peers.values())) + _figure(row.ratio)
    verdict = ratio if row.ratio >= row.target else f"**{ratio}**"
    return f"| {row.operation} | {row.case} | {_figure(1000 * row.ours)} | {peers} | {verdict} | {row.target:g} |"


def write(rows: Sequence[Row], threads: int) -> None:
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    head = ["| Operation | Case | polylevel, ms | Peers, ms | Times faster | Aim |", "|---" * 6 + "|"]
    table = "\n".join([f"Threads: {threads}. Versions: {packages}.", "", *head, *map(line, rows)])
    page = DOCS / "performance.md"
    pattern = re.compile(r"(?<=<!-- peers -->\n).*(?=\n<!-- /peers -->)", re.DOTALL)
    page.write_text(pattern.sub(lambda _: table, page.read_text(encoding="utf-8")), encoding="utf-8")
    _plot(rows).savefig(DOCS / "peers.png", dpi=90)


def _plot(rows: Sequence[Row]) -> Figure:
    figure = Figure(figsize=(9, 1 + 0.22 * len(rows)), layout="constrained")
    axis, places = figure.subplots(), range(len(rows))
    colours = ["#009E73" if row.ratio >= row.target else "#D55E00" for row in rows]
    axis.barh(places, [row.ratio - 1 for row in rows], left=1, color=colours)
    axis.scatter([row.target for row in rows], places, marker="|", s=150, color="black", label="Aim")
    axis.axvline(1, color="grey")
    axis.set_yticks(places, [f"{row.operation}: {row.case}" for row in rows], fontsize=9)
    axis.set(
        xscale="log",
        xlim=(0.3, 3 * max(row.ratio for row in rows)),
        xlabel="Times faster than the fastest peer",
        ylim=(len(rows) - 0.4, -0.6),
    )
    axis.legend(loc="upper right")
    return figure
