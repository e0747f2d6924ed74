"""Masks, dimensions, kinds and units are heeded by every function."""

import datetime
import pickle
import warnings
from pathlib import Path

import astropy.table
import astropy.units as u
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.nddata import NDDataArray
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose

import linreg_fast as lf
from linreg_fast.sklearn import LinearRegression, Ridge, RidgeCV

from .test_inputs import FITS, X, Y

with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of NumPy's ABI
    import netCDF4

UNITS = pint.UnitRegistry()
ESTIMATORS = [LinearRegression, Ridge, RidgeCV]


def numbers(result):
    return getattr(result, "coef", result)


@pytest.fixture(
    params=["netCDF4", "astropy", "quantity", "pint", "NDData", "rows", "items", "variables"]
)
def hide(request, tmp_path):
    """Turns a masked array into another form, with a wild value under its mask."""
    with netCDF4.Dataset(tmp_path / "file.nc", "w", diskless=True) as file:

        def variable(a):
            name = f"v{len(file.variables)}"
            axes = [file.createDimension(f"{name}_{i}", n) for i, n in enumerate(a.shape)]
            made = file.createVariable(name, "f8", axes, fill_value=999)
            made[:] = a
            return made

        yield {
            "netCDF4": variable,
            "astropy": lambda a: Masked(a.filled(999), a.mask),
            "quantity": lambda a: Masked(a.filled(999) * u.m, a.mask),
            "pint": lambda a: UNITS.Quantity(a, "m"),
            "NDData": lambda a: NDDataArray(a.filled(999), mask=a.mask),
            "rows": list,
            "items": lambda a: [list(row) for row in a] if a.ndim > 1 else tuple(a),
            "variables": lambda a: [variable(row) for row in a] if a.ndim > 1 else variable(a),
        }[request.param]


def masked(array, place):
    array = np.ma.array(array, float, copy=True, mask=False)
    array[place] = np.ma.masked
    array.data[place] = 999
    return array


@pytest.mark.parametrize("argument", ["X", "y", "weights"])
def test_hidden_values_are_missing(hide, argument, backend):
    clean = {"X": X, "y": Y, "weights": 1 + X[:, 0]}
    gapped = masked(clean[argument], (7, 1) if argument == "X" else 7)
    hidden = clean | {argument: hide(gapped)}
    for name, fit in FITS.items():
        if name == "grouped" and not hasattr(hidden["y"], "__len__"):
            continue
        with pytest.raises(ValueError, match=f"{argument} has a missing value at row 7"):
            fit(**hidden, backend=backend)
        found, wanted = (
            numbers(fit(**given, missing="drop", backend=backend))
            for given in (hidden, clean | {argument: gapped.filled(np.nan)})
        )
        assert_allclose(found, wanted, rtol=1e-9)
    for estimator in (*(cls() for cls in ESTIMATORS), LinearRegression(positive=True)):
        with pytest.raises(ValueError, match="missing value at row 7"):
            estimator.fit(*hidden.values())
        with pytest.raises(ValueError, match="missing value at row 7"):
            estimator.fit(X, Y).score(*hidden.values())


def test_hidden_labels_and_times(hide):
    with pytest.raises(ValueError, match="missing label at row 7"):
        lf.ols_grouped(X, Y, hide(masked(np.arange(40) % 2, 7)))
    with pytest.raises(ValueError, match="times has a missing value at row 39"):
        lf.ols_rolling(X, Y, 9, times=hide(masked(np.arange(40), 39)))


def test_masks_deep_in_lists(backend):
    line = masked(2 * np.arange(9), 4)
    fits = lf.fit_line(
        np.arange(9), [[line, line], [line, range(0, 18, 2)]], missing="drop", backend=backend
    )
    assert_allclose(fits.slope, 2)
    assert fits.n_obs.tolist() == [[8, 8], [8, 9]]


TIME = pd.date_range("2025", periods=40)
FEATURES = xr.DataArray(X, {"time": TIME, "feature": list("abc")})
TARGET = xr.DataArray(Y, {"time": TIME})


