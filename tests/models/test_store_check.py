"""A store is trusted only as far as its solver is the same."""

import importlib
import itertools
import math
import os
import sqlite3
import subprocess
import sys
from collections import deque
from contextlib import closing
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import interpolate, stats

import polylevel as pl
import simulators
from changed_solver import refusals
from polylevel.models.fingerprint import fingerprint
from simulators import INPUTS, hierarchy, solver


@pytest.fixture
def store(tmp_path):
    return tmp_path / "runs.db"


def counts(store):
    with closing(sqlite3.connect(store)) as db:
        return dict(db.execute("SELECT level, count(*) FROM runs WHERE NOT repeat GROUP BY level"))


def hinged(y, level):
    return solver(y, level) + 5 * np.maximum(y[..., 0] - 0.8, 0)


@pytest.mark.parametrize(("N", "is_hierarchy"), [(2, False), (2, True), (6, True)])
def test_a_change_on_a_tenth_of_a_range_is_refused(N, is_hierarchy):
    assert refusals(stats.uniform(), N, is_hierarchy, stores=2, changes=10) >= 19


def test_a_refusal_stands_for_that_solver_but_not_for_the_first(store):
    first = pl.approximate(hierarchy(), 1e-2, store=store, rng=0)
    for method in [pl.approximate, pl.expectation] * 5:
        with pytest.raises(pl.StoreError, match="now returns"):
            method(hierarchy(hinged), 1e-2, store=store)
    assert pl.approximate(hierarchy(), 1e-2, store=store).surrogate.mean == first.surrogate.mean


def test_a_change_that_the_code_does_not_show_stays_refused_until_it_is_undone(store, monkeypatch):
    def run():
        model = pl.Model(lambda y: y[:, 0] + ("DECK" in os.environ) * (y[:, 0] > 0.5), INPUTS, 1)
        return pl.approximate(model, 1e-2, store=store, rng=0)

    monkeypatch.setattr("polylevel.models.store_check.fingerprint", lambda solver: "same")
    run()
    monkeypatch.setenv("DECK", "edited")
    with pytest.raises(pl.StoreError):
        for _ in range(60):
            run()
    for _ in range(10):
        with pytest.raises(pl.StoreError):
            run()
    monkeypatch.delenv("DECK")
    assert run().converged


