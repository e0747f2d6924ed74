"""Criteria, tests, leverages, residuals and known errors, against statsmodels."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor

import linreg_fast as lf

LABELS = np.arange(60) // 5
COVS = {
    "classic": ("classic", {}),
    "known": ("known", {"cov_type": "fixed scale", "use_t": False}),
    "HC2": ("HC2", {"cov_type": "HC2", "use_t": True}),
    "clusters": (
        lf.Cluster(LABELS),
        {"cov_type": "cluster", "cov_kwds": {"groups": LABELS}, "use_t": True},
    ),
}


@pytest.fixture
def data(rng):
    X = rng.standard_normal((60, 3)) @ rng.standard_normal((3, 3)) + 2
    return X, X[:, :2] + rng.standard_normal((60, 2)), rng.uniform(0.2, 3, 60)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", COVS)
def test_against_statsmodels(data, backend, kind, intercept, weighted):
    (X, Y, w), (cov, theirs) = data, COVS[kind]
    weights, design = w if weighted else None, np.c_[X, np.ones(60)][:, : 3 + intercept]
    options = {"cov": cov, "intercept": intercept, "weights": weights, "residuals": True}
    both = lf.ols(X, Y, backend=backend, **options)
    wanted = sm.WLS(Y[:, 1], design, w if weighted else 1).fit(**theirs)
    matrix, values = np.array([[1, -1, 0, 0], [0, 2, 1, 3]])[:, : 3 + intercept], [0.5, 1]
    test = wanted.wald_test((matrix, values), use_f=kind != "known", scalar=True)
    whitened = np.linalg.qr(wanted.model.wexog)[0]
    for fit, own in (lf.ols(X, Y[:, 1], backend=backend, **options), ...), (both, 1):
        pairs = {"rss": "ssr", "loglik": "llf", "aic": "aic", "bic": "bic", "cov": "cov_params"}
        for mine, name in pairs.items():
            value = wanted.cov_params() if mine == "cov" else getattr(wanted, name)
            assert_allclose(np.asarray(getattr(fit, mine))[own], value, rtol=1e-9)
        assert fit.df_resid == wanted.df_resid
        assert_allclose(fit.residuals.T[own], wanted.resid, atol=1e-12)
        assert_allclose(fit.leverage(X, weights), np.square(whitened).sum(axis=1), rtol=1e-9)
        found = [np.asarray(value)[own] for value in (fit.intercept_tvalue, fit.intercept_pvalue)]
        assert_allclose(found, [wanted.tvalues[3], wanted.pvalues[3]] if intercept else np.nan)

        statistic, pvalue, df = fit.wald_test(matrix, values)
        assert_allclose(np.asarray(statistic)[own] * (1 + (kind == "known")), test.statistic, 1e-9)
        assert_allclose(np.asarray(pvalue)[own], test.pvalue, rtol=1e-8)
        assert df == (2, np.inf if kind == "known" else test.df_denom)
        assert_allclose(fit.wald_test(["x0", "x1", "x2"])[:2], [fit.fvalue, fit.f_pvalue])
        assert_allclose(fit.wald_test("x1").pvalue, fit.pvalues[..., 1])

        table = fit.to_frame() if own is ... else fit.to_frame().loc[1]
        assert table.columns.tolist() == ["coef", "stderr", "tvalue", "pvalue", "low", "high"]
        assert table.index.tolist() == ["x0", "x1", "x2", "intercept"][: 3 + intercept]
        figures = wanted.params, wanted.bse, wanted.tvalues, wanted.pvalues, wanted.conf_int()
        assert_allclose(table, np.column_stack(figures), rtol=1e-8)


def test_variance_inflation(data, backend):
    X, Y, w = data
    wanted = [variance_inflation_factor(np.c_[X, np.ones(60)], j) for j in range(3)]
    assert_allclose(lf.ols(X * [1e-9, 1, 1e9] + [0, 1e3, 0], Y, backend=backend).vif, wanted)
    others = 1 / (1 - lf.ols(X[:, 1:], X[:, 0], weights=w).r2)
    assert_allclose(lf.ols(X, Y, weights=w, backend=backend).vif[0], others)


def test_dependent_columns(data, backend):
    X, y = np.c_[data[0][:, 0], np.eye(3)[LABELS % 3]], data[1][:, 0]
    with pytest.warns(lf.RankWarning):
        fit = lf.ols(X, y, backend=backend)
    reduced = lf.ols(X[:, :3], y)
    assert_allclose([fit.aic, fit.df_resid], [reduced.aic, reduced.df_resid])
    assert_allclose(fit.vif, [reduced.vif[0], *[np.inf] * 3])
    assert_allclose(fit.leverage(X), reduced.leverage(X[:, :3]))
    assert_allclose(fit.wald_test([0, 1, 0, -1, 0])[:2], reduced.wald_test("x1")[:2])
    assert_allclose(fit.wald_test([0, 0, 0, 1, 1])[:2], reduced.wald_test("intercept")[:2])
    assert np.isnan([fit.wald_test("x1").pvalue, *fit.leverage([[0, 1, 1, 0]])]).all()


@pytest.mark.parametrize("targets", [1, 3, 20])
def test_gaps_and_streams(rng, backend, targets):
    X, Y, w = rng.random((300, 2)), rng.random((300, targets)), np.exp(rng.normal(0, 3, 300))
    Y[rng.random(Y.shape) < 0.1] = X[0, 0] = w[1] = np.nan
    w[2], Y[2] = 0, 1
    fit = lf.ols(X, Y, weights=w, missing="drop", residuals=True, backend=backend)
    stream = lf.Accumulator(missing="drop", backend=backend).update(X[:99], Y[:99], w[:99])
    stream = pickle.loads(pickle.dumps(stream)).update(X[99:], Y[99:], w[99:]).fit()
    for t in 0, targets - 1:
        kept = ~np.isnan(X[:, 0] + Y[:, t]) & (w > 0)
        wanted = sm.WLS(Y[kept, t], sm.add_constant(X[kept]), w[kept]).fit()
        assert_allclose([fit.bic[t], stream.bic[t]], wanted.bic, rtol=1e-10)
        left = np.where(np.isnan(w), np.nan, Y[:, t] - X @ wanted.params[1:] - wanted.params[0])
        assert_allclose(fit.residuals[:, t], left, atol=1e-10)
        each = fit.leverage(X, w).reshape(300, -1)[:, t]
        assert_allclose(each[kept].sum(), 3)


@pytest.mark.parametrize("scale", [1e-200, 1e-7, 1, 1e200])
def test_the_likelihood_ignores_the_scale_of_the_weights(rng, backend, scale):
    x, y, w = rng.random((3, 70_001))
    wanted = sm.WLS(y, sm.add_constant(x), w).fit().llf
    assert_allclose(lf.ols(x, y, weights=w * scale, backend=backend).loglik, wanted, rtol=1e-10)


def test_residuals_of_offset_data(backend):
    steps = np.arange(8)
    fit = lf.ols(
        2**60 + steps, 2**61 + 3 * steps + [1, -1, -1, 1] * 2, residuals=True, backend=backend
    )
    assert_allclose(fit.residuals, [1, -1, -1, 1] * 2, atol=1e-13)


@pytest.mark.parametrize("intercept", [True, False])
def test_known_errors_of_lines(data, backend, intercept):
    X, Y, w = data
    options = {"cov": "known", "weights": w, "intercept": intercept, "backend": backend}
    many = lf.fit_line(X[:, 0], Y, axis=0, **options)
    wanted = lf.ols(X[:, 0], Y[:, 1], **options)
    for line, own in (lf.fit_line(X[:, 0], Y[:, 1], **options), ...), (many, 1):
        found = [
            np.asarray(v)[own] for v in (line.slope_stderr, line.intercept_stderr, line.pvalue)
        ]
        assert_allclose(found, [*wanted.stderr, wanted.intercept_stderr, *wanted.pvalues])
        assert_allclose(line.conf_int()[own], wanted.conf_int()[0])
        ends = line.predict_interval([1.0], weights=4)[0]
        assert_allclose(ends[own], wanted.predict_interval([1.0], weights=4)[0])
    assert "χ²" in wanted.summary() and "known" in wanted.summary()


def test_known_errors_need_no_scatter(backend):
    line = lf.fit_line([0, 2], [1, 5], weights=[4, 4], cov="known", backend=backend)
    assert_allclose([line.slope_stderr, line.intercept_stderr], [0.5**0.5 / 2, 0.5])
    fit = lf.ols([0, 2], [1, 5], weights=[4, 4], cov="known", backend=backend)
    assert_allclose([*fit.stderr, fit.fvalue], [line.slope_stderr, line.tvalue**2])
    half = 1.959963984540054 * np.hypot(0.5**0.5 / 2, 1)
    assert_allclose(fit.predict_interval([1], weights=1), [[3 - half, 3 + half]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_names(data, backend, frame):
    X = frame({"a": data[0][:, 0], "intercept": data[0][:, 1]})
    Y = frame({"u": data[1][:, 0], "v": data[1][:, 1]})
    fit = lf.ols(X, Y, backend=backend)
    assert fit.target_names == ("u", "v")
    assert lf.ols(X, Y["v"], backend=backend).target_names == (
        None if frame is pa.table else ("v",)
    )
    assert_allclose(fit.wald_test("intercept").pvalue, fit.pvalues[:, 1])
    table = fit.to_frame()
    assert type(table) is type(X)
    table = table.reset_index() if frame is pd.DataFrame else table.to_pandas()
    assert table["parameter"].tolist() == ["a", "intercept", "intercept_"] * 2
    assert table["target"].tolist() == list("uuuvvv")


def test_ridge_has_coefficients_but_no_tests(data, backend):
    fit = lf.ridge(data[0], data[1][:, 0], backend=backend)
    assert fit.to_frame().columns.tolist() == ["coef"]
    assert not any(hasattr(fit, name) for name in ("aic", "vif", "intercept_pvalue", "residuals"))
    with pytest.raises(ValueError, match="ridge"):
        fit.wald_test("x0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["z"], r"name \['z'\], but the parameters are"),
        ([[1, 0, 0]], "rows of 4 numbers, the intercept last"),
        ([[]], "rows of 4 numbers"),
        ([["x0", "x0"]], "independent"),
        ([[0, 0, 0, 0]], "independent"),
        ([["x0", "x1"], [1, 2, 3]], "one for each of the 2"),
        ([[1, 0, 0, np.nan]], "missing"),
    ],
)
def test_bad_restrictions(data, arguments, message):
    with pytest.raises(ValueError, match=message):
        lf.ols(*data[:2]).wald_test(*arguments)


def test_numbers_as_names(data):
    fit = lf.ols(pd.DataFrame(data[0]), data[1][:, 0])
    assert_allclose(fit.wald_test([2]).pvalue, fit.pvalues[2])
    assert_allclose(fit.wald_test([[0, 0, 1, 0]]).pvalue, fit.pvalues[2])
    with pytest.raises(ValueError, match="names or one row"):
        fit.wald_test([0, 0, 1, 0])
