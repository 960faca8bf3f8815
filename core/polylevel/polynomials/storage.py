"""The surrogate file: a NumPy .npz archive of plain arrays, described in docs/file-formats.md."""

import os
import secrets
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import astuple
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polylevel._types import Array, PerOutput
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.marginal import Marginal, uniform
from polylevel.polynomials.space import Space
from polylevel.polynomials.transforms import KINDS, Transform

FORMAT = "polylevel-surrogate"
VERSION = 1
MAX_BYTES = 2**31
_LAW_ARRAYS = ("a", "b", "edges", "masses", "tail_points", "tail_masses")


class Contents(NamedTuple):
    space: Space
    coefficients: Array
    error: PerOutput
    held: tuple[int, ...]


def write(path: str | PathLike[str], contents: Contents) -> None:
    inputs = contents.space.inputs
    laws = list(dict.fromkeys(inputs.marginals))
    arrays: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "names": inputs.names,
        "law_of_input": [laws.index(law) for law in inputs.marginals],
        "kinds": ["uniform" if law.is_uniform else law.transform.kind for law in laws],
        "transforms": [astuple(law.transform)[1:] for law in laws],
        "ranges": [(law.lower, law.upper) for law in laws],
        "supports": [law.support for law in laws],
        "indices": contents.space.indices.astype(np.uint16),
        "coefficients": contents.coefficients,
        "held": np.array(contents.held, dtype=np.int64),
    }
    if contents.error is not None:
        arrays["error"] = np.asarray(contents.error, dtype=float)
    for number, law in enumerate(laws):
        if not law.is_uniform:
            arrays |= {f"{name}_{number}": getattr(law, name) for name in _LAW_ARRAYS}

    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: the folder {target.parent} does not exist. Create it first.")
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | PathLike[str]) -> Contents:
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                assert archive.zip is not None
                if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_BYTES // 2**30} GiB")
                if archive["format"].item() != FORMAT:
                    raise ValueError("it is of another format")
                version = int(archive["version"])
                if version == VERSION:
                    return _contents(archive)
        except (ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as cause:
            raise ValueError(
                f"{path} is not a whole polylevel surrogate ({cause}). Load a file that save() wrote."
            ) from cause
    raise ValueError(f"{path} has format version {version}, and this polylevel reads {VERSION}. Upgrade polylevel.")


def _contents(archive: Mapping[str, Any]) -> Contents:
    described = zip(*(archive[name].tolist() for name in ("kinds", "transforms", "ranges", "supports")), strict=True)
    laws = []
    for number, (kind, transform, (lower, upper), (low, high)) in enumerate(described):
        if kind == "uniform":
            laws.append(uniform(lower, upper))
        elif kind in KINDS:
            arrays = {name: archive[f"{name}_{number}"] for name in _LAW_ARRAYS}
            laws.append(Marginal(Transform(kind, *transform), lower, upper, support=(low, high), **arrays))
        else:
            raise ValueError(f"an input has the unknown transform {kind!r}")
    inputs = Inputs(tuple(archive["names"].tolist()), tuple(laws[number] for number in archive["law_of_input"]))
    space = Space(inputs, archive["indices"])
    coefficients = archive["coefficients"]
    if len(inputs.names) != len(inputs.marginals) or len(coefficients) != len(space):
        raise ValueError("its arrays differ in length")
    error = archive["error"][()] if "error" in archive else None
    return Contents(space, coefficients, error, tuple(archive["held"].tolist()))
