"""ols, ridge and ridge_cv."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._backends import Backend, choose_backend
from .._core.errors import LazyDataError
from .._core.types import Schema, Table
from .._data import options
from .._data.clusters import HAC, Cluster, check_cov
from .._data.effects import read_effects
from .._data.splits import read_splitter
from .._data.tables import read_problem, read_table
from .._methods import absorbing
from .._methods.estimate import Estimate
from .._methods.likelihood import log_weights
from .._methods.ridge_cv import search_alphas, warn_at_edge
from .._methods.targets import Part, find_residuals, fit_targets, warn_of_dependence
from .._results.effects import EffectsFit
from .._results.ridge_cv import RidgeCVFit
from .._results.single import Fit


def ols(
    X: Any,
    y: Any,
    *,
    absorb: Any = None,
    cov: str | Cluster | HAC = "classic",
    residuals: bool = False,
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
        absorb: Labels, or a frame with a column of them for each effect. The result is an
            `EffectsFit`: that of a dummy for every level, though none is formed.
        cov: The standard errors: "classic", "HC0" to "HC3", `Cluster(labels)` or `HAC(lags)`; or
            "known" if the weights are 1 / variance, and not only in proportion to it.
        residuals: Also keep each row's residual.
        intercept: Whether to fit one.
        weights: Each row's relative precision, (n,). A row of weight 0 is dropped.
        missing: "raise", or "drop" to leave out rows with a missing value.
        backend: "native" or "numba". None takes `LINREG_FAST_BACKEND`, or else "native".
    """
    check_cov(cov)
    if residuals is not False:
        residuals = options.flag("residuals", residuals)
    if absorb is not None:
        return _fit_with_effects(X, y, absorb, cov, residuals, intercept, weights, missing, backend)
    return _fit(X, y, 0.0, False, cov, residuals, intercept, weights, missing, backend)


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
    alphas = options.penalties("alpha", alpha)
    penalize = options.flag("penalize_intercept", penalize_intercept)
    return _fit(X, y, alphas, penalize, "classic", False, intercept, weights, missing, backend)


def _log_weights(backend: Backend, table: Table, parts: Sequence[Part]) -> Any:
    first = parts[0]
    shares_rows = len(parts) == 1 and isinstance(first, Estimate)
    return log_weights(backend, table, int(first.n_obs) if shares_rows else 0)


def _fit(
    X: Any,
    y: Any,
    alphas: Any,
    penalize_intercept: bool,
    cov: str | Cluster | HAC,
    residuals: bool,
    intercept: Any,
    weights: Any,
    missing: Any,
    backend: str | None,
) -> Fit:
    chosen, intercept = choose_backend(backend), options.flag("intercept", intercept)
    try:
        table = read_table(chosen, X, y, weights, missing)
    except LazyDataError:
        if cov != "classic" or penalize_intercept or residuals:
            raise ValueError(
                "a Dask collection is reduced to a summary, which supports no cov but the classic, "
                "no residuals and no penalize_intercept; call .compute() first"
            ) from None
    else:
        estimates = fit_targets(chosen, table, alphas, intercept, penalize_intercept, cov)
        schema = Schema.of(table)
        warn_of_dependence(estimates, schema)
        logs = 0.0 if weights is None else _log_weights(chosen, table, estimates)
        left = find_residuals(chosen, table, estimates) if residuals else None
        return Fit(estimates, schema, chosen.name, logs, X, left)
    from .partitions import accumulate

    total = accumulate(X, y, weights, intercept=intercept, missing=missing, backend=backend)
    return total.fit(alphas)


def _fit_with_effects(
    X: Any,
    y: Any,
    absorb: Any,
    cov: Any,
    residuals: bool,
    intercept: Any,
    weights: Any,
    missing: Any,
    backend: str | None,
) -> EffectsFit:
    chosen, intercept = choose_backend(backend), options.flag("intercept", intercept)
    if cov in ("HC2", "HC3"):
        raise ValueError(
            f"{cov} needs each row's leverage among all the dummies, which absorbing does not "
            "give; use HC1 or Cluster"
        )
    given = read_problem(X, y, weights, missing)
    problem, labels, levels = read_effects(absorb, given, chosen)
    estimates = absorbing.fit_with_effects(chosen, problem, labels, cov)
    warn_of_dependence(estimates, schema := Schema.of(given.view(chosen)))
    logs = 0.0 if weights is None else _log_weights(chosen, problem.view(chosen), estimates)
    left = absorbing.find_residuals(chosen, estimates, problem, labels) if residuals else None
    return EffectsFit(levels, intercept, estimates, schema, chosen.name, logs, X, left)


def ridge_cv(
    X: Any,
    y: Any,
    alphas: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> RidgeCVFit:
    """Ridge regression at the alpha with the least held-out error, one per target.

    Args:
        alphas: The values to try. None spans the spectrum of X. A best alpha at either end of a
            grid that was given raises a warning.
        cv: None to leave out one row at a time, which suits independent rows only. Or a number of
            folds of consecutive rows, a scikit-learn splitter, or pairs of (train, test) rows.
        groups: A label for each row. Alone, it leaves out one group at a time. A number of folds
            keeps each group whole, and a splitter is given the groups.

    The other arguments are those of `ols`.
    """
    chosen = choose_backend(backend)
    grid = None if alphas is None else options.grid("alphas", alphas)
    intercept = options.flag("intercept", intercept)
    problem, splitter = read_problem(X, y, weights, missing), None
    schema = Schema.of(problem.view(chosen))
    if cv is not None or groups is not None:
        problem, splitter = read_splitter(cv, groups, X, y, problem, chosen)
    estimates, search = search_alphas(problem, grid, intercept, chosen, splitter)
    warn_of_dependence(estimates, schema)
    if alphas is not None:
        warn_at_edge(search, schema)
    logs = 0.0 if weights is None else _log_weights(chosen, problem.view(chosen), estimates)
    return RidgeCVFit(search, estimates, schema, chosen.name, logs, X)
