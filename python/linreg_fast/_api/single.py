"""ols and ridge."""

from __future__ import annotations

import math
from typing import Any

from ._backends import Backend, choose_backend
from ._covariance import HAC, Cluster, check_cov, with_sandwich
from ._inputs import options
from ._inputs.arrays import is_dask
from ._inputs.kinds import PLAIN
from ._inputs.problem import Problem, read_problem
from ._records import DEPENDENT
from ._results.fit import Fit, Parts
from ._results.solution import Solution
from ._solve import alphas_of, solve_problem, solve_sets, warn_of_dependence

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
                    record,
                    features,
                    y.shape[1:],
                    intercept,
                    alpha,
                    backend.name,
                    None,
                    drop,
                    PLAIN,
                    weights is not None,
                )
            if memoryview(record).cast("d")[0] != DEPENDENT:
                record = None

    intercept = options.flag("intercept", intercept)
    penalize_intercept = options.flag("penalize_intercept", penalize_intercept)
    check_cov(cov)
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
    warn_of_dependence(fit, problem.y.names)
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
    sets, problems = zip(*problem.split_by_missing(), strict=True)

    def solve(number: int, chosen: list[int] | None) -> Solution:
        part, own = problems[number], alphas_of(alphas, sets[number])
        if chosen:
            part, own = part.with_targets(chosen), alphas_of(own, chosen)
        known = None if chosen else record
        solution = solve_problem(backend, part, own, intercept, penalize_intercept, known)
        return solution if cov == "classic" else with_sandwich(solution, cov, part, backend)

    parts = solve_sets(sets, solve, problem.x.width, intercept, alphas)
    return Fit(*fit_state(parts, problem, intercept, backend))


def fit_state(parts: Parts, problem: Problem, intercept: bool, backend: Backend) -> tuple[Any, ...]:
    x = problem.x
    return (
        parts,
        x.width,
        problem.y.shape[1:],
        intercept,
        None,
        backend.name,
        x.names,
        problem.drop,
        x.kinds,
        problem.weights is not None,
    )
