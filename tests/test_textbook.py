"""Known values and textbook formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes

import linreg_fast as lf


def test_age_and_weight(age_weight, backend):
    line = lf.fit_line(*age_weight, backend=backend)
    assert_allclose([line.slope, line.intercept], [3.009228, 3.964616], atol=5e-7)
    assert round(line.mse**0.5, 1) == 6.7
    assert line.backend == backend
    origin = lf.fit_line(*age_weight, intercept=False, backend=backend)
    assert (round(origin.slope, 6), origin.intercept) == (3.257609, 0)
    ridge = lf.ridge(*age_weight, 1, penalize_intercept=True, backend=backend)
    assert_allclose([ridge.intercept, *ridge.coef], [3.141887, 3.060040], atol=5e-7)


@pytest.mark.parametrize("alpha", [0, 1])
def test_two_features(rng, backend, alpha):
    X = rng.uniform(0, 10, (100, 2))
    y = 1 + X @ [2, 3] + rng.standard_normal(100)
    design = np.column_stack([X, np.ones(100)])
    fit = (
        lf.ridge(X, y, alpha, penalize_intercept=True, backend=backend)
        if alpha
        else lf.ols(X, y, backend=backend)
    )
    wanted = np.linalg.inv(design.T @ design + alpha * np.eye(3)) @ design.T @ y
    assert_allclose([*fit.coef, fit.intercept], wanted, rtol=1e-11)
    assert_allclose(fit.predict(X), design @ wanted, rtol=1e-12)
    assert_allclose(fit.mse, np.mean((design @ wanted - y) ** 2), rtol=1e-10)


def test_diabetes(backend):
    X, y = load_diabetes(return_X_y=True)
    fit = lf.ols(X, y, backend=backend)
    wanted = np.linalg.lstsq(np.column_stack([X, np.ones(len(y))]), y, rcond=None)[0]
    assert_allclose([*fit.coef, fit.intercept], wanted, rtol=1e-10)
    centred = X - X.mean(axis=0)
    assert_allclose(fit.condition, np.linalg.cond(centred / centred.std(axis=0)))


@pytest.mark.parametrize(("n", "p", "k"), [(900, 97, 1), (700, 300, 3), (300, 5, 70)])
def test_many_columns_and_targets(rng, backend, n, p, k):
    X, y = rng.standard_normal((n, p)), rng.standard_normal((n, k))
    wanted = np.linalg.lstsq(np.column_stack([X, np.ones(n)]), y, rcond=None)[0]
    fit = lf.ols(X, y, backend=backend)
    assert_allclose(fit.coef, wanted[:p].T, atol=1e-13)
    assert_allclose(fit.predict(X), X @ wanted[:p] + wanted[p], atol=1e-12)


@pytest.mark.parametrize("n", [1, 7, 1000])
def test_loss_and_gradient(rng, backend, n):
    X, y, coef, weights = (
        rng.standard_normal((n, 5)),
        rng.standard_normal(n),
        rng.standard_normal(5),
        rng.random(n),
    )
    errors, design = X @ coef + 2 - y, np.column_stack([X, np.ones(n)])
    assert_allclose(lf.mse(X, y, coef, 2, backend=backend), np.mean(errors**2), rtol=1e-13)
    assert_allclose(
        lf.mse_gradient(X, y, coef, 2, backend=backend), 2 / n * errors @ design, rtol=1e-11
    )
    assert_allclose(
        lf.mse(X, y, coef, 2, weights=weights, backend=backend),
        np.average(errors**2, weights=weights),
    )
    both = lf.mse(X, np.column_stack([y, y + 1]), [coef, coef], [2, 3], backend=backend)
    assert_allclose(both, np.mean(errors**2))


def test_loss_keeps_its_digits_at_an_offset(backend):
    x = 2**60 + np.arange(100)
    assert lf.mse(x, np.arange(100) + 0.5, 1.0, -(2.0**60), backend=backend) == 0.25


@pytest.mark.parametrize("unit", [1e307, 1e-300])
def test_loss_ignores_the_scale_of_weights(rng, backend, unit):
    x, y, weights = rng.uniform(1, 2, (3, 30))
    assert_allclose(
        lf.mse(x, y * 1e-50, 0, weights=weights * unit, backend=backend),
        np.average(y**2, weights=weights) * 1e-100,
    )
