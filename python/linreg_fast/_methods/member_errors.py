"""Robust standard errors for each of many fits."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Columns, Rows, Solution, Table
from .._data.clusters import robust_kind
from .._data.stacks import stack_batch
from .._data.tables import Problem, problem_of
from .estimate import Estimate
from .route import solve


def _member(table: Table, rows: Rows, fit: tuple[Any, ...]) -> Problem:
    if rows.order is not None and rows.bounds is not None:
        own = rows.order[rows.bounds[fit[0]] : rows.bounds[fit[0] + 1]]
        return problem_of(table).with_targets(fit[1:] or [0]).with_rows(own)
    stack = problem_of(table)
    return (stack if type(table.y) is Columns else stack_batch(stack)).with_rows(fit)


def with_robust_errors(
    backend: Backend, table: Table, rows: Rows, cov: Any, fits: Solution
) -> Solution:
    """A member with a row far out, or with a tiny variance, gets the errors of a single fit."""
    needs_care = backend.robust_errors(table, rows, *robust_kind(cov) or (0, 0), fits)
    for slot in np.flatnonzero(needs_care):
        from .covariance import with_sandwich

        fit = np.unravel_index(slot, fits.step.shape)
        member = _member(table, rows, fit)
        classic = Estimate(solve(backend, member.view(backend), 0.0, fits.has_intercept), 0.0)
        estimate = with_sandwich(classic, cov, member, backend)
        fits.stderr[fit] = estimate.standard_errors(backend)
        if fits.centre_errors is not None:
            fits.centre_errors[fit] = estimate.centre_errors()
    return fits._replace(factor=None, order=None, own_constant=False)
