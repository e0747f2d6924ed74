"""The Gaussian likelihood, and what it must note of the weights while the rows are at hand."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Array, Solution, Table
from .._data.tables import problem_of


def log_weights(backend: Backend, table: Table, fewest_rows: int) -> Any:
    """Σ log(w) over the rows fitted: a float, or one per target if they may differ in rows."""
    has_gaps = table.drop and fewest_rows < table.rows
    if table.targets == 1 or not has_gaps:
        return backend.log_weights(table, has_gaps)
    problem = problem_of(table)
    weights = problem._replace(y=problem.x).row_weights()
    logs = np.log(np.where(weights > 0, weights, 1))
    totals, step = np.zeros(table.targets), 1 + 2**18 // table.targets
    for rows in (slice(first, first + step) for first in range(0, table.rows, step)):
        present = [~np.isnan(block.values[rows]) for block in problem.y.blocks]
        totals += np.einsum("r,rt->t", logs[rows], np.hstack(present))
    return totals


@np.errstate(all="ignore")
def whitened_likelihood(solution: Solution) -> Array:
    """The logarithm of that of the weighted rows, at the best variance."""
    rows = np.asarray(solution.n_obs)[..., None]
    root_squares = np.log(solution.residual_rms) + np.log(solution.root_weight)[..., None]
    return np.asarray(-rows * (root_squares + (np.log(2 * np.pi / rows) + 1) / 2))
