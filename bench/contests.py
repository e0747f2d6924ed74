"""For each kind of job, the data and the contenders."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import linreg_fast as lf

from . import peers
from .data import EASY, Hardness, regression
from .timing import Call, Contender, Contest


def ours(call: Callable[[str | None], Any]) -> dict[str, Contender]:
    """Native is what default settings give."""
    return {
        "native": ready(functools.partial(call, None)),
        "numba": ready(functools.partial(call, "numba")),
    }


def ready(call: Call) -> Contender:
    return lambda: call


def line(n: int) -> Contest:
    X, y = regression(n, 1)
    x = X[:, 0].copy()

    def linregress() -> Call:
        from scipy.stats import linregress

        return lambda: linregress(x, y).slope

    others = {"numpy sums": ready(lambda: peers.line_by_sums(x, y)), "scipy": linregress}
    others |= {
        name: peer
        for name, peer in peers.single_fit(X, y).items()
        if name in ("lstsq", "polars-ds", "sklearnex")
    }
    return Contest(
        ours(lambda b: lf.fit_line(x, y, backend=b).slope) | others,
        lambda: peers.refined_solution(X, y),
    )


def fit_of(X: Any, y: Any, alpha: float = 0.0) -> Contest:
    mine = ours(
        (lambda b: lf.ridge(X, y, alpha, backend=b).coef)
        if alpha
        else lambda b: lf.ols(X, y, backend=b).coef
    )
    return Contest(
        mine | peers.single_fit(X, y, alpha), lambda: peers.refined_solution(X, y, None, alpha)
    )


def fit(n: int, p: int, dtype: Any = np.float64, *, alpha: float = 0.0, **data: Any) -> Contest:
    return fit_of(*regression(n, p, dtype, **data), alpha)


def dummies(n: int, p: int) -> Contest:
    """Ten of the columns are all the dummies of a category. A peer must find the minimum norm."""
    X, y = regression(n, p)
    X[:, :10] = np.random.default_rng(0).integers(10, size=(n, 1)) == np.arange(10)
    contest = fit_of(X, y)
    centred, target = X - X.mean(axis=0), y - y.mean()
    contest.contenders["lstsq"] = ready(lambda: np.linalg.lstsq(centred, target, rcond=None)[0])
    contest.peers_need = 1e-6
    return contest


def descent() -> Contest:
    x, y = np.loadtxt(
        Path(__file__).parents[1] / "examples/age_weight.csv", delimiter=",", skiprows=1
    ).T.copy()

    def loop(x: Any, y: Any, a: float, b: float) -> float:
        while True:
            by_a = by_b = 0.0
            for i in range(len(x)):
                error = a * x[i] + b - y[i]
                by_a += error * x[i]
                by_b += error
            by_a, by_b = 2 * by_a / len(x), 2 * by_b / len(x)
            if by_a * by_a + by_b * by_b < 0.01**2:
                return a
            a, b = a - 0.001 * by_a, b - 0.001 * by_b

    def compiled() -> Call:
        import numba

        return functools.partial(numba.njit(loop), x, y, -20.0, 0.0)

    mine = ours(
        lambda b: (
            lf.gradient_descent(x, y, learning_rate=0.001, init=(-20, 0), tol=0.01, backend=b).coef
        )
    )
    return Contest(mine | {"numba loop": compiled}, lambda: [loop(x, y, -20.0, 0.0)])


def sampled(count: int, first: int, solve: Callable[[int], Any]) -> Any:
    """References for twenty members; the others are not compared."""
    chosen = np.linspace(first, count - 1, 20).astype(int)
    solutions = np.array([solve(member) for member in chosen])
    reference = np.full((count, solutions.shape[1]), np.nan)
    reference[chosen] = solutions
    return reference


def robust(n: int, p: int, hard: Hardness = EASY) -> Contest:
    X, y = regression(n, p, hard=hard)
    design = peers.with_ones(X)

    def statsmodels() -> Call:
        from statsmodels.regression.linear_model import OLS

        return lambda: OLS(y, design).fit(cov_type="HC3").bse[:-1]

    def by_qr() -> Any:
        q, r = np.linalg.qr(design)
        scores = q.T * (y - q @ (q.T @ y)) / (1 - (q * q).sum(axis=1))
        return np.linalg.norm(np.linalg.solve(r, scores), axis=1)[:-1]

    return Contest(
        ours(lambda b: lf.ols(X, y, cov="HC3", backend=b).stderr) | {"statsmodels": statsmodels},
        by_qr,
    )


def ridge_cv(n: int, p: int, count: int, hard: Hardness = EASY) -> Contest:
    X, y = regression(n, p, hard=hard)
    alphas = np.logspace(-4, 4, count)

    def sklearn() -> Call:
        from sklearn.linear_model import RidgeCV

        return lambda: RidgeCV(alphas).fit(X, y).coef_

    mine = ours(lambda b: lf.ridge_cv(X, y, alphas, backend=b).coef)
    return Contest(
        mine | {"scikit-learn": sklearn},
        lambda: peers.refined_solution(X, y, None, lf.ridge_cv(X, y, alphas).alpha),
    )


def estimator(n: int, p: int, hard: Hardness = EASY) -> Contest:
    from linreg_fast.sklearn import LinearRegression

    X, y = regression(n, p, hard=hard)
    others = {
        name: peer
        for name, peer in peers.single_fit(X, y).items()
        if name in ("scikit-learn", "sklearnex")
    }
    return Contest(
        {"native": ready(lambda: LinearRegression().fit(X, y).coef_)} | others,
        lambda: peers.refined_solution(X, y),
    )


def estimator_predict(n: int, p: int) -> Contest:
    import sklearn.linear_model

    from linreg_fast.sklearn import Ridge

    X, y = regression(n, p)
    mine, theirs = (
        functools.partial(make().fit(X[: 5 * p], y[: 5 * p]).predict, X)
        for make in (Ridge, sklearn.linear_model.Ridge)
    )
    return Contest({"native": ready(mine), "scikit-learn": ready(theirs)}, theirs)


def stream(n: int, p: int, count: int, hard: Hardness = EASY) -> Contest:
    X, y = regression(n, p, hard=hard)
    chunks = list(zip(np.array_split(X, count), np.array_split(y, count), strict=True))

    def accumulate(backend: str) -> Any:
        accumulator = lf.Accumulator(backend=backend)
        for chunk in chunks:
            accumulator.update(*chunk)
        return accumulator.fit().coef

    def incremental() -> Any:
        from sklearnex.linear_model import IncrementalLinearRegression

        model = IncrementalLinearRegression()
        for chunk in chunks:
            model.partial_fit(*chunk)
        return model.coef_

    return Contest(
        ours(accumulate) | {"sklearnex": ready(incremental)}, lambda: peers.refined_solution(X, y)
    )


def dask_array(n: int, p: int, count: int) -> Contest:
    import dask.array as da

    X, y = regression(n, p)
    lazy_x, lazy_y, design = (
        da.from_array(a, (n // count, -1)[: a.ndim]).persist() for a in (X, y, peers.with_ones(X))
    )
    peer = {"dask lstsq": ready(lambda: da.linalg.lstsq(design, lazy_y)[0].compute()[:-1])}
    return Contest(
        ours(lambda b: lf.ols(lazy_x, lazy_y, backend=b).coef) | peer,
        lambda: peers.refined_solution(X, y),
    )


def inside_njit(count: int, n: int, p: int) -> Contest:
    """Many small fits in a user's own compiled loop."""
    import numba

    from linreg_fast import jit

    X, y = regression(n, p, leading=(count,))
    design = np.concatenate([X, np.ones((count, n, 1))], axis=-1)

    def looped(one: Any, data: Any) -> Call:
        one = numba.njit(one)

        @numba.njit
        def loop(data: Any, y: Any) -> Any:
            out = np.empty((count, p))
            for i in range(count):
                out[i] = one(data[i], y[i])
            return out

        return lambda: loop(data, y)

    contenders = {
        "numba": lambda: (
            looped(lambda a, b: jit.fit_line(a, b).slope, X[..., 0].copy())
            if p == 1
            else looped(lambda a, b: jit.ols(a, b).coef, X)
        ),
        "lstsq in njit": lambda: looped(lambda a, b: np.linalg.lstsq(a, b)[0][:-1], design),
        "solve in njit": lambda: looped(
            lambda a, b: np.linalg.solve(a.T @ a, a.T @ b)[:-1], design
        ),
    }
    return Contest(
        contenders, lambda: sampled(count, 0, lambda i: peers.refined_solution(X[i], y[i]))
    )
