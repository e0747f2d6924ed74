"""Contests of many targets, and of more features than rows."""

from __future__ import annotations

from typing import Any

import numpy as np

import linreg_fast as lf

from . import peers
from .contests import ours, ready
from .data import EASY, Hardness, regression
from .timing import Contest


def fit(
    n: int, p: int, k: int, alpha: float = 0.0, dtype: Any = np.float64, hard: Hardness = EASY
) -> Contest:
    """The peer widens float32, whose products would otherwise keep under 6 digits."""
    X, Y = regression(n, p, dtype, targets=k, hard=hard)

    def by_hand() -> Any:
        return peers.normal_equations(np.asarray(X, float), np.asarray(Y, float), None, alpha)

    return Contest(
        ours(lambda b: lf.ridge(X, Y, alpha, backend=b).coef) | {"numpy normal": ready(by_hand)},
        lambda: peers.refined_solution(X, Y, None, alpha),
    )


def alpha_each(n: int, p: int, k: int) -> Contest:
    from sklearn.linear_model import Ridge

    X, Y = regression(n, p, targets=k, hard=Hardness(condition=30))
    alphas = np.resize(np.geomspace(1, 1e5, 10), k)
    peer = {"scikit-learn": ready(lambda: Ridge(alphas).fit(X, Y).coef_)}

    def reference() -> Any:
        coef = np.full((k, p), np.nan)
        coef[::10] = peers.refined_solution(X, Y[:, ::10], None, alphas[0])
        return coef

    return Contest(ours(lambda b: lf.ridge(X, Y, alphas, backend=b).coef) | peer, reference)


def leave_one_out(n: int, p: int, k: int, hard: Hardness = EASY, rare: int = 0) -> Contest:
    """The first `rare` features are dummies of one row each. The answer is the least error."""
    from sklearn.linear_model import RidgeCV

    X, Y = regression(n, p, targets=k, hard=hard)
    X[:, :rare], alphas = np.eye(n, rare), np.geomspace(1e-2, 1e4, 100 if rare else 10)

    def by_sklearn() -> Any:
        return -RidgeCV(alphas, alpha_per_target=k > 1).fit(X, Y).best_score_

    mine = ours(lambda b: lf.ridge_cv(X, Y, alphas, backend=b).loo_mse.min(axis=-1))
    return Contest(mine | {"scikit-learn": ready(by_sklearn)}, by_sklearn)


def gaps(n: int, p: int, k: int, hard: Hardness = EASY) -> Contest:
    X, Y = regression(n, p, targets=k, hard=hard)
    Y[np.random.default_rng(0).random(Y.shape) < 0.1] = np.nan
    design = peers.with_ones(X)
    pairs = np.einsum("ri,rj->rij", design, design).reshape(n, -1)

    def masked() -> Any:
        present = ~np.isnan(Y)
        products = (present.T @ pairs).reshape(k, p + 1, p + 1)
        return np.linalg.solve(products, (np.where(present, Y, 0).T @ design)[..., None])[:, :p, 0]

    def reference() -> Any:
        coef = np.full((k, p), np.nan)
        coef[:5] = [peers.refined_solution(*peers.complete_rows(X, y, None)) for y in Y.T[:5]]
        return coef

    mine = ours(lambda b: lf.ols(X, Y, missing="drop", backend=b).coef)
    others = {"numpy masked": ready(masked)}
    if not hard.dependence:
        return Contest(mine | others, reference)

    def one_by_one() -> Any:
        parts = (peers.complete_rows(X, y, None) for y in Y.T)
        return [np.linalg.lstsq(x - x.mean(axis=0), y - y.mean(), 1e-11)[0] for x, y, _ in parts]

    return Contest(mine | others | {"lstsq": ready(one_by_one)}, reference, 1e-6)


def robust(n: int, p: int, k: int, hard: Hardness = EASY) -> Contest:
    """The peer is given its pseudo-inverse."""
    X, Y = regression(n, p, targets=k, hard=hard)
    design = peers.with_ones(X)
    inverse = np.linalg.pinv(design)

    def by_hand() -> Any:
        return np.sqrt(inverse[:p] ** 2 @ (Y - design @ (inverse @ Y)) ** 2).T

    mine = ours(lambda b: lf.ols(X, Y, cov="HC0", backend=b).stderr)
    return Contest(mine | {"numpy": ready(by_hand)}, by_hand)
