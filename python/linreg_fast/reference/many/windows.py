"""Which rows a rolling window holds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.types import Array, Rows
from ..plumbing.compiler import kernel
from ..plumbing.data import row_at


class Windows(NamedTuple):
    """The like-named fields of _core.types.Rows, with empty arrays in place of None."""

    window: int
    ticks: Array
    tick_span: np.uint64
    times: Array
    time_spans: Array


def windows_of(rows: Rows, window: int) -> Windows:
    def dense(array: Array | None, dtype: type) -> Array:
        return np.empty(0, dtype) if array is None else np.require(array, dtype, ["C", "A"])

    return Windows(
        int(window),
        dense(rows.ticks, np.int64),
        np.uint64(rows.tick_span),
        dense(rows.times, np.float64),
        dense(rows.time_spans, np.float64),
    )


@kernel
def window_start(windows: Windows, order: Array, earliest: int, last: int) -> int:
    """The first position of the window that ends at `last`, given one known not to lie after it."""
    start, newest = max(earliest, last - windows.window + 1), row_at(order, last)
    while start < last:
        oldest = row_at(order, start)
        if windows.ticks.size:
            inside = np.uint64(windows.ticks[newest] - windows.ticks[oldest]) < windows.tick_span
        elif windows.times.size:
            gap = windows.times[newest] - windows.times[oldest]
            inside = gap <= windows.time_spans[newest] or gap <= 0
        else:
            break
        if inside:
            break
        start += 1
    return start


@kernel
def most_suffixes(windows: Windows, order: Array, bounds: Array) -> int:
    """The most starts of windows that one pivot can serve, in any of the groups."""
    most = 1
    for group in range(len(bounds) - 1):
        start, longest = bounds[group], 1
        for last in range(bounds[group], bounds[group + 1]):
            start = window_start(windows, order, start, last)
            longest = max(longest, last - start + 1)
        most = max(most, min(longest, start - bounds[group] + 1))
    return most
