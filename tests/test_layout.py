"""Imports point down the list of parts, and the dashboard uses only public names."""

import ast
import subprocess
import sys
from pathlib import Path

import polylevel as pl

ROOT = Path(__file__).parents[1]
#: From the top floor down. Parts on one floor do not import each other.
FLOORS = [
    ("problems", "studies", "plot"),
    ("tables", "multilevel", "cubature", "fem"),
    ("engine",),
    ("models",),
    ("least_squares",),
    ("sampling",),
    ("polynomials",),
    ("constants", "_types", "_kernels", "_text", "_lanes", "_pieces"),
]
RANK = {part: floor for floor, parts in enumerate(FLOORS) for part in parts}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_imports_point_down():
    for path in (ROOT / "core/polylevel").glob("*/**/*.py"):
        part = path.relative_to(ROOT / "core/polylevel").parts[0]
        targets = {name.split(".")[1] for name in imported(path) if name.startswith("polylevel.")}
        assert all(RANK[target] > RANK[part] for target in targets - {part}), path


def test_the_core_loads_no_plotting_library():
    code = (
        "import sys, polylevel; print([m for m in ('panel', 'bokeh', 'holoviews', 'scipy.stats') if m in sys.modules])"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == "[]"
    )


def test_the_dashboard_uses_only_public_names():
    for path in (ROOT / "dashboard").rglob("*.py"):
        assert not [name for name in imported(path) if name.startswith("polylevel.")], path
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "pl":
                assert node.attr in pl.__all__, path
