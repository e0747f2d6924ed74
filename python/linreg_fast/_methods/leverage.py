"""What robust errors and leave-one-out share: whitened rows, and fits without some rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Array, Block, Solution, Table, as_tuple, join_blocks
from .._data.columns import read_columns
from .._data.tables import Problem, view_blocks
from .estimate import Estimate
from .route import solve

_BLOCK_VALUES = 2**18
_MOST_TARGETS = 256
_PER_TARGET = (
    "coef",
    "intercept",
    "residual_rms",
    "centre_value",
    "centre_value_low",
    "target_spread",
)
# Below this, 1 - leverage is mostly rounding error, and the row must really be left out. The
# leverages sum to the rank, so few rows can be that extreme.
LEAST_FREE_VARIANCE = 1e-7


def view_transposed(backend: Backend, columns: Array, weights: Array | None = None) -> Table:
    """An array whose rows of data run along axis 1."""
    return view_blocks(backend, [Block(columns.T, None, 0.0)], weights)


def of_targets(solution: Solution, targets: Any) -> Solution:
    """Some of a solution's targets."""
    whole: Solution = as_tuple(Solution, solution)
    return whole._replace(**{name: getattr(whole, name)[targets] for name in _PER_TARGET})


def target_groups(count: int, most: int = _MOST_TARGETS) -> list[slice]:
    """Many targets are taken a few at a time, so that a block of rows stays long."""
    step = min(max(most, 1), _MOST_TARGETS)
    return [slice(first, min(first + step, count)) for first in range(0, count, step)]


def whitened_rows(
    backend: Backend,
    problem: Problem,
    solution: Solution,
    matrix: Array,
    offsets: Array,
    room: int = 0,
) -> Iterator[tuple[Array, Any, Array, Array]]:
    """Blocks of the rows that count: which they are, their shares of the weight, their whitened
    features, and their residuals in units of each target's residual_rms. Rows run along axis 1.

    The blocks are short enough for the caller to hold `room` more values for each row.
    """
    size, uniform = len(matrix), solution.n_obs == problem.rows and problem.weights is None
    weights = None if uniform else problem.row_weights()
    units = np.where(solution.residual_rms > 0, solution.residual_rms, np.inf)[:, None]
    matrix = np.vstack([matrix, -solution.coef])
    offsets = np.concatenate([offsets, -solution.centre_value_low])
    step = max(_BLOCK_VALUES // (len(matrix) + room), 256)
    for start in range(0, problem.rows, step):
        block = problem.with_rows(span := slice(start, start + step))
        rows, y = np.arange(start, start + block.rows), join_blocks(block.y.blocks)
        table = view_blocks(backend, block.x.blocks)
        values = backend.project(table, solution.centre, solution.centre_low, matrix, offsets)[0]
        centred = y.values - solution.centre_value
        values[size:] += (centred if y.low is None else centred + y.low).T
        values[size:] /= units
        shares: Any = 1 / solution.n_obs
        if weights is not None:
            kept = np.flatnonzero(weights[span])
            if not kept.size:
                continue
            rows = start + kept
            values = values if len(kept) == values.shape[1] else values[:, kept]
            shares = weights[rows] / solution.root_weight / solution.root_weight
        yield rows, shares, values[:size], values[size:]


def multiply(backend: Backend, matrix: Array, columns: Array) -> Array:
    """matrix @ columns, but not by BLAS, whose idle threads would spin against the backend's."""
    if not columns.size:
        return np.asarray(matrix @ columns)
    table, origin = view_transposed(backend, columns), np.zeros(len(columns))
    return backend.project(table, origin, origin, matrix, np.zeros(len(matrix)))[0]


def solve_without(
    backend: Backend, problem: Problem, rows: Any, alphas: Any, intercept: bool
) -> Estimate:
    weights = problem.row_weights()
    weights[rows] = 0
    table = problem._replace(weights=read_columns(weights, "weights")).view(backend)
    return Estimate(solve(backend, table, alphas, intercept), alphas)


def residuals_at(backend: Backend, problem: Problem, row: int, solution: Solution) -> Array:
    """Those of one row, whether or not it was fitted."""
    y = join_blocks(problem.with_rows(slice(row, row + 1)).y.blocks)
    centred = (y.values[0] - solution.centre_value) + (0 if y.low is None else y.low[0])
    slopes = row_at(backend, problem, row, solution, -solution.coef, -solution.centre_value_low)
    return np.asarray(centred + slopes)


def row_at(
    backend: Backend, problem: Problem, row: int, solution: Solution, matrix: Array, offsets: Array
) -> Array:
    """matrix @ (x - centre) + offsets, for one row."""
    table = view_blocks(backend, problem.with_rows(slice(row, row + 1)).x.blocks)
    return backend.project(table, solution.centre, solution.centre_low, matrix, offsets)[0][:, 0]
