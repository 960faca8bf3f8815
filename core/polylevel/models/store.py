"""The run store: a SQLite file of batches and values, described in docs/file-formats.md."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.inputs import Inputs

APPLICATION_ID = int.from_bytes(b"plvl")
VERSION = 1
_FLOAT = np.dtype("<f8")
_PROBABILITIES = np.array([0.001, 0.1, 0.3, 0.5, 0.7, 0.9, 0.999])
_TABLES = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE batches (id INTEGER PRIMARY KEY, plan TEXT NOT NULL, levels TEXT NOT NULL, role TEXT NOT NULL,
       density TEXT NOT NULL, points BLOB NOT NULL)""",
    """CREATE TABLE runs (level INTEGER NOT NULL, repeat INTEGER NOT NULL, point BLOB NOT NULL, value BLOB NOT NULL,
       seconds REAL NOT NULL, PRIMARY KEY (level, repeat, point)) WITHOUT ROWID""",
)


class StoreError(ValueError):
    """A store cannot be used with this model. Nothing in it has been changed."""


@dataclass(frozen=True, eq=False)
class StoredBatch:
    levels: tuple[int, ...]
    role: dict[str, Any]
    density: dict[str, Any]
    y: Array


class RunStore:
    """Every write is its own transaction, so a crash at any moment loses only the runs in flight."""

    def __init__(self, path: str | PathLike[str], inputs: Inputs) -> None:
        self.path, self._N = path, len(inputs)
        with self._explained():
            self._db = sqlite3.connect(path, timeout=1, check_same_thread=False)
        try:
            with self._explained():
                self._prepare()
            self._check_inputs(inputs)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def fact(self, name: str, default: Any) -> Any:
        """What the store has under this name, which is `default` if it had nothing and that is not None."""
        with self._explained(), self._db:
            if default is not None:
                self._db.execute("INSERT OR IGNORE INTO facts VALUES (?, ?)", (name, json.dumps(default)))
            row = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row and json.loads(row[0])

    def batches(self, plan: str) -> list[StoredBatch]:
        query = "SELECT levels, role, density, points FROM batches WHERE plan = ? ORDER BY id"
        with self._explained():
            return [
                StoredBatch(tuple(json.loads(levels)), json.loads(role), json.loads(density), _rows(points, self._N))
                for levels, role, density, points in self._db.execute(query, (plan,))
            ]

    def add_batch(self, plan: str, batch: StoredBatch) -> None:
        row = (plan, *map(json.dumps, (batch.levels, batch.role, batch.density)), _blob(batch.y))
        with self._explained(), self._db:
            self._db.execute("INSERT INTO batches VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def add_runs(self, level: int, repeat: bool, y: Array, values: Array, seconds_each: float) -> None:
        rows = [(level, repeat, _blob(point), _blob(row), seconds_each) for point, row in zip(y, values, strict=True)]
        with self._explained(), self._db:
            self._db.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?)", rows)

    def find(self, level: int, repeat: bool, y: Array) -> Iterator[tuple[int, Array, float]]:
        """The row, values and seconds of each of these points that has been run on this level."""
        query = "SELECT value, seconds FROM runs WHERE level = ? AND repeat = ? AND point = ?"
        with self._explained():
            for row, point in enumerate(y):
                if found := self._db.execute(query, (level, repeat, _blob(point))).fetchone():
                    yield row, np.frombuffer(found[0], _FLOAT), found[1]

    def some_runs(self, level: int) -> tuple[Array, Array] | None:
        """The points and values of up to a hundred runs on this level."""
        query = "SELECT point, value FROM runs WHERE level = ? AND repeat = 0 LIMIT 100"
        with self._explained():
            found = self._db.execute(query, (level,)).fetchall()
        if not found:
            return None
        points, values = (b"".join(column) for column in zip(*found, strict=True))
        return _rows(points, self._N), np.frombuffer(values, _FLOAT).reshape(len(found), -1)

    def _prepare(self) -> None:
        # Holding the lock keeps a second run out, and lets the log work without shared memory, as on a cluster's disk.
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        (owner,), (version,), (tables,) = (
            self._db.execute(query).fetchone()
            for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
        )
        if tables and owner != APPLICATION_ID:
            raise StoreError(f"{self.path} is a database, but not a polylevel store. Choose another path.")
        if tables and version != VERSION:
            raise StoreError(f"{self.path} has format version {version}, and this polylevel reads {VERSION}. Upgrade.")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        with self._db:
            self._db.execute("BEGIN EXCLUSIVE")
            marks = (f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {VERSION}")
            for statement in () if tables else (*_TABLES, *marks):
                self._db.execute(statement)

    def _check_inputs(self, inputs: Inputs) -> None:
        quantiles = inputs.quantile(np.outer(_PROBABILITIES, np.ones(len(inputs)))).T
        stored = self.fact("inputs", dict(zip(inputs.names, quantiles.tolist(), strict=True)))
        remedy = "Use another store for these inputs."
        if tuple(stored) != inputs.names:
            raise StoreError(
                f"{self.path} belongs to the inputs {', '.join(stored)}, not {', '.join(inputs.names)}. {remedy}"
            )
        for name, ours in zip(inputs.names, quantiles, strict=True):
            if np.abs(ours - stored[name]).max() > 1e-9 * np.ptp(ours):
                raise StoreError(f"{self.path} belongs to another distribution of the input {name!r}. {remedy}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            remedy = {
                sqlite3.SQLITE_BUSY: "Another run is using it: wait for that to end, or choose another path.",
                sqlite3.SQLITE_NOTADB: "It is not a polylevel store: choose another path.",
            }.get(getattr(error, "sqlite_errorcode", 0), "Check that its folder exists, is writable and has room.")
            raise StoreError(f"Cannot use the store {self.path}: {error}. {remedy}") from error


def _blob(array: Array) -> bytes:
    return array.astype(_FLOAT, copy=False).tobytes()


def _rows(blob: bytes, width: int) -> Array:
    return np.frombuffer(blob, _FLOAT).reshape(-1, width).astype(float)
