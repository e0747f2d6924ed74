"""Contests of folds, polynomials, fixed effects, correlated errors and descent."""

from __future__ import annotations

from typing import Any

import numpy as np

import linreg_fast as lf

from . import peers
from .contests import ours, ready
from .data import EASY, Hardness, regression
from .timing import Call, Contest


def folds(n: int, p: int, k: int, count: int, hard: Hardness = EASY) -> Contest:
    """The peers score folds in other ways, so their errors include any other choice of alpha."""
    X, y = regression(n, p, targets=k, hard=hard)
    alphas = np.logspace(-3, 3, count)

    def sklearn() -> Call:
        from sklearn.linear_model import RidgeCV

        return lambda: RidgeCV(alphas, cv=5, scoring="neg_mean_squared_error").fit(X, y).coef_

    def himalaya() -> Call:
        from himalaya.ridge import RidgeCV

        return lambda: RidgeCV(alphas, fit_intercept=True, cv=5).fit(X, y).coef_.T

    def reference() -> Any:
        coef, best = np.full((k, p), np.nan), np.atleast_1d(lf.ridge_cv(X, y, alphas, cv=5).alpha)
        coef[0] = peers.refined_solution(X, y.reshape(n, k)[:, 0], None, best[0])
        return coef

    mine = ours(lambda b: lf.ridge_cv(X, y, alphas, cv=5, backend=b).coef)
    return Contest(
        mine | ({"himalaya": himalaya} if k > 1 else {"scikit-learn": sklearn}), reference
    )


def polynomial(n: int, degree: int, count: int = 1) -> Contest:
    """Of several polynomials, the first is compared."""
    rng = np.random.default_rng(0)
    x, Y = rng.uniform(-1, 3, n), rng.standard_normal((n, count))
    y, first = (Y, np.s_[:, 0]) if count > 1 else (Y[:, 0], np.s_[:])
    axis, powers = (
        (0 if count > 1 else -1),
        x.astype(np.longdouble)[:, None] ** range(1, degree + 1),
    )
    mine = ours(lambda b: lf.polyfit(x, y, degree, axis=axis, backend=b).coef.T[first])
    others = {
        "np.polyfit": ready(lambda: np.polyfit(x, y, degree)[-2::-1][first]),
        "np.polynomial": ready(lambda: np.polynomial.polynomial.polyfit(x, y, degree)[1:][first]),
    }
    return Contest(mine | others, lambda: peers.refined_solution(powers, Y[:, 0]))


def panel(n: int, others: tuple[str, ...]) -> Contest:
    """We and pyfixest also read the labels and find clustered errors. `within` only demeans."""
    import pandas as pd

    rng, (X, y) = np.random.default_rng(0), regression(n, 4)
    rows = np.sort(rng.choice(n * 10 // 9, n, replace=False))
    every = {"worker": rows // 10, "year": rows % 10, "firm": rng.integers(5000, size=n)}
    labels = pd.DataFrame({name: every[name] for name in ("worker", *others)})
    y += np.cos(labels.to_numpy()).sum(axis=1)
    codes, columns = np.asfortranarray(labels, np.uint32), np.asfortranarray(np.c_[X, y])

    def by_within(tolerance: float = 1e-8) -> Any:
        import within

        left = within.solve_batch(codes, columns, options=within.LsmrOptions(tolerance)).demeaned
        products = left.T @ left
        return np.linalg.solve(products[:4, :4], products[:4, 4])

    def pyfixest() -> Call:
        import pyfixest as pf

        frame = labels.assign(y=y, **{f"x{j}": X[:, j] for j in range(4)})
        formula = f"y ~ x0 + x1 + x2 + x3 | {' + '.join(labels)}"
        return lambda: pf.feols(formula, frame, {"CRV1": "worker"}, fixef_rm="none").coef()

    def by_us(backend: str | None) -> Any:
        fit = lf.ols(X, y, absorb=labels, cov=lf.Cluster(labels["worker"]), backend=backend)
        return fit.coef + 0 * fit.stderr

    theirs = {"within": ready(by_within), "pyfixest": pyfixest}
    return Contest(ours(by_us) | theirs, lambda: by_within(1e-13))


def _correlated_errors(n: int, p: int, cov: Any, kind: str, **options: Any) -> Contest:
    from statsmodels.regression.linear_model import OLS

    X, y = regression(n, p)
    design = peers.with_ones(X)

    def by_statsmodels() -> Any:
        return OLS(y, design).fit(cov_type=kind, cov_kwds=options).bse[:-1]

    mine = ours(lambda b: lf.ols(X, y, cov=cov, backend=b).stderr)
    return Contest(mine | {"statsmodels": ready(by_statsmodels)}, by_statsmodels)


def clustered(n: int, p: int, clusters: int) -> Contest:
    labels = np.random.default_rng(0).permutation(n) % clusters
    return _correlated_errors(n, p, lf.Cluster(labels), "cluster", groups=labels)


def lagged(n: int, p: int, lags: int) -> Contest:
    return _correlated_errors(n, p, lf.HAC(lags), "HAC", maxlags=lags)


def descent(n: int, p: int, steps: int) -> Contest:
    X, y = regression(n, p)
    design, rate = peers.with_ones(X), 1e-3

    def by_hand() -> Any:
        params = np.zeros(p + 1)
        for _ in range(steps):
            params -= 2 * rate / n * ((design @ params - y) @ design)
        return params[:-1]

    mine = ours(
        lambda b: lf.gradient_descent(X, y, learning_rate=rate, max_iter=steps, backend=b).coef
    )
    return Contest(mine | {"numpy loop": ready(by_hand)}, by_hand)
