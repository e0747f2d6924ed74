"""Members whose data determine only some of their coefficients, and `min_obs`."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import check_member

pytestmark = pytest.mark.filterwarnings("ignore::linreg_fast.RankWarning")


def cross_sections(rng, days, stocks, industries, offset=0.0):
    """Two styles and all dummies but the first. The last industry is empty on even days."""
    day = np.arange(days).repeat(stocks)
    industry = np.tile(np.arange(stocks) % industries, days)
    industry[(industry == industries - 1) & (day % 2 == 0)] = 0
    styles = rng.standard_normal((len(day), 2)) + offset
    X = np.column_stack([styles, np.eye(industries)[industry, 1:]])
    order = rng.permutation(len(day))
    return X[order], (styles.sum(axis=1) + rng.standard_normal(len(day)))[order], day[order]


@pytest.mark.parametrize(("stocks", "industries"), [(15, 3), (60, 4), (60, 11), (600, 20)])
@pytest.mark.parametrize("cov", ["classic", "HC3"])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_an_empty_dummy_blanks_only_itself(rng, backend, stocks, industries, cov, offset):
    X, y, day = cross_sections(rng, 20, stocks, industries, offset)
    fits = lf.ols_grouped(X, y, day, stats=True, cov=cov, residuals=True, backend=backend)
    assert fits.ok.tolist() == [False, True] * 10
    rows = day == 4
    check_member(fits, 4, X[rows], y[rows])
    alone = lf.ols(X[rows, :-1], y[rows], cov=cov)
    for name in "stderr", "pvalues":
        assert_allclose(getattr(fits, name)[4], [*getattr(alone, name), np.nan], rtol=1e-7)
    for name in "intercept_stderr", "r2", "sigma":
        assert_allclose(getattr(fits, name)[4], getattr(alone, name), rtol=1e-7)
    assert_allclose(fits.conf_int(0.9)[4, :-1], alone.conf_int(0.9), rtol=1e-7)
    assert_allclose(fits.residuals[rows], y[rows] - alone.predict(X[rows, :-1]), atol=1e-9)
    new = X[rows][:2].copy()
    new[1, -1] = 1
    assert_allclose(fits.predict(new, [4, 4]), [alone.predict(new[:1, :-1])[0], np.nan])


@pytest.mark.parametrize("seed", range(40))
def test_any_exact_dependence(seed, backend):
    rng = np.random.default_rng(seed)
    n, p, intercept = rng.choice([3, 6, 40, 530]), rng.integers(3, 9), bool(seed % 4)
    X = rng.integers(-50, 50, (10, n, p)) + rng.choice([0.0, 1e6], p) * intercept
    for member in X:
        a, b, c = rng.permutation(p)[:3]
        forms = [0, 7, member[:, b], 3 * member[:, b] - member[:, c] + 5, member[:, a]]
        member[:, a] = forms[rng.integers(5)]
    X *= 2.0 ** rng.integers(-30, 30, p)
    y = rng.standard_normal((10, n))
    options = {"intercept": intercept, "residuals": True, "backend": backend}
    flat = X.reshape(-1, p), y.ravel()
    batch = lf.ols_batch(X, y, **options)
    grouped = lf.ols_grouped(*flat, np.arange(10).repeat(n), **options)
    rolled = lf.ols_rolling(*flat, n, **options)
    for i in range(10):
        for fits, index in (batch, i), (grouped, i), (rolled, i * n + n - 1):
            check_member(fits, index, X[i], y[i], intercept=intercept)
        A = (X[i] - X[i, 0] * intercept) if intercept else X[i]
        A = np.column_stack([A / np.maximum(abs(A).max(axis=0), 1e-300), np.full(n, intercept)])
        wanted = y[i] - A @ np.linalg.lstsq(A, y[i], rcond=1e-10)[0]
        assert_allclose(batch.residuals[i], wanted, atol=1e-9)
        assert_allclose(rolled.residuals[i * n + n - 1], wanted[-1], atol=1e-9)
    assert_allclose(grouped.residuals, batch.residuals.ravel(), atol=1e-9)
    assert_allclose(batch.predict(X), y - batch.residuals, atol=1e-9)
    moved = X[:, :1] + abs(X).max(axis=(0, 1)) * rng.uniform(0.5, 1, p)
    assert np.isnan(batch.predict(moved)[:, 0]).tolist() == (~batch.ok).tolist()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("count", [1, 30])
def test_a_dependence_within_rounding(rng, backend, dtype, count):
    celsius, other = rng.normal(15, 8, (2, count, 50))
    X = np.stack([celsius, other, celsius + 273.15], axis=-1).astype(dtype)
    y = celsius + other + rng.standard_normal((count, 50))
    for fits in (
        lf.ols_batch(X, y, stats=True, backend=backend),
        lf.ols_rolling(X.reshape(-1, 3), y.ravel(), 50, stats=True, backend=backend),
    ):
        alone = lf.ols(X[-1, :, :2], y[-1])
        assert_allclose(fits.coef[-1], [np.nan, alone.coef[1], np.nan], rtol=1e-5)
        assert_allclose(fits.stderr[-1], [np.nan, alone.stderr[1], np.nan], rtol=1e-5)
        assert np.isnan(fits.intercept[-1]) and not fits.ok.any()


def test_a_forecast_needs_its_dummy_in_the_window(rng, backend):
    X, y = rng.standard_normal((60, 2)), rng.standard_normal(60)
    X[:, 1] = np.isin(np.arange(60), [30, 33])
    fits = lf.ols_rolling(X, y, 10, residuals=True, backend=backend)
    assert np.flatnonzero(np.isnan(fits.forecasts)).tolist() == [*range(10), 30]
    assert np.flatnonzero(fits.ok).tolist() == list(range(30, 43))
    assert_allclose(fits.forecasts[25], lf.fit_line(X[15:25, 0], y[15:25]).predict(X[25, 0]))


def test_min_obs(rng, backend):
    x, Y = rng.standard_normal(12), rng.standard_normal((3, 12))
    Y[0, 5:] = Y[1, 6:] = np.nan
    options = {"min_obs": 6, "missing": "drop", "backend": backend}
    batch = lf.ols_batch(x, Y, residuals=True, **options)
    grouped = lf.ols_grouped(np.tile(x, 3), Y.ravel(), np.arange(3).repeat(12), **options)
    lines = lf.fit_line(x, Y, **options)
    for slopes, fits in (
        (batch.coef[:, 0], batch),
        (grouped.coef[:, 0], grouped),
        (lines.slope, lines),
    ):
        assert_allclose(
            slopes, [np.nan, np.polyfit(x[:6], Y[1, :6], 1)[0], np.polyfit(x, Y[2], 1)[0]]
        )
        assert fits.n_obs.tolist() == [5, 6, 12] and np.isnan(fits.intercept[0])
    assert np.isnan(batch.residuals[0]).all() and np.isnan(batch.predict(x)[0]).all()
    assert lf.fit_line(x, Y[1], **options).n_obs == 6
    with pytest.raises(ValueError, match="min_obs is 6, but only 5 point"):
        lf.fit_line(x, Y[0], **options)
    with pytest.raises(TypeError, match="min_obs must be an integer"):
        lf.ols_batch(x, Y, min_obs=2.5)


def test_one_warning_says_why_no_fit_is_determined(rng, backend):
    X = pd.DataFrame(rng.standard_normal((40, 2)), columns=["a", "b"]).assign(c=2.0)
    y, groups = rng.standard_normal(40), np.arange(40) % 4
    for call, message in [
        (lambda **o: lf.ols_grouped(X, y, groups, **o), r"column\(s\) 'c' are constant"),
        (lambda **o: lf.ols_rolling(X, y, 9, **o), r"column\(s\) 'c' are constant"),
        (lambda **o: lf.ols_batch(X, [y, y], min_obs=41, **o), "min_obs is 41.* are 40"),
        (lambda **o: lf.ols_grouped(X, y, np.arange(40) // 2, **o), "4 parameters, but at most 2"),
        (lambda **o: lf.fit_line(X["c"].to_numpy(), [y, y], **o), "'x' are constant"),
    ]:
        with pytest.warns(lf.RankWarning, match=message) as caught:
            call(backend=backend)
        assert [own.filename for own in caught] == [__file__]
    X.loc[0, "c"] = 3
    with warnings.catch_warnings(action="error"):
        assert lf.ols_grouped(X, y, groups, backend=backend).ok.tolist() == [True] + [False] * 3
