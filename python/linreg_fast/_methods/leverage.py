"""What robust errors and leave-one-out share: whitened rows, and fits without some rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Array, Block, Solution, Table
from .._data.columns import read_columns
from .._data.tables import Problem, view_blocks
from .estimate import Estimate
from .route import solve

_BLOCK_VALUES = 2**18
# Below this, 1 - leverage is mostly rounding error, and the row must really be left out. The
# leverages sum to the rank, so few rows can be that extreme.
LEAST_FREE_VARIANCE = 1e-7


def view_transposed(backend: Backend, columns: Array, weights: Array | None = None) -> Table:
    """An array whose rows of data run along axis 1."""
    return view_blocks(backend, [Block(columns.T, None, 0.0)], weights)


def joint_centre(solution: Solution) -> tuple[Array, Array]:
    """The high and low parts of the centre of [X, y]."""
    return (
        np.concatenate([solution.centre, solution.centre_value]),
        np.concatenate([solution.centre_low, solution.centre_value_low]),
    )


def project_rows(
    backend: Backend, problem: Problem, rows: slice, centre: Any, matrix: Array, offsets: Array
) -> Array:
    """matrix @ ([x, y] - centre) + offsets, with a column for each of the rows."""
    blocks = [block.viewed(lambda a: a[rows]) for block in (*problem.x.blocks, *problem.y.blocks)]
    high, low = centre
    return backend.project(view_blocks(backend, blocks), high, low, matrix, offsets)[0]


def whitened_rows(
    backend: Backend, problem: Problem, solution: Solution, matrix: Array, offsets: Array
) -> Iterator[tuple[Array, Any, Array, Array]]:
    """Blocks of the rows that count: which they are, their shares of the weight, their whitened
    features, and their residuals in units of each target's residual_rms. Rows run along axis 1."""
    (targets, p), size, centre = solution.coef.shape, len(matrix), joint_centre(solution)
    uniform = solution.n_obs == problem.rows and problem.weights is None
    weights = None if uniform else problem.row_weights()
    units = np.where(solution.residual_rms > 0, solution.residual_rms, np.inf)[:, None]
    joint = np.zeros((size + targets, p + targets))
    joint[:size, :p] = matrix
    joint[size:] = np.hstack([-solution.coef, np.eye(targets)]) / units
    offsets = np.concatenate([offsets, np.zeros(targets)])
    step = max(_BLOCK_VALUES // len(joint), 256)
    for start in range(0, problem.rows, step):
        span = slice(start, start + step)
        rows = np.arange(start, min(span.stop, problem.rows))
        values = project_rows(backend, problem, span, centre, joint, offsets)
        shares: Any = 1 / solution.n_obs
        if weights is not None:
            kept = np.flatnonzero(weights[span])
            if not kept.size:
                continue
            rows = start + kept
            values = values if len(kept) == values.shape[1] else values[:, kept]
            shares = weights[rows] / solution.root_weight / solution.root_weight
        yield rows, shares, values[:size], values[size:]


def solve_without(
    backend: Backend, problem: Problem, rows: Any, alphas: Any, intercept: bool
) -> Estimate:
    weights = problem.row_weights()
    weights[rows] = 0
    table = problem._replace(weights=read_columns(weights, "weights")).view(backend)
    return Estimate(solve(backend, table, alphas, intercept), alphas)


def row_at(
    backend: Backend, problem: Problem, row: int, solution: Solution, matrix: Array, offsets: Array
) -> Array:
    centre = joint_centre(solution)
    return project_rows(backend, problem, slice(row, row + 1), centre, matrix, offsets)[:, 0]


def residuals_at(backend: Backend, problem: Problem, row: int, solution: Solution) -> Array:
    matrix = np.hstack([-solution.coef, np.eye(problem.y.width)])
    return row_at(backend, problem, row, solution, matrix, np.zeros(len(matrix)))
