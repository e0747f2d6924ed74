"""Sharing many fits among threads. The shares depend on the data alone, and so do the bits."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from ..._core.types import Array, Rows, Solution
from ..plumbing.calls import LONG_WORK, run, run_tasks, work_of_fit
from ..plumbing.data import Data, part_of
from ..plumbing.table import Table, data_of
from . import labels
from .fitted_values import evaluate_rows
from .members import fit_members
from .results import Settings, results_in
from .robust import find_robust_errors
from .rolling import fit_rolling
from .windows import windows_of

_VALUES_PER_TASK = 2**18
_TASKS_OF_GROUPS = 16
_WORK_PER_MEMBER = 5000

# Takes data of one target, the bounds of some members in it, the first one's number, and settings.
_Work: TypeAlias = Callable[[Data, Array, int, Settings], bool]


def _dense(numbers: Any) -> Array:
    return np.require(numbers, np.int64, ["C", "A"])


def order_rows(codes: Array, ranks: Array, /) -> tuple[Array, Array]:
    return run(50 * codes.size, lambda stop: labels.order_rows(_dense(codes), _dense(ranks)))


def _share_groups(bounds: Array, work: float) -> list[tuple[int, Array]]:
    """Runs of groups with about equally many rows: the first group of each, and its bounds."""
    if work < LONG_WORK:
        return [(0, bounds)]
    inner = np.searchsorted(bounds, np.linspace(0, bounds[-1], _TASKS_OF_GROUPS + 1)[1:-1])
    cuts = sorted({0, *inner.tolist(), len(bounds) - 1})
    return [(first, bounds[first : last + 1]) for first, last in itertools.pairwise(cuts)]


def _group_tasks(
    table: Table, rows: Rows, work: float, settings: Settings, do: _Work
) -> Iterator[Callable[[], bool]]:
    """Each target is fitted on its own."""
    shares = _share_groups(_dense(rows.bounds), work)
    for target in range(table.targets):
        data = part_of(table.data, slice(None), slice(None), slice(target, target + 1))
        data = data if rows.order is None else data._replace(order=_dense(rows.order))
        epsilon = np.append(table.epsilon[: table.features], table.epsilon[table.features + target])
        own = settings._replace(epsilon=epsilon, targets=table.targets, target=target)
        yield from (functools.partial(do, data, bounds, first, own) for first, bounds in shares)


def _stack_tasks(table: Table, settings: Settings, do: _Work) -> list[Callable[[], bool]]:
    """Each task lays a few members end to end, so that the copy stays small."""
    leading, rows = table.leading_shape, table.rows
    if not leading:
        return [functools.partial(do, table.data, np.array([0, rows]), 0, settings)]
    count = int(np.prod(leading))
    members_per_task = max(1, _VALUES_PER_TASK // (rows * (table.features + 1)))

    def do_from(first: int) -> bool:
        chosen = np.arange(first, min(first + members_per_task, count))
        index = np.unravel_index(first if len(chosen) == 1 else chosen, leading)

        def end_to_end(array: Array) -> Array:
            return array[index].reshape(len(chosen) * rows, -1)

        x, y, weights = (
            [] if columns is None else [block.viewed(end_to_end) for block in columns.blocks]
            for columns in (table.x, table.y, table.weights)
        )
        data, bounds = data_of(x, y, weights, table.drop), np.arange(len(chosen) + 1) * rows
        return do(data, bounds, first, settings)

    return [functools.partial(do_from, first) for first in range(0, count, members_per_task)]


def _for_members(table: Table, rows: Rows, settings: Settings, do: _Work) -> bool:
    work = work_of_fit(table.rows, table.features, 1)
    if rows.bounds is None:
        work = int(np.prod(table.leading_shape)) * (work + _WORK_PER_MEMBER)
        return all(run_tasks(work, settings.stop, _stack_tasks(table, settings, do)))
    if rows.window is None:
        work += _WORK_PER_MEMBER * len(rows.bounds)
    else:
        work *= 10 * (table.features + 2)
    tasks = list(_group_tasks(table, rows, work, settings, do))
    return all(run_tasks(work * table.targets, settings.stop, tasks))


def _settings(table: Table, fits: Solution, alpha: float = 0.0, min_rows: int = 0) -> Settings:
    stop = np.zeros(1, bool)
    return Settings(
        float(alpha), bool(fits.has_intercept), int(min_rows), table.epsilon, stop, 1, 0
    )


def fit_many(table: Any, rows: Rows, alpha: float, min_rows: int, out: Solution, /) -> bool:
    results, do = results_in(out, table.features), fit_members
    if rows.codes is not None and rows.ranks is not None:
        order, bounds = order_rows(rows.codes, rows.ranks)
        rows = Rows(bounds=bounds, order=order)
    if rows.window is not None:
        do = functools.partial(fit_rolling, windows=windows_of(rows, rows.window))
    settings = _settings(table, out, alpha, min_rows)
    return _for_members(table, rows, settings, functools.partial(do, results=results))


def evaluate_many(table: Any, rows: Rows, fits: Solution, out: Array, /) -> None:
    results, shape = results_in(fits, table.features), (3, table.features + table.targets)
    if rows.codes is not None and rows.ranks is not None:
        ranks = _dense(rows.ranks[rows.codes])
        run(
            out.size * table.features,
            evaluate_rows,
            table.data,
            ranks,
            results,
            np.empty(shape),
            out,
        )
        return

    def evaluate(data: Data, bounds: Array, first: int, settings: Settings) -> bool:
        members = np.arange(first, first + len(bounds) - 1)
        ranks = (members if rows.ranks is None else _dense(rows.ranks[members])).repeat(table.rows)
        values = np.empty((len(ranks), 1))
        evaluate_rows(data, ranks, results, np.empty(shape), values, settings.stop)
        out[members] = values.reshape(len(members), -1)
        return True

    _for_members(table, Rows(), _settings(table, fits), evaluate)


def robust_errors(table: Any, rows: Rows, kind: int, lags: int, fits: Solution, /) -> Array:
    results, needs_care = results_in(fits, table.features), np.zeros(fits.step.size, bool)

    def find(data: Data, bounds: Array, first: int, settings: Settings) -> bool:
        return find_robust_errors(data, bounds, first, settings, results, kind, lags, needs_care)

    _for_members(table, rows, _settings(table, fits), find)
    return needs_care
