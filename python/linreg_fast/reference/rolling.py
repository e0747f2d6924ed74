"""Rolling windows. No row is ever subtracted, so none outlives its window.

A pivot row splits every window that holds it into a suffix, up to the pivot, and a prefix after it.
The suffix sums are stored for each start, the prefix grows with the window's end, and when the
pivot leaves, the newest row takes over. So each row is added twice, whatever the window's length.
"""

from __future__ import annotations

import numpy as np

from .._records import PENDING, Array, ManyFits, Windows
from .accuracy import ACCURATE
from .compiler import FALSE, ZERO, allocating, compiled, inlined
from .least_squares import solution_record, solution_size
from .members import mark_undetermined, store_member
from .moments import Moments, add_compensated, sound
from .plain import describe, solve_plainly
from .precise import solve_precisely
from .summary import assign_row, copy_into, merge, summary_record, summary_size
from .table import Table, read_row, source_row


@inlined
def window_start(table: Table, windows: Windows, earliest: int, row: int) -> int:
    """The first position of the window that ends at `row`, given one known not to lie after it."""
    start, end = max(earliest, row - windows.rows + 1), source_row(table, row)
    while start < row:
        first = source_row(table, start)
        if windows.ticks.size:
            inside = bool(np.uint64(windows.ticks[end] - windows.ticks[first]) < windows.tick_span)
        else:
            inside = not windows.times.size or (
                windows.times[end] - windows.times[first] <= max(windows.longest_gaps[end], 0.0)
            )
        if inside:
            break
        start += 1
    return start


@compiled
def _room(table: Table, windows: Windows, begin: int, end: int) -> int:
    """The most starts that one pivot can serve."""
    start, longest = begin, 1
    for row in range(begin, end):
        start = window_start(table, windows, start, row)
        longest = max(longest, row - start + 1)
    return min(longest, start - begin + 1)


@compiled
def _add_row(
    sums: Array, carries: Array, values: Array, lows: Array, shift: Array, weight: float
) -> None:
    """Add the products of [1, values - shift]. The unused sums[1, 0] counts the rows."""
    sums[1, 0] += 1
    add_compensated(sums, carries, 0, 0, weight)
    for i in range(len(values) - 1, -1, -1):
        values[i] = (values[i] - shift[i]) + lows[i]
        add_compensated(sums, carries, 0, i + 1, weight * values[i])
        for j in range(i, len(values)):
            add_compensated(sums, carries, i + 1, j + 1, weight * values[i] * values[j])


@allocating
def _fit_windows(
    table: Table, windows: Windows, begin: int, end: int, room: int, fits: ManyFits
) -> bool:
    """In float64, about the pivot, which lies in all the windows that use it."""
    p = table.features
    values, lows, shift = np.empty(p + 1), np.empty(p + 1), np.zeros(p + 1)
    suffixes, sums = np.empty((room, p + 2, p + 2)), np.zeros((3, p + 2, p + 2))
    running, carries, window = sums[0], sums[1], sums[2]
    work, scratch = np.empty((p, p + 1)), np.empty((p + 2, p + 1))
    solution = solution_record(np.zeros(solution_size(p, table.targets)), p, table.targets)
    start, first, pivot, newest = begin, begin, -1, -1
    for row in range(begin, end):
        start, slot = window_start(table, windows, start, row), source_row(table, row)
        weight = read_row(table, row, values, lows)
        if np.isnan(weight) or table.stop[0]:
            return False
        if weight > 0:
            newest = row
        if newest < start:
            mark_undetermined(fits, slot, ZERO)
            continue
        if start > pivot:
            first, pivot = start, newest
            sums.fill(0.0)
            for position in range(pivot, first - 1, -1):
                weight = read_row(table, position, values, lows)
                if position == pivot:
                    copy_into(shift, values)
                if weight > 0:
                    _add_row(running, carries, values, lows, shift, weight)
                if position - first < room:
                    copy_into(suffixes[position - first].ravel(), running.ravel())
            sums.fill(0.0)
        elif weight > 0:
            _add_row(running, carries, values, lows, shift, weight)

        for i in range(p + 2):
            for j in range(p + 2):
                window[i, j] = suffixes[start - first, i, j] + running[i, j]
        moments = Moments(window, shift, int(window[1, 0]), fits.intercept)
        if moments.rows < fits.min_rows:
            mark_undetermined(fits, slot, moments.rows)
        elif (
            sound(moments)
            and solve_plainly(
                moments,
                table.epsilon,
                ZERO,
                fits.alpha,
                fits.details.size > 0,
                work,
                scratch,
                table.stop,
                solution,
            )
            == ACCURATE
        ):
            describe(moments, work, scratch, solution)
            store_member(solution, fits, slot)
        else:
            fits.states[slot] = PENDING
    return True


@allocating
def _merge_row(table: Table, position: int, running: Array, single: Array, row: Array) -> None:
    weight = read_row(table, position, row[0], row[1])
    if weight > 0 and not table.stop[0]:
        assign_row(
            summary_record(single, table.features, table.targets),
            row[0],
            row[1],
            weight,
            table.epsilon,
        )
        merge(running, single, table.features, table.targets)


@allocating
def _fit_pending(
    table: Table, windows: Windows, begin: int, end: int, room: int, fits: ManyFits
) -> None:
    """The windows that float64 left pending, by the same suffixes and prefixes in double-double."""
    p, k = table.features, table.targets
    size = summary_size(p, k)
    suffixes, values = np.empty((room, size)), np.empty((2, p + k))
    running, single, window = np.zeros(size), np.zeros(size), np.zeros(size)
    solution = solution_record(np.zeros(solution_size(p, k)), p, k)
    alphas = np.full(1, fits.alpha)
    start, first, pivot, added = begin, begin, -1, -1
    for row in range(begin, end):
        slot = source_row(table, row)
        if fits.states[slot] != PENDING or table.stop[0]:
            continue
        start = window_start(table, windows, start, row)
        if start > pivot:
            first, pivot, added = start, row, row
            running.fill(0.0)
            for position in range(pivot, first - 1, -1):
                _merge_row(table, position, running, single, values)
                if position - first < room:
                    copy_into(suffixes[position - first], running)
            running.fill(0.0)
        for position in range(added + 1, row + 1):
            _merge_row(table, position, running, single, values)
        added = row
        # Merging may rescale its argument, and a huge row here must not coarsen later windows.
        copy_into(window, suffixes[start - first])
        copy_into(single, running)
        merge(window, single, p, k)
        solve_precisely(
            summary_record(window, p, k), alphas, fits.intercept, FALSE, table.stop, solution
        )
        store_member(solution, fits, slot)


@allocating
def fit_rolling(table: Table, windows: Windows, bounds: Array, fits: ManyFits) -> bool:
    """Group g has the positions from bounds[g] to bounds[g + 1]. False on a value to refuse."""
    for g in range(len(bounds) - 1):
        room = _room(table, windows, bounds[g], bounds[g + 1])
        if not _fit_windows(table, windows, bounds[g], bounds[g + 1], room, fits):
            return False
        _fit_pending(table, windows, bounds[g], bounds[g + 1], room, fits)
    return True
