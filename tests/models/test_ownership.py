import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import polylevel as pl
import simulators
from simulators import INPUTS, hierarchy

#: A job whose SQLite takes no locks, as it seems from another node.
JOB = """
import sqlite3, sys, polylevel as pl, simulators
connect = sqlite3.connect
sqlite3.connect = lambda path, **options: connect(f"file:{path}?vfs=unix-none", uri=True, **options)
steps = pl.approximate_steps(simulators.hierarchy(), 1e-5, store=sys.argv[1], rng=0)
print(next(steps).work, flush=True)
input()
try:
    list(steps)
except pl.StoreError as error:
    print(error)
"""


@pytest.fixture
def store(tmp_path):
    return tmp_path / "runs.db"


@pytest.fixture
def job(store):
    if os.name != "posix":
        pytest.skip("SQLite can do without locks only on Unix.")
    options = {"cwd": Path(simulators.__file__).parent, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", JOB, store], text=True, **options) as process:
        assert float(process.stdout.readline()) > 0
        yield process
        process.kill()


def move_to_another_node(store, silent_for):
    lock = store.with_suffix(".db.lock")
    lock.write_text(json.dumps(json.loads(lock.read_text()) | {"host": "node17"}))
    os.utime(lock, (time.time() - silent_for,) * 2)


def test_a_second_job_is_refused_without_any_lock_until_the_first_dies(store, job):
    with pytest.raises(pl.StoreError, match=rf"Another run is using it \(process {job.pid} on"):
        pl.expectation(hierarchy(), 0.1, store=store)
    job.kill()
    job.wait()
    assert pl.approximate(hierarchy(), 0.1, store=store).reused_work > 0
    assert [path.name for path in store.parent.iterdir()] == ["runs.db"]


def test_a_job_on_another_node_keeps_the_store_while_it_shows_signs_of_life(store, job):
    move_to_another_node(store, silent_for=20)
    with pytest.raises(pl.StoreError, match=r"on node17\).*free in \d+ s"):
        pl.expectation(hierarchy(), 0.1, store=store)
    assert job.communicate("\n")[0] == ""


def test_a_silent_job_loses_the_store_and_cannot_harm_it_when_it_wakes(store, job):
    move_to_another_node(store, silent_for=600)
    steps = pl.approximate_steps(hierarchy(), 1e-3, store=store)
    assert next(steps).reused_work > 0
    next(steps)
    assert "taken by another job" in job.communicate("\n")[0]
    *_, result = steps
    again = pl.approximate(hierarchy(), 1e-3, store=store, store_check=False)
    assert again.work == 0 and again.surrogate.mean == result.surrogate.mean


@pytest.mark.parametrize("kept", [0.02, 0.3, 0.5, 0.9, 0.99])
def test_a_store_that_was_cut_short_is_named_as_damaged(store, kept):
    pl.approximate(hierarchy(), 1e-2, store=store, rng=0)
    contents = store.read_bytes()[: int(kept * store.stat().st_size)]
    store.write_bytes(contents)
    with pytest.raises(pl.StoreError, match="damaged"):
        pl.approximate(hierarchy(), 1e-2, store=store)
    assert store.read_bytes() == contents


def test_an_empty_file_is_a_new_store_unless_it_has_a_log(store):
    store.touch()
    steps = pl.approximate_steps(hierarchy(), 1e-3, store=store, rng=0)
    next(steps)
    log = store.with_name(store.name + "-wal")
    contents = log.read_bytes()
    steps.close()
    store.write_bytes(b"")
    log.write_bytes(contents)
    with pytest.raises(pl.StoreError, match="damaged"):
        pl.approximate(hierarchy(), 1e-2, store=store)
    assert log.read_bytes() == contents


def test_a_lost_sector_is_named_as_damage_or_does_no_harm(store):
    first = pl.approximate(hierarchy(), 1e-2, store=store, rng=0)
    contents = store.read_bytes()
    for start in range(512, len(contents), 1536):
        store.write_bytes(contents[:start] + bytes(512) + contents[start + 512 :])
        try:
            again = pl.approximate(hierarchy(), 1e-2, store=store, store_check=False)
        except pl.StoreError as refusal:
            assert "damaged" in str(refusal)
        else:
            assert (again.work, again.surrogate.mean) == (0, first.surrogate.mean)


def test_slow_runs_are_in_the_file_itself_at_once(store, tmp_path, monkeypatch):
    monkeypatch.setattr("polylevel.models.store._FLUSH_SECONDS", 0)
    copy = tmp_path / "copy.db"
    model = pl.Model(lambda y: copy.write_bytes(store.read_bytes()), INPUTS, vectorized=False)
    pl.evaluate(model, np.linspace(0, 1, 10).reshape(5, 2), store=store)
    with closing(sqlite3.connect(copy)) as db:
        assert db.execute("SELECT count(*) FROM runs").fetchone() == (4,)
