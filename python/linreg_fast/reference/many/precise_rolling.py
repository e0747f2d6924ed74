"""The scheme of rolling.py in double-double, for the windows that float64 left pending."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.types import Array, Step
from ..plumbing.compiler import compiled_driver, driver
from ..plumbing.data import Data, read_row
from ..precision.double_double import DOUBLE_DOUBLE
from ..precision.merging import merge_into
from ..precision.precise import solve_precisely
from ..precision.solution import Fitted, Penalty, new_fitted
from ..precision.summary import COLUMN, TOTALS, Sums, copy_sums, summarize_row
from .decayed_errors import store_decayed_errors
from .results import Results, Settings
from .sweep import Sweep, needs_pivot, slot_of, store_window
from .windows import decay_at


class _Summaries(NamedTuple):
    """Of rows under the decay and, if standard errors need it, under its square. Each field has a
    first axis of places, and a second of those powers."""

    sums: Sums
    decays: Array  # the sums of the decay's powers


# The places of one row, of the running sums and of a window. The suffixes follow.
_SINGLE, _RUNNING, _WINDOW, _SUFFIXES = range(4)


@driver
def _sums_at(held: _Summaries, place: int, power: int) -> Sums:
    stack = held.sums
    return Sums(
        stack.totals[place, power], stack.columns[place, power], stack.products[place, power]
    )


@driver
def _copy(held: _Summaries, source: int, place: int) -> None:
    for power in range(held.decays.shape[1]):
        copy_sums(_sums_at(held, source, power), _sums_at(held, place, power))
        held.decays[place, power] = held.decays[source, power]


@driver
def _merge_single(held: _Summaries, place: int, gaps: Array) -> None:
    for power in range(held.decays.shape[1]):
        merge_into(_sums_at(held, place, power), _sums_at(held, _SINGLE, power), gaps)
        held.decays[place, power] += held.decays[_SINGLE, power]


@driver
def _clear_running(held: _Summaries) -> None:
    for power in range(held.decays.shape[1]):
        held.sums.totals[_RUNNING, power, 0].rows = 0
        held.decays[_RUNNING, power] = 0.0


@driver
def _merge_row(
    data: Data,
    sweep: Sweep,
    pivot: int,
    position: int,
    settings: Settings,
    gaps: Array,
    held: _Summaries,
) -> None:
    values, lows = sweep.row[0], sweep.row[1]
    weight = read_row(data, position, values, lows)
    if weight > 0 and not settings.stop[0]:
        decay = decay_at(sweep.windows, data.order, pivot, position)
        for power in range(held.decays.shape[1]):
            single, held.decays[_SINGLE, power] = (
                _sums_at(held, _SINGLE, power),
                decay ** (power + 1),
            )
            summarize_row(values, lows, weight, settings.epsilon, single)
            single.totals[0].weight.hi *= decay ** (power + 1)
        _merge_single(held, _RUNNING, gaps)


@driver
def _solve_window(held: _Summaries, power: int, alpha: float, settings: Settings) -> Fitted:
    window = _sums_at(held, _WINDOW, power)
    fitted = new_fitted(len(window.products) - 1, 1)
    solve_precisely(
        window, (Penalty(alpha, 0, 1),), settings.intercept, False, fitted, settings.stop
    )
    return fitted


@compiled_driver
def fit_pending(data: Data, sweep: Sweep, settings: Settings, results: Results) -> None:
    p, powers = data.x.shape[1], 2 if sweep.windows.halflife and results.stderr.size else 1
    places, gaps = _SUFFIXES + sweep.room, np.zeros(p + 1, DOUBLE_DOUBLE)
    sums = Sums(
        np.zeros((places, powers, 1), TOTALS),
        np.zeros((places, powers, p + 1), COLUMN),
        np.zeros((places, powers, p + 1, p + 1), DOUBLE_DOUBLE),
    )
    held = _Summaries(sums, np.zeros((places, powers)))
    first = pivot = added = -1  # `added` is the last position in the prefix
    for last in range(sweep.begin, sweep.begin + len(sweep.starts)):
        if not sweep.pending[last - sweep.begin] or settings.stop[0]:
            continue
        start = sweep.starts[last - sweep.begin]
        if needs_pivot(data.order, sweep, first, pivot, pivot, last):
            first, pivot, added = start, last, last
            _clear_running(held)
            for position in range(pivot, first - 1, -1):
                _merge_row(data, sweep, pivot, position, settings, gaps, held)
                if position - first < sweep.room:
                    _copy(held, _RUNNING, _SUFFIXES + position - first)
            _clear_running(held)
        for position in range(added + 1, last + 1):
            _merge_row(data, sweep, pivot, position, settings, gaps, held)
        added = last

        # Merging may rescale both sides, and a huge row here must not coarsen later windows.
        _copy(held, _SUFFIXES + start - first, _WINDOW)
        _copy(held, _RUNNING, _SINGLE)
        _merge_single(held, _WINDOW, gaps)
        alpha = settings.alpha * decay_at(sweep.windows, data.order, pivot, last)
        fitted, slot = _solve_window(held, 0, alpha, settings), slot_of(data.order, settings, last)
        store_window(data, sweep, last, fitted, settings, results)
        if powers > 1 and results.step[slot] != Step.NONE.value:
            squared, decays = _solve_window(held, 1, 0.0, settings), held.decays[_WINDOW]
            store_decayed_errors(
                fitted, squared, decays[0], decays[1], settings.intercept, results, slot
            )
