"""Cases drawn at random, to find what nobody tuned for."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import linreg_fast as lf

from . import contests, peers
from .contests import ours, ready
from .timing import Case, Contest


def _data(n: int, p: int, k: int, dtype: str, layout: str, hard: bool) -> tuple[Any, Any]:
    X, y = contests.regression(n, p, correlation=0.999999 * hard)
    if k > 1:
        y = y[:, None] + np.random.default_rng(k).standard_normal((n, k))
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


def _fit(job: str, n: int, p: int, k: int, dtype: str, layout: str, twist: str) -> Contest:
    X, y = _data(n, p, k, dtype, layout, twist == "hard")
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

    def lstsq() -> Any:
        features, targets, _ = arrays()
        return np.linalg.lstsq(
            features - features.mean(axis=0), targets - targets.mean(axis=0), rcond=None
        )[0].T

    def accumulate(backend: str) -> Any:
        accumulator = lf.Accumulator(missing=missing, backend=backend)
        for rows in slice(n // 2), slice(n // 2, n):
            accumulator.update(held[rows], y[rows], None if weights is None else weights[rows])
        return accumulator.fit().coef

    others = {"numpy normal": ready(lambda: peers.normal_equations(*arrays(), alpha))}
    if twist == "hard":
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
        1e-6 if twist == "hard" else None,
    )


def _evaluate(job: str, n: int, p: int, k: int, dtype: str, layout: str) -> Contest:
    X, y = _data(n, p, k, dtype, layout, False)
    held, to_array = _held(X, layout)
    fits = {
        backend: lf.ridge(X[: 4 * p], y[: 4 * p], backend=backend) for backend in (None, "numba")
    }
    coef, intercept = fits[None].coef, fits[None].intercept

    def by_numpy(dtype: Any = y.dtype) -> Any:
        predicted = to_array(held) @ coef.T.astype(dtype) + intercept
        return predicted if job == "predict" else np.mean((predicted - y) ** 2)

    mine = ours(
        (lambda b: fits[b].predict(held))
        if job == "predict"
        else lambda b: lf.mse(held, y, coef, intercept, backend=b)
    )
    return Contest(mine | {"numpy": ready(by_numpy)}, partial(by_numpy, np.float64))


def draw_cases(seed: int, count: int, quick: bool) -> list[Case]:
    """The targets are floors: 2x up to 200 columns, 4x for batches, 8x for groups and windows."""
    rng = np.random.default_rng(seed)
    most_values = 2e6 if quick else 2e7

    def size(low: float, high: float) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(max(low, high)))))

    def draw() -> Case:
        jobs = (
            ["ols"] * 5
            + ["ridge"] * 2
            + ["wide", "estimator", "Accumulator", "predict", "mse", "batch", "grouped", "rolling"]
        )
        job = str(rng.choice(jobs))
        if job in ("batch", "grouped", "rolling"):
            p = size(1, 20)
            rows = size(2 * p + 4, 2000)
            members = size(10, most_values / 10 / (rows * p))
            if job == "batch":
                return Case(
                    f"batch {members} of {rows} x {p}", 4, partial(contests.batch, members, rows, p)
                )
            name = f"{job} {members * rows} x {p}, {rows} rows each"
            return Case(
                name,
                8,
                partial(
                    getattr(contests, job), members * rows, p, members if job == "grouped" else rows
                ),
            )
        p = size(1, 2000 if job in ("ols", "ridge") else 200)
        n = size(max(5, 2 * p + 4), min(1e7, most_values / p))
        if job == "wide":
            n = size(5, 1000)
            p = size(2 * n, most_values / n)
        k = 1 if rng.random() < 0.75 else size(1, min(1000, most_values / max(n, p)))
        dtype = str(rng.choice(["float64", "float64", "float32", "int64"]))
        layout = str(rng.choice(["C", "C", "F", "strided"] + ["pandas", "polars"] * (p <= 200)))
        name = f"{job} {n} x {p}, {k} target(s), {dtype}, {layout}"
        if job in ("predict", "mse"):
            return Case(name, 2, partial(_evaluate, job, n, p, k, dtype, layout))
        twists = (
            ["plain", "plain", "weights"]
            + ["drop"] * (job != "estimator")
            + ["hard"] * (job == "ols" and dtype != "float32")
        )
        twist = str(rng.choice(twists))
        return Case(
            f"{name}, {twist}",
            2 if p <= 200 else 1,
            partial(_fit, job, n, p, k, dtype, layout, twist),
        )

    return [draw() for _ in range(count)]
