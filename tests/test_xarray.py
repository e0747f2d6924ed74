import pickle
import warnings
from functools import partial

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import linreg_fast as lf
from linreg_fast import xarray as lx


@pytest.fixture
def cube(rng):
    values = rng.standard_normal((4, 30, 5))
    values[rng.random(values.shape) < 0.1] = values[0, :, :2] = np.nan
    coords = {
        "time": pd.date_range("2001-01-01", periods=30, freq="MS"),
        "lat": ("lat", [10.0, 20, 30, 40], {"units": "degrees_north"}),
        "station": ("lon", list("abcde")),
        "height": 2,
    }
    return xr.DataArray(values, coords, ("lat", "time", "lon"), attrs={"units": "K"})


@pytest.fixture
def features(rng, cube):
    local = cube.copy(data=rng.standard_normal(cube.shape)).isel(lon=0, drop=True).T
    return xr.Dataset({"index": ("time", rng.integers(0, 9, 30)), "local": local.astype("f4")})


def test_lines_keep_their_coordinates(cube, backend):
    options = {"missing": "drop", "cov": lf.HAC(2), "min_obs": 5, "backend": backend}
    result = lx.fit_line(cube["time"], cube, "time", **options)
    lines = lf.fit_line(cube["time"].values, cube.values, axis=1, **options)
    fields = {name for name in dir(lines) if isinstance(getattr(lines, name), np.ndarray)}
    assert set(result) == {name for name in fields if not name.startswith("_")}
    for name, own in result.items():
        assert own.dims == ("lat", "lon") and not own.attrs
        assert_allclose(own, getattr(lines, name))
    assert set(result.coords) == {"lat", "station", "height"}
    assert result["lat"].attrs == {"units": "degrees_north"}
    result["slope"][0, 0] = 1  # the caller's to change


def test_arguments_are_matched_by_name(rng, cube, backend):
    x = xr.DataArray(rng.standard_normal((30, 2, 5)), dims=("time", "run", "lon"))
    weights = xr.DataArray(rng.random((30, 4)), dims=("time", "lat"))
    result = lx.fit_line(x, cube, "time", weights=weights, missing="drop", backend=backend)
    alone = lf.fit_line(
        x.values[:, 1, 3], cube.values[2, :, 3], weights=weights.values[:, 2], missing="drop"
    )
    assert_allclose(result["slope"].isel(lat=2, lon=3, run=1), alone.slope)
    one = lx.fit_line(x[:, 1, 3], cube[2, :, 3], "time", weights=weights[:, 2], missing="drop")
    assert one["slope"].dims == () and one["n_obs"] == alone.n_obs


@pytest.mark.parametrize("as_array", [False, True])
def test_regressions(cube, features, backend, as_array):
    X = features.to_dataarray("feature") if as_array else features
    options = {"missing": "drop", "cov": "HC1"}
    result = lx.ols(X, cube, "time", residuals=True, backend=backend, **options)
    assert result["feature"].values.tolist() == ["index", "local"]
    assert (
        result["coef"].dims == ("lat", "lon", "feature") and result["residuals"].dims == cube.dims
    )
    assert result["ok"].sum() == 18 and result.indexes["time"].equals(cube.indexes["time"])
    design = np.column_stack([features["index"], features["local"][:, 2]])
    alone, own = lf.ols(design, cube.values[2, :, 3], **options), result.isel(lat=2, lon=3)
    for name in (
        "coef",
        "stderr",
        "pvalues",
        "intercept",
        "intercept_stderr",
        "r2",
        "sigma",
        "n_obs",
    ):
        assert_allclose(own[name], getattr(alone, name), err_msg=name)
    assert_allclose(own["residuals"], cube[2, :, 3] - alone.predict(design))
    plain = lx.ols(X, cube, "time", missing="drop", backend=backend)
    assert set(plain) == {"coef", "intercept", "n_obs", "ok"} and "time" not in plain.coords


def test_a_dataset_may_mix_times_and_numbers(cube, features, backend):
    X, y = xr.Dataset({"when": cube["time"], "index": features["index"]}), cube[2, :, 3]
    result = lx.ols(X, y, "time", missing="drop", backend=backend)
    frame = pd.DataFrame({name: own.values for name, own in X.items()})
    assert_allclose(result["coef"], lf.ols(frame, y.values, missing="drop").coef)


@pytest.mark.parametrize("chunks", [{"lat": 1, "lon": 2}, {"time": 7}, {"time": 11, "lon": 3}])
def test_dask_stays_lazy(cube, features, backend, chunks):
    def refuse(*_, **__):
        raise AssertionError("it was computed")

    options = {"missing": "drop", "backend": backend}
    calls = [
        lambda y, X: lx.fit_line(y["time"], y, "time", **options),
        lambda y, X: lx.ols(X, y, "time", stats=True, residuals=True, **options),
        lambda y, X: lx.ols(X.to_dataarray("feature"), y, "time", **options),
    ]
    for call in calls:
        with dask.config.set(scheduler=refuse):
            lazy = call(cube.chunk(chunks), features.chunk(lat=3, time=13))
        assert all(own.chunks for own in lazy.values())
        with warnings.catch_warnings(action="error"):  # though one chunk has no data at all
            xr.testing.assert_allclose(lazy.compute(), call(cube, features))


def test_chunks_along_the_fit_do_not_become_one(cube):
    with dask.config.set({"array.chunk-size": "1kiB"}):
        result = lx.fit_line(cube["time"], cube.chunk(time=5), "time", missing="drop")
    assert result["slope"].data.npartitions > 1


def test_mistakes_are_named(cube, features):
    time, lazy = cube["time"], cube.chunk()
    for call, error, message in [
        (lambda: lx.fit_line(time, cube, "year"), ValueError, "no dimension 'year'.*'time'"),
        (lambda: lx.fit_line(cube["lat"], cube, "time"), ValueError, "x has no dimension 'time'"),
        (lambda: lx.fit_line(time[::-1], cube, "time"), ValueError, "time"),
        (
            lambda: lx.fit_line(time.values, cube, "time"),
            TypeError,
            "x must be an xarray.DataArray",
        ),
        (lambda: lx.fit_line(time, cube, "time"), ValueError, "y has a missing value"),
        (lambda: lx.fit_line(time, lazy, "time", cov="HC9"), ValueError, "cov must be"),
        (lambda: lx.fit_line(time, lazy, "time", axis=0), TypeError, "no axis"),
        (lambda: lx.ols(features["local"], cube, "time"), ValueError, "no dimension 'feature'"),
        (lambda: lx.ols(features.isel(lat=[1, 0, 2, 3]), cube, "time"), ValueError, "lat"),
        (lambda: lx.ols(features, cube.rename(lon="feature"), "time"), ValueError, "only X"),
    ]:
        with pytest.raises(error, match=message):
            call()
    with pytest.warns(lf.RankWarning, match="'flat' are constant"):
        lx.ols(features.assign(flat=0 * features["index"]), cube, "time", missing="drop")


def test_p_values_are_ordinary_variables(cube, backend):
    """They are computed when first read."""
    make = partial(lx.fit_line, cube["time"], cube, "time", missing="drop", backend=backend)
    wanted = make()["pvalue"].values
    assert_allclose(make()["pvalue"].isel(lat=[2, 0], lon=1), wanted[[2, 0], 1])
    assert_allclose(pickle.loads(pickle.dumps(make()))["pvalue"], wanted)
    assert_allclose(make().chunk(lat=2)["pvalue"].T.compute(), wanted.T)
    changed = make()
    changed["pvalue"][0, 0] = 2
    assert changed["pvalue"].max() == 2
