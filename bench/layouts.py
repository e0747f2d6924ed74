"""Contests of single fits and predictions, for any type and layout of the data."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import linreg_fast as lf

from . import peers
from .contests import ours, ready
from .data import Hardness, regression
from .timing import Contest


def _data(n: int, p: int, k: int, dtype: str, layout: str, hard: Hardness) -> tuple[Any, Any]:
    X, y = regression(n, p, targets=k, hard=hard)
    if dtype == "int64":
        X = np.rint(X * 10**6)
    X, y = X.astype(dtype), y.astype(dtype if dtype == "float32" else float)
    if layout == "strided":
        return np.repeat(X, 2, axis=1)[:, ::2], y
    return (X if layout == "C" else np.asfortranarray(X)), y


def _held(X: Any, layout: str) -> tuple[Any, Any]:
    """X as the user holds it, and how a NumPy peer gets an array from that."""
    if layout not in ("pandas", "polars"):
        return X, np.asarray
    library = __import__(layout)
    return library.DataFrame(
        {f"x{j}": X[:, j] for j in range(X.shape[1])}
    ), library.DataFrame.to_numpy


def fit(
    job: str, n: int, p: int, k: int, dtype: str, layout: str, twist: str, hard: Hardness
) -> Contest:
    X, y = _data(n, p, k, dtype, layout, hard)
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.5, 2, n).astype(y.dtype) if twist == "weights" else None
    if twist == "drop":
        y[rng.random(n) < 0.05] = np.nan
    held, to_array = _held(X, layout)
    alpha = 1.0 if job == "ridge" else 0.0
    missing = "drop" if twist == "drop" else "raise"

    def arrays() -> tuple[Any, Any, Any]:
        given = peers.as_floats(to_array(held)), y, weights
        return peers.complete_rows(*given) if twist == "drop" else given

    def widened() -> list[Any]:
        return [own if own is None else np.asarray(own, float) for own in arrays()]

    def lstsq() -> Any:
        features, values, shares = widened()
        centred = [own - np.average(own, 0, shares) for own in (features, values)]
        if shares is not None:
            centred = [(own.T * np.sqrt(shares)).T for own in centred]
        return np.linalg.lstsq(*centred, rcond=1e-11)[0].T

    halves = [
        (held[rows], y[rows], None if weights is None else weights[rows])
        for rows in (slice(n // 2), slice(n // 2, n))
    ]

    def accumulate(backend: str) -> Any:
        accumulator = lf.Accumulator(missing=missing, backend=backend)
        for chunk in halves:
            accumulator.update(*chunk)
        return accumulator.fit().coef

    others = {"numpy normal": ready(lambda: peers.normal_equations(*arrays(), alpha))}
    is_singular = not alpha and (hard.condition > 1e3 or hard.dependence or hard.offset > 100)
    if dtype == "float32":
        others["numpy widened"] = ready(lambda: peers.normal_equations(*widened(), alpha))
    if is_singular:
        others["lstsq"] = ready(lstsq)
    if job == "estimator":
        import sklearn.linear_model
        import sklearnex.linear_model

        from linreg_fast import sklearn as mine

        modules = {
            "native": mine,
            "scikit-learn": sklearn.linear_model,
            "sklearnex": sklearnex.linear_model,
        }
        contenders = {
            name: ready(lambda m=module: m.LinearRegression().fit(held, y, weights).coef_)
            for name, module in modules.items()
        }
    elif job == "Accumulator":
        contenders = ours(accumulate) | others
    else:
        contenders = (
            ours(
                lambda b: lf.ridge(held, y, alpha, weights=weights, missing=missing, backend=b).coef
            )
            | others
        )
    return Contest(
        contenders,
        lambda: peers.refined_solution(*arrays(), alpha),
        1e-6 if is_singular or (dtype == "float32" and job != "estimator") else None,
    )


def evaluate(job: str, n: int, p: int, k: int, dtype: str, layout: str, hard: Hardness) -> Contest:
    X, y = _data(n, p, k, dtype, layout, hard)
    held, to_array = _held(X, layout)
    fits = {
        backend: lf.ridge(X[: 4 * p], y[: 4 * p], backend=backend) for backend in (None, "numba")
    }
    coef, intercept = fits[None].coef, fits[None].intercept

    def by_numpy(dtype: Any = y.dtype) -> Any:
        features = to_array(held)
        predicted = features @ coef.T.astype(dtype) + intercept
        if job == "mse_gradient":
            residuals = (predicted - y).astype(dtype, copy=False)
            return np.append(residuals @ features, residuals.sum()) * (2 / n)
        return predicted if job == "predict" else np.mean((predicted - y) ** 2)

    mine = ours(
        (lambda b: fits[b].predict(held))
        if job == "predict"
        else lambda b: getattr(lf, job)(held, y, coef, intercept, backend=b)
    )
    others, wide = {"numpy": ready(by_numpy)}, partial(by_numpy, np.float64)
    if dtype != "float32":
        return Contest(mine | others, wide)
    return Contest(mine | others | {"numpy widened": ready(wide)}, wide, 1e-6)
