"""What the float64 and the double-double pass over some windows share."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._core.types import EPOCH, Array, Solution
from ..plumbing.compiler import kernel
from ..plumbing.data import Data, row_at
from ..precision.solution import Fitted
from .fitted_values import read_whole_row, value_of_row
from .results import Results, Settings, results_in, store_fit
from .windows import Windows, elapsed


class Sweep(NamedTuple):
    """Its arrays have an entry for each position from `begin` on."""

    windows: Windows
    begin: int
    starts: Array
    n_obs: Array
    is_last: Array  # of its group
    pending: Array
    room: int  # the most starts that one pivot serves
    row: Array  # work space for values, their low parts, and one more vector
    latest: Results  # one slot, with the centre that residuals and forecasts need


def one_slot(p: int) -> Results:
    shapes = {
        "centre": p,
        "centre_low": p,
        "centre_value": 1,
        "centre_value_low": 1,
        "partial": 2 * p,
    }
    more: dict[str, Any] = {name: np.empty(size) for name, size in shapes.items()}
    step, n_obs = np.empty(1, np.uint8), np.empty(1, np.int64)
    return results_in(Solution(step, True, n_obs, p, np.empty(p), np.empty(1), **more), p)


@kernel
def slot_of(order: Array, settings: Settings, position: int) -> int:
    return row_at(order, position) * settings.targets + settings.target


@kernel
def needs_pivot(
    order: Array, sweep: Sweep, first: int, pivot: int, reference: int, last: int
) -> bool:
    """For the window that ends at `last`. Weights are relative to that of `reference`."""
    start, halflife = sweep.starts[last - sweep.begin], sweep.windows.halflife
    if start > pivot or start - first >= sweep.room:
        return True
    return halflife > 0 and elapsed(sweep.windows, order, reference, last) > EPOCH * halflife


@kernel
def store_window(
    data: Data, sweep: Sweep, last: int, fitted: Fitted, settings: Settings, results: Results
) -> None:
    rows, row, slot = (
        sweep.n_obs[last - sweep.begin],
        sweep.row,
        slot_of(data.order, settings, last),
    )
    work = row[2, : data.x.shape[1]]
    store_fit(fitted, rows, settings, work, results, slot)
    sweep.pending[last - sweep.begin] = False
    if results.residuals.size:
        store_fit(fitted, rows, settings, work, sweep.latest, 0)
        results.residuals[slot] = value_of_row(
            sweep.latest, 0, row, read_whole_row(data, last, row), 0
        )
        if not sweep.is_last[last - sweep.begin]:
            forecast = value_of_row(sweep.latest, 0, row, read_whole_row(data, last + 1, row), -1)
            results.forecasts[slot_of(data.order, settings, last + 1)] = forecast
