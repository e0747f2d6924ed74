"""Rolling windows. No row is ever subtracted, so none outlives its window.

A pivot row splits every window that holds it into a suffix, up to the pivot, and a prefix after it.
The suffix sums are stored for each start, the prefix grows with the window's end, and when the
pivot leaves, the newest row takes over. So each row is added twice, whatever the window's length.

All windows are tried in float64. Those left pending go through the same scheme in double-double.
Group g has the data's positions from bounds[g] to bounds[g + 1].
"""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import compiled_driver, driver, kernel
from ..plumbing.data import Data, read_row, row_at
from ..precision.double_double import DOUBLE_DOUBLE
from ..precision.merging import merge_into
from ..precision.moments import add_compensated, clear, moments_in, new_memory
from ..precision.precise import solve_precisely
from ..precision.solution import Fitted, Penalty, new_fitted
from ..precision.summary import COLUMN, TOTALS, Sums, copy_sums, new_sums, summarize_row
from .results import Results, Settings, solve_in_float64, store_fit, store_undetermined
from .windows import Windows, most_suffixes, window_start


def fit_rolling(
    data: Data, windows: Windows, bounds: Array, settings: Settings, results: Results
) -> bool:
    """False on a value to refuse."""
    features, room = data.x.shape[1], most_suffixes(windows, data.order, bounds)
    pending = np.zeros(bounds[-1] - bounds[0], bool)  # by position, from the first group's start
    if not _fit_in_float64(
        data,
        windows,
        bounds,
        settings,
        np.empty((room, features + 2, features + 2)),
        np.empty(room, np.int64),
        np.empty((features + 2, features + 2)),
        new_memory(features, 1),
        new_fitted(features, 1),
        results,
        pending,
    ):
        return False
    if pending.any():
        _fit_pending(data, windows, bounds, settings, room, results, pending)
    return True


@kernel
def _add_row(
    values: Array, lows: Array, weight: float, shift: Array, sums: Array, carries: Array
) -> None:
    """Add the products of [1, values - shift]."""
    add_compensated(sums, carries, 0, 0, weight)
    for i in range(len(sums) - 2, -1, -1):
        values[i] = (values[i] - shift[i]) + lows[i]
        add_compensated(sums, carries, 0, 1 + i, weight * values[i])
        for j in range(i, len(sums) - 1):
            add_compensated(sums, carries, 1 + i, 1 + j, weight * values[i] * values[j])


@kernel
def _fit_in_float64(
    data: Data,
    windows: Windows,
    bounds: Array,
    settings: Settings,
    suffixes: Array,
    suffix_rows: Array,
    running: Array,
    memory: Array,
    fitted: Fitted,
    results: Results,
    pending: Array,
) -> bool:
    """The sums are about the pivot, which lies in all the windows that use it."""
    features, size = data.x.shape[1], suffixes.shape[1]
    moments = moments_in(memory, features)
    carries, shift = moments.carries, moments.shift
    values, lows, work = moments.samples[0], moments.samples[1], moments.probe[:features]
    for group in range(len(bounds) - 1):
        start = first = bounds[group]
        pivot = newest = -1  # `newest` is the last position whose row counts
        running_rows = 0
        for last in range(bounds[group], bounds[group + 1]):
            start, slot = window_start(windows, data.order, start, last), row_at(data.order, last)
            weight = read_row(data, last, values, lows)
            if weight != weight or settings.stop[0]:
                return False
            if weight > 0:
                newest = last
            if newest < start:
                store_undetermined(0, results, slot)
                continue

            if start > pivot:
                first, pivot, running_rows = start, newest, 0
                clear(running)
                clear(carries)
                read_row(data, pivot, shift, lows)
                for position in range(pivot, first - 1, -1):
                    weight = read_row(data, position, values, lows)
                    if weight > 0:
                        _add_row(values, lows, weight, shift, running, carries)
                        running_rows += 1
                    if position - first < len(suffixes):
                        suffix_rows[position - first] = running_rows
                        for i in range(size):
                            for j in range(size):
                                suffixes[position - first, i, j] = running[i, j]
                running_rows = 0
                clear(running)
                clear(carries)
            elif weight > 0:
                _add_row(values, lows, weight, shift, running, carries)
                running_rows += 1

            rows = suffix_rows[start - first] + running_rows
            if rows < settings.min_rows:
                store_undetermined(rows, results, slot)
                continue
            for i in range(size):
                for j in range(size):
                    moments.sums[i, j] = suffixes[start - first, i, j] + running[i, j]
            if solve_in_float64(memory, rows, settings, results.stderr.size > 0, fitted):
                store_fit(fitted, settings, work, results, slot)
            else:
                pending[last - bounds[0]] = True
    return True


@kernel
def _merge_row(
    data: Data,
    position: int,
    settings: Settings,
    row: Array,
    single: Sums,
    gaps: Array,
    running: Sums,
) -> None:
    """Add a row to `running`. The three arguments before that are work space."""
    values, lows = row[0], row[1]
    weight = read_row(data, position, values, lows)
    if weight > 0 and not settings.stop[0]:
        summarize_row(values, lows, weight, settings.epsilon, single)
        merge_into(running, single, gaps)


@driver
def _sums_at(stack: Sums, i: int) -> Sums:
    return Sums(stack.totals[i], stack.columns[i], stack.products[i])


@compiled_driver
def _fit_pending(
    data: Data,
    windows: Windows,
    bounds: Array,
    settings: Settings,
    room: int,
    results: Results,
    pending: Array,
) -> None:
    p, penalties = data.x.shape[1], (Penalty(settings.alpha, 0, 1),)
    suffixes = Sums(
        np.zeros((room, 1), TOTALS),
        np.zeros((room, p + 1), COLUMN),
        np.zeros((room, p + 1, p + 1), DOUBLE_DOUBLE),
    )
    running, single, window = new_sums(p, 1), new_sums(p, 1), new_sums(p, 1)
    row, gaps, work = np.empty((2, p + 1)), np.zeros(p + 1, DOUBLE_DOUBLE), np.empty(p)
    for group in range(len(bounds) - 1):
        start = first = bounds[group]
        pivot = added = -1  # `added` is the last position in the prefix
        for last in range(bounds[group], bounds[group + 1]):
            if not pending[last - bounds[0]] or settings.stop[0]:
                continue
            start = window_start(windows, data.order, start, last)
            if start > pivot:
                first, pivot, added = start, last, last
                running.totals[0].rows = 0
                for position in range(pivot, first - 1, -1):
                    _merge_row(data, position, settings, row, single, gaps, running)
                    if position - first < room:
                        copy_sums(running, _sums_at(suffixes, position - first))
                running.totals[0].rows = 0
            for position in range(added + 1, last + 1):
                _merge_row(data, position, settings, row, single, gaps, running)
            added = last

            # Merging may rescale both sides, and a huge row here must not coarsen later windows.
            copy_sums(_sums_at(suffixes, start - first), window)
            copy_sums(running, single)
            merge_into(window, single, gaps)
            fitted = new_fitted(p, 1)
            solve_precisely(window, penalties, settings.intercept, False, fitted, settings.stop)
            store_fit(fitted, settings, work, results, row_at(data.order, last))
