"""Sharing many fits among threads. The shares depend on the data alone, and so do the bits."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.types import Array, Rows, Solution
from ..plumbing.calls import LONG_WORK, run_tasks, work_of_fit
from ..plumbing.table import Table, data_of
from .members import fit_members
from .results import Results, Settings, results_in
from .rolling import fit_rolling
from .windows import windows_of

_VALUES_PER_TASK = 2**18
_TASKS_OF_GROUPS = 16
_WORK_PER_MEMBER = 5000


def fit_many(table: Any, rows: Rows, alpha: float, min_rows: int, out: Solution, /) -> bool:
    stop, results = np.zeros(1, bool), results_in(out, table.features)
    settings = Settings(float(alpha), bool(out.has_intercept), int(min_rows), table.epsilon, stop)
    work = work_of_fit(table.rows, table.features, 1)
    if rows.bounds is None:
        work = len(results.step) * (work + _WORK_PER_MEMBER)
        return all(run_tasks(work, stop, _share_stack(table, settings, results)))

    data = table.data
    if rows.order is not None:
        data = data._replace(order=np.require(rows.order, np.int64, ["C", "A"]))
    bounds = np.require(rows.bounds, np.int64, ["C", "A"])
    if rows.window is None:
        work += _WORK_PER_MEMBER * len(bounds)
        tasks = [
            functools.partial(fit_members, data, own, settings, results, first)
            for first, own in _share_groups(bounds, work)
        ]
    else:
        work *= 10 * (table.features + 2)
        windows = windows_of(rows, rows.window)
        tasks = [
            functools.partial(fit_rolling, data, windows, own, settings, results)
            for _, own in _share_groups(bounds, work)
        ]
    return all(run_tasks(work, stop, tasks))


def _share_groups(bounds: Array, work: float) -> list[tuple[int, Array]]:
    """Runs of groups with about equally many rows: the first group of each, and its bounds."""
    if work < LONG_WORK:
        return [(0, bounds)]
    inner = np.searchsorted(bounds, np.linspace(0, bounds[-1], _TASKS_OF_GROUPS + 1)[1:-1])
    cuts = sorted({0, *inner.tolist(), len(bounds) - 1})
    return [(first, bounds[first : last + 1]) for first, last in itertools.pairwise(cuts)]


def _share_stack(table: Table, settings: Settings, results: Results) -> list[Callable[[], bool]]:
    """Each task lays a few members end to end, so that the copy stays small."""
    leading, count, rows = table.leading_shape, len(results.step), table.rows
    if not leading:
        return [
            functools.partial(fit_members, table.data, np.array([0, rows]), settings, results, 0)
        ]
    members_per_task = max(1, _VALUES_PER_TASK // (rows * (table.features + 1)))

    def fit_from(first: int) -> bool:
        chosen = np.arange(first, min(first + members_per_task, count))
        index = np.unravel_index(first if len(chosen) == 1 else chosen, leading)

        def end_to_end(array: Array) -> Array:
            return array[index].reshape(len(chosen) * rows, -1)

        x, y, weights = (
            [] if columns is None else [block.viewed(end_to_end) for block in columns.blocks]
            for columns in (table.x, table.y, table.weights)
        )
        data, bounds = data_of(x, y, weights, table.drop), np.arange(len(chosen) + 1) * rows
        return fit_members(data, bounds, settings, results, first)

    return [functools.partial(fit_from, first) for first in range(0, count, members_per_task)]
