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
from ..plumbing.compiler import kernel
from ..plumbing.data import Data, read_row
from ..precision.moments import add_compensated, clear, moments_in, new_memory
from ..precision.solution import Fitted, new_fitted
from .precise_rolling import fit_pending
from .results import Results, Settings, solve_in_float64
from .sweep import Sweep, needs_pivot, one_slot, store_window
from .windows import Windows, count_rows, decay_at, find_starts


def fit_rolling(
    data: Data, bounds: Array, _: int, settings: Settings, results: Results, windows: Windows
) -> bool:
    """False on a value to refuse."""
    p, begin, count = data.x.shape[1], int(bounds[0]), bounds[-1] - bounds[0]
    starts, counts, row = (
        np.empty(count, np.int64),
        np.empty(count + 1, np.int64),
        np.empty((3, p + 1)),
    )
    if not count_rows(data, begin, row, counts):
        return False
    room = find_starts(windows, data.order, bounds, False, starts)
    n_obs, is_last = counts[1:] - counts[starts - begin], np.zeros(count, bool)
    is_last[bounds[1:] - begin - 1] = True
    if windows.halflife:
        room = find_starts(windows, data.order, bounds, True, starts)
    if results.forecasts.size:
        firsts = data.order[bounds[:-1]] if data.order.size else bounds[:-1]
        results.forecasts[firsts * settings.targets + settings.target] = np.nan
    sweep = Sweep(
        windows, begin, starts, n_obs, is_last, np.ones(count, bool), room, row, one_slot(p)
    )
    if not (windows.halflife and results.stderr.size):  # those errors come from summaries alone
        suffixes, running = np.empty((room, p + 2, p + 2)), np.empty((p + 2, p + 2))
        memory, fitted = new_memory(p, 1), new_fitted(p, 1)
        _fit_in_float64(data, sweep, settings, suffixes, running, memory, fitted, results)
    if sweep.pending.any():
        fit_pending(data, sweep, settings, results)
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
    sweep: Sweep,
    settings: Settings,
    suffixes: Array,
    running: Array,
    memory: Array,
    fitted: Fitted,
    results: Results,
) -> None:
    """The sums are about the pivot, which lies in all the windows that use it."""
    size, windows, order = suffixes.shape[1], sweep.windows, data.order
    moments = moments_in(memory, data.x.shape[1])
    carries, shift, values, lows = moments.carries, moments.shift, sweep.row[0], sweep.row[1]
    needs_residuals = results.stderr.size > 0 or results.residuals.size > 0
    first = pivot = reference = newest = -1  # `newest` is the last position whose row counts
    for last in range(sweep.begin, sweep.begin + len(sweep.starts)):
        if settings.stop[0]:
            return
        start, rows = sweep.starts[last - sweep.begin], sweep.n_obs[last - sweep.begin]
        weight = read_row(data, last, values, lows)
        newest = last if weight > 0 else newest
        if newest >= start and needs_pivot(order, sweep, first, pivot, reference, last):
            first, pivot, reference = start, newest, last
            clear(running)
            clear(carries)
            read_row(data, pivot, shift, lows)
            for position in range(pivot, first - 1, -1):
                weight = read_row(data, position, values, lows)
                if weight > 0:
                    weight *= decay_at(windows, order, reference, position)
                    _add_row(values, lows, weight, shift, running, carries)
                for i in range(size if position - first < sweep.room else 0):
                    for j in range(size):
                        suffixes[position - first, i, j] = running[i, j]
            clear(running)
            clear(carries)
        elif weight > 0:
            _add_row(
                values,
                lows,
                weight * decay_at(windows, order, reference, last),
                shift,
                running,
                carries,
            )

        if newest < start or rows < settings.min_rows:
            fitted.overall[0].n_obs = 0
        else:
            scale = 1 / decay_at(windows, order, reference, last)
            for i in range(size):
                for j in range(size):
                    moments.sums[i, j] = (suffixes[start - first, i, j] + running[i, j]) * scale
            if not solve_in_float64(memory, rows, settings, needs_residuals, fitted):
                continue
        store_window(data, sweep, last, fitted, settings, results)
