"""What robust errors and leave-one-out share: whitened rows, and fits without some rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from .._backends import Backend
from .._core.types import Array, Residuals, Solution, Table, as_tuple, join_blocks
from .._data.columns import read_columns
from .._data.tables import Problem, view_blocks
from .estimate import Estimate
from .route import solve

_BLOCK_VALUES = 2**18
# From this many targets on, they share what work they can on X.
MANY_TARGETS = 8
# They are taken this many at a time, so that a block of rows stays long.
MOST_TARGETS = 256
PER_TARGET = (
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


WhitenedRows: TypeAlias = tuple[Array, Any, Array, Array]


def view_transposed(
    backend: Backend, columns: Array, targets: Array | None = None, weights: Array | None = None
) -> Table:
    """Float64 arrays whose rows of data run along axis 1."""
    y = None if targets is None else targets.T
    return backend.view(columns.T, y, weights, "raise")  # type: ignore[return-value]


def of_targets(solution: Solution, targets: Any) -> Solution:
    """Some of a solution's targets."""
    whole: Solution = as_tuple(Solution, solution)
    return whole._replace(**{name: getattr(whole, name)[targets] for name in PER_TARGET})


def target_groups(count: int, most: int) -> list[slice]:
    step = max(most, 1)
    return [slice(first, min(first + step, count)) for first in range(0, count, step)]


def whitened_rows(
    backend: Backend,
    problem: Problem,
    solution: Solution,
    matrix: Array,
    offsets: Array,
    room: int = 0,
    with_residuals: bool = True,
) -> Iterator[WhitenedRows]:
    """Blocks of the rows that count: which they are, their shares of the weight, their whitened
    features, and their residuals in units of each target's residual_rms. Rows run along axis 1.

    The blocks are short enough for the caller to hold `room` more values for each row.
    """
    size, uniform = len(matrix), solution.n_obs == problem.rows and problem.weights is None
    weights = None if uniform else problem.row_weights()
    centre, centre_low = solution.centre, solution.centre_low
    # One target is projected with the features, which saves three passes in NumPy.
    is_joined = with_residuals and len(solution.coef) == 1
    if is_joined:
        matrix = np.vstack(
            [np.column_stack([matrix, np.zeros(size)]), np.append(-solution.coef, 1)]
        )
        matrix[-1] *= per_rms(solution)
        offsets, centre = np.append(offsets, 0), np.append(centre, solution.centre_value)
        centre_low = np.append(centre_low, solution.centre_value_low)
    elif with_residuals:
        matrix = np.vstack([matrix, -solution.coef])
        offsets = np.concatenate([offsets, -solution.centre_value_low])
    # A block stays in the cache, unless it would be too short for matrix products.
    cached = _BLOCK_VALUES // (len(matrix) + room)
    step = max(cached, min(4 * cached, 2048), 32)
    step = -(-problem.rows // -(-problem.rows // step))  # all of one length
    for start in range(0, problem.rows, step):
        block = problem.with_rows(span := slice(start, start + step))
        rows = np.arange(start, start + block.rows)
        table = view_blocks(backend, [*block.x.blocks, *(block.y.blocks if is_joined else ())])
        values = backend.project(table, centre, centre_low, matrix, offsets)[0]
        if with_residuals and not is_joined:
            y = join_blocks(block.y.blocks)
            centred = y.values - solution.centre_value
            values[size:] += (centred if y.low is None else centred + y.low).T
            values[size:] *= per_rms(solution)[:, None]
        shares: Any = 1 / solution.n_obs
        if weights is not None:
            kept = np.flatnonzero(weights[span])
            if not kept.size:
                continue
            rows = start + kept
            values = values if len(kept) == values.shape[1] else values[:, kept]
            shares = weights[rows] / solution.root_weight / solution.root_weight
        yield rows, shares, values[:size], values[size:]


def per_rms(solution: Solution) -> Array:
    """Per target, 1 / residual_rms, or 0 for a perfect fit."""
    rms = solution.residual_rms
    return np.asarray(
        1 / (rms if np.count_nonzero(rms) == len(rms) else np.where(rms, rms, np.inf))
    )


def residuals_of(solution: Solution) -> Residuals:
    """In units of each target's residual_rms."""
    fields = {name: getattr(solution, name) for name in Residuals._fields if name != "scales"}
    return Residuals(**fields, scales=per_rms(solution))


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
