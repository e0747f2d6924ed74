"""Exponential decay."""

import datetime

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf

from . import windows
from .exact import check_member


@pytest.mark.parametrize("seed", range(60))
def test_random_windows_match_fits_of_their_rows(seed, backend):
    windows.check(seed, backend)


def test_a_slope_agrees_with_pandas(rng, backend):
    x, y = (pd.Series(own) for own in rng.standard_normal((2, 3000)))
    wanted = x.ewm(halflife=7.5).cov(y) / x.ewm(halflife=7.5).var()
    fits = lf.ols_rolling(x, y, halflife=7.5, backend=backend)
    assert_allclose(fits.coef[:, 0], wanted, rtol=1e-9, atol=1e-12)
    assert_array_equal(fits.n_obs, np.arange(1, 3001))


@pytest.mark.parametrize("window", [None, 900])
@pytest.mark.parametrize("scale", [1, 1e-120])
@pytest.mark.parametrize("p", [1, 2])
def test_far_beyond_what_the_sums_remember(rng, backend, window, scale, p):
    X = scale * (1e4 + rng.standard_normal((2500, p)).cumsum(axis=0))
    Y = X.sum(axis=1, keepdims=True) / scale + 1e-3 * rng.standard_normal((2500, 1))
    Y[rng.random(2500) < 0.1], Y[700] = np.nan, 1e15
    case = windows.Rolling(X, Y, window, 2, None, None, None, {"alpha": 0.0, "intercept": True})
    for has_statistics in False, True:
        fits = case.fit(backend, stats=has_statistics, residuals=has_statistics)
        for row in 383, 384, 768, 1151, 1152, 2499:
            windows.check_window(case, fits, row, 0, has_statistics and row != 768)


def test_a_long_pause_forgets_all_rows_but_their_number(rng, backend):
    x, y = rng.standard_normal((2, 20))
    times = np.r_[np.arange(10), 10**6 + np.arange(10)]
    fits = lf.ols_rolling(x, y, halflife=3, times=times, backend=backend)
    assert np.flatnonzero(~fits.ok).tolist() == [0, 10] and fits.n_obs[-1] == 20
    check_member(fits, 19, x[10:], y[10:], weights=0.5 ** (np.arange(10)[::-1] / 3))


@pytest.mark.parametrize(
    "halflife",
    ["36h", np.timedelta64(36, "h"), datetime.timedelta(days=1.5), pd.Timedelta("36h")],
)
@pytest.mark.parametrize("unit", ["D", "ns"])
def test_a_duration_in_any_form(rng, backend, halflife, unit):
    x, y, days = *rng.standard_normal((2, 50)), rng.integers(0, 3, 50).cumsum()
    times = (np.datetime64("2025-01-01") + days).astype(f"M8[{unit}]")
    fits = lf.ols_rolling(x, y, halflife=halflife, times=times, backend=backend)
    check_member(fits, 49, x, y, weights=0.5 ** ((days[-1] - days) / 1.5))


@pytest.mark.parametrize("halflife", [10, 40])
def test_intervals_cover(rng, backend, halflife):
    count, n = 4000 if backend == "native" else 1500, 4 * halflife
    X, weights = rng.standard_normal((count * n, 2)), rng.uniform(0.5, 2, count * n)
    y = X @ [1, 2] + rng.standard_normal(count * n) / np.sqrt(weights)
    groups = np.arange(count).repeat(n)
    fits = lf.ols_rolling(
        X, y, halflife=halflife, groups=groups, weights=weights, stats=True, backend=backend
    )
    low, high = fits.conf_int()[n - 1 :: n].T
    assert 0.94 <= ((low.T < [1, 2]) & (high.T > [1, 2])).mean() <= 0.96
    assert 0.04 <= (fits.intercept_pvalue[n - 1 :: n] < 0.05).mean() <= 0.062
    assert_allclose(np.mean(fits.sigma[n - 1 :: n] ** 2), 1, rtol=0.02)


def test_tests_use_the_effective_degrees_of_freedom(rng, backend):
    X, y, decay = rng.standard_normal((40, 2)), rng.standard_normal(40), 0.5 ** (np.arange(40) / 5)
    fits, decay = lf.ols_rolling(X, y, halflife=5, stats=True, backend=backend), decay[::-1]
    A = np.column_stack([X, np.ones(40)])
    G, H = A.T * decay @ A, A.T * decay**2 @ A
    params = np.linalg.solve(G, A.T * decay @ y)
    left = decay.sum() - np.trace(np.linalg.solve(G, H))
    cov = decay @ (y - A @ params) ** 2 / left * np.linalg.solve(G, H) @ np.linalg.inv(G)
    t = params / np.sqrt(cov.diagonal())
    wanted = 2 * scipy.stats.t.sf(abs(t), left * decay.sum() / (decay @ decay))
    assert_allclose([*fits.pvalues[-1], fits.intercept_pvalue[-1]], wanted, rtol=1e-10)
    assert np.isnan(fits.stderr[:3]).all() and np.isfinite(fits.stderr[3:]).all()


@pytest.mark.parametrize(
    ("halflife", "times", "error", "message"),
    [
        (0, None, ValueError, "halflife must be finite and positive"),
        (-2.0, np.arange(9), ValueError, "halflife must be finite and positive"),
        (np.nan, None, ValueError, "halflife must be finite and positive"),
        (True, None, TypeError, "halflife must be a number"),
        ("3D", None, TypeError, "a duration needs times"),
        (datetime.timedelta(3), None, TypeError, "a duration needs times"),
        ("3D", np.arange(9), TypeError, "halflife is a duration, but times are plain numbers"),
        (3, np.arange(9).astype("M8[D]"), TypeError, "halflife must be a duration"),
        ("0D", np.arange(9).astype("M8[D]"), ValueError, "halflife must be a positive duration"),
        ("-1D", np.arange(9).astype("M8[D]"), ValueError, "halflife must be a positive whole"),
    ],
)
def test_a_bad_halflife_is_named(halflife, times, error, message):
    with pytest.raises(error, match=message):
        lf.ols_rolling(np.arange(9.0), np.ones(9), halflife=halflife, times=times)


def test_extreme_halflives(rng, backend):
    x, y = rng.standard_normal((2, 30))
    endless = lf.ols_rolling(x, y, halflife=1e300, backend=backend)
    assert_allclose(endless.coef, lf.ols_rolling(x, y, backend=backend).coef, rtol=1e-11)
    with pytest.warns(lf.RankWarning):
        assert np.isnan(lf.ols_rolling(x, y, halflife=1e-300, backend=backend).coef).all()
