"""Cases drawn at random, to find what nobody tuned for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import linreg_fast as lf

from . import many, peers, targets
from .contests import ours, ready
from .data import EASY, Hardness, draw_hardness, regression
from .timing import Case, Contest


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


def _fit(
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

    def lstsq() -> Any:
        features, values, shares = arrays()
        centred = [own - np.average(own, 0, shares) for own in (features, values)]
        if shares is not None:
            centred = [(own.T * np.sqrt(shares)).T for own in centred]
        return np.linalg.lstsq(*centred, rcond=1e-11)[0].T

    def accumulate(backend: str) -> Any:
        accumulator = lf.Accumulator(missing=missing, backend=backend)
        for rows in slice(n // 2), slice(n // 2, n):
            accumulator.update(held[rows], y[rows], None if weights is None else weights[rows])
        return accumulator.fit().coef

    others = {"numpy normal": ready(lambda: peers.normal_equations(*arrays(), alpha))}
    is_singular = not alpha and (hard.condition > 1e3 or hard.dependence or hard.offset > 100)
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
        1e-6 if is_singular and dtype != "float32" else None,
    )


def _evaluate(job: str, n: int, p: int, k: int, dtype: str, layout: str, hard: Hardness) -> Contest:
    X, y = _data(n, p, k, dtype, layout, hard)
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


def _case(name: str, floor: float, build: Callable[[Hardness], Contest], hard: Hardness) -> Case:
    def beside_easy_data() -> Contest:
        contest = build(hard)
        if hard != EASY:
            contest.contenders["easy data"] = lambda: build(EASY).contenders["native"]()
        return contest

    return Case(f"{name}, {hard}", floor, beside_easy_data)


def draw_cases(seed: int, count: int, quick: bool) -> list[Case]:
    """The targets are floors: 2x up to 200 columns, 4x for batches, 8x for groups and windows."""
    rng = np.random.default_rng(seed)
    most_values = 2e6 if quick else 2e7

    def size(low: float, high: float) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(max(low, high)))))

    def many_fits(job: str) -> Case:
        # A dependence would leave these without coefficients.
        p, hard = size(1, 20), draw_hardness(rng, False)._replace(dependence=None)
        rows = size(2 * p + 4, 2000)
        members = size(10, most_values / 10 / (rows * p))
        if job == "batch":
            return _case(
                f"batch {members} of {rows} x {p}",
                4,
                partial(many.batch, members, rows, p),
                hard,
            )
        build = partial(
            getattr(many, job), members * rows, p, members if job == "grouped" else rows
        )
        return _case(f"{job} {members * rows} x {p}, {rows} rows each", 8, build, hard)

    def inference(job: str) -> Case:
        p = size(1, 100 if job == "ridge_cv" else 16)
        n = size(4 * p + 20, most_values / 100 / p)
        k = size(8 if job == "gaps" else 1, most_values / 10 / max(n, p * p))
        build = {"ridge_cv": targets.leave_one_out, "robust": targets.robust, "gaps": targets.gaps}[
            job
        ]
        hard = draw_hardness(rng, False)
        return _case(f"{job} {n} x {p}, {k} target(s)", 2, partial(build, n, p, k), hard)

    def draw() -> Case:
        others = ["wide", "estimator", "Accumulator", "predict", "mse"]
        several, inferring = ["batch", "grouped", "rolling"], ["ridge_cv", "robust", "gaps"]
        job = str(rng.choice(["ols"] * 5 + ["ridge"] * 2 + others + several + inferring))
        if job in several + inferring:
            return many_fits(job) if job in several else inference(job)
        p = size(1, 2000 if job in ("ols", "ridge") else 200)
        n = size(max(5, 2 * p + 4), min(1e7, most_values / p))
        if job == "wide":
            n = size(5, 1000)
            p = size(2 * n, most_values / n)
        k = 1 if rng.random() < 0.6 else size(1, min(20_000, most_values / max(n, 10 * p)))
        dtype = str(rng.choice(["float64", "float64", "float32", "int64"]))
        layout = str(rng.choice(["C", "C", "F", "strided"] + ["pandas", "polars"] * (p <= 200)))
        name, hard = (
            f"{job} {n} x {p}, {k} target(s), {dtype}, {layout}",
            draw_hardness(rng, dtype != "float64"),
        )
        if job in ("predict", "mse"):
            return _case(name, 2, partial(_evaluate, job, n, p, k, dtype, layout), hard)
        twist = str(rng.choice(["plain", "plain", "weights"] + ["drop"] * (job != "estimator")))
        build = partial(_fit, job, n, p, k, dtype, layout, twist)
        return _case(f"{name}, {twist}", 2 if p <= 200 else 1, build, hard)

    return [draw() for _ in range(count)]
