"""Which rows a rolling window holds, and what each weighs under decay."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.types import EPOCH, Array, Rows
from ..plumbing.compiler import kernel
from ..plumbing.data import Data, read_row, row_at
from ..plumbing.instructions import multiply_add


class Windows(NamedTuple):
    """The like-named fields of _core.types.Rows, with empty arrays in place of None."""

    window: int
    ticks: Array
    tick_span: np.uint64
    times: Array
    time_spans: Array
    halflife: float


def windows_of(rows: Rows, window: int) -> Windows:
    def dense(array: Array | None, dtype: type) -> Array:
        return np.empty(0, dtype) if array is None else np.require(array, dtype, ["C", "A"])

    return Windows(
        int(window),
        dense(rows.ticks, np.int64),
        np.uint64(rows.tick_span),
        dense(rows.times, np.float64),
        dense(rows.time_spans, np.float64),
        float(rows.halflife),
    )


@kernel
def elapsed(windows: Windows, order: Array, first: int, last: int) -> float:
    """The time from one position to a later one."""
    oldest, newest = row_at(order, first), row_at(order, last)
    if windows.ticks.size:
        return float(np.uint64(windows.ticks[newest] - windows.ticks[oldest]))
    if windows.times.size:
        return windows.times[newest] - windows.times[oldest]
    return float(last - first)


@kernel
def decay_at(windows: Windows, order: Array, reference: int, position: int) -> float:
    """A position's weight, relative to that of another."""
    if windows.halflife == 0:
        return 1.0
    time = elapsed(windows, order, min(reference, position), max(reference, position))
    time = max(time if position > reference else -time, -900 * windows.halflife)
    # The whole half-lives come off the time exactly, so that old weights keep all their digits.
    whole = np.floor(time / windows.halflife)
    return np.exp2(multiply_add(-whole, windows.halflife, time) / windows.halflife) * np.exp2(whole)


@kernel
def _is_recent(windows: Windows, order: Array, start: int, last: int) -> bool:
    oldest, newest = row_at(order, start), row_at(order, last)
    if windows.tick_span:
        return bool(np.uint64(windows.ticks[newest] - windows.ticks[oldest]) < windows.tick_span)
    if windows.time_spans.size:
        gap = windows.times[newest] - windows.times[oldest]
        return gap <= windows.time_spans[newest] or gap <= 0
    return True


@kernel
def _epoch_of(windows: Windows, order: Array, group_begin: int, position: int) -> float:
    return np.floor(elapsed(windows, order, group_begin, position) / (EPOCH * windows.halflife))


@kernel
def find_starts(windows: Windows, order: Array, bounds: Array, forgets: bool, starts: Array) -> int:
    """The first position of each window, by position from the first group's start. If it `forgets`,
    a window starts in its own epoch or the one before. Gives the most starts that one pivot serves.
    """
    room, is_limited = 1, windows.tick_span > 0 or windows.time_spans.size > 0
    for group in range(len(bounds) - 1):
        start = begin = bounds[group]
        longest = 1
        for last in range(begin, bounds[group + 1]):
            start = max(start, last - windows.window + 1)
            while not _is_recent(windows, order, start, last):
                start += 1
            while forgets and (
                _epoch_of(windows, order, begin, last) - _epoch_of(windows, order, begin, start) > 1
            ):
                start += 1
            starts[last - bounds[0]], longest = start, max(longest, last - start + 1)
        if is_limited or windows.window < bounds[group + 1] - begin:
            room = max(room, min(longest, start - begin + 1))
    return room


@kernel
def count_rows(data: Data, begin: int, row: Array, counts: Array) -> bool:
    """counts[i] rows count among the i from `begin` on. False on a value to refuse."""
    counts[0] = 0
    for i in range(len(counts) - 1):
        weight = read_row(data, begin + i, row[0], row[1])
        if weight != weight:
            return False
        counts[i + 1] = counts[i] + (weight > 0)
    return True
