"""Contests of folds and polynomials."""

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
