"""The mean squared error of given coefficients, and its gradient."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Array, Table
from .._data import options
from .._data.columns import read_columns
from .._data.gaps import share_rows
from .._data.tables import Problem, problem_of


def _with_ordinary_weights(problem: Problem) -> Problem:
    """Only the weights' ratios matter, so the largest can be near 1."""
    largest, given = problem.row_weights().max(), problem.weight_values
    if largest == 0:
        problem.refuse_empty()
    if given is None:
        return problem
    scaled = np.ldexp(given, -math.frexp(largest)[1], dtype=float)
    return problem._replace(weights=read_columns(scaled, "weights"))


def evaluate(
    backend: Backend, table: Table, coef: Any, intercept: Any, gradient: bool
) -> tuple[float, Array]:
    """As Backend.loss, for coefficients in any form, and with an error that names any bad value."""
    shares_rows = share_rows(table)
    result: Any = backend.loss(table, coef, intercept, gradient) if shares_rows else None
    if result is None:
        coef, intercept = options.coefficients(coef, intercept, table)
        result = shares_rows and backend.loss(table, coef, intercept, gradient)
    if result and not math.isnan(result[0]):
        return result  # type: ignore[no-any-return]

    coef, intercept = options.coefficients(coef, intercept, table)
    problem, total = problem_of(table), 0.0
    problem.check_values()
    for targets, part in problem.split_by_missing():
        own = _with_ordinary_weights(part).view(backend)
        slopes = coef[targets] if coef.ndim > 1 else coef
        result = backend.loss(own, slopes, intercept[targets], gradient)
        # The values are fine, so NaN means that the squares overflowed.
        total += math.inf if math.isnan(result[0]) else result[0] * len(targets) / table.targets
    return total, result[1]