@pytest.mark.parametrize("function", FITS)
def test_xarray_rows(function, backend):
    def fit(*given, **options):
        return numbers(FITS[function](*given, backend=backend, **options))

    for y in TARGET, TARGET.drop_vars("time"), TARGET.variable, pd.Series(Y), TARGET.to_series():
        assert_allclose(fit(FEATURES, y), fit(X, Y), rtol=1e-9)
    for y, weights in (
        (TARGET[::-1], None),
        (TARGET.rename(time="lat"), None),
        (Y, TARGET[::-1] ** 2),
    ):
        with pytest.raises(ValueError, match=r"dimension.*'time'"):
            fit(FEATURES, y, weights=weights)
    with pytest.raises(ValueError, match="'time'"):
        fit(FEATURES[:3].T, TARGET[:3])
    with pytest.raises(ValueError, match="'time'"):
        fit(FEATURES, TARGET.to_series()[::-1])


def test_xarray_labels_and_times():
    backwards = xr.DataArray(np.arange(40), {"time": TIME[::-1]})
    for call in (
        lambda: lf.ols_grouped(FEATURES, TARGET, backwards),
        lambda: lf.ols_rolling(FEATURES, TARGET, 9, times=backwards),
        lambda: lf.ols(FEATURES, TARGET, cov=lf.Cluster(backwards)),
    ):
        with pytest.raises(ValueError, match="dimension 'time'"):
            call()
    assert lf.ols_rolling(FEATURES, TARGET, "9D", times=TARGET["time"]).n_obs[-1] == 9


