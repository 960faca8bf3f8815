"""The run store: a SQLite file of batches and values, described in docs/file-formats.md."""

import json
import sqlite3
import threading
import time
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polylevel._types import Array
from polylevel.models.ownership import OwnedError, Ownership
from polylevel.polynomials.inputs import Inputs

APPLICATION_ID = int.from_bytes(b"plvl")
VERSION = 1
#: In the column `repeat`, where 1 marks a test for noise.
SOLVER_RUN = 0
GIVEN_RUN = 2
_FLOAT = np.dtype("<f8")
_PROBABILITIES = np.array([0.001, 0.1, 0.3, 0.5, 0.7, 0.9, 0.999])
_TABLES = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE batches (id INTEGER PRIMARY KEY, plan TEXT NOT NULL, levels TEXT NOT NULL, role TEXT NOT NULL,
       density TEXT NOT NULL, points BLOB NOT NULL)""",
    """CREATE TABLE runs (level INTEGER NOT NULL, repeat INTEGER NOT NULL, point BLOB NOT NULL, value BLOB NOT NULL,
       seconds REAL NOT NULL, PRIMARY KEY (level, repeat, point)) WITHOUT ROWID""",
)
#: Two points are one, computed twice, if they agree to the first of these in the standard variables and to the second
#: of their own size. The step of a finite difference is far larger.
_SAME_PLACE = 1e-11
_SAME_DIGITS = 1e-9
#: Runs are moved from the log into the file itself, and onto the disk, at most this often.
_FLUSH_SECONDS = 1.0
_DAMAGED = "It is damaged, perhaps by a copy that was cut short. Restore it from a backup, or choose another path."
#: The stores that are open in this process, and the lock under which one is opened, closed or borrowed.
_OPEN: "weakref.WeakValueDictionary[Path, RunStore]" = weakref.WeakValueDictionary()
_OPENING = threading.RLock()


class StoreError(ValueError):
    """A store cannot be used with this model. None of its runs has been changed."""


@dataclass(frozen=True, eq=False)
class StoredBatch:
    levels: tuple[int, ...]
    role: dict[str, Any]
    density: dict[str, Any]
    y: Array
    #: Ids count the runs of all batches in their order, so they are not written down.
    first_id: int = 0


class Run(NamedTuple):
    level: int
    point: Array
    values: Array
    seconds: float


class RunStore:
    """Every write is its own transaction, so a crash at any moment loses only the runs in flight."""

    def __init__(self, path: str | PathLike[str], inputs: Inputs) -> None:
        self.path = path
        self.file = Path(path).resolve()
        self._inputs = inputs
        self._lock = threading.RLock()
        self._flushed = time.monotonic()
        self._has_grown = False
        with _OPENING, self._explained():
            self._ownership = Ownership(self.file)
            self._release = weakref.finalize(self, self._ownership.release)
            try:
                self._check_not_emptied()
                self._db = sqlite3.connect(self.file, timeout=1, check_same_thread=False)
                self._prepare()
                self._check_contents()
                self._check_inputs()
            except BaseException:
                self.close()
                raise
            _OPEN[self.file] = self

    @classmethod
    @contextmanager
    def borrowed(cls, file: Path, inputs: Inputs) -> Iterator["RunStore"]:
        """The store as a call in this process has it open, or else opened for the moment."""
        with _OPENING:
            if store := _OPEN.get(file):
                yield store
            elif not file.exists():
                raise StoreError(f"The store {file} has been removed.")
            else:
                with closing(cls(file, inputs)) as store:
                    yield store

    def close(self) -> None:
        with _OPENING, self._lock:
            if _OPEN.get(self.file) is self:
                del _OPEN[self.file]
            if self._has_grown:
                with suppress(StoreError), self._explained():
                    self.set_fact("checksum", self._checksum())
                self._has_grown = False
            if hasattr(self, "_db"):
                self._db.close()
            self._release()

    def fact(self, name: str, default: Any = None) -> Any:
        """What the store has under this name, which is `default` if it had nothing and that is not None."""
        with self._explained():
            if row := self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone():
                return json.loads(row[0])
            if default is not None:
                self.set_fact(name, default)
            return json.loads(json.dumps(default))

    def set_fact(self, name: str, value: Any) -> None:
        self._write("INSERT OR REPLACE INTO facts VALUES (?, ?)", [(name, json.dumps(value))])

    def batches(self, plan: str) -> list[StoredBatch]:
        query = "SELECT id, levels, role, density, points FROM batches WHERE plan = ? ORDER BY id"
        first_ids, _ = self._first_ids()
        with self._explained():
            return [
                StoredBatch(
                    tuple(json.loads(levels)), json.loads(role), json.loads(law), self._points(y), first_ids[number]
                )
                for number, levels, role, law, y in self._db.execute(query, (plan,))
            ]

    def next_id(self) -> int:
        return self._first_ids()[1]

    def _first_ids(self) -> tuple[dict[int, int], int]:
        """The id of each batch's first run, and of the next batch's."""
        first_ids = {}
        count = 0
        with self._explained():
            for number, levels, size in self._db.execute("SELECT id, levels, length(points) FROM batches ORDER BY id"):
                first_ids[number] = count
                count += len(json.loads(levels)) * size // (_FLOAT.itemsize * len(self._inputs))
        return first_ids, count

    def add_batch(self, plan: str, batch: StoredBatch) -> None:
        row = (plan, *map(json.dumps, (batch.levels, batch.role, batch.density)), _blob(batch.y))
        self._write("INSERT INTO batches VALUES (NULL, ?, ?, ?, ?, ?)", [row])

    def add_runs(self, level: int, repeat: bool, y: Array, values: Array, seconds_each: float) -> None:
        rows = [(level, repeat, _blob(point), _blob(row), seconds_each) for point, row in zip(y, values, strict=True)]
        self._write("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?)", rows)

    def add_given(self, runs: Sequence[Run]) -> None:
        rows = [(run.level, GIVEN_RUN, _blob(run.point), _blob(run.values), run.seconds) for run in runs]
        self._write("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?)", rows)

    def runs(self, kind: int, finest: int | None = None, coarsest: int = 0) -> Iterator[Run]:
        """From the finest of these levels down, a page at a time, and on each in an order as good as random."""
        query = """SELECT point, value, seconds FROM runs WHERE level = ? AND repeat = ? AND point > ?
                   ORDER BY point LIMIT 500"""
        with self._explained():
            (deepest,) = self._db.execute("SELECT max(level) FROM runs").fetchone()
        for level in range((deepest or 0) if finest is None else finest, coarsest - 1, -1):
            page = [(b"", b"", 0.0)]
            while page:
                with self._explained():
                    page = self._db.execute(query, (level, kind, page[-1][0])).fetchall()
                for point, values, seconds in page:
                    yield Run(level, np.frombuffer(point, _FLOAT), np.frombuffer(values, _FLOAT), seconds)

    def find(self, level: int, repeat: bool, y: Array) -> list[tuple[int, Array, float]]:
        """The row, values and seconds of each of these points that has been run on this level."""
        query = "SELECT value, seconds FROM runs WHERE level = ? AND repeat = ? AND point = ?"
        with self._explained():
            found = (self._db.execute(query, (level, repeat, _blob(point))).fetchone() for point in y)
            return [(row, np.frombuffer(run[0], _FLOAT), run[1]) for row, run in enumerate(found) if run]

    def count(self, level: int) -> int:
        query = "SELECT count(*) FROM runs WHERE level = ? AND repeat = 0"
        with self._explained():
            return int(self._db.execute(query, (level,)).fetchone()[0])

    def some_points(self, level: int) -> Array:
        """Up to 2,000 of the points that have been run on this level, in an order that is as good as random."""
        query = "SELECT point FROM runs WHERE level = ? AND repeat = 0 LIMIT 2000"
        with self._explained():
            return self._points(b"".join(point for (point,) in self._db.execute(query, (level,))))

    def as_stored(self, y: Array) -> Array:
        """`y`, with the stored digits of each point that an earlier call computed with other rounding."""
        if self._earlier_points is None:
            return y
        points, tree = self._earlier_points
        with np.errstate(all="ignore"):
            z = np.nan_to_num(self._inputs.standardise(y), posinf=0, neginf=0)
        distances, nearest = tree.query(z, p=np.inf, distance_upper_bound=_SAME_PLACE)
        rows = np.flatnonzero(np.isfinite(distances))
        rows = rows[np.isclose(y[rows], points[nearest[rows]], rtol=_SAME_DIGITS, atol=0).all(axis=1)]
        y = y.copy()
        y[rows] = points[nearest[rows]]
        return y

    @cached_property
    def _earlier_points(self) -> tuple[Array, Any] | None:
        """Those that were there when this was first asked, with a tree of their standard variables."""
        with self._explained():
            points = self._points(b"".join(blob for (blob,) in self._db.execute("SELECT points FROM batches")))
        if not len(points):
            return None
        from scipy.spatial import KDTree

        with np.errstate(all="ignore"):
            z = np.nan_to_num(self._inputs.standardise(points), posinf=0, neginf=0)
        return points, KDTree(z, balanced_tree=False)

    def _points(self, blob: bytes) -> Array:
        return np.frombuffer(blob, _FLOAT).reshape(-1, len(self._inputs)).astype(float)

    def _write(self, statement: str, rows: list[Any]) -> None:
        with self._explained():
            self._ownership.confirm()
            with self._db:
                self._db.executemany(statement, rows)
            self._has_grown |= "facts" not in statement
            if time.monotonic() > self._flushed + _FLUSH_SECONDS:
                self._db.execute("PRAGMA wal_checkpoint")
                self._flushed = time.monotonic()

    def _check_not_emptied(self) -> None:
        """An empty file, as `mkstemp` makes, is a new store. But SQLite would drop the runs in a log beside it."""
        log = self.file.with_name(self.file.name + "-wal")
        if log.exists() and log.stat().st_size and self.file.exists() and not self.file.stat().st_size:
            raise StoreError(f"Cannot use the store {self.path}. {_DAMAGED}")

    def _prepare(self) -> None:
        # Holding the lock lets the log work without shared memory, as it must on a cluster's disk.
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        (owner,), (version,), (tables,), (page,) = (
            self._db.execute(query).fetchone()
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
                "PRAGMA page_size",
            )
        )
        if tables and owner != APPLICATION_ID:
            raise StoreError(f"{self.path} is a database, but not a polylevel store. Choose another path.")
        if tables and version != VERSION:
            raise StoreError(f"{self.path} has format version {version}, and this polylevel reads {VERSION}. Upgrade.")
        # SQLite reads the missing end of a page as zeros.
        if self.file.stat().st_size % page or self._db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise StoreError(f"Cannot use the store {self.path}. {_DAMAGED}")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        with self._db:
            self._db.execute("BEGIN EXCLUSIVE")
            marks = (f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {VERSION}")
            for statement in () if tables else (*_TABLES, *marks):
                self._db.execute(statement)

    def _check_contents(self) -> None:
        """SQLite checks its own structure, but not the numbers. After a crash, the checksum is of fewer rows."""
        noted = self.fact("checksum")
        if noted and (now := self._checksum())[0] == noted[0] and now[1] != noted[1]:
            raise StoreError(f"Cannot use the store {self.path}. {_DAMAGED}")

    def _checksum(self) -> list[int]:
        """The number of batches and runs, and a CRC of their points and values."""
        count = 0
        crc = 0
        for query in ("SELECT points, CAST(density AS BLOB) FROM batches ORDER BY id", "SELECT point, value FROM runs"):
            for first, second in self._db.execute(query):
                count += 1
                crc = zlib.crc32(second, zlib.crc32(first, crc))
        return [count, crc]

    def _check_inputs(self) -> None:
        inputs = self._inputs
        is_new = self.fact("inputs") is None
        joint = _joint_law(inputs)
        if is_new and joint:
            self.set_fact("joint law", joint)
        quantiles = inputs.independent.quantile(np.outer(_PROBABILITIES, np.ones(len(inputs)))).T
        stored = self.fact("inputs", dict(zip(inputs.names, quantiles.tolist(), strict=True)))
        remedy = "Use another store for these inputs."
        if tuple(stored) != inputs.names:
            raise StoreError(
                f"{self.path} belongs to the inputs {', '.join(stored)}, not {', '.join(inputs.names)}. {remedy}"
            )
        for name, ours in zip(inputs.names, quantiles, strict=True):
            if np.abs(ours - stored[name]).max() > 1e-9 * np.ptp(ours):
                raise StoreError(f"{self.path} belongs to another distribution of the input {name!r}. {remedy}")
        stored_joint = self.fact("joint law") or {}
        for subject in sorted(joint.keys() | stored_joint.keys()):
            if not np.allclose(joint.get(subject, np.nan), stored_joint.get(subject, np.nan), rtol=0, atol=1e-7):
                raise StoreError(f"{self.path} belongs to another {subject}. {remedy}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OwnedError as error:
            raise StoreError(f"Cannot use the store {self.path}. {error}") from None
        except json.JSONDecodeError as error:
            raise StoreError(f"Cannot use the store {self.path}. {_DAMAGED}") from error
        except (sqlite3.Error, OSError) as error:
            remedy = {
                sqlite3.SQLITE_BUSY: "Another run is using it: wait for that to end, or choose another path.",
                sqlite3.SQLITE_NOTADB: "It is not a polylevel store: choose another path.",
                sqlite3.SQLITE_CORRUPT: _DAMAGED,
            }.get(getattr(error, "sqlite_errorcode", 0), "Check that its folder exists, is writable and has room.")
            raise StoreError(f"Cannot use the store {self.path}: {error}. {remedy}") from error


def _joint_law(inputs: Inputs) -> dict[str, Any]:
    """What quantiles do not show: the correlations, and the mean and spread of each discrete input."""
    names = inputs.names
    correlation = inputs.score_correlation
    pairs = np.argwhere(np.triu(correlation, 1))
    law: dict[str, Any] = {f"correlation of {names[i]!r} and {names[j]!r}": correlation[i, j] for i, j in pairs}
    for name, own in zip(names, inputs.marginals, strict=True):
        if own.is_discrete and own.max_degree:
            law[f"distribution of the input {name!r}"] = [own.a[0], own.b[1]]
    return law


def _blob(array: Array) -> bytes:
    return array.astype(_FLOAT, copy=False).tobytes()
