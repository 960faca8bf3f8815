"""A digest of a solver's code and of the data that it refers to.

It only decides how thoroughly a store is checked. A change that is noticed in vain costs some repeated runs.
"""

import contextlib
import dis
import functools
import hashlib
import importlib.util
import io
import os
import pickle
import shutil
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

_MOST_OBJECTS = 200_000
_MOST_ITEMS = 20_000
_MOST_TEXTS = 300
_MOST_BYTES = 2**27
#: A library's object, such as an interpolator, is followed through this many others of libraries.
_LIBRARY_DEPTH = 2
#: Files that a solver names count here if they are programs or scripts. It may write others: see `data_files`.
_SCRIPTS = {".py", ".sh", ".bat", ".m", ".jl", ".r", ".edp", ".exe", ".so", ".dll", ".jar", ".fmu"}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class Names(NamedTuple):
    """What a solver may look up outside itself."""

    #: Its short strings, and the words of those, as of a command line.
    words: list[str]
    #: Those that it may start from: the working folder, its own, and those that it names.
    folders: list[Path]
    #: The files of its functions.
    sources: list[Path]


def fingerprint(solver: object) -> str:
    """The same for the same code and data, in any process and wherever the code stands in its file."""
    digest, names = _survey(solver)
    programs = sorted(set(map(_file_digest, _programs(names))))
    # A path, such as of a job's scratch folder, matters only by the files that it leads to.
    settings = [os.fsencode(f"{name}={value}") for name, value in _variables(names.words) if os.sep not in value]
    return hashlib.blake2b(b"".join([digest, *programs, *settings]), digest_size=12).hexdigest()


def names_in(solver: object) -> Names:
    return _survey(solver)[1]


def _survey(solver: object) -> tuple[bytes, Names]:
    digest = hashlib.blake2b(digest_size=12)
    waiting: deque[tuple[Any, int]] = deque([(solver, 0)])
    # Holding each object keeps its id from being used again.
    seen: dict[int, Any] = {}
    texts: dict[str, None] = {}
    sources: dict[str, None] = {}
    while waiting and len(seen) < _MOST_OBJECTS:
        thing, depth = waiting.popleft()
        digest.update(b"str" if isinstance(thing, os.PathLike) else type(thing).__qualname__.encode())
        if thing is None or isinstance(thing, bool | int | float | complex | np.generic):
            digest.update(repr(thing).encode())
        elif isinstance(thing, str | os.PathLike):
            digest.update(str(thing).encode(errors="replace"))
            texts[str(thing)] = None
        elif isinstance(thing, bytes):
            digest.update(thing)
        elif id(thing) not in seen:
            seen[id(thing)] = thing
            if isinstance(thing, FunctionType) and not _is_library(thing.__globals__.get("__name__")):
                sources[thing.__code__.co_filename] = None
            is_foreign = _is_library(type(thing).__module__) and type(thing).__module__ not in ("builtins", "functools")
            if depth + is_foreign <= _LIBRARY_DEPTH or isinstance(thing, np.ndarray):
                waiting.extend((part, depth + is_foreign) for part in _parts(thing))
    return digest.digest(), _names(list(texts)[:_MOST_TEXTS], [Path(source).resolve() for source in sources])


