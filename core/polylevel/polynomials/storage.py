"""The surrogate file: a NumPy .npz archive of plain arrays, described in docs/file-formats.md."""

import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, replace
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from polylevel._types import Array, PerOutput
from polylevel.polynomials.copula import Copula
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.marginal import Marginal, uniform
from polylevel.polynomials.modes import Modes
from polylevel.polynomials.outputs import Field, Outputs
from polylevel.polynomials.space import Space
from polylevel.polynomials.transforms import KINDS, Transform

FORMAT = "polylevel-surrogate"
#: Version 1 has no discrete or correlated inputs and no named outputs, and is otherwise the same.
VERSION = 2
MAX_BYTES = 2**31
_LAW_ARRAYS = ("a", "b", "edges", "masses", "tail_points", "tail_masses")


class Contents(NamedTuple):
    space: Space
    coefficients: Array
    error: PerOutput
    held: tuple[int, ...]
    modes: Modes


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
        if law.is_discrete:
            arrays[f"atoms_{number}"] = law.atoms
    if inputs.copula:
        arrays |= {"correlated": inputs.copula.columns, "correlation": inputs.copula.correlation}
    outputs = contents.modes.outputs
    if outputs:
        arrays["outputs"] = tuple(outputs)
    for name, field in outputs.fields.items():
        parts = {"coordinates": field.coordinates, "weights": field.weights, "modes": contents.modes.shapes[name]}
        arrays |= {f"{part}_{outputs.index(name)}": array for part, array in parts.items()}
    if (size := sum(np.asarray(array).nbytes for array in arrays.values())) > 0.99 * MAX_BYTES:
        raise ValueError(f"The surrogate takes {size / 2**30:.1f} GiB, past a file's limit. Save one output at a time.")
    with replacing(path) as file:
        np.savez(file, **arrays)


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: the folder {target.parent} does not exist. Create it first.")
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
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
                if 1 <= version <= VERSION:
                    return _contents(archive)
        except (ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as cause:
            raise ValueError(
                f"{path} is not a whole polylevel surrogate ({cause}). Load a file that save() wrote."
            ) from cause
    raise ValueError(
        f"{path} has format version {version}, and this polylevel reads up to {VERSION}. Upgrade polylevel."
    )


def _contents(archive: Mapping[str, Any]) -> Contents:
    described = zip(*(archive[name].tolist() for name in ("kinds", "transforms", "ranges", "supports")), strict=True)
    laws = []
    for number, (kind, transform, (lower, upper), (low, high)) in enumerate(described):
        if kind == "uniform":
            laws.append(uniform(lower, upper))
        elif kind in KINDS:
            arrays = {name: archive[f"{name}_{number}"] for name in _LAW_ARRAYS}
            atoms = archive.get(f"atoms_{number}")
            laws.append(Marginal(Transform(kind, *transform), lower, upper, support=(low, high), atoms=atoms, **arrays))
        else:
            raise ValueError(f"an input has the unknown transform {kind!r}")
    inputs = Inputs(tuple(archive["names"].tolist()), tuple(laws[number] for number in archive["law_of_input"]))
    if "correlated" in archive:
        correlation = np.eye(len(inputs))
        correlation[np.ix_(archive["correlated"], archive["correlated"])] = archive["correlation"]
        inputs = replace(inputs, copula=Copula.of(correlation, inputs.names, inputs.is_discrete))
    space = Space(inputs, archive["indices"])
    coefficients = archive["coefficients"]
    if len(inputs.names) != len(inputs.marginals) or len(coefficients) != len(space):
        raise ValueError("its arrays differ in length")
    error = archive["error"][()] if "error" in archive else None
    return Contents(space, coefficients, error, tuple(archive["held"].tolist()), _modes(archive))


def _modes(archive: Mapping[str, Any]) -> Modes:
    entries: list[str | Field] = []
    shapes = {}
    for number, name in enumerate(archive["outputs"].tolist() if "outputs" in archive else ()):
        if f"modes_{number}" not in archive:
            entries.append(name)
            continue
        field = Field(name, archive[f"coordinates_{number}"], archive[f"weights_{number}"])
        entries.append(field)
        shapes[name] = archive[f"modes_{number}"].reshape(-1, len(field))
    return Modes(Outputs(entries), shapes)
