"""The files that a solver reads, as far as its code names them: tables, decks, what those include, and case folders.

Its code names its logs and outputs too. They are told apart by changing while a level's first run is made.
"""

import contextlib
import hashlib
import itertools
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from polylevel.models.fingerprint import names_in
from polylevel.models.store import RunStore

#: A folder with more files than this is taken for one of results.
_MOST_FILES = 1000
#: A larger file is known by its size and date.
_MOST_BYTES = 2**24
#: So much of a text file is searched for the names of others.
_SEARCHED_BYTES = 2**16
_FILE_NAME = re.compile(r"(?<![\w./\\-])[\w./\\-]{1,200}\.[A-Za-z]\w*")


class _State(NamedTuple):
    stamp: tuple[int, int] | None
    #: Of its name and contents but not its folder, so that a project can be moved.
    digest: str


class DataFiles:
    """Keeps each level's digests in the store."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._seen: dict[int, dict[Path, _State]] = {}
        self._trusted: set[int] = set()
        self._has_run: set[int] = set()
        self._written: set[Path] = set()

    def look(self, level: int, solver: object) -> bool:
        """Before the level is run. Returns whether all files that the store has noted are as they were."""
        self._seen[level] = {path: _state(path) for path in _named_files(solver, self._store.file)}
        return self._noted(level) <= {state.digest for state in self._seen[level].values()}

    def trust(self, level: int, is_known: bool) -> None:
        """The level's runs go with the files that were seen. Beside a known solver, a new file is its output."""
        if is_known:
            noted = self._noted(level)
            self._seen[level] = {path: state for path, state in self._seen[level].items() if state.digest in noted}
        self._trusted.add(level)
        self._note()

    def has_run(self, level: int) -> None:
        """Only the first run counts, since a later change may be the user's, which the next call must notice."""
        if level not in self._has_run:
            self._has_run.add(level)
            self._written |= {path for path, state in self._seen[level].items() if _stamp(path) != state.stamp}
            self._note()

    def _note(self) -> None:
        for level in self._trusted:
            read = {state.digest for path, state in self._seen[level].items() if path not in self._written}
            if read != self._noted(level):
                self._store.set_fact(f"files {level}", sorted(read))

    def _noted(self, level: int) -> set[str]:
        return set(self._store.fact(f"files {level}") or [])


def _named_files(solver: object, store: Path) -> list[Path]:
    names = names_in(solver)
    # An f-string keeps the slash that follows its folder.
    words = [*names.words, *(word.lstrip("/\\") for word in names.words)]
    waiting = [folder / word for folder in names.folders for word in words]
    # These hold much else that changes, such as the user's results.
    shared = [Path.cwd(), Path(tempfile.gettempdir()).resolve(), store, *names.sources]
    for folder in map(Path.resolve, names.folders):
        if not any(place.is_relative_to(folder) for place in shared):
            inside = list(itertools.islice(_files_under(folder), _MOST_FILES + 1))
            waiting += sorted(inside) if len(inside) <= _MOST_FILES else []

    # The fingerprint has the solver's code, and the rest of its script may name the user's results.
    left_out = {*names.sources, *(store.with_name(store.name + ending) for ending in ("", "-wal", ".lock"))}
    found: dict[Path, None] = {}
    for candidate in waiting:
        if len(found) >= _MOST_FILES or not os.path.isfile(candidate):
            continue
        path = candidate.resolve()
        if path not in found and path not in left_out:
            found[path] = None
            waiting += [folder / name for name in _mentioned_in(path) for folder in (path.parent, Path())]
    return list(found)


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (Path(parent, name) for name in files if not name.startswith("."))


def _mentioned_in(path: Path) -> list[str]:
    with contextlib.suppress(OSError), path.open("rb") as file:
        # A device's file has no size, and reading it may block.
        head = file.read(min(path.stat().st_size, _SEARCHED_BYTES))
        if b"\0" not in head:
            return list(dict.fromkeys(_FILE_NAME.findall(head.decode(errors="replace"))))
    return []


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _state(path: Path) -> _State:
    stamp = _stamp(path)
    digest = hashlib.blake2b(os.fsencode(path.name) + b"\0", digest_size=12)
    if stamp and stamp[0] > _MOST_BYTES:
        digest.update(repr(stamp).encode())
    elif stamp and stamp[0]:
        with contextlib.suppress(OSError):
            digest.update(path.read_bytes())
    return _State(stamp, digest.hexdigest())
