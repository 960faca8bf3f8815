"""One job owns a store. A file beside it says which, since a cluster's file locks may hold on one node only.

Creating a file that must not exist is atomic on NFS and Lustre too. The owner touches the file as a sign of life.
"""

import contextlib
import json
import os
import secrets
import shutil
import socket
import threading
import time
from pathlib import Path
from typing import Any

import psutil

_BEAT_SECONDS = 5.0
#: An owner on another machine is given up for dead after this long a silence, or three times its longest so far.
SILENCE_SECONDS = 90.0


class OwnedError(Exception):
    """Another job has the store. The text says which, and what to do."""


class Ownership:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._path = store.with_name(store.name + ".lock")
        self._note = {
            "token": secrets.token_hex(8),
            "host": socket.gethostname(),
            "namespace": _process_namespace(),
            "pid": os.getpid(),
            "age": _age_at_birth(psutil.Process()),
            "silence": SILENCE_SECONDS,
        }
        self._released = threading.Event()
        try:
            self._create(self._path)
        except FileExistsError:
            self._take_over()
        threading.Thread(target=self._beat, name="polylevel store", daemon=True).start()

    def confirm(self) -> None:
        if not self._is_ours():
            raise OwnedError(f"Its file {self._path.name} was removed, or taken by another job. Call again to resume.")

    def release(self) -> None:
        self._released.set()
        # A forked worker inherits this object, but not the store.
        if os.getpid() == self._note["pid"] and self._is_ours():
            self._path.unlink(missing_ok=True)

    def _is_ours(self) -> bool:
        return bool(_read(self._path).get("token") == self._note["token"])

    def _create(self, path: Path) -> None:
        with path.open("x", encoding="ascii") as file:
            json.dump(self._note, file)

    def _take_over(self) -> None:
        """From an owner that has died. Of several jobs that try at once, only one can create the claim."""
        theirs = _read(self._path)
        claim = self._path.with_name(f"{self._path.name}.{int(theirs.get('pid', 0))}")
        is_local = all(theirs.get(key) == self._note[key] for key in ("host", "namespace"))
        owner = f"Another run is using it (process {theirs.get('pid', '?')} on {theirs.get('host', '?')})"
        if is_local and _is_alive(theirs):
            raise OwnedError(f"{owner}: wait for that to end, or choose another path.")
        try:
            self._create(claim)
        except FileExistsError:
            raise OwnedError(f"Another run is taking it over. If none is, delete {claim}.") from None
        try:
            if not is_local:
                # Both times come from the file server's clock.
                left = theirs.get("silence", SILENCE_SECONDS) - (claim.stat().st_mtime - self._path.stat().st_mtime)
                if left > 0:
                    raise OwnedError(f"{owner}. If that run was killed, the store will be free in {left:.0f} s.")
            if _read(self._path) != theirs:
                raise OwnedError("Another run has just taken it: wait for that to end, or choose another path.")
            claim.replace(self._path)
        except FileNotFoundError:
            raise OwnedError("Another run has just left it. Call again.") from None
        finally:
            if _read(claim).get("token") == self._note["token"]:
                claim.unlink()
        if not is_local:
            self._fence()

    def _fence(self) -> None:
        """Replace the store by a copy. Should the silent owner wake, what it has open is no longer the store."""
        for path in (self._store.with_name(self._store.name + "-wal"), self._store):
            if path.exists():
                draft = path.with_name(f"{path.name}.{self._note['token']}")
                shutil.copy2(path, draft)
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
                draft.replace(path)

    def _beat(self) -> None:
        last = time.monotonic()
        allowed = SILENCE_SECONDS
        while not self._released.wait(_BEAT_SECONDS):
            # A solver that holds the interpreter's lock silences this thread for as long as it runs.
            silence = time.monotonic() - last
            last += silence
            with contextlib.suppress(OSError):
                if not self._is_ours():
                    continue
                os.utime(self._path)
                if 3 * silence > allowed:
                    allowed = self._note["silence"] = 3 * silence
                    draft = self._path.with_name(f"{self._path.name}.{self._note['token']}")
                    self._create(draft)
                    draft.replace(self._path)


def _read(path: Path) -> dict[str, Any]:
    """Nothing, if the file is gone or its owner was killed while writing it."""
    try:
        note = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return note if isinstance(note, dict) else {}


def _is_alive(note: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(note["pid"])
        return process.status() != psutil.STATUS_ZOMBIE and abs(_age_at_birth(process) - note["age"]) < 2
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _age_at_birth(process: psutil.Process) -> float:
    """The machine's uptime when the process began. It tells a process from a later one with the same number."""
    return float(process.create_time() - psutil.boot_time())


def _process_namespace() -> str:
    """Containers may share a host name but not their process numbers."""
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""
