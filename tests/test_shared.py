"""Thousands of members with one X, for which what depends on X alone is kept once."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf
from linreg_fast._methods import many

from . import exact

COUNT = 2003
FIELDS = "coef intercept stderr intercept_stderr pvalues r2 sigma n_obs ok residuals"


@pytest.fixture(autouse=True)
def share_sooner(monkeypatch):
    monkeypatch.setattr(many, "_LEAST_SHARED", COUNT)


def members(rng, X):
    """Noisy ones, with one each that is nearly exact, exact, constant, offset, huge and tiny."""
    signal = rng.standard_normal((COUNT, X.shape[1])) @ X.T
    Y = signal + rng.standard_normal(signal.shape)
    Y[1], Y[2], Y[3] = signal[1] + 1e-9 * Y[0], signal[2], 7
    Y[4:7] = Y[4] + 1e9, Y[5] * 1e200, Y[6] * 1e-200
    return Y


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("n", "p", "condition"),
    [(5, 1, 1), (37, 1, 1), (70, 3, 1), (33, 7, 1), (40, 3, 1e3), (20, 2, 1e7)],
)
def test_each_is_exact_and_as_in_a_small_batch(backend, rng, axis, intercept, n, p, condition):
    X = exact.conditioned(rng, n, p, condition, offset=3)[0]
    Y = members(rng, X)
    options = {"intercept": intercept, "stats": True, "residuals": True, "backend": backend}
    fits = lf.ols_batch(X, Y if axis else Y.T.copy(), axis=axis, **options)
    chosen = np.r_[:9, COUNT - 4 : COUNT]
    for i in chosen:
        exact.check_member(fits, i, X, Y[i], intercept=intercept)

    noisy = np.setdiff1d(chosen, [2, 3])
    few = lf.ols_batch(X, Y[noisy], **options)
    for own in fits, pickle.loads(pickle.dumps(fits)):
        for name in FIELDS.split():
            found = np.take(getattr(own, name), noisy, -1 - axis if name == "residuals" else 0)
            found = found.T if name == "residuals" and not axis else found
            rounding = 1e-14 * condition * (name == "residuals")
            assert_allclose(found, getattr(few, name), 1e-6, rounding, err_msg=name)
        predicted = np.moveaxis(own.predict(X[:3] + 1), axis, -1)
        assert_allclose(predicted[noisy], few.predict(X[:3] + 1), rtol=1e-8)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, ::-1], np.s_[:, :, ::2], np.s_[:, :, 1:]])
def test_cubes_in_any_layout(backend, rng, dtype, part):
    years = np.arange(1990, 2009)
    cube = (100 * rng.standard_normal((19, 50, 90))).astype(dtype)[part]
    trend = lf.fit_line(years, cube, axis=0, backend=backend)
    flat = cube.reshape(19, -1).astype(float)
    (slope, _), cov = np.polyfit(years - 2000, flat, 1, cov=True)
    assert_allclose(trend.slope.ravel(), slope, atol=1e-11)
    assert_allclose(trend.slope_stderr.ravel(), np.sqrt(cov[0, 0]), rtol=1e-10)
    assert not any(trend.n_obs.strides)
    assert_array_equal(trend.n_obs, np.full(cube.shape[1:], 19))
    alone = lf.fit_line(years, cube[:, 7, 8]).predict_interval([2020])
    assert_allclose(trend.predict_interval([2020])[:, 7, 8], alone, rtol=1e-10)


def test_dependent_features(backend, rng):
    X = np.c_[rng.standard_normal(12), np.ones(12)]
    Y = rng.standard_normal((COUNT, 12))
    with pytest.warns(lf.RankWarning):
        fits = lf.ols_batch(X, Y, backend=backend)
    for i in 0, COUNT - 1:
        exact.check_member(fits, i, X, Y[i])
    ridge = lf.ols_batch(X, Y, alpha=2, backend=backend)
    exact.check_member(ridge, COUNT - 1, X, Y[-1], alpha=2)


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_named(backend, rng, axis, value):
    Y = rng.standard_normal((COUNT, 12))
    Y[1234, 5] = value
    with pytest.raises(ValueError, match="1234"):
        lf.fit_line(np.arange(12), Y if axis else Y.T.copy(), axis=axis, backend=backend)
