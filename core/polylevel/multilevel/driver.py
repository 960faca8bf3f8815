"""Turn a method's endless snapshots into a run that ends, with its best result and the reason."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import Field, replace
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from polylevel._types import PerOutput
from polylevel.models.budget import Halt
from polylevel.models.runner import Runner

PROGRESS_DELAY_SECONDS = 2.0
_INTERRUPTED = "Interrupted. This is the best result so far; run again with more time to meet the tolerance."


class _Snapshot(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def error(self) -> PerOutput: ...
    @property
    def tolerance(self) -> PerOutput: ...
    @property
    def work(self) -> float: ...
    @property
    def seconds(self) -> float: ...
    @property
    def finished(self) -> bool: ...


Snapshot = TypeVar("Snapshot", bound=_Snapshot)


def until_done(steps: Iterator[Snapshot], runner: Runner, nothing: Callable[[], Snapshot]) -> Iterator[Snapshot]:
    """`nothing` makes the result of a run that ends before its first snapshot."""
    latest = None
    runner.start_clock()
    try:
        # The latest snapshot is the best one. An earlier bound may be lower, but then later runs have refuted it.
        for latest in steps:
            if latest.finished:
                runner.close()
                yield latest
                return
            with runner.paused():
                yield latest
    except Halt as halt:
        message = f"Not converged. {halt}"
    except KeyboardInterrupt:
        if latest is None:
            raise
        message = _INTERRUPTED
    finally:
        runner.close()
    spent = {"work": runner.work, "reused_work": runner.reused_work, "seconds": runner.elapsed}
    yield replace(latest or nothing(), message=message, finished=True, **spent)


def run_to_end(steps: Iterator[Snapshot], progress: bool | None) -> Snapshot:
    """The last snapshot. With `progress` None, a bar appears on long runs in a terminal, but not in a log file."""
    result, bar, widest = None, None, 0.0
    try:
        for result in steps:
            if bar is None and progress is not False and result.seconds >= PROGRESS_DELAY_SECONDS:
                bar = _open_bar(progress)
            # The bar shows how much of the way to the tolerance, on a log scale, lies behind.
            distance = float(np.log(max(np.max(result.error / result.tolerance), 1)))
            widest = max(widest, distance if distance < np.inf else 0)
            if bar is not None:
                bar.n = max(bar.n, 1 - distance / widest if widest else 0)
                bar.set_postfix_str(f"error {np.max(result.error):.1e}, work {result.work:.3g}")
    except KeyboardInterrupt:
        if result is None:
            raise
        if not result.finished:
            result = replace(result, message=_INTERRUPTED, finished=True)
    finally:
        if bar is not None:
            bar.close()
    assert result is not None
    return result


def _open_bar(progress: bool | None) -> Any:
    from tqdm import tqdm

    # A notebook's output is no terminal, but shows a bar just as well.
    hidden = False if progress or "ipykernel" in sys.modules else None
    return tqdm(total=1.0, disable=hidden, leave=False, bar_format="{percentage:3.0f}%|{bar}|{postfix}")
