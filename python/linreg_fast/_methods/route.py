"""The choice of a fit's method. Each backend then chooses its own precision step."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends import Backend
from .._core.errors import require_matrices
from .._core.types import FEW_FEATURES, Solution, Table
from .._data.columns import joined, read_columns
from .._data.tables import problem_of, retry

# With more columns than rows, a matrix of columns by columns is the most accurate way up to here.
MOST_EXACT_FEATURES = 600


def is_wide(table: Table) -> bool:
    if table.features <= FEW_FEATURES or table.weights is None:
        return table.features > max(FEW_FEATURES, table.rows)
    weights = joined(read_columns(table.weights, "weights")).values
    return table.features > int(np.count_nonzero(weights))


def _solve_wide(
    backend: Backend, table: Table, alphas: Any, intercept: bool, penalized: Any
) -> Solution | None:
    """None if it is left to a matrix of columns by columns."""
    if table.rows > table.features:  # most rows have no weight
        problem = problem_of(table)
        problem.check_values()
        if not (kept := np.flatnonzero(problem.row_weights())).size:
            problem.refuse_empty()
        table = problem.with_rows(kept).view(backend)
    require_matrices(table.rows, 6)
    solution = None if penalized else backend.fit_wide(table, alphas, intercept)
    if solution or table.features <= MOST_EXACT_FEATURES:
        return solution
    from . import wide

    method = wide.solve_with_penalized_intercept if penalized else wide.solve_by_qr
    return method(wide.Centred(problem_of(table), intercept), np.atleast_1d(alphas))


def solve(
    backend: Backend,
    table: Table,
    alphas: Any,
    intercept: bool,
    penalize_intercept: bool = False,
) -> Solution:
    """Solve for targets that share their rows."""
    if table.features > FEW_FEATURES:
        penalized = intercept and penalize_intercept and np.any(alphas)
        if is_wide(table) and (
            solution := _solve_wide(backend, table, alphas, intercept, penalized)
        ):
            return solution
        require_matrices(table.features)
    solution = backend.fit(table, alphas, intercept, penalize_intercept) or retry(
        backend, "fit", table, alphas, intercept, penalize_intercept
    )
    if not solution.n_obs:
        problem_of(table).refuse_empty()
    return solution


def retry_line(backend: Backend, table: Table, intercept: bool) -> Solution:
    """For a line that a backend refused or found no slope of. Mostly this says why."""
    solution = solve(backend, problem_of(table, "x").view(backend), 0.0, intercept)
    if not solution.rank:
        where = "" if intercept else " at zero"
        raise ValueError(f"x is constant{where} over the rows fitted, so there is no slope")
    return solution
