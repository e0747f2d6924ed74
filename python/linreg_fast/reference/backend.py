"""The reference as a _backends.Backend, which documents these functions."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from .._records import Array, Blocks, ManyFits, Windows
from . import descent, labels, least_squares, members, moments, residuals, rolling, summary
from .calls import NO_ORDER, call, make_table, plain_table, run, run_tasks
from .table import Table

name = "numba"

_MOST_PLAIN_FEATURES = 32
_VALUES_PER_TASK = 2**18


def _work(table: Table, rows: int) -> float:
    return (
        (rows + 10 * table.features) * (table.features + 8) * (table.features + table.targets + 1)
    )


def _own(array: Array, dtype: Any = np.float64) -> Array:
    """Contiguous and writable, the one type that a compiled function has for such an argument."""
    return np.require(array, dtype, ["C", "A", "W"])


def _fit_table(
    table: Table, rows: int, alphas: Array, intercept: bool, penalize_intercept: bool
) -> bytes:
    # The steps of least_squares.fit, called apart so that the last is compiled only when needed.
    work, arguments = _work(table, rows), (table, 0, rows, alphas, intercept, penalize_intercept)
    record: Array = run(work, table.stop, least_squares.fit_plainly, *arguments)
    if not record.size:
        record = run(work, table.stop, least_squares.fit_precisely, *arguments)
    return record.tobytes()


def _is_plain(array: Any) -> bool:
    return (
        type(array) is np.ndarray
        and array.dtype == np.float64
        and 0 < array.ndim < 3
        and array.size > 0
    )


def fit_plain(
    x: Any, y: Any, weights: Any, alpha: float, intercept: bool, drop: bool, /
) -> bytes | None:
    if drop or not (weights is None and _is_plain(x) and _is_plain(y) and len(x) == len(y)):
        return None
    table = plain_table(x if x.ndim == 2 else x[:, None], y if y.ndim == 2 else y[:, None])
    if table.features > _MOST_PLAIN_FEATURES:
        return None
    return _fit_table(table, len(x), np.array([alpha]), intercept, False)


def fit(
    x: Blocks,
    y: Blocks,
    weights: Array | None,
    drop: bool,
    alphas: Array,
    intercept: bool,
    penalize_intercept: bool,
    /,
) -> bytes:
    return _fit_table(
        make_table(x, y, weights, drop),
        len(x[0].values),
        alphas.copy(),
        intercept,
        penalize_intercept,
    )


def summarize(
    x: Blocks, y: Blocks, weights: Array | None, drop: bool, intercept: bool, /
) -> Array | None:
    table, rows = make_table(x, y, weights, drop), len(x[0].values)
    data, acceptable = run(
        _work(table, rows), table.stop, least_squares.summarize, table, rows, intercept
    )
    return data if acceptable else None


def merge(first: Array, second: Array, features: int, targets: int, /) -> Array:
    merged = first.copy()
    call(summary.merge, merged, second.copy(), features, targets)
    return merged


def solve(data: Array, features: int, targets: int, alphas: Array, intercept: bool, /) -> bytes:
    stop = np.zeros(1, bool)
    record: Array = run(
        10 * data.size * features,
        stop,
        least_squares.solve,
        _own(data),
        features,
        targets,
        alphas.copy(),
        intercept,
        stop,
    )
    return record.tobytes()


def descend(
    hessian: Array,
    pull: Array,
    gauge: Array,
    mix: Array,
    start: Array,
    rate: float,
    momentum: float,
    tolerance: float,
    blow_up: float,
    sequential: bool,
    most_steps: int,
    keep_history: bool,
    /,
) -> tuple[Array, int, float, Array]:
    size = len(start)
    quadratic = [array.copy() for array in (hessian, pull, gauge, mix)]
    params, velocity = start.copy(), np.zeros(size)
    steps, norm, paths = 0, math.nan, []
    while steps < most_steps:  # in short runs, between which Python sees Ctrl-C
        allowed = min(most_steps - steps, 1 + 2**18 // size**2)
        path = np.empty((allowed * keep_history, size))
        taken, norm = call(
            descent.descend,
            *quadratic,
            params,
            velocity,
            rate,
            momentum,
            tolerance,
            blow_up,
            sequential,
            allowed,
            path,
        )
        steps += taken
        if keep_history:
            paths.append(path[:taken])
        if not tolerance <= norm <= blow_up:
            break
    return params, steps, norm, np.concatenate([np.empty((0, size)), *paths])


def residual_sums(
    x: Blocks, y: Blocks, weights: Array | None, drop: bool, params: Array, gradient: bool, /
) -> Array:
    table, rows = make_table(x, y, weights, drop), len(x[0].values)
    exact = np.ascontiguousarray(params, np.complex128)
    return np.array(
        run(
            20 * rows * params.size,
            table.stop,
            residuals.residual_sums,
            table,
            0,
            rows,
            exact,
            gradient,
        ).real
    )


def cross_products(x: Blocks, weights: Array, /) -> Array:
    table, rows = make_table(x, [], weights, False), len(weights)
    shift = np.zeros(table.features)
    return run(_work(table, rows), table.stop, moments.gram, table, 0, rows, shift, False).sums


def project(x: Blocks, shift: Array, matrix: Array, offsets: Array, /) -> tuple[Array, bool]:
    table, rows = make_table(x, [], None, False), len(x[0].values)
    values = run(
        rows * matrix.size,
        table.stop,
        residuals.project,
        table,
        rows,
        _own(shift),
        _own(matrix),
        _own(offsets),
    )
    return values, bool(np.isfinite(values).all())


def fit_batch(x: Blocks, y: Blocks, weights: Array | None, drop: bool, fits: ManyFits, /) -> bool:
    """A few members at a time are stacked into one table, so memory stays bounded."""
    *leading, rows, _ = y[0].values.shape
    count, values = len(fits.coef), rows * (fits.coef.shape[1] + 1)
    step, stop = max(1, _VALUES_PER_TASK // values), np.zeros(1, bool)

    def fit_from(first: int) -> bool:
        chosen = np.arange(first, min(first + step, count))
        shape = leading or [1]
        index = np.unravel_index(first if len(chosen) == 1 else chosen, shape)

        def stacked(array: Array) -> Array:
            return (array if leading else array[None])[index].reshape(len(chosen) * rows, -1)

        table = make_table(
            [block.viewed(stacked) for block in x],
            [y[0].viewed(stacked)],
            None if weights is None else stacked(weights)[:, 0],
            drop,
            NO_ORDER,
            stop,
        )
        return bool(
            call(members.fit_members, table, np.arange(len(chosen) + 1) * rows, first, fits)
        )

    tasks = [functools.partial(fit_from, first) for first in range(0, count, step)]
    return all(run_tasks(count * (values * (fits.coef.shape[1] + 8) + 5000), stop, tasks))


def _share_groups(bounds: Array) -> list[tuple[int, Array]]:
    """Runs of groups with about equally many rows: the first group of each, and its bounds."""
    cuts = np.unique(np.searchsorted(bounds, np.linspace(0, bounds[-1], 17))).tolist()
    return [(first, bounds[first : last + 1]) for first, last in itertools.pairwise(cuts)]


def fit_groups(
    x: Blocks,
    y: Blocks,
    weights: Array | None,
    drop: bool,
    order: Array,
    bounds: Array,
    fits: ManyFits,
    /,
) -> bool:
    table = make_table(x, y, weights, drop, order)
    tasks = [
        functools.partial(call, members.fit_members, table, own, first, fits)
        for first, own in _share_groups(bounds)
    ]
    return all(run_tasks(_work(table, len(order)) + 5000 * len(bounds), table.stop, tasks))


def fit_rolling(
    x: Blocks,
    y: Blocks,
    weights: Array | None,
    drop: bool,
    order: Array,
    bounds: Array,
    windows: Windows,
    fits: ManyFits,
    /,
) -> bool:
    table = make_table(x, y, weights, drop, order)
    windows = windows._replace(
        ticks=_own(windows.ticks, np.int64),
        times=_own(windows.times),
        tick_span=np.uint64(windows.tick_span),
    )
    tasks = [
        functools.partial(call, rolling.fit_rolling, table, windows, own, fits)
        for _, own in _share_groups(bounds)
    ]
    return all(
        run_tasks(10 * (table.features + 2) * _work(table, int(bounds[-1])), table.stop, tasks)
    )


def number_labels(keys: Array, /) -> tuple[Array, Array]:
    return run(50 * keys.size, np.zeros(1, bool), labels.number_labels, _own(keys, np.uint64))


def order_rows(codes: Array, ranks: Array, /) -> tuple[Array, Array]:
    return run(50 * codes.size, np.zeros(1, bool), labels.order_rows, _own(codes, np.int64), ranks)