def _parts(thing: Any) -> Iterator[Any]:
    if isinstance(thing, np.ndarray):
        sample = thing if thing.nbytes <= _MOST_BYTES else thing.flat[:: thing.nbytes // _MOST_BYTES + 1]
        yield from (thing.shape, sample.tolist() if thing.dtype.hasobject else sample.tobytes())
    elif isinstance(thing, Mapping):
        yield from (part for item in list(thing.items())[:_MOST_ITEMS] for part in item)
    elif isinstance(thing, list | tuple):
        yield from (len(thing), *thing[:_MOST_ITEMS])
    elif isinstance(thing, set | frozenset):
        yield from sorted(repr(item) for item in list(thing) if isinstance(item, str | int | float))
    elif isinstance(thing, functools.partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, MethodType):
        yield from (thing.__func__, thing.__self__)
    elif isinstance(thing, property):
        yield thing.fget
    elif isinstance(thing, CodeType):
        yield from (thing.co_code, thing.co_names, thing.co_consts)
    elif isinstance(thing, FunctionType):
        yield from _function_parts(thing)
    elif isinstance(thing, ModuleType):
        yield from _module_parts(thing.__name__)
    elif isinstance(thing, type):
        yield from _class_parts(thing)
    else:
        yield from _object_parts(thing)


def _function_parts(function: FunctionType) -> Iterator[Any]:
    yield from (function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:
            continue
    if _is_library(function.__globals__.get("__name__")):
        yield from (function.__qualname__, *_module_parts(function.__globals__["__name__"]))
        return
    yield function.__code__
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    names = list(dict.fromkeys(name for code in codes for name in code.co_names))
    for instruction in (instruction for code in codes for instruction in dis.get_instructions(code)):
        if instruction.opname == "IMPORT_NAME":
            yield from _module_parts(instruction.argval)
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            value = function.__globals__.get(instruction.argval)
            yield value
            yield from _attributes_in_use(value, names, depth=3)


def _attributes_in_use(module: Any, names: list[str], depth: int) -> Iterator[Any]:
    """What a function may take from a module of the user's, as in `physics.flux.upwind`."""
    if depth and isinstance(module, ModuleType) and not _is_library(module.__name__):
        for value in (vars(module)[name] for name in names if name in vars(module)):
            yield value
            yield from _attributes_in_use(value, names, depth - 1)


def _module_parts(name: str) -> Iterator[Any]:
    """A library is known by its version, and any other module by its file."""
    package = name.partition(".")[0]
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        spec = None
    if spec is None or not spec.has_location or spec.origin is None:
        yield name
    elif _is_library_file(spec.origin):
        yield from (name, _version(package))
    elif spec.submodule_search_locations:
        yield from map(_file_digest, sorted(Path(spec.origin).parent.rglob("*.py"))[:_MOST_ITEMS])
    else:
        yield _file_digest(Path(spec.origin))


def _class_parts(kind: type) -> Iterator[Any]:
    for base in kind.__mro__:
        yield base.__qualname__
        if not _is_library(base.__module__):
            ignored = ("__module__", "__firstlineno__", "__dict__", "__weakref__")
            yield from (value for name, value in vars(base).items() if name not in ignored)


def _object_parts(thing: Any) -> Iterator[Any]:
    yield type(thing)
    if isinstance(thing, staticmethod | classmethod):
        yield thing.__func__
        return
    if _is_library(type(thing).__module__) and not hasattr(thing, "__wrapped__"):
        # Only its own library knows where it keeps its data.
        with contextlib.suppress(Exception):
            pickler = _DataPickler(file := io.BytesIO())
            pickler.dump(thing)
            yield from (file.getvalue(), *pickler.code)
            return
    try:
        # Its attributes and slots, without any code of its own being run.
        state = object.__getstate__(thing)
    except TypeError:
        state = getattr(thing, "__dict__", None)
    # A compiled or cached function is what it wraps. The rest of it is a cache.
    yield state.get("__wrapped__", state) if isinstance(state, dict) else state


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None)
    return package in (*sys.builtin_module_names, "polylevel") or (package != "__main__" and _is_library_file(file))


def _is_library_file(file: str | None) -> bool:
    return file is not None and (file.startswith(_STANDARD_LIBRARY) or "-packages" + os.sep in file)


@functools.cache
def _version(package: str) -> str:
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _names(texts: list[str], sources: list[Path]) -> Names:
    texts = texts + [value for _, value in _variables(texts)]
    texts = [text for text in texts if 0 < len(text) < 250 and text.isprintable()]
    words = list(dict.fromkeys(word for text in texts for word in (text, *text.split())))
    bases = list(dict.fromkeys([Path(), *(source.parent for source in sources)]))
    named = [base / word for base in bases for word in words if os.path.isdir(base / word)]
    return Names(words, list(dict.fromkeys(bases + named)), sources)


def _variables(words: list[str]) -> list[tuple[str, str]]:
    """The environment's variables that these may name."""
    return sorted((name, os.environ[name]) for name in set(words).intersection(os.environ))


def _programs(names: Names) -> Iterator[Path]:
    for word in names.words:
        if program := shutil.which(word):
            yield Path(program)
        for path in (folder / word for folder in names.folders):
            if os.path.isfile(path) and (path.suffix.lower() in _SCRIPTS or os.access(path, os.X_OK)):
                yield path


class _DataPickler(pickle.Pickler):
    """Writes a library's object for its digest, and sets aside the code in it. Nothing is ever unpickled."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.code: list[Any] = []
        # Without a memo, equal strings are written alike whether or not they are one object.
        self.fast = True

    def persistent_id(self, thing: Any) -> str | None:
        if isinstance(thing, FunctionType | MethodType):
            self.code.append(thing)
            return "code"
        # SciPy's distributions hold NumPy's global generator, which differs in each process.
        return "random" if isinstance(thing, np.random.RandomState) else None


def _file_digest(path: Path) -> bytes:
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return hashlib.blake2b(file.read(_MOST_BYTES), digest_size=12).digest()
    except OSError:
        return b""
