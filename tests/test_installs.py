"""What depends on how and where the package is installed."""

import ast
import io
import re
import subprocess
import sys
import tomllib
from contextlib import redirect_stdout
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from scipy import stats

import polylevel as pl

ROOT = Path(__file__).parents[1]


def test_everything_that_is_imported_is_declared():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    declared = {re.match(r"[\w-]+", entry)[0] for entry in listed}
    # Bokeh imports this one for the Surrogate view.
    modules = {"contourpy"}
    for path in [*ROOT.glob("core/**/*.py"), *ROOT.glob("dashboard/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                modules |= {name.partition(".")[0] for name in names}
    modules -= {*sys.stdlib_module_names, "polylevel", "polylevel_dashboard"}
    owners = packages_distributions()
    assert {owners[module][0].lower().replace("_", "-") for module in modules} <= declared


def test_it_works_where_no_cache_can_be_written():
    code = (
        "import numba.core.caching as caching\n"
        "def refuse(self): raise PermissionError\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
        "import polylevel as pl\n"
        "print(pl.Space(pl.Inputs.uniform(1), [[0]]))"
    )
    assert "1 terms" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_results_print_in_any_encoding(encoding):
    model, space = pl.problems.mixed_regularity(), pl.Space(pl.Inputs.uniform(1), [[0]])
    printed = [
        pl.approximate(model, 1e-2, rng=0),
        pl.expectation(model, 1e-2, rng=0),
        pl.fit_table({"α": [0.1, 0.2, 0.3], "f": [1, 2, 3]}, {"α": stats.uniform()}, "f"),
        pl.fit(space, [[0], [1]], [1, 2]).diagnostics,
        pl.pilot(model, terms=10, rng=0).predict(pl.Plan([0, 9], [30, 2])),
    ]
    with redirect_stdout(stream := io.TextIOWrapper(io.BytesIO(), encoding)):
        print(*printed, flush=True)
    assert stream.buffer.getvalue().count(b"Converged") == 2


def run_script(text, folder, as_file):
    head = "import multiprocessing, polylevel as pl\nfrom concurrent.futures import ProcessPoolExecutor\n"
    (folder / "script.py").write_text(head + text)
    command = [sys.executable, *(["script.py"] if as_file else ["-c", head + text])]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stderr


@pytest.mark.parametrize(
    ("as_file", "cause"),
    [(True, "under `if __name__ == '__main__':`"), (False, "get attribute 'f'.*not in a notebook")],
)
def test_workers_that_cannot_load_the_model_say_why(tmp_path, as_file, cause):
    script = (
        "def f(y): return y[:, 0]\n"
        "pool = ProcessPoolExecutor(1, multiprocessing.get_context('spawn'))\n"
        "pl.approximate(pl.Model(f, pl.Inputs.uniform(2)), 0.1, executor=pool, store='runs.db')\n"
    )
    assert re.search(f"ModelError: .*{cause}", run_script(script, tmp_path, as_file))
