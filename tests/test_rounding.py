"""Rounding merges columns only where that costs the fit nothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf
from linreg_fast.sklearn import LinearRegression, RidgeCV

from .exact import Exact, check, check_member


def seconds(rng):
    s = np.arange(600.0)
    return 1.76e9 + s[:, None], s


def parabola(rng):
    t = rng.uniform(2020, 2024, 500)
    return np.column_stack([t, t**2]), (t - 2022) ** 2 + 0.1 * rng.standard_normal(500)


def powers(rng):
    years = np.arange(1990.0, 2021)
    return years[:, None] ** np.arange(1, 6), np.sin((years - 2005) / 5)


def hours(rng):
    h = np.arange(500.0)
    return np.column_stack([1.76e9 + 3600 * h, h]), 100 * h + 0.1 * rng.standard_normal(500)


def temperatures(rng):
    celsius = rng.uniform(-5, 30, 200)
    return np.column_stack([celsius, celsius + 273.15]), 2 * celsius + rng.standard_normal(200)


def shares(rng):
    X = rng.dirichlet([2, 3, 4], 200)
    return X, X @ [1, 2, 3] + 0.1 * rng.standard_normal(200)


def in_float32(make, rng):
    X, y = make(rng)
    return X.astype(np.float32), y


def stream(X, y, **options):
    total = lf.Accumulator(**options)
    for rows in np.array_split(np.arange(len(y)), 7):
        total.update(X[rows], y[rows])
    return total.fit()


def members(X, y, **options):
    """The same fit as the last of a batch, of groups and of windows."""
    return (
        lf.ols_batch(X, np.stack([y] * 9), **options),
        lf.ols_grouped(X, y, np.zeros(len(y)), **options),
        lf.ols_rolling(X, y, len(y), **options),
    )


@pytest.mark.parametrize("make", [seconds, parabola, powers, hours])
def test_signal_within_the_rounding_is_kept(rng, backend, make):
    X, y = in_float32(make, rng)
    for fit in lf.ols(X, y, backend=backend), stream(X, y, backend=backend):
        assert_allclose(fit.mse, np.mean((fit.predict(X) - y) ** 2), rtol=1e-6)
        exact = check(fit, X, y)
        assert_allclose(fit.mse, float(exact.residual_squares) / len(y), rtol=1e-9)
        assert_allclose(fit.stderr, lf.ols(X.astype(float), y).stderr, rtol=1e-8)
    for fits in members(X, y, backend=backend):
        check_member(fits, -1, X, y)


def test_float32_seconds_in_lines_and_estimators(rng, backend, monkeypatch):
    monkeypatch.setenv("LINREG_FAST_BACKEND", backend)
    X, y = in_float32(seconds, rng)
    slopes = [
        lf.fit_line(X[:, 0], y).slope,
        lf.fit_line(X[:, 0], np.stack([y, y])).slope[1],
        LinearRegression().fit(X, y).coef_[0],
    ]
    assert_allclose(slopes, Exact(X, y).floats[0], rtol=1e-7)
    assert round(slopes[0], 3) == 0.946


@pytest.mark.parametrize("make", [temperatures, shares])
def test_rounding_without_signal_is_merged(rng, backend, make):
    X, y = in_float32(make, rng)
    wanted = np.linalg.lstsq(X - X.mean(0, float), y - y.mean(), rcond=1e-5)[0]
    for method in lf.ols, stream:
        with pytest.warns(lf.RankWarning):
            fit = method(X, y, backend=backend)
        assert fit.rank == X.shape[1] - 1 and np.isnan(fit.intercept_stderr)
        assert_allclose(fit.coef, wanted, rtol=1e-5)
        assert_allclose(fit.mse, np.mean((fit.predict(X) - y) ** 2), rtol=1e-12)
    with pytest.warns(lf.RankWarning, match="no fit is fully determined"):
        assert not any(fits.ok[-1] for fits in members(X, y, backend=backend))


def test_without_degrees_of_freedom_rounding_is_merged(backend):
    with pytest.warns(lf.RankWarning):
        fit = lf.ols(np.float32([1.76e9, 1.76e9 + 128]), [0, 1], backend=backend)
    assert (fit.coef[0], fit.mse) == (0, 0.25)


@pytest.mark.parametrize("method", [lf.ols, stream])
def test_each_target_decides_for_itself(rng, backend, method):
    X, signal = in_float32(hours, rng)
    noise = rng.standard_normal(len(X))
    Y = pd.DataFrame({"signal": signal, "noise": noise, "twice": 2 * signal})
    with pytest.warns(lf.RankWarning, match=r"for target\(s\) (1|'noise'), X has rank 1"):
        fit = method(X, Y if method is lf.ols else Y.to_numpy(), backend=backend)
    with pytest.warns(lf.RankWarning):
        alone = lf.ols(X, noise)
    assert_array_equal(fit.rank, [2, 1, 2])
    assert fit.n_obs == len(X)
    assert_allclose(fit.coef[1], alone.coef)
    assert_allclose(fit.stderr[::2], np.outer([1, 2], lf.ols(X, signal).stderr))
    assert np.isnan(fit.stderr[1]).all()


@pytest.mark.parametrize("p", [600, 601])
def test_wide_data_follows_the_same_rule(rng, backend, p):
    X = np.zeros((60, p), np.float32)
    X[:, 3] = 1.76e9 + 10 * np.arange(60)
    Y = np.column_stack([np.arange(60.0), rng.standard_normal(60)])
    with pytest.warns(lf.RankWarning):
        fit = lf.ols(X, Y, backend=backend)
    assert_array_equal(fit.rank, [1, 0])
    assert_allclose(fit.coef[:, 3], [Exact(X[:, 3], Y[:, 0]).floats[0], 0], atol=1e-15)
    assert_allclose(fit.mse, np.mean((fit.predict(X) - Y) ** 2, axis=0))


@pytest.mark.parametrize("make", [parabola, temperatures])
def test_ridge_cv_makes_no_rank_decision(rng, backend, make, monkeypatch):
    monkeypatch.setenv("LINREG_FAST_BACKEND", backend)
    X, y = in_float32(make, rng)
    single, double = lf.ridge_cv(X, y), lf.ridge_cv(X.astype(float), y)
    assert_allclose(single.loo_mse, double.loo_mse, rtol=1e-9)
    assert single.alpha == double.alpha and single.r2 > 0.97
    assert RidgeCV(np.logspace(-9, 3, 13)).fit(X, y).score(X, y) > 0.97


@pytest.mark.parametrize("start", [0, 10**6, 1_760_000_000 * 10**9])
def test_an_unrelated_float32_column_hides_no_offset(rng, backend, start):
    start += 1000 * rng.integers(10**6, size=80)
    frame = pd.DataFrame({"start": start, "other": rng.standard_normal(80, np.float32)})
    y = rng.standard_normal(80)
    with pytest.warns(lf.RankWarning):
        shifted = lf.ols(frame.assign(end=start + 60), y, backend=backend)
    with pytest.warns(lf.RankWarning):
        doubled = lf.ols(frame.assign(end=2 * start), y, backend=backend)
    assert np.isnan(shifted.intercept_stderr)
    assert_allclose(doubled.intercept_stderr, lf.ols(frame, y).intercept_stderr, rtol=1e-9)


@pytest.mark.parametrize("p", [12, 50, 700])
@pytest.mark.parametrize("penalize_intercept", [False, True])
def test_an_alpha_of_zero_among_others(rng, backend, p, penalize_intercept):
    X, Y = rng.standard_normal((10, p)), rng.standard_normal((10, 2))
    options = {"penalize_intercept": penalize_intercept, "backend": backend}
    with pytest.warns(lf.RankWarning, match=r"for target\(s\) 0, X has rank 9"):
        fit = lf.ridge(X, Y, [0, 1], **options)
    ridge = lf.ridge(X, Y[:, 1], 1, **options)
    assert fit.rank == 9
    assert_allclose(fit.coef[0], np.linalg.pinv(X - X.mean(0), 1e-10) @ Y[:, 0], atol=1e-12)
    assert_allclose(fit.coef[1], ridge.coef, atol=1e-12)
    assert_allclose(fit.condition, [np.inf, ridge.condition])


@pytest.mark.parametrize("spread", [1, 1e-7])
def test_a_condition_number_per_alpha(rng, backend, spread):
    X = rng.standard_normal((50, 1)) + spread * rng.standard_normal((50, 4))
    alphas = [3, 0, 1e-3, 3]
    fit = lf.ridge(X, rng.standard_normal((50, 4)), alphas, backend=backend)
    for alpha, condition in zip(alphas, fit.condition, strict=True):
        rows = np.vstack([X - X.mean(0), np.sqrt(alpha) * np.eye(4)])
        assert_allclose(condition, np.linalg.cond(rows / np.linalg.norm(rows, axis=0)), rtol=1e-7)


def test_the_condition_number_does_not_depend_on_the_route(rng, backend):
    X, y = rng.standard_normal((200, 40)), rng.standard_normal(200)
    for rows in 30, 60:
        weights = 1.0 * (np.arange(200) < rows)
        wanted = lf.ridge(X[:rows], y[:rows]).condition
        assert np.isnan(wanted) == (rows < 40)
        for alpha in 1.0, np.float64(1), [1]:
            assert_allclose(
                lf.ridge(X, y, alpha, weights=weights, backend=backend).condition, wanted
            )
