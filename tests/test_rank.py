"""Dependent columns, and more columns than rows."""

import itertools
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import Exact, check


def shortest(X, y, weights=None, intercept=True, alpha=0):
    weights = np.ones(len(y)) if weights is None else weights
    x_mean, y_mean = (np.average(a, 0, weights) * intercept for a in (X, y))
    u, s, vt = np.linalg.svd((X - x_mean) * weights[:, None] ** 0.5, full_matrices=False)
    gain = np.divide(s, s * s + alpha, out=np.zeros_like(s), where=s > 1e-11 * s[0])
    coef = vt.T @ (gain * (u.T @ ((y - y_mean) * weights**0.5)))
    return [*coef, y_mean - x_mean @ coef]


@pytest.mark.parametrize("n", [40, 3000])
def test_all_dummies_and_a_constant(rng, backend, n):
    frame = pd.get_dummies(pd.Series(list("abc") * n)[:n]).assign(
        free=rng.standard_normal(n), seven=7.0
    )
    X = frame.to_numpy(float)
    y = X @ [1, 2, 4, 3, 0] + rng.standard_normal(n)
    with pytest.warns(lf.RankWarning, match="'a', 'b', 'c', 'seven' are") as caught:
        fit = lf.ols(frame, y, backend=backend)
    assert caught[0].filename == __file__
    assert_allclose([*fit.coef, fit.intercept], shortest(X, y), atol=1e-12)
    assert (fit.rank, fit.condition) == (3, np.inf)
    assert np.isnan(fit.stderr[[0, 1, 2, 4]]).all() and np.isnan(fit.intercept_stderr)
    reduced = lf.ols(X[:, 1:4], y)
    assert_allclose([fit.stderr[3], fit.fvalue], [reduced.stderr[2], reduced.fvalue])
    assert_allclose(fit.predict_interval(X), reduced.predict_interval(X[:, 1:4]))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_celsius_beside_kelvin(rng, backend, order, dtype):
    celsius, tiny = rng.uniform(-5, 30, 200), 1e-6 * rng.standard_normal(200)
    y = 2 * celsius + 1e6 * tiny + 0.1 * rng.standard_normal(200)
    X = np.column_stack([celsius, celsius + 273.15, tiny]).astype(dtype)
    with pytest.warns(lf.RankWarning):
        fit = lf.ols(X[:, order], y, backend=backend)
    slope, other = Exact(X[:, ::2], y).floats
    assert_allclose(
        fit.coef,
        np.array([slope / 2, slope / 2, other])[list(order)],
        rtol=50 * np.finfo(dtype).eps + 1e-12,
    )
    assert_allclose(fit.predict(X[:, order]), X[:, order] @ fit.coef + fit.intercept, atol=1e-9)


def test_separate_dependencies_in_very_different_units(rng, backend):
    a, b = rng.standard_normal((2, 100))
    with pytest.warns(lf.RankWarning):
        fit = lf.ols(
            np.column_stack([a * 2.0**-50, b, a * 2.0**-49, b * 2.0**30]), a + b, backend=backend
        )
    assert_allclose(fit.coef, [2.0**50 / 5, 2.0**-60, 2.0**51 / 5, 2.0**-30], rtol=1e-12)
    assert np.isfinite(fit.intercept_stderr)


def test_nothing_varies(backend):
    with pytest.warns(lf.RankWarning):
        fit = lf.ols([[0.3, 0], [0.1 + 0.2, 0], [0.3, 0]], [1, 2, 6], backend=backend)
    assert (*fit.coef, fit.intercept, fit.rank) == (0, 0, 3, 0)
    assert np.isnan(fit.stderr).all()


@pytest.mark.parametrize("x", [[0.1] * 7, np.full(7, 2**62 + 1), np.full(5000, 1e9 + 0.1)])
def test_constant_x_in_a_line(backend, x):
    with pytest.raises(ValueError, match="constant"):
        lf.fit_line(x, np.arange(len(x)), backend=backend)


