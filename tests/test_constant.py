"""Without an intercept, R² and F are centred if the columns span a constant."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import linreg_fast as lf


def design(rng, kind, n):
    x = rng.standard_normal((n, 2))
    more = {
        "ones": np.ones((n, 1)),
        "tenths": np.full((n, 1), 0.1),
        "dummies": np.eye(3)[np.minimum(np.arange(n) % 11, 2)],
        "shares": rng.dirichlet([1, 2, 3], n),
        "many dummies": np.eye(35)[np.arange(n) % 35],
        "all but one dummy": np.eye(3)[np.arange(n) % 3, 1:],
        "nearly ones": 1 + 1e-8 * rng.standard_normal((n, 1)),
        "many columns": rng.standard_normal((n, 35)) + 3,
    }[kind]
    return np.hstack([x[:, :1], more, x[:, 1:]])


SPANNING = ["ones", "tenths", "dummies", "shares", "many dummies"]
OTHERS = ["all but one dummy", "nearly ones", "many columns"]


def test_a_column_of_ones(backend):
    X, y = sm.add_constant(np.arange(1.0, 6)), [101, 99, 102, 98, 100]
    fit = lf.ols(X, y, intercept=False, backend=backend)
    assert_allclose([fit.r2, fit.f_pvalue], [0.090, 0.624], atol=5e-4)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [70, 3000])
@pytest.mark.parametrize("kind", SPANNING + OTHERS)
def test_as_in_statsmodels(rng, backend, kind, n, weighted):
    X = design(rng, kind, n)
    y = 100 + X[:, 0] + rng.standard_normal(n)
    weights = rng.uniform(0.1, 3, n) if weighted else None
    peer = sm.WLS(y, X, 1.0 if weights is None else weights, hasconst=kind in SPANNING).fit()
    options = {"intercept": False, "backend": backend}
    total = lf.Accumulator(**options)
    for rows in slice(30), slice(30, None):
        total.update(X[rows], y[rows], None if weights is None else weights[rows])
    options["weights"] = weights
    for fit in lf.ols(X, y, **options), total.fit():
        assert_allclose(
            [fit.r2, fit.adjusted_r2, fit.fvalue, fit.f_pvalue],
            [peer.rsquared, peer.rsquared_adj, peer.fvalue, peer.f_pvalue],
            rtol=1e-6,
        )
    for fits in (
        lf.ols_batch(X, np.stack([y] * 9), stats=True, **options),
        lf.ols_grouped(X, y, np.zeros(n), stats=True, **options),
        lf.ols_rolling(X, y, n, stats=True, **options),
    ):
        assert_allclose(fits.r2[-1], peer.rsquared, rtol=1e-8)
    ridge = lf.ridge(X, y, 0.01, **options)
    total_squares = peer.centered_tss if kind in SPANNING else peer.uncentered_tss
    assert_allclose(1 - ridge.r2, ridge.mse * np.sum(weights if weighted else n) / total_squares)


def test_a_large_mean_costs_no_digits(rng, backend):
    x = rng.standard_normal(2000)
    y = 1e9 + x + rng.standard_normal(2000)
    own = lf.ols(sm.add_constant(x), y, intercept=False, backend=backend)
    assert_allclose([own.r2, own.fvalue], [lf.ols(x, y).r2, lf.ols(x, y).fvalue], rtol=1e-9)


def test_proportional_columns_span_no_constant(rng, backend):
    x, y = rng.standard_normal((2, 60)) + 1000
    for dtype in np.float32, np.float64:
        with pytest.warns(lf.RankWarning):
            fit = lf.ols(np.c_[x, 0.3 * x].astype(dtype), y, intercept=False, backend=backend)
        assert_allclose(1 - fit.r2, fit.mse / np.mean(y**2))


def test_a_line_on_a_constant(backend):
    for y in [1, 2, 6], [[1, 2, 6]] * 2:
        assert_allclose(
            lf.fit_line([3, 3, 3], y, intercept=False, backend=backend).r2, 0, atol=1e-14
        )


@pytest.mark.parametrize("p", [32, 33, 601])
@pytest.mark.parametrize("repeated", [False, True])
def test_wide_columns_span_everything(rng, backend, p, repeated):
    X, y = rng.standard_normal((10, p)), rng.standard_normal(10) + 5
    X[0] = X[int(repeated)]
    fit = lf.ridge(X, y, 30, intercept=False, backend=backend)
    assert_allclose(1 - fit.r2, fit.mse / y.var())


@pytest.mark.parametrize("kind", ["ones", "dummies"])
def test_a_robust_f_leaves_the_constant_out(rng, backend, kind):
    X = design(rng, kind, 90)
    y = 100 + X[:, 0] + rng.standard_normal(90) * X[:, 0]
    options = {"cov": "HC3", "weights": rng.uniform(0.5, 2, 90), "backend": backend}
    own, usual = lf.ols(X, y, intercept=False, **options), lf.ols(np.delete(X, 1, 1), y, **options)
    assert_allclose([own.fvalue, own.f_pvalue], [usual.fvalue, usual.f_pvalue], rtol=1e-9)
