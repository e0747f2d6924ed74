"""ols and ridge."""

from __future__ import annotations

import math
from typing import Any

from ._backends import Backend, choose_backend
from ._covariance import HAC, Cluster, with_sandwich
from ._inputs import options
from ._inputs.arrays import is_dask
from ._inputs.problem import Problem, read_problem
from ._records import DEPENDENT, Array
from ._results.fit import Fit, Parts
from ._solve import alphas_of, solve_problem, warn_of_dependence

SOLVED_PREFIX = bytes(8)  # a record starts with its status, and SOLVED is 0.0


def ols(
    X: Any,
    y: Any,
    *,
    cov: str | Cluster | HAC = "classic",
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> Fit:
    """Ordinary or weighted least squares.

    Dependent columns give the minimum-norm solution and a `RankWarning`.

    Args:
        X: Features, (n, p), or (n,) for one: an array, list, data frame or Dask collection.
        y: The target, (n,), or (n, k) for several.
        cov: The standard errors: "classic", "HC0" to "HC3", `Cluster(labels)` or `HAC(lags)`.
        intercept: Whether to fit one.
        weights: Each row's relative precision, (n,). A row of weight 0 is dropped.
        missing: "raise", or "drop" to leave out rows with a missing value.
        backend: "native" or "numba". None takes `LINREG_FAST_BACKEND`, or else "native".
    """
    return _fit(X, y, 0.0, False, cov, intercept, weights, missing, backend)


def ridge(
    X: Any,
    y: Any,
    alpha: Any = 1.0,
    *,
    penalize_intercept: bool = False,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> Fit:
    """Minimise sum(w * residual**2) + alpha * |coef|**2.

    Args:
        alpha: The penalty: one number, or one per target.
        penalize_intercept: Also add alpha * intercept**2, as if X had a column of ones.

    The other arguments are those of `ols`.
    """
    if type(alpha) is int:
        alpha = options.number("alpha", alpha)
    return _fit(X, y, alpha, penalize_intercept, "classic", intercept, weights, missing, backend)


def _fit(
    X: Any,
    y: Any,
    alpha: Any,
    penalize_intercept: Any,
    cov: Any,
    intercept: Any,
    weights: Any,
    missing: Any,
    backend_name: str | None,
) -> Fit:
    backend = choose_backend(backend_name)
    record = None
    if (
        type(alpha) is float
        and 0.0 <= alpha < math.inf
        and type(intercept) is bool
        and penalize_intercept is False
        and missing in ("raise", "drop")
        and type(cov) is str
        and cov == "classic"
    ):
        # Plain arrays need no reading: the backend checks their shapes and values as it fits.
        drop = missing == "drop"
        record = backend.fit_plain(X, y, weights, alpha, intercept, drop)
        if record is not None:
            if record.startswith(SOLVED_PREFIX):
                features = X.shape[1] if X.ndim == 2 else 1
                return Fit(
                    record, features, y.shape[1:], intercept, alpha > 0, backend.name, None, drop
                )
            if memoryview(record).cast("d")[0] != DEPENDENT:
                record = None

    intercept = options.flag("intercept", intercept)
    penalize_intercept = options.flag("penalize_intercept", penalize_intercept)
    if not isinstance(cov, Cluster | HAC):
        options.one_of("cov", cov, "classic", "HC0", "HC1", "HC2", "HC3")
    if is_dask(X) or is_dask(y) or is_dask(weights):
        if cov != "classic" or penalize_intercept:
            raise ValueError(
                "a Dask collection is reduced to a summary, which supports neither a robust cov "
                "nor penalize_intercept; call .compute() first"
            )
        from .dask import accumulate

        options.penalties("alpha", alpha)
        return accumulate(
            X, y, weights, intercept=intercept, missing=missing, backend=backend_name
        ).fit(alpha)

    problem = read_problem(X, y, weights, missing)
    fit = fit_problem(problem, alpha, intercept, backend, penalize_intercept, cov, record)
    warn_of_dependence(fit, options.penalties("alpha", alpha))
    return fit


def fit_problem(
    problem: Problem,
    alpha: Any,
    intercept: bool,
    backend: Backend,
    penalize_intercept: bool = False,
    cov: str | Cluster | HAC = "classic",
    record: bytes | None = None,
) -> Fit:
    alphas = options.penalty_per_target(alpha, problem.y.width)
    parts = []
    for targets, part in problem.split_by_missing():
        solution = solve_problem(
            backend, part, alphas_of(alphas, targets), intercept, penalize_intercept, record
        )
        if cov != "classic":
            solution = with_sandwich(solution, cov, part, backend)
        parts.append((targets, solution))
    return Fit(*fit_state(parts, problem, alphas, intercept, backend))


def fit_state(
    parts: Parts, problem: Problem, alphas: Array, intercept: bool, backend: Backend
) -> tuple[Any, ...]:
    x = problem.x
    return (
        parts,
        x.width,
        problem.y.shape[1:],
        intercept,
        bool(alphas.any()),
        backend.name,
        x.names,
        problem.drop,
    )
