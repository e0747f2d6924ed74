"""mse and mse_gradient."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ._backends import Backend, choose_backend
from ._inputs import options
from ._inputs.columns import read_columns
from ._inputs.problem import Problem, read_problem
from ._records import Array


def residual_means(
    backend: Backend, problem: Problem, params: Array, gradient: bool, weight: float | None = None
) -> Array:
    """Backend.residual_sums over the total weight, for targets that share their rows."""
    if problem.weights is not None or (problem.drop and weight is None):
        weights = problem.row_weights()
        exponent = math.frexp(weights.max())[1]
        if abs(exponent) > 20 and problem.weight_values is not None:  # only their ratios matter
            problem = problem._replace(
                weights=read_columns(
                    np.ldexp(problem.weight_values, -exponent, dtype=float), "weights"
                )
            )
            weights = np.ldexp(weights, -exponent)
        weight = weights.sum()
    weight = problem.rows if weight is None else weight
    sums = backend.residual_sums(*problem.table, params, gradient)
    if np.count_nonzero(np.isfinite(sums)) < sums.size:
        problem.check_values()
        sums[~np.isfinite(sums[:, 0]), 0] = np.inf  # the values are fine, so the squares overflowed
    if weight == 0:
        problem.refuse_empty()
    return np.asarray(sums / weight)


def _read_params(problem: Problem, coef: Any, intercept: Any) -> Array:
    """A row of [intercept, coef] per target."""
    coef, intercept = (
        options.finite_array("coef", coef),
        options.finite_array("intercept", intercept),
    )
    wanted = (*problem.y.shape[1:], problem.x.width)
    if np.atleast_1d(coef).shape != wanted:
        raise ValueError(
            f"coef must have shape {wanted} for X of shape {problem.x.shape} and y of shape "
            f"{problem.y.shape}, but it has shape {coef.shape}"
        )
    if intercept.shape not in ((), (problem.y.width,)):
        raise ValueError(
            f"intercept must be a number, or one per target, not of shape {intercept.shape}"
        )
    params = np.empty((problem.y.width, problem.x.width + 1))
    params[:, 0], params[:, 1:] = intercept, coef
    return params


def mse(
    X: Any,
    y: Any,
    coef: Any,
    intercept: Any = 0.0,
    *,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> float:
    """mean((X @ coef + intercept - y)**2), averaged over the targets if there are several.

    The keyword arguments are those of `ols`.
    """
    chosen = choose_backend(backend)
    problem = read_problem(X, y, weights, missing)
    params = _read_params(problem, coef, intercept)
    total = sum(
        residual_means(chosen, part, params[targets], False)[:, 0].sum()
        for targets, part in problem.split_by_missing()
    )
    return float(total / len(params))


def mse_gradient(
    X: Any,
    y: Any,
    coef: Any,
    intercept: Any = 0.0,
    *,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> Array:
    """The gradient of `mse` for one target: by each slope and, last, by the intercept."""
    problem = read_problem(X, y, weights, missing, one_target=True)
    means = residual_means(
        choose_backend(backend), problem, _read_params(problem, coef, intercept), True
    )[0]
    return np.append(-2 * means[2:], -2 * means[1])
