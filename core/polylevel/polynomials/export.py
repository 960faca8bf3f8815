"""A surrogate as source code that needs only NumPy, or only libm.

The code is a fixed template. A user's names reach it only inside string literals, with every doubtful byte escaped.
"""

import keyword
import re
from collections.abc import Iterable
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template

import numpy as np

from polylevel._types import Array
from polylevel.polynomials.storage import Contents, replacing
from polylevel.polynomials.transforms import KINDS

MAX_NUMBERS = 20_000_000


def export(path: str | PathLike[str], surrogate: Contents, function: str) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".py", ".c"):
        raise ValueError(f"The file's suffix chooses the language, and must be .py or .c, not that of {str(path)!r}.")
    if (
        not re.fullmatch(r"[A-Za-z]\w*", function, re.ASCII)
        or keyword.iskeyword(function)
        or function in _TAKEN.split()
    ):
        raise ValueError(f"The function cannot be called {function!r}. Choose a plain name, such as 'wing'.")
    if not np.isfinite(surrogate.coefficients).all():
        raise ValueError("This surrogate is NaN, since its study ended before any fit. See the result's message.")
    tables = _tables(surrogate)
    if (count := sum(table.size for table in tables.values())) > MAX_NUMBERS:
        raise ValueError(f"The source would hold {count:,} numbers, past the limit of {MAX_NUMBERS:,}. Use save().")

    is_c = suffix == ".c"
    quoted = _c_string if is_c else ascii
    outputs = surrogate.modes.outputs
    fields = {
        "function": function,
        "input_names": ", ".join(map(quoted, surrogate.space.inputs.names)),
        "output_names": "".join(f"{quoted(name)}, " for name in outputs),
        "inputs": len(surrogate.space.inputs),
        "terms": len(surrogate.space),
        "degree": tables["a"].shape[1] - 1,
        "columns": tables["coefficients"].shape[1],
        "outputs": len(tables["layout"]),
        "values": int(tables["layout"][:, 1].sum()),
        "is_scalar": surrogate.coefficients.ndim == 1,
    }
    numbers = {name: _listed(table.ravel().tolist() or [0], "," * is_c) for name, table in tables.items()}
    template = Template((files(__package__) / f"export{suffix}.txt").read_text(encoding="ascii"))
    with replacing(path) as file:
        file.write(template.substitute(fields | numbers).encode("ascii"))


def _tables(surrogate: Contents) -> dict[str, Array]:
    inputs = surrogate.space.inputs
    indices = surrogate.space.indices
    coefficients = surrogate.coefficients.reshape(len(indices), -1)
    maps = [law.transform for law in inputs.marginals]
    a, b = (table[:, : indices.max() + 1] for table in inputs.recurrences)
    modes = surrogate.modes
    # Each output has its columns, its values, and whether modes lead from the first to the second.
    is_field = [name in modes.shapes for name in modes.outputs]
    layout = list(zip(modes.widths, modes.outputs.sizes, is_field, strict=True))
    return {
        "maps": np.array([(own.origin, own.unit, own.shift, own.scale) for own in maps]),
        "kinds": np.array([KINDS.index(own.kind) for own in maps]),
        "held": np.isin(np.arange(len(inputs)), surrogate.held).astype(int),
        "highest": indices.max(axis=0),
        "a": a,
        "b": b,
        "indices": indices,
        "coefficients": coefficients,
        "layout": np.array(layout if modes.shapes else [(coefficients.shape[1],) * 2 + (0,)], dtype=int),
        "modes": np.concatenate([np.empty(0), *(modes.shapes[name].ravel() for name in modes.outputs.fields)]),
    }


def _listed(numbers: Iterable[float], separator: str) -> str:
    texts = [f"{number!r}{separator}" for number in numbers]
    step = 100 // (max(map(len, texts)) + 1)
    return "\n".join("    " + " ".join(texts[start : start + step]) for start in range(0, len(texts), step))


def _c_string(text: str) -> str:
    encoded = text.encode("utf-8", "replace")
    return '"' + re.sub(rb"[^\w ]", lambda found: b"\\%03o" % found[0][0], encoded).decode("ascii") + '"'


#: C's keywords, and the names that the templates use.
_TAKEN = """
auto bool break case char const continue default do double else enum extern float for goto if inline int long main
register restrict return short signed sizeof static struct switch typedef union unsigned void volatile while
np len range enumerate ValueError INPUTS OUTPUTS log asinh
"""