def test_ridge_needs_no_rank_decision(rng, backend):
    x, y = rng.standard_normal((2, 50))
    X = np.column_stack([x, x, np.ones(50)])
    check(lf.ridge(X, y, 1e-12, backend=backend), X, y, alpha=1e-12)
    assert_allclose(lf.ridge(X, y, 1e-100, backend=backend).coef, shortest(X, y)[:3], atol=1e-14)
    with pytest.warns(lf.RankWarning):
        mixed = lf.ridge(X, np.column_stack([y, y, y]), [3, 0, 1], backend=backend)
    assert_allclose(
        mixed.coef, [shortest(X, y, alpha=alpha)[:3] for alpha in (3, 0, 1)], atol=1e-14
    )


@pytest.mark.parametrize("shape", [(1, 2), (3, 5), (10, 40), (30, 700)])
@pytest.mark.parametrize("repeated_rows", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_wide(rng, backend, shape, repeated_rows, intercept):
    X, y, weights = (
        rng.standard_normal(shape) + 1,
        rng.standard_normal(shape[0]),
        rng.uniform(1, 2, shape[0]),
    )
    if repeated_rows:
        X[-1] = X[0]
    options = {"weights": weights, "intercept": intercept}
    with pytest.warns(lf.RankWarning):
        fit = lf.ols(X, y, backend=backend, **options)
    if shape[0] > 1:
        assert_allclose([*fit.coef, fit.intercept], shortest(X, y, **options), atol=1e-11)
    assert fit.rank == max(shape[0] - repeated_rows, 1) - intercept
    assert np.isnan(fit.stderr).all()
    for alpha in 1e-7, 2:
        fit = lf.ridge(X, y, alpha, backend=backend, **options)
        assert_allclose(
            [*fit.coef, fit.intercept], shortest(X, y, alpha=alpha, **options), atol=1e-11
        )
        assert_allclose(
            fit.mse, np.average((fit.predict(X) - y) ** 2, weights=weights), rtol=1e-4, atol=1e-25
        )
    fit = lf.ridge(X, y, 2, penalize_intercept=True, weights=weights, backend=backend)
    design = np.column_stack([X, np.ones(len(y))])
    assert_allclose(
        [*fit.coef, fit.intercept], shortest(design, y, weights, False, 2)[:-1], atol=1e-11
    )
    assert_allclose(fit.predict(X), X @ fit.coef + fit.intercept, atol=1e-11)
    assert_allclose(fit.mse, np.average((fit.predict(X) - y) ** 2, weights=weights))


@pytest.mark.parametrize("p", [40, 900])
def test_wide_in_mixed_units(rng, backend, p):
    X, y = rng.standard_normal((8, p)), rng.standard_normal(8)
    X[:, :2] *= 2.0**30
    X[:, 5] += 2.0**30
    with pytest.warns(lf.RankWarning):
        fit = lf.ols(X, y, backend=backend)
    rows = np.vectorize(Fraction)(X[1:]) - np.vectorize(Fraction)(X[0])
    duals = Exact(
        rows @ rows.T, np.vectorize(Fraction)(y[1:]) - Fraction(y[0]), intercept=False
    ).coef
    spreads = X.std(axis=0)
    assert_allclose(fit.coef * spreads, (rows.T @ duals).astype(float) * spreads, atol=1e-12)


def test_very_wide_needs_no_square_of_columns(rng, backend):
    X, y = rng.standard_normal((50, 100_000)), rng.standard_normal(50)
    lf.ridge(X[:, :100], y, backend=backend)  # imports
    tracemalloc.start()
    with pytest.warns(lf.RankWarning):
        fit = lf.ols(X, y, backend=backend)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert_allclose(fit.predict(X), y, atol=1e-12)


def test_wide_with_bad_values(rng, backend):
    X, y = rng.standard_normal((9, 800)), rng.standard_normal(9)
    X[4, 700] = np.nan
    with pytest.raises(ValueError, match="missing value at row 4, column 700"):
        lf.ridge(X, y, backend=backend)
    kept = np.arange(9) != 4
    assert_allclose(
        lf.ridge(X, y, missing="drop", backend=backend).coef, lf.ridge(X[kept], y[kept]).coef
    )


@pytest.mark.parametrize("size", [1e4, 1e10, 1e18])
@pytest.mark.parametrize("alpha", [1e-30, 1])
def test_wide_with_large_proportional_columns(rng, backend, size, alpha):
    X, y = rng.standard_normal((8, 700)), rng.standard_normal(8)
    X[:, 9] = size * rng.uniform(1, 9, 8)
    X[:, 3] = 4 * X[:, 9]
    rows = np.vectorize(Fraction)(X)
    rows -= rows.sum(axis=0) / 8
    duals = Exact(
        rows @ rows.T + Fraction(alpha) * np.eye(8, dtype=object), y, intercept=False
    ).coef
    spreads = X.std(axis=0)
    assert_allclose(
        lf.ridge(X, y, alpha, backend=backend).coef * spreads,
        (rows.T @ duals).astype(float) * spreads,
        atol=1e-12,
    )


def test_wide_penalized_intercept_at_extreme_size(rng, backend):
    X, y = rng.standard_normal((8, 700)), rng.standard_normal(8)
    fit = lf.ridge(X * 1e200, y, penalize_intercept=True, backend=backend)
    assert_allclose(fit.coef * 1e200, np.linalg.pinv(X) @ y, atol=1e-14)


def test_very_wide_members(rng, backend):
    X, y = rng.standard_normal((2, 5, 100_000)), rng.standard_normal((2, 5))
    with pytest.warns(lf.RankWarning, match="100001 parameters"):
        assert not lf.ols_batch(X, y, backend=backend).ok.any()
    wanted = lf.ridge(X[1], y[1], 1e5)
    for fits in (
        lf.ols_batch(X, y, alpha=1e5, stats=True, backend=backend),
        lf.ols_grouped(
            np.vstack(X), y.ravel(), np.arange(10) // 5, alpha=1e5, stats=True, backend=backend
        ),
    ):
        assert_allclose(
            [*fits.coef[1], fits.intercept[1], fits.r2[1]],
            [*wanted.coef, wanted.intercept, wanted.r2],
        )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("cov", ["classic", "HC1"])
def test_intervals_only_where_the_data_can_say(rng, backend, dtype, cov):
    a, b, noise = rng.standard_normal((3, 80))
    X = np.column_stack([a, b, 1.8 * a + 32, np.full(80, 7)]).astype(dtype)
    points = np.array([[1, 50, 33.8, 7], [-40, 0, -40, 7], [1, 0, 34, 7], [0, 0, 32, 8]], dtype)
    wanted = lf.ols(X[:, :2], a + noise, cov=cov).predict_interval(points[:, :2])
    wanted[2:] = np.nan
    for order in [0, 1, 2, 3], [3, 2, 1, 0]:
        with pytest.warns(lf.RankWarning):
            fit = lf.ols(X[:, order], a + noise, cov=cov, backend=backend)
        assert_allclose(fit.predict_interval(points[:, order]), wanted, rtol=1e-4)
        assert np.isfinite(fit.predict_interval(X[:, order])).all()


@pytest.mark.parametrize("seed", range(20))
def test_least_norm_in_any_units(backend, seed):
    rng = np.random.default_rng(seed)
    mixing = rng.integers(-3, 4, (4, 9)) * (rng.random((4, 9)) < 0.6)
    X = rng.integers(-99, 99, (30, 4)) @ mixing * 2.0 ** rng.integers(-60, 60, 9)
    y = rng.standard_normal(30)
    with pytest.warns(lf.RankWarning):
        fit = lf.ols(X, y, backend=backend)
    exact = Exact(X, y, alpha=Fraction(1, 2**600))
    assert_allclose(fit.predict(X), X @ exact.floats + float(exact.intercept), atol=1e-13)
    assert np.linalg.norm(fit.coef - exact.floats) < 1e-9 * np.linalg.norm(exact.floats)
