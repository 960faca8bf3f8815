"""A progress bar for long runs."""

from collections.abc import Iterator

import numpy as np

from polylevel.multilevel.result import Result

_DELAY_SECONDS = 2.0


def with_progress(steps: Iterator[Result], show: bool | None) -> Iterator[Result]:
    """Pass the snapshots on, showing how much of the way to the tolerance, on a log scale, lies behind.

    With `show` None, the bar appears in terminals and notebooks, but not in a log file.
    """
    from tqdm import tqdm

    hidden = None if show is None else not show
    layout = "{percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(total=1.0, delay=_DELAY_SECONDS, disable=hidden, leave=False, bar_format=layout, miniters=0) as bar:
        first = 0.0
        for result in steps:
            distance = float(np.log(max(np.max(result.error / result.tolerance), 1)))
            if distance < np.inf:
                first = max(first, distance)
            bar.set_postfix_str(f"error {np.max(result.error):.1e}, work {result.work:.3g}", refresh=False)
            bar.update(max(1 - distance / first - bar.n, 0) if first else 0)
            yield result
