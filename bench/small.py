"""Small calls, from every kind of input. The peer is the same job in bare NumPy."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

import linreg_fast as lf

from . import peers
from .contests import ours, ready
from .data import regression
from .timing import Call, Contest


def _against(call: Callable[[str | None], Any], peer: Call, name: str = "numpy") -> Contest:
    return Contest(ours(call) | {name: ready(peer)}, peer)


def predict(n: int, p: int) -> Contest:
    X, y = regression(100, p)
    fit = functools.cache(lambda backend: lf.ols(X, y, backend=backend))
    rows, coef, intercept = X[:n], fit(None).coef, fit(None).intercept
    return _against(lambda b: fit(b).predict(rows), lambda: rows @ coef + intercept)


def mse(n: int, p: int) -> Contest:
    (X, y), coef = regression(n, p), np.ones(p)
    return _against(
        lambda b: lf.mse(X, y, coef, 1.0, backend=b), lambda: np.mean((X @ coef + 1 - y) ** 2)
    )


def mse_gradient(n: int, p: int) -> Contest:
    (X, y), coef = regression(n, p), np.ones(p)

    def by_hand() -> Any:
        residuals = X @ coef + 1 - y
        return np.append(residuals @ X, residuals.sum()) * (2 / n)

    return _against(lambda b: lf.mse_gradient(X, y, coef, 1.0, backend=b), by_hand)


def frame(library: str, n: int, p: int, *, mixed: bool = False) -> Contest:
    """A mixed frame has a column each of integers and of float32."""
    import pandas as pd
    import polars as pl
    import pyarrow as pa

    X, y = regression(n, p)
    columns = {f"x{j}": X[:, j].copy() for j in range(p)}
    if mixed:
        columns |= {"x0": np.round(9 * X[:, 0]).astype(int), "x1": X[:, 1].astype(np.float32)}
    make_frame, make_series, as_array = {
        "pandas": (pd.DataFrame, pd.Series, pd.DataFrame.to_numpy),
        "Polars": (pl.DataFrame, pl.Series, pl.DataFrame.to_numpy),
        "Arrow": (pa.table, lambda v: pa.chunked_array([v]), np.asarray),
    }[library]
    X, y = make_frame(columns), make_series(y)
    return _against(
        lambda b: lf.ols(X, y, backend=b).coef,
        lambda: peers.normal_equations(as_array(X), y.to_numpy()),
    )


def tests(n: int, p: int, name: str) -> Contest:
    """`name` is stderr or pvalues."""
    from scipy.special import stdtr

    X, y = regression(n, p)
    y = y + 9 * np.sin(np.arange(n))
    design, freedom = peers.with_ones(X), n - p - 1

    def by_hand() -> Any:
        inverse = np.linalg.inv(design.T @ design)
        params = inverse @ (design.T @ y)
        residuals = y - design @ params
        errors = np.sqrt(inverse.diagonal() * (residuals @ residuals) / freedom)
        return errors[:p] if name == "stderr" else 2 * stdtr(freedom, -np.abs(params / errors)[:p])

    return _against(lambda b: getattr(lf.ols(X, y, backend=b), name), by_hand)


def ridge_with_numpy_alpha(n: int, p: int) -> Contest:
    (X, y), alpha = regression(n, p), np.float64(2)
    return _against(
        lambda b: lf.ridge(X, y, alpha, backend=b).coef,
        lambda: peers.normal_equations(X, y, None, alpha),
    )


def line_from_lists(n: int) -> Contest:
    x, y = (array.ravel().tolist() for array in regression(n, 1))
    return _against(
        lambda b: lf.fit_line(x, y, backend=b).slope,
        lambda: statistics.linear_regression(x, y).slope,
        "statistics",
    )


def chunks(count: int, n: int, p: int) -> Contest:
    X, y = regression(n, p, leading=(count,))
    pieces = list(zip(X, y, strict=True))

    def accumulate(backend: str | None) -> Any:
        accumulator = lf.Accumulator(backend=backend)
        for piece in pieces:
            accumulator.update(*piece)
        return accumulator.fit().coef

    def by_hand() -> Any:
        gram, products, sums, total = np.zeros((p, p)), np.zeros(p), np.zeros(p), 0.0
        for rows, values in pieces:
            gram += rows.T @ rows
            products += values @ rows
            sums += rows.sum(axis=0)
            total += values.sum()
        means = sums / y.size
        return np.linalg.solve(gram - np.outer(sums, means), products - total * means)

    return _against(accumulate, by_hand)
