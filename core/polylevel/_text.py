"""Text for a terminal or a log, in whatever encoding that has."""

import sys

import numpy as np

from polylevel._types import PerOutput


def printable(text: str) -> str:
    """With escapes for what standard output cannot take, such as a user's names on an old console."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def show_numbers(values: PerOutput, digits: int) -> str:
    numbers = np.ravel(values)
    shown = ", ".join(f"{number:.{digits}g}" for number in numbers[:4])
    return shown + (f", ... ({len(numbers)} outputs)" if len(numbers) > 4 else "")
