"""polyfit, against rational arithmetic, NIST's certified values, NumPy and statsmodels."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf
from linreg_fast import xarray as lx

from .exact import Exact


def powers(x, degree):
    return np.array([[Fraction(v) ** k for k in range(1, degree + 1)] for v in x.tolist()], object)


def assert_exact(coef, constant, x, y, **model):
    """Every coefficient on its own, which is more than the promise."""
    exact = Exact(powers(x, len(coef)), y, **model)
    assert_allclose([*coef, constant], np.array([*exact.coef, exact.intercept], float), 1e-13)
    return exact


def test_certified_values(nist, backend):
    if not nist["degree"] or not nist["intercept"]:
        return pytest.skip("not a polynomial")
    x, y, degree = nist["X"][:, 0], nist["y"], nist["degree"]
    many = lf.polyfit(x, np.stack([-y, y]), degree, backend=backend)
    for fit, own in (lf.polyfit(x, y, degree, backend=backend), ...), (many, 1):

        def both(slopes, constant, fit=fit, own=own):
            return np.append(np.asarray(getattr(fit, constant))[own], getattr(fit, slopes)[own])

        assert_allclose(both("coef", "intercept"), np.array(nist["coef"], float), rtol=1e-13)
        errors = np.array(nist["stderr"], float)
        assert_allclose(both("stderr", "intercept_stderr"), errors, rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize("seed", range(40))
def test_against_rational_arithmetic(backend, seed):
    rng = np.random.default_rng(seed)
    degree, intercept = int(rng.integers(1, 9)), seed % 4 > 0
    n = degree + int(rng.choice([1, 2, 30, 300]))
    t = rng.choice([rng.uniform(-1, 1, n), rng.exponential(1, n), np.linspace(0, 1, n)])
    x = (t + rng.choice([0, 3, 100, 1e6])) * 10.0 ** rng.integers(-12, 12)
    y = np.polyval(rng.standard_normal(3), t) + rng.choice([1, 1e-8]) * rng.standard_normal(n)
    x = x.astype(np.float32) if seed % 7 == 0 and np.ptp(x) > 1e-3 * x.max() else x
    model = {"intercept": intercept, "weights": rng.uniform(0.1, 3, n) if seed % 3 else None}
    fit = lf.polyfit(x, y, degree, backend=backend, **model)
    exact = assert_exact(fit.coef, fit.intercept, x, y, **model)
    assert_allclose(fit.rss, float(exact.residual_squares), rtol=1e-9, atol=1e-24)
    fitted = powers(x[:5], degree) @ exact.coef + exact.intercept
    assert_allclose(fit.predict(x[:5]), fitted.astype(float), atol=1e-11 * np.abs(y).max())


def test_predictions_have_the_shape_of_x(backend):
    fit = lf.polyfit([0, 1, 2], [1, 2, 5], 2, backend=backend)
    assert fit.predict(3) == pytest.approx(10) and fit.predict([]).shape == (0,)
    assert_allclose(fit.predict(np.array([[0, 3], [4, -1]]).T), [[1, 17], [10, 2]])
    assert_allclose(fit.predict(np.array([2**60])), 2.0**120)
    with pytest.raises(ValueError, match="missing value at row 1"):
        fit.predict(np.array([1, np.nan]))


def test_long_data_and_high_degrees(backend, rng):
    x = np.tile(np.arange(1990, 2025), 2000)
    y = rng.standard_normal(35)
    fit = lf.polyfit(x, np.tile(y, 2000), 6, backend=backend)
    assert_exact(fit.coef, fit.intercept, x[:35], y)
    t = np.linspace(-3, 8, 2000)
    wanted = np.polynomial.Chebyshev.fit(t, np.abs(t), 60)(t)
    assert_allclose(lf.polyfit(t, np.abs(t), 60, backend=backend).predict(t), wanted, atol=1e-12)


def test_large_integers_and_times(backend, rng):
    y, steps = rng.standard_normal(20), np.arange(20)
    fit = lf.polyfit(2**60 + 100 + steps, y, 2, backend=backend)
    assert_exact(fit.coef, fit.intercept, 2**60 + 100 + steps, y)
    times = pd.Series(pd.Timestamp("2025-03-01").as_unit("ns") + pd.to_timedelta(steps), name="t")
    fit = lf.polyfit(times, y, 3, backend=backend)
    assert fit.feature_names == ("t", "t^2", "t^3")
    assert_allclose(fit.predict(times), np.polyval(np.polyfit(steps, y, 3), steps), atol=1e-11)
    with pytest.raises(TypeError, match="the fit is of datetimes"):
        fit.predict(steps)


COVS = [
    ("classic", {}),
    ("known", {"cov_type": "fixed scale", "use_t": False}),
    ("HC1", {"cov_type": "HC1", "use_t": True}),
    ("HC3", {"cov_type": "HC3", "use_t": True}),
    (lf.HAC(3), {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}, "use_t": True}),
]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("cov", "theirs"), COVS, ids=lambda own: str(own)[:8])
def test_inference(backend, rng, cov, theirs, intercept):
    x, weights = rng.uniform(0, 4, 50), rng.uniform(0.5, 2, 50)
    Y = np.sin(x) + rng.standard_normal((3, 50)) * x
    Y[1, ::7] = x[3] = np.nan
    x[4], weights[4] = 1e200, 0
    options = {"cov": cov, "intercept": intercept, "weights": weights, "missing": "drop"}
    many = lf.polyfit(x, Y, 3, backend=backend, **options)
    for i, y in enumerate(Y):
        kept = ~np.isnan(x + y) & (weights > 0)
        design = x[kept, None] ** np.array([1, 2, 3, 0][: 3 + intercept])
        wanted = sm.WLS(y[kept], design, weights[kept]).fit(**theirs)
        one = lf.polyfit(x, y, 3, backend=backend, **options)
        for fit, own in (one, ...), (many, i):
            assert_allclose(fit.coef[own], wanted.params[:3], rtol=1e-9)
            assert_allclose(fit.stderr[own], wanted.bse[:3], rtol=1e-9)
            assert_allclose(fit.pvalues[own], wanted.pvalues[:3], rtol=1e-8)
            assert_allclose(fit.conf_int()[own], wanted.conf_int()[:3], rtol=1e-8)
            error = np.asarray(fit.intercept_stderr)[own]
            assert_allclose(error, wanted.bse[3] if intercept else np.nan, rtol=1e-9)
        assert_allclose([many.r2[i], many.n_obs[i]], [wanted.rsquared, kept.sum()])
        assert_allclose(one.cov, wanted.cov_params(), rtol=1e-8)
        assert_allclose([one.aic, one.r2], [wanted.aic, wanted.rsquared])
        test = wanted.f_test(np.eye(3 + intercept)[1:3])
        assert_allclose(one.wald_test(["x^2", "x^3"]).statistic, test.fvalue, rtol=1e-8)
        band = wanted.get_prediction(design[:4]).conf_int()
        assert_allclose(one.predict_interval(x[kept][:4], mean=True), band, rtol=1e-8)
        plain = lf.ols(design[:, :3], y[kept], intercept=intercept, weights=weights[kept])
        assert_allclose(one.vif, plain.vif, rtol=1e-8)
        assert_allclose(one.leverage(x[kept], 2), plain.leverage(design[:, :3], 2), rtol=1e-8)


def test_clusters_and_numpys_covariance(backend, rng):
    x, y, sigma = rng.uniform(0.5, 2, (3, 40))
    for cov, theirs in ("classic", True), ("known", "unscaled"):
        fit = lf.polyfit(x, y, 2, weights=sigma**-2, cov=cov, backend=backend)
        wanted = np.polyfit(x, y, 2, w=1 / sigma, cov=theirs)[1]
        assert_allclose(fit.cov, wanted[np.ix_([1, 0, 2], [1, 0, 2])], rtol=1e-9)
    cov = lf.Cluster(np.arange(40) // 4)
    fit = lf.polyfit(x, y, 2, cov=cov, backend=backend)
    assert_allclose(fit.cov, lf.ols(np.c_[x, x * x], y, cov=cov).cov, rtol=1e-9)
    assert "x^2" in fit.summary() and fit.to_frame().index.tolist() == ["x", "x^2", "intercept"]


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_cubes(backend, rng, axis):
    years, cube = np.arange(1995, 2025), rng.standard_normal((30, 7, 31))
    cube[::4, 1, 2] = cube[3:, 2, 3] = cube[:, 3, 4] = np.nan
    laid_out = np.moveaxis(cube, 0, axis).copy()
    fits = lf.polyfit(years, laid_out, 4, axis=axis, missing="drop", backend=backend)
    assert np.argwhere(~fits.ok).tolist() == [[2, 3], [3, 4]]
    assert fits.n_obs[[1, 2, 3], [2, 3, 4]].tolist() == [22, 3, 0]
    assert np.isnan([*fits.coef[2, 3], fits.r2[2, 3], fits.predict(2000)[2, 3]]).all()
    for own in fits, pickle.loads(pickle.dumps(fits)):
        fitted = np.moveaxis(own.predict(years), axis, 0)
        for place in (0, 0), (1, 2), (6, 30):
            kept = ~np.isnan(y := cube[:, *place])
            assert_exact(own.coef[place], own.intercept[place], years[kept], y[kept])
            wanted = np.polyval(np.polyfit(years[kept] - 2010, y[kept], 4), years - 2010)
            assert_allclose(fitted[:, *place], wanted, atol=1e-11)
    assert fits.to_frame().shape[0] == 7 * 31


def test_members_with_their_own_x(backend, rng):
    x = rng.random((5, 12)) + 1000 * np.arange(5)[:, None]
    y, weights = rng.random((2, 5, 12))
    fits = lf.polyfit(x, y, 3, weights=weights, backend=backend)
    for i in range(5):
        assert_exact(fits.coef[i], fits.intercept[i], x[i], y[i], weights=weights[i])
        assert_allclose(
            fits.predict(x)[i], lf.polyfit(x[i], y[i], 3, weights=weights[i]).predict(x[i])
        )


@pytest.mark.parametrize("chunks", [None, {"time": 7, "place": 2}])
def test_xarray(backend, rng, chunks):
    cube = xr.DataArray(rng.random((20, 3)), {"time": np.arange(20.0), "place": list("abc")})
    given = cube.chunk(chunks) if chunks else cube
    result = lx.polyfit(cube["time"], given, 2, "time", cov="HC1", backend=backend)
    assert bool(result["coef"].chunks) == bool(chunks)
    wanted = cube.polyfit("time", 2)["polyfit_coefficients"]
    assert_allclose(result["coef"].sel(feature="x^2"), wanted.sel(degree=2))
    assert_allclose(result["intercept"], wanted.sel(degree=0))
    assert_array_equal(result["place"], cube["place"])
    plain = lf.polyfit(cube["time"].values, cube.values, 2, axis=0, cov="HC1")
    assert_allclose(result["pvalues"], plain.pvalues)
    with pytest.raises(ValueError, match="cannot determine"):
        lx.polyfit(cube["time"], given, 20, "time")


@pytest.mark.parametrize(
    ("x", "degree", "options", "message"),
    [
        ([1, 2, 3, 4], 4, {}, "needs 5 distinct.* only 4 point"),
        ([1, 2, 3, 4], 10**12, {}, "only 4 point"),
        ([1, 2, 2, 1], 2, {}, "needs 3 distinct.* have only 2"),
        ([1, 2, 3, np.nan], 3, {"missing": "drop"}, "have only 3"),
        ([0, 0, 5, 5], 2, {"intercept": False}, "non-zero.* have only 1"),
        ([0, 0.3, 0.1 + 0.2, 1], 3, {}, "too close together"),
        ([1, 2, 3, 4], 0, {}, "degree must be at least 1"),
        ([1, 2, 3, np.nan], 1, {}, "x has a missing value at row 3"),
        ([1, 2, 3, np.inf], 1, {"missing": "drop"}, "x has an infinite value"),
        ([1, 2, 3, 4], 1, {"weights": [0, 0, 0, 0]}, "weights are all zero"),
    ],
)
def test_refusals(backend, x, degree, options, message):
    with pytest.raises(ValueError, match=message):
        lf.polyfit(x, [1.0, 3, 2, 5], degree, backend=backend, **options)


def test_many_refusals(backend):
    with pytest.raises(TypeError, match="degree must be an integer"):
        lf.polyfit([1, 2, 3], [1, 2, 3], 1.5, backend=backend)
    with pytest.raises(ValueError, match="y has a missing value at row 1, column 2"):
        lf.polyfit([1, 2, 3], [[1, 2, 3], [1, 2, np.nan]], 1, backend=backend)
    with pytest.warns(lf.RankWarning, match="no fit has the 3 distinct"):
        assert not lf.polyfit([1, 1, 2], np.eye(3), 2, backend=backend).ok.any()
