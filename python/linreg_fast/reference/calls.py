"""Calling compiled functions from Python: one signature each, threads, and Ctrl-C."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from numba import types

from .._inputs.columns import join_blocks
from .._inputs.exact import EPSILON
from .._records import Array, Block, Blocks
from .._threads import get_threads, in_background
from .table import Table

# About this many multiply-adds are worth a thread, which also leaves the caller free for Ctrl-C.
LONG_WORK = 2e7
NO_MATRIX, NO_MATRIX32 = np.empty((0, 0)), np.empty((0, 0), np.float32)
NO_WEIGHTS, NO_ORDER = np.empty(0), np.empty(0, np.int64)


def any_layout(dtype: Any, ndim: int) -> Any:
    """The Numba type that arrays of every layout convert to."""
    return types.Array(dtype, ndim, "A", readonly=True, aligned=False)


_MATRICES = [
    any_layout(types.float64, 2),
    any_layout(types.float32, 2),
    any_layout(types.float64, 2),
]
TABLE = types.NamedTuple(
    [
        *_MATRICES,
        *_MATRICES,
        any_layout(types.float64, 1),
        types.float64[::1],
        types.int64[::1],
        types.boolean[::1],
        types.int64,
        types.int64,
        types.boolean,
    ],
    Table,
)


def _matrices(block: Block) -> tuple[Array, Array, Array]:
    values, low, _ = block
    low = NO_MATRIX if low is None else low
    if values.dtype == np.float32:
        return NO_MATRIX, values, low
    return values.astype(np.float64, copy=False), NO_MATRIX32, low


def make_table(
    x: Blocks,
    y: Blocks,
    weights: Array | None,
    drop: bool,
    order: Array = NO_ORDER,
    stop: Array | None = None,
) -> Table:
    """Float arrays are used as they are. Integers, and the columns of a frame, are copied."""
    epsilon: list[float] = []
    for values, _, own in (*x, *y):
        epsilon += [own] * values.shape[1]
    features = join_blocks(x)
    return Table(
        *_matrices(features),
        *_matrices(join_blocks(y) if y else Block(NO_MATRIX, None, 0.0)),
        NO_WEIGHTS if weights is None else weights.astype(np.float64, copy=False),
        np.array(epsilon),
        order,
        np.zeros(1, bool) if stop is None else stop,
        features.values.shape[1],
        len(epsilon) - features.values.shape[1],
        drop,
    )


def plain_table(x: Array, y: Array) -> Table:
    """make_table for two float64 matrices, in a fraction of the time."""
    p, k = x.shape[1], y.shape[1]
    epsilon, stop = np.array([EPSILON] * (p + k)), np.zeros(1, bool)
    return Table(
        x,
        NO_MATRIX32,
        NO_MATRIX,
        y,
        NO_MATRIX32,
        NO_MATRIX,
        NO_WEIGHTS,
        epsilon,
        NO_ORDER,
        stop,
        p,
        k,
        False,
    )


_entry_points: dict[Any, Callable[..., Any]] = {}


def call(function: Any, *arguments: Any) -> Any:
    """Call a function whose arguments, apart from a Table, always have the same types."""
    if numba.config.DISABLE_JIT:
        return function(*arguments)
    if function not in _entry_points:
        signature = tuple(
            TABLE if isinstance(value, Table) else numba.typeof(value) for value in arguments
        )
        _entry_points[function] = function.compile(signature)
    return _entry_points[function](*arguments)


def run_tasks(work: float, stop: Array, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """Short work runs here. Long work runs on threads, which `stop` ends on an interrupt."""
    if work < LONG_WORK:
        return [task() for task in tasks]
    try:
        return in_background(tasks, get_threads())
    except BaseException:
        stop[0] = True
        raise


def run(work: float, stop: Array, function: Any, *arguments: Any) -> Any:
    if work < LONG_WORK:
        return call(function, *arguments)
    return run_tasks(work, stop, [functools.partial(call, function, *arguments)])[0]