def test_an_edit_that_changes_no_value_costs_a_quarter_of_the_runs_once(store):
    pl.approximate(hierarchy(), 1e-4, store=store, rng=0)
    edited = hierarchy(lambda y, level: 0 + solver(y, level))
    first, second = (pl.approximate(edited, 1e-4, store=store) for _ in range(2))
    assert first.work == sum(np.clip(count // 4, 1, 30) * 4**level for level, count in counts(store).items())
    assert second.work == sum(4**level.level for level in second.levels) and second.converged


def test_only_the_fidelity_that_was_edited_is_repeated(store):
    coarse, fine = partial(solver, level=0), partial(solver, level=1)
    pl.approximate(pl.Model([coarse, fine], INPUTS, [1, 1000]), 1e-3, store=store, rng=0)
    again = pl.approximate(pl.Model([lambda y: coarse(y), fine], INPUTS, [1, 1000]), 1e-3, store=store)
    assert again.work == min(counts(store)[0] // 4, 30) + 1000


def test_a_mended_solver_goes_on_with_no_option(store):
    def crashing(y, level):
        assert level < 2 or y[0] < 0.5
        return solver(y, level)

    with pytest.raises(pl.ModelError):
        pl.approximate(hierarchy(crashing, vectorized=False), 1e-2, store=store, rng=0)
    paid = sum(count * 4**level for level, count in counts(store).items())
    result = pl.approximate(hierarchy(vectorized=False), 1e-2, store=store)
    assert result.converged and result.reused_work == paid


def test_runs_added_unchecked_are_not_taken_for_the_first_solvers(store):
    pl.approximate(hierarchy(), 1e-1, store=store, rng=0)
    pl.expectation(hierarchy(hinged), 1e-1, store=store, store_check=False, rng=0)
    with pytest.raises(pl.StoreError, match="now returns"):
        pl.expectation(hierarchy(), 1e-1, store=store)


def test_a_solver_that_keeps_a_log_is_still_itself(store):
    log = []
    model = pl.Model(lambda y: log.append(y) or y[:, 0], INPUTS, 1)
    assert [pl.approximate(model, 1e-2, store=store, rng=0).work for _ in range(3)][1:] == [1, 1]


SOURCE = """
import numpy as np, helper_of_solver
from scipy import interpolate
K, TABLE, OPTIONS = 2.0, np.arange(3.0), {"scheme": "upwind"}
CURVE = interpolate.CubicSpline([0, 1, 2], [4, 5, 7])
def flux(y, damping=0.5): return y * K
class Solver:
    mesh = 16
    def __init__(self): self.tolerance = 1e-6
    def step(self, y): return [flux(v) * 11 for v in y] + TABLE + OPTIONS + CURVE(y) + helper_of_solver.law(y)
    def __call__(self, y): return self.step(y) if y in {"a", "b", "c"} else np.sin(y)
"""


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ("def flux", "# A comment.\n\n\ndef flux", False),
        ("2.0", "2.1", True),
        ("3.0", "4.0", True),
        ("upwind", "central", True),
        ("5, 7]", "5, 8]", True),
        ("0.5", "0.6", True),
        ("y * K", "y + K", True),
        ("16", "32", True),
        ("1e-6", "1e-8", True),
        ("* 11", "* 12", True),
        ("np.sin", "np.cos", True),
        ("return 1", "return 22", True),
    ],
)
def test_what_a_fingerprint_sees(old, new, differs, tmp_path, monkeypatch):
    def digest(edit):
        (tmp_path / "helper_of_solver.py").write_text(edit("def law(y): return 1\n"))
        monkeypatch.delitem(sys.modules, "helper_of_solver", raising=False)
        importlib.invalidate_caches()
        exec(edit(SOURCE), defined := {"__name__": "__main__"})
        return fingerprint(defined["Solver"]())

    monkeypatch.syspath_prepend(tmp_path)
    assert (digest(str) != digest(lambda text: text.replace(old, new))) == differs


def test_a_fingerprint_follows_compiled_functions_and_programs(tmp_path):
    assert fingerprint(numba.njit(lambda y: y + 1)) != fingerprint(numba.njit(lambda y: y + 2))
    assert fingerprint(interpolate.interp1d([0, 1], [0, 1])) != fingerprint(interpolate.interp1d([0, 1], [0, 2]))
    program, digests = tmp_path / "my solver", set()
    for version in "112":
        program.write_text(f"#!/bin/sh\necho {version}")
        program.chmod(0o755)
        digests.add(fingerprint(lambda y: subprocess.run([program], check=True)))
    assert len(digests) == 2


@pytest.mark.parametrize(
    "make",
    [
        lambda k: pd.Series({"k": k}),
        lambda k: pd.DataFrame({"k": [k]}),
        lambda k: deque([k]),
        range,
        lambda k: [math.sin, math.cos][k],
        lambda k: stats.norm(k),
    ],
)
def test_a_fingerprint_sees_into_libraries_objects(make):
    first, same, other = (fingerprint(partial(np.add, make(k))) for k in (0, 0, 1))
    assert first == same != other


@pytest.mark.parametrize("call", ["run(['sh', HERE / 'case' / 's.sh'])", "run('mpirun -np 4 -x sh s.sh', cwd='case')"])
def test_a_fingerprint_finds_a_script_from_the_solvers_folder(tmp_path, call):
    (tmp_path / "case").mkdir()
    exec(compile(f"def f(y): return {call}", tmp_path / "mine.py", "exec"), defined := {"HERE": tmp_path})
    digests = set()
    for version in "112":
        (tmp_path / "case" / "s.sh").write_text(version)
        digests.add(fingerprint(defined["f"]))
    assert len(digests) == 2


def included(deck):
    return Path(Path(deck).read_text().split()[1]).read_text()


READERS = {
    "by name": lambda: Path("case/limit.txt").read_text(),
    "in an f-string": lambda folder="case": Path(f"{folder}/limit.txt").read_text(),
    "in a folder": lambda: next(Path("case").iterdir()).read_text(),
    "through a deck": lambda: included("deck.cir"),
    "through a variable": lambda: Path(os.environ["LIMIT_FILE"]).read_text(),
    "a variable": lambda: os.environ["LIMIT"],
}


@pytest.mark.parametrize("reader", READERS)
def test_a_change_in_what_a_solver_reads_is_refused_but_not_in_what_it_writes(reader, tmp_path, monkeypatch):
    read = READERS[reader]

    def logging(y):
        with open("solver.log", "a") as log:
            print(y, file=log)
        return y[:, 0] + (y[:, 0] > float(read()))

    def run(limit):
        Path("case/limit.txt").write_text(limit)
        Path("solver.log").write_text(str(next(calls)))
        monkeypatch.setenv("LIMIT", limit)
        return pl.approximate(pl.Model(logging, INPUTS, 1), 1e-2, store="runs.db", rng=0)

    calls = itertools.count()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIMIT_FILE", "case/limit.txt")
    # The one run that is always repeated must not be what finds the change.
    monkeypatch.setattr("polylevel.models.store_check.secrets.randbelow", lambda count: 0)
    Path("case").mkdir()
    Path("deck.cir").write_text(".include case/limit.txt")
    run("2")
    assert run("2").work == 1
    assert run("3").work > 1
    assert run("3").work == 1
    with pytest.raises(pl.StoreError, match="now returns"):
        run("0.9")
    assert run("3").converged


def test_a_file_that_is_edited_during_a_call_is_noticed_by_the_next(store, tmp_path):
    limit = tmp_path / "limit.txt"
    limit.write_text("2")
    model = pl.Model(lambda y: np.exp(y[:, 0]) + (y[:, 0] > float(limit.read_text())), INPUTS, 1)
    for _ in pl.approximate_steps(model, 1e-3, store=store, rng=0):
        limit.write_text("3")
    assert pl.approximate(model, 1e-3, store=store).work > 1


ELSEWHERE = """
import sys, numpy, polylevel as pl, simulators
from scipy import stats
inputs = {"k": stats.lognorm(0.2), "q": stats.beta(2, 3)} if sys.argv[2] == "laws" else simulators.INPUTS
model = pl.Model.hierarchy(simulators.solver, inputs, lambda level: 4**level, cheap=True, rates=simulators.RATES)
options = dict(store=sys.argv[1], rng=0)
results = [pl.approximate(model, 1e-3, method="theorem", **options)]
results += [pl.expectation(model, 1e-2, **options), pl.run_plan(model, pl.Plan([0, 1], [4, 2]), 1, **options)]
# Last, since it takes up the others' runs.
results += [pl.approximate(model, 1e-3, **options)]
"""


@pytest.mark.parametrize("inputs", ["uniform", "laws"])
def test_nothing_is_run_again_on_another_processor(store, inputs):
    def run(**environment):
        command = [sys.executable, "-c", ELSEWHERE, store, inputs]
        subprocess.run(command, cwd=Path(simulators.__file__).parent, env=os.environ | environment, check=True)
        with closing(sqlite3.connect(store)) as db:
            return (
                counts(store),
                db.execute("SELECT * FROM facts").fetchall(),
                len(db.execute("SELECT id FROM batches").fetchall()),
            )

    assert run() == run(NPY_DISABLE_CPU_FEATURES=" ".join(np._core._multiarray_umath.__cpu_dispatch__))


def test_points_that_differ_by_round_off_are_one_but_a_finite_difference_is_not(store, rng):
    paid, y = [], np.vstack([rng.random((20, 2)), [1e-15, 0.5]])
    model = pl.Model(lambda y: paid.extend(y) or y[:, 0], INPUTS)
    for points in (y, np.nextafter(y, 1), y + 1e-9, [[2e-15, 0.5]]):
        assert pl.evaluate(model, points, store=store, store_check=False) == pytest.approx(
            np.array(points)[:, 0], rel=1e-14, abs=0
        )
    assert len(paid) == 43
