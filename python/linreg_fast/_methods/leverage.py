"""What robust errors and leave-one-out share: whitened rows, and fits without some rows."""

from __future__ import annotations

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np

from ._backends import Backend
from ._inputs.columns import read_columns
from ._inputs.problem import Problem
from ._records import Array, Block
from ._results.prediction import project
from ._results.solution import Solution
from ._solve import solve_problem

_BLOCK_VALUES = 2**18
# Below this, 1 - leverage is mostly rounding error, and the row must really be left out. The
# leverages sum to the rank, so few rows can be that extreme.
LEAST_FREE_VARIANCE = 1e-7


def as_blocks(columns: Array) -> list[Block]:
    """An array whose rows of data run along axis 1, as a backend takes it."""
    return [Block(columns.T, None, 0.0)]


def whitened_rows(
    backend: Backend, problem: Problem, solution: Solution, matrix: Array, offsets: Array
) -> Iterator[tuple[Array, Any, Array, Array]]:
    """Blocks of the rows that count: which they are, their shares of the weight, their whitened
    features, and their residuals in units of each target's residual_rms. Rows run along axis 1."""
    record, p = solution.record, solution.features
    targets, size = len(record.coef), len(matrix)
    uniform = solution.n_obs == problem.rows and problem.weights is None
    weights = None if uniform else problem.row_weights()
    units = np.where(record.residual_rms > 0, record.residual_rms, np.inf)[:, None]
    joint = np.zeros((size + targets, p + targets))
    joint[:size, :p] = matrix
    joint[size:] = np.hstack([-record.coef, np.eye(targets)]) / units
    offsets = np.concatenate([offsets, np.zeros(targets)])
    step = max(_BLOCK_VALUES // len(joint), 256)
    for start in range(0, problem.rows, step):
        span = slice(start, start + step)
        rows = np.arange(start, min(span.stop, problem.rows))
        blocks = [
            block.viewed(itemgetter(span)) for block in (*problem.x.blocks, *problem.y.blocks)
        ]
        values = project(backend, blocks, record.centre, record.centre_low, joint, offsets)[0]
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
    backend: Backend, problem: Problem, rows: Any, alphas: Array, intercept: bool
) -> Solution:
    weights = problem.row_weights()
    weights[rows] = 0
    return solve_problem(
        backend, problem._replace(weights=read_columns(weights, "weights")), alphas, intercept
    )


def row_at(
    backend: Backend, problem: Problem, row: int, solution: Solution, matrix: Array, offsets: Array
) -> Array:
    """matrix @ ([x, y] - centre) + offsets, for one row."""
    blocks = [
        block.viewed(itemgetter(slice(row, row + 1)))
        for block in (*problem.x.blocks, *problem.y.blocks)
    ]
    return project(
        backend, blocks, solution.record.centre, solution.record.centre_low, matrix, offsets
    )[0][:, 0]


def residuals_at(backend: Backend, problem: Problem, row: int, solution: Solution) -> Array:
    coef = solution.record.coef
    return row_at(
        backend, problem, row, solution, np.hstack([-coef, np.eye(len(coef))]), np.zeros(len(coef))
    )
