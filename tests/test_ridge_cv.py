import numpy as np
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import check, conditioned

ALPHAS = np.array([1e-9, 1e-3, 1, 100, 1e7])


def by_refits(X, y, alphas, weights, intercept):
    """Each refit goes through the exact single fit, which the accuracy tests vouch for."""
    rows = np.arange(len(y))
    errors = [
        [
            lf.ridge(
                X[rows != i], y[rows != i], alpha, weights=weights[rows != i], intercept=intercept
            ).predict(X[[i]])[0]
            - y[i]
            for alpha in alphas
        ]
        for i in rows
    ]
    return np.average(np.square(errors), 0, weights)


@pytest.mark.filterwarnings("ignore:the best alpha")
@pytest.mark.parametrize("shape", [(30, 1), (30, 6), (13, 12), (8, 20), (12, 50)])
@pytest.mark.parametrize(
    "kind",
    ["plain", "mixed units", "dependent", "no intercept", "outlier", "heavy row", "lone dummy"],
)
def test_against_real_refits(rng, backend, shape, kind):
    X, weights = rng.standard_normal(shape), rng.uniform(0.2, 2, shape[0])
    y = X[:, 0] + rng.standard_normal(shape[0])
    weights[2] = 0
    if kind == "mixed units":
        X = (X + 100) * np.geomspace(1e-6, 1e8, shape[1])
    if kind == "dependent":
        X[:, -1] = 2 * X[:, 0]
    if kind == "outlier":
        X[0, 0] = 1e9
    if kind == "heavy row":
        weights[0] = 1e12
    if kind == "lone dummy":
        X[:, -1] = np.arange(len(y)) == 4
    intercept = kind != "no intercept"
    fit = lf.ridge_cv(X, y, ALPHAS, weights=weights, intercept=intercept, backend=backend)
    wanted = by_refits(X, y, ALPHAS, weights, intercept)
    assert_allclose(fit.loo_mse, wanted, rtol=1e-8)
    assert_allclose(wanted[fit.alpha == ALPHAS], wanted.min(), rtol=1e-8)
    if shape[1] <= 20:
        check(fit, X, y, weights=weights, alpha=fit.alpha, intercept=intercept)


def test_one_alpha_per_target_on_the_default_grid(rng, backend):
    X, y = conditioned(rng, 80, 10, 10, noise=0.2)
    targets = np.column_stack([y, y + rng.standard_normal(80)])
    targets[:5, 1] = np.nan
    fit = lf.ridge_cv(X, targets, missing="drop", backend=backend)
    assert fit.loo_mse.shape == (2, len(fit.alphas))
    assert fit.alphas[0] < fit.alpha[0] < fit.alpha[1] < fit.alphas[-1]
    assert_allclose(fit.coef[1], lf.ridge(X[5:], targets[5:, 1], fit.alpha[1]).coef)
    assert_allclose(
        lf.ridge_cv(X * 1e6, targets, missing="drop", backend=backend).alpha, fit.alpha * 1e12
    )


def test_edge_of_the_grid_warns(age_weight, backend):
    with pytest.warns(UserWarning, match="smallest.*edge"):
        lf.ridge_cv(*age_weight, [1e5, 1e4, 1e6], backend=backend)


@pytest.mark.filterwarnings("ignore:the best alpha")
@pytest.mark.parametrize("others", ["plain", "nearly collinear", "mixed units", "an outlier"])
@pytest.mark.parametrize("intercept", [True, False])
def test_many_levels_of_one_row(rng, backend, others, intercept):
    X = rng.standard_normal((30, 3))
    if others == "nearly collinear":
        X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    if others == "mixed units":
        X *= [1e-6, 1, 1e7]
    if others == "an outlier":
        X[20, 0] = 1e9
    X, weights = np.hstack([X, np.eye(30)[:, :8]]), rng.uniform(0.2, 2, 30)
    y = X[:, 2] / X[:, 2].std() + rng.standard_normal(30)
    fit = lf.ridge_cv(X, y, ALPHAS, weights=weights, intercept=intercept, backend=backend)
    assert_allclose(fit.loo_mse, by_refits(X, y, ALPHAS, weights, intercept), rtol=1e-7)


@pytest.mark.filterwarnings("ignore:the best alpha")
@pytest.mark.parametrize("shape", [(300, 40), (45, 40), (131, 3), (30, 70)])
@pytest.mark.parametrize(
    ("condition", "noise"), [(1, 1), (1, 1e-6), (90, 1), (1e4, 1e-3), (1e7, 1)]
)
def test_a_long_grid_for_many_targets(rng, backend, shape, condition, noise):
    (n, p), alphas = shape, np.geomspace(1e-8, 1e6, 90)
    X = conditioned(rng, n, p, condition)[0] if n > p else conditioned(rng, p, n, condition)[0].T
    targets = X @ rng.standard_normal((p, 29)) + noise * rng.standard_normal((n, 29)) + 3
    weights = rng.uniform(0.5, 2, n) * (np.arange(n) != 7)
    fit = lf.ridge_cv(X, targets, alphas, weights=weights, backend=backend)
    tolerance = 1e-8 if condition < 1e7 and noise > 1e-6 else 1e-6
    for target in 0, 23, 28:
        alone = lf.ridge_cv(X, targets[:, target], alphas, weights=weights, backend=backend)
        assert_allclose(fit.loo_mse[target], alone.loo_mse, rtol=tolerance)
        assert_allclose(fit.predict(X)[:, target], alone.predict(X), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:the best alpha")
@pytest.mark.parametrize("shape", [(40, 4), (12, 50)])
def test_each_of_many_targets_is_as_if_alone(rng, backend, shape):
    X = rng.standard_normal(shape)
    X[:, 0], X[5, 1] = np.arange(len(X)) == 3, 1e9
    targets = rng.standard_normal((len(X), 600)) * np.geomspace(1e-9, 1e9, 600)
    fit = lf.ridge_cv(X, targets, ALPHAS, backend=backend)
    for target in 0, 50, 51, 255, 256, 599:
        alone = lf.ridge_cv(X, targets[:, target], ALPHAS, backend=backend)
        assert_allclose(fit.loo_mse[target], alone.loo_mse, rtol=1e-8)
