"""Each peer's best way to one fit with an intercept. All give the slopes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .timing import Call, Contender


def as_floats(array: Any) -> Any:
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def complete_rows(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    kept = ~np.isnan(X @ np.ones(X.shape[1], X.dtype) + (y if y.ndim == 1 else y.sum(axis=1)))
    return X[kept], y[kept], None if weights is None else weights[kept]


def normal_equations(X: Any, y: Any, weights: Any = None, alpha: float = 0.0) -> Any:
    """Bare products with no checks, corrected for the means afterwards so that X is not copied."""
    X = as_floats(X)
    n, p = X.shape
    row_weights = np.ones(n, X.dtype) if weights is None else weights
    total = n if weights is None else weights.sum()
    x_sum, y_mean = row_weights @ X, row_weights @ y / total
    if p > n:
        roots = np.sqrt(row_weights)
        centred = X - x_sum / total
        if weights is not None:
            centred *= roots[:, None]
        products = centred @ centred.T + np.outer(roots, roots) + alpha * np.eye(n)
        return (centred.T @ np.linalg.solve(products, ((y - y_mean).T * roots).T)).T
    weighted = X if weights is None else X * weights[:, None]
    products = weighted.T @ X - x_sum[:, None] * (x_sum / total)
    if alpha:
        products.flat[:: p + 1] += alpha
    return np.linalg.solve(products, weighted.T @ y - np.multiply.outer(x_sum, y_mean)).T


def line_by_sums(x: Any, y: Any) -> float:
    n, x_sum, y_sum = len(x), x.sum(), y.sum()
    slope = (n * (x @ y) - x_sum * y_sum) / (n * (x @ x) - x_sum * x_sum)
    _intercept = (y_sum - slope * x_sum) / n
    return slope


def with_ones(X: Any) -> Any:
    return np.column_stack([X, np.ones(len(X), as_floats(X[:1]).dtype)])


def polars_frame(X: Any, y: Any, **others: Any) -> tuple[Any, list[str]]:
    import polars as pl

    names = [f"x{j}" for j in range(X.shape[1])]
    columns = {name: np.ascontiguousarray(X[:, j]) for j, name in enumerate(names)}
    return pl.DataFrame(columns | {"y": y} | others), names


def single_fit(X: Any, y: Any, alpha: float = 0.0) -> dict[str, Contender]:
    """Peers that want a column of ones get it beforehand."""

    def lstsq() -> Call:
        design = with_ones(X)
        return lambda: np.linalg.lstsq(design, y, rcond=None)[0][:-1]

    def scipy_lstsq() -> Call:
        from scipy.linalg import lstsq

        design = with_ones(X)
        return lambda: lstsq(design, y, lapack_driver="gelsy", check_finite=False)[0][:-1]

    def estimator(package: str) -> Call:
        module = __import__(f"{package}.linear_model", fromlist=["Ridge"])
        make = functools.partial(module.Ridge, alpha) if alpha else module.LinearRegression
        return lambda: make().fit(X, y).coef_

    def statsmodels() -> Call:
        from statsmodels.regression.linear_model import OLS

        design = with_ones(X)
        return lambda: OLS(y, design).fit().params[:-1]

    def polars_ds() -> Call:
        import polars_ds as pds

        frame, names = polars_frame(X, y)
        query = pds.lin_reg(*names, target="y", add_bias=True, l2_reg=alpha)
        return lambda: frame.select(query).item().to_numpy()[:-1]

    peers = {
        "numpy normal": lambda: lambda: normal_equations(X, y, None, alpha),
        "scikit-learn": functools.partial(estimator, "sklearn"),
        "sklearnex": functools.partial(estimator, "sklearnex"),
        "polars-ds": polars_ds,
    }
    return (
        peers
        if alpha
        else peers | {"lstsq": lstsq, "scipy": scipy_lstsq, "statsmodels": statsmodels}
    )


def refined_solution(X: Any, y: Any, weights: Any = None, alpha: float = 0.0) -> Any:
    """A reference that owes nothing to linreg_fast: an SVD, refined in long double."""
    weights = np.ones(len(X)) if weights is None else weights
    roots = np.sqrt(weights.astype(np.longdouble))[:, None]
    wide, targets = (np.array(a, np.longdouble).reshape(len(X), -1) for a in (X, y))
    for array in wide, targets:
        array -= weights @ array / weights.sum(dtype=np.longdouble)
        array *= roots
    rounded = wide.astype(float)
    tall = len(X) > X.shape[1]
    _, sizes, vectors = np.linalg.svd(
        np.linalg.qr(rounded, mode="r") if tall else rounded, full_matrices=False
    )
    vectors, sizes = vectors[sizes > 1e-12 * sizes[0]], sizes[sizes > 1e-12 * sizes[0]]
    coef = np.zeros((X.shape[1], targets.shape[1]))
    data = wide if targets.shape[1] * X.size < 5e7 else rounded  # long double products are slow
    for _ in range(3):
        gradient = (data.T @ (targets.astype(data.dtype) - data @ coef) - alpha * coef).astype(
            float
        )
        coef += vectors.T @ (vectors @ gradient / (sizes**2 + alpha)[:, None])
    return coef.T.reshape(*y.shape[1:], -1)