def test_xarray_cubes(rng, backend):
    x = xr.DataArray(rng.standard_normal((5, 5, 5)), {name: range(5) for name in ("t", "a", "b")})
    for axis in range(3):
        assert_allclose(lf.fit_line(x, 2 * x, axis=axis, backend=backend).slope, 2)
    assert_allclose(lf.fit_line(x["t"], 0 * x + x["t"], axis=0, backend=backend).slope, 1)
    assert_allclose(lf.ols_batch(x.expand_dims("f", -1), 2 * x, backend=backend).coef, 2)
    for message, call in [
        ("'b'", lambda: lf.fit_line(x, x.transpose("t", "b", "a"), axis=0)),
        ("'t'", lambda: lf.fit_line(x["t"], x)),
        ("'a' differ", lambda: lf.fit_line(x, x[:, ::-1])),
        ("'a'", lambda: lf.ols_batch(x.expand_dims("f", -1), x.transpose("a", "t", "b"))),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_xarray_features_match_by_name():
    fit, swapped = lf.ols(FEATURES, TARGET), FEATURES[:, ::-1]
    assert_allclose(fit.predict(swapped), fit.predict(X))
    assert_allclose(lf.Accumulator().update(FEATURES, Y).update(swapped, Y).fit().coef, fit.coef)
    with pytest.raises(ValueError, match="dimension 'time'"):
        fit.predict(FEATURES[:3].T)


STEPS = np.arange(1, 41)
DATES = np.datetime64("2025-01-01") + STEPS
# The forms within each entry are the same values.
KINDS = {
    "numbers": [STEPS * 1.0, STEPS.tolist(), pl.Series(STEPS), STEPS * u.one],
    "datetimes": [DATES, DATES.astype("M8[ns]"), DATES.tolist(), pd.Series(DATES), pa.array(DATES)],
    "durations": [STEPS.astype("m8[s]"), pd.to_timedelta(STEPS, "s"), list(STEPS.astype("m8[s]"))],
    "quantities in m": [
        STEPS * u.m,
        STEPS * UNITS.m,
        list(STEPS * u.m),
        list(STEPS * UNITS.m),
        xr.DataArray(STEPS * UNITS.m),
        astropy.table.Column(STEPS, unit="m"),
    ],
    "quantities in cm": [STEPS * u.cm, STEPS * UNITS.cm],
}
PREDICTORS = {
    "line": lf.fit_line,
    "lines": lambda x, y: lf.fit_line(x, [y, -y]),
    "ols": lf.ols,
    "ridge": lf.ridge,
    "ridge_cv": lf.ridge_cv,
    "stream": lambda x, y: lf.Accumulator().update(x, y).fit(),
    "descent": lf.gradient_descent,
}


@pytest.mark.parametrize("function", PREDICTORS)
@pytest.mark.parametrize("fitted", KINDS)
def test_predict_needs_the_kind_that_was_fitted(function, fitted, backend, monkeypatch):
    monkeypatch.setenv("LINREG_FAST_BACKEND", backend)
    for own in KINDS[fitted]:
        fit = pickle.loads(pickle.dumps(PREDICTORS[function](own, Y)))
        for kind, forms in KINDS.items():
            for x in forms:
                if kind == fitted:
                    assert_allclose(fit.predict(x), fit.predict(own))
                    continue
                for call in fit.predict, getattr(fit, "predict_interval", fit.predict):
                    with pytest.raises(
                        TypeError, match=f"holds {kind}, but the fit is of {fitted}"
                    ):
                        call(x)


def test_scalars_and_gaps():
    dated, measured = lf.fit_line(DATES, STEPS, missing="drop"), lf.fit_line(STEPS * u.m, STEPS)
    for x in pd.Timestamp("2025-01-03"), datetime.date(2025, 1, 3), DATES[1]:
        assert dated.predict(x) == pytest.approx(2)
    for x in 2 * u.m, 2 * UNITS.m:
        assert measured.predict(x) == pytest.approx(2)
    assert np.isnan(dated.predict([None, np.nan])).all()
    for line, x in (dated, 2030), (measured, 2 * u.cm), (measured, 2 * UNITS.cm), (measured, 2):
        with pytest.raises(TypeError, match="but the fit is of"):
            line.predict(x)


def test_each_column_has_its_own_kind():
    frame = pd.DataFrame({"day": DATES, "a": X[:, 0], "lag": X[:, 1].astype("m8[s]")})
    fit = lf.ols(frame, Y)
    rows = [list(row) for row in zip(*(frame[name].to_numpy() for name in frame), strict=True)]
    for same in frame.iloc[:, ::-1], frame.to_numpy(), rows:
        assert_allclose(fit.predict(same), fit.predict(frame))
    with pytest.raises(TypeError, match="column 'lag' holds numbers"):
        fit.predict(frame.assign(lag=1))
    for mixed in [1 * u.m, 2 * u.cm], [np.timedelta64(1, "D"), 2], [datetime.date.today(), 2]:
        with pytest.raises(TypeError, match="mixes"):
            lf.fit_line(mixed, [1, 2])


@pytest.mark.filterwarnings("ignore::pint.UnitStrippedWarning")  # from scikit-learn's own solver
@pytest.mark.parametrize("estimator", [*ESTIMATORS, lambda: Ridge(solver="lsqr")])
@pytest.mark.parametrize("units", [u, UNITS])
def test_estimators_need_the_unit(estimator, units):
    model = estimator().fit(X * units.m, Y)
    assert_allclose(model.predict(X * u.m), estimator().fit(X, Y).predict(X))
    for other in X * units.cm, X, X.astype("m8[s]"):
        with pytest.raises(TypeError, match="the fit is of quantities in m"):
            model.predict(other)
    if hasattr(model, "partial_fit"):
        with pytest.raises(TypeError, match="quantities in cm"):
            model.partial_fit(X * units.cm, Y)


def test_chunks_keep_their_kinds(tmp_path, backend):
    chunk = {"X": pd.DataFrame({"day": DATES, "a": X[:, 0]}), "y": Y * u.m, "weights": STEPS}
    lf.Accumulator().update(**chunk).save(tmp_path / "state")
    accumulator = lf.Accumulator.load(tmp_path / "state", backend=backend)
    for message, change in [
        ("X column 'day' holds numbers", {"X": chunk["X"].assign(day=STEPS)}),
        ("y column 0 holds quantities in cm", {"y": Y * u.cm}),
        ("weights holds durations", {"weights": STEPS.astype("m8[s]")}),
    ]:
        with pytest.raises(TypeError, match=message):
            accumulator.update(**chunk | change)
        with pytest.raises(TypeError, match=message):
            accumulator.merge(lf.Accumulator().update(**chunk | change))
    assert accumulator.update(**chunk | {"X": chunk["X"].iloc[:, ::-1]}).n_obs == 80


def test_a_column_without_values_has_no_kind():
    targets = pd.DataFrame({"a": Y, "lag": STEPS.astype("m8[s]")})
    accumulator = lf.Accumulator(missing="drop").update(DATES, targets.assign(lag=None))
    accumulator.update(DATES, targets).update([None] * 40, targets)
    assert accumulator.fit().n_obs.tolist() == [80, 40]
    with pytest.raises(TypeError, match="'lag' holds numbers"):
        accumulator.update(DATES, targets.assign(lag=1))


def test_version_1_accepts_any_kind():
    old = lf.Accumulator.load(Path(__file__).parent / "stored/accumulator_v1.npz")
    fit = old.update(X[:, :2] * u.m, Y).update(X[:, :2], Y).fit()
    assert_allclose(fit.predict(X[:, :2].astype("m8[s]")), fit.predict(X[:, :2]))
