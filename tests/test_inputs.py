"""Data in any ordinary form gives the same fit, and bad input a clear error."""

import datetime
import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf

X = np.random.default_rng(0).integers(0, 100, (40, 3)).astype(float)
Y = X @ [1, -2, 3] + np.random.default_rng(1).standard_normal(40)
COLUMNS = dict(zip("abc", X.T, strict=True))


def unaligned(array):
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[:] = array
    return view


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def in_records(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", "f8")])
    records["value"] = array
    return records["value"]


FORMS = {
    "list": X.tolist(),
    "tuples": tuple(map(tuple, X.astype(int).tolist())),
    **{
        name: X.astype(name)
        for name in ("i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "g", ">f8", ">i8", "O")
    },
    "decimals": [[decimal.Decimal(value) for value in row] for row in X],
    "fortran": np.asfortranarray(X),
    "reversed": X[::-1, ::-1].copy()[::-1, ::-1],
    "odd strides": in_records(X),
    "unaligned": unaligned(X),
    "read-only": read_only(X),
    "masked, none hidden": np.ma.array(X),
    "pandas": pd.DataFrame(COLUMNS),
    "pandas, mixed": pd.DataFrame(COLUMNS).astype({"a": "Int64", "b": "float32", "c": "object"}),
    "pandas, arrow": pd.DataFrame(COLUMNS).astype("double[pyarrow]"),
    "polars": pl.DataFrame(COLUMNS),
    "polars, mixed": pl.DataFrame(COLUMNS).cast({"a": pl.UInt8, "b": pl.Decimal(9, 2)}),
    "arrow": pa.concat_tables([pa.table(COLUMNS)[:7], pa.table(COLUMNS)[7:]]),
    "arrow batch": pa.record_batch(COLUMNS),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_x(form, backend):
    data, wanted = FORMS[form], lf.ols(X, Y)
    fit = lf.ols(data, Y, backend=backend)
    assert_allclose(fit.coef, wanted.coef, rtol=1e-12)
    assert_allclose(fit.predict(data), wanted.predict(X), rtol=1e-12)
    assert fit.feature_names == (
        tuple("abc") if form.startswith(("pandas", "polars", "arrow")) else None
    )
    assert_allclose(
        lf.ols_rolling(data, Y, None, backend=backend).coef[-1], wanted.coef, rtol=1e-11
    )
    assert_allclose(lf.ols_batch(data, Y, backend=backend).coef, wanted.coef, rtol=1e-11)
    assert_allclose(
        lf.ols_grouped(data, Y, np.zeros(40), backend=backend).coef[0], wanted.coef, rtol=1e-11
    )
    assert_array_equal(np.asarray(data if form != "arrow batch" else data.to_pandas(), float), X)


@pytest.mark.parametrize(
    "form",
    [list, pd.Series, pd.Index, pd.array, pl.Series, pa.array, lambda a: pa.chunked_array([a])],
)
def test_forms_of_a_vector(form, backend):
    x, weights = X[:, 0] > 50, X[:, 1].astype(int)
    wanted = lf.fit_line(x.astype(float), Y, weights=weights.astype(float))
    line = lf.fit_line(form(x), form(Y), weights=form(weights), backend=backend)
    assert_allclose(
        [line.slope, line.slope_stderr], [wanted.slope, wanted.slope_stderr], rtol=1e-12
    )
    assert_allclose(line.predict(form(x)), wanted.predict(x))


def test_memory_mapped(tmp_path, backend):
    np.save(tmp_path / "x.npy", X)
    assert_allclose(
        lf.ols(np.load(tmp_path / "x.npy", mmap_mode="r"), Y, backend=backend).coef,
        lf.ols(X, Y).coef,
    )


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, np.float32, pd.DataFrame, pl.DataFrame]
)
def test_floats_are_not_copied(rng, form):
    data, y = form(rng.standard_normal((200_000, 4))), rng.standard_normal(200_000)
    lf.ols(data, y)
    tracemalloc.start()
    lf.ols(data, y, missing="drop")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes / 4


TIMES = pd.date_range("2025-03-29", periods=40, freq="D", tz="UTC")


@pytest.mark.parametrize(
    "x",
    [
        TIMES,
        pd.Series(TIMES.tz_convert("Asia/Tokyo")),
        pl.Series(pd.Series(TIMES)),
        pa.array(TIMES),
        list(TIMES),
        list(TIMES.to_pydatetime()),
        list(TIMES.date),
        pl.Series(list(TIMES.date)),
        pa.array(TIMES.date),
    ],
)
def test_forms_of_time(x, backend):
    line = lf.fit_line(x, np.arange(40.0), backend=backend)
    assert_allclose(
        [line.slope, line.intercept], [1 / 86400, -TIMES[0].timestamp() / 86400], rtol=1e-14
    )
    assert_allclose(line.predict(datetime.date(2025, 3, 31)), 2)


LARGE = [2**60 + 3 * i for i in range(10)]
GAPPED = [None if i == 4 else value for i, value in enumerate(LARGE)]


@pytest.mark.parametrize(
    "x",
    [
        GAPPED,
        [np.nan if value is None else value for value in GAPPED],
        np.ma.array(LARGE, mask=np.arange(10) == 4),
        np.ma.masked_invalid(np.where(np.arange(10) == 4, np.inf, 3.0 * np.arange(10))),
        pd.Series(GAPPED, dtype="Int64"),
        pd.Series(GAPPED, dtype="int64[pyarrow]"),
        pd.Series([pd.NA if value is None else value for value in GAPPED]),
        pd.Series([None if i == 4 else 3.0 * i for i in range(10)], dtype="Float64"),
        pl.Series(GAPPED),
        pa.array(GAPPED),
        np.array([None if i == 4 else 3 * i for i in range(10)], "m8[s]"),
    ],
)
def test_forms_of_missing(x, backend):
    y = 6.0 * np.arange(10) + 100 * (np.arange(10) == 4)
    with pytest.raises(ValueError, match="x has a missing value at row 4"):
        lf.fit_line(x, y, backend=backend)
    line = lf.fit_line(x, y, missing="drop", backend=backend)
    assert (line.slope, line.n_obs) == (2, 9)


@pytest.mark.parametrize("n", [40, 4000])
def test_drop_is_per_target(rng, backend, n):
    features, targets, weights = (
        rng.standard_normal((n, 2)),
        rng.standard_normal((n, 3)),
        rng.random(n),
    )
    features[0, 1] = weights[1] = targets[2:9, 1] = np.nan
    fit = lf.ols(features, targets, weights=weights, missing="drop", backend=backend)
    assert fit.n_obs.tolist() == [n - 2, n - 9, n - 2]
    for t, first in enumerate([2, 9, 2]):
        alone = lf.ols(features[first:], targets[first:, t], weights=weights[first:])
        assert_allclose([fit.coef[t], fit.pvalues[t]], [alone.coef, alone.pvalues], rtol=1e-9)
        assert_allclose(
            fit.predict_interval(features, weights=2)[1:, t],
            alone.predict_interval(features[1:], weights=2),
            rtol=1e-9,
        )
    assert np.isnan(fit.predict(features)[0]).all()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_predict_matches_columns_by_name(frame, backend):
    fit = lf.ols(frame(COLUMNS), Y, backend=backend)
    shuffled = {"c": X[:, 2], "a": X[:, 0], "b": X[:, 1]}
    assert_allclose(fit.predict(frame(shuffled)), fit.predict(X))
    assert_allclose(fit.predict(frame(shuffled | {"note": ["text"] * 40})), fit.predict(X))
    with pytest.raises(ValueError, match=r"lacks the column.*'b'"):
        fit.predict(frame({"a": X[:, 0], "c": X[:, 2], "d": X[:, 1]}))


def changed(array, place, value):
    array = array.astype(type(value) if isinstance(value, complex) else float)
    array[place] = value
    return array


FITS = {
    "ols": lf.ols,
    "ridge": lf.ridge,
    "ridge_cv": lf.ridge_cv,
    "descent": lf.gradient_descent,
    "batch": lf.ols_batch,
    "grouped": lambda X, y, **o: lf.ols_grouped(X, y, np.arange(len(y)) % 2, **o),
    "rolling": lambda X, y, **o: lf.ols_rolling(X, y, 10, **o),
    "mse": lambda X, y, **o: lf.mse(X, y, [1, 2, 3], **o),
    "stream": lambda X, y, weights=None, **o: lf.Accumulator(**o).update(X, y, weights).fit(),
}
ONES = np.ones(40)
BAD = {
    "X has a missing value at row 7, column 2": {"X": changed(X, (7, 2), np.nan)},
    r"row 7, column 2 \('c'\)": {
        "X": pd.DataFrame(changed(X, (7, 2), np.nan), columns=list("abc"))
    },
    "y has a missing value at row 3": {"X": changed(X, (7, 2), np.nan), "y": changed(Y, 3, np.nan)},
    "y has an infinite value at row 39": {"y": changed(Y, 39, -np.inf)},
    "X has an infinite value at row 0": {
        "X": changed(X, (0, 0), np.inf),
        "y": changed(Y, 0, np.nan),
        "missing": "drop",
    },
    "X has an infinite value at row 5": {
        "X": changed(X, (5, 0), np.inf),
        "weights": changed(ONES, 5, 0),
    },
    "weights has a negative value at row 5": {"weights": changed(ONES, 5, -1)},
    "weights has a negative value at row 6": {
        "weights": changed(ONES, 6, -1),
        "y": changed(Y, 6, np.nan),
        "missing": "drop",
    },
    "weights has an infinite": {"weights": changed(ONES, 5, np.inf)},
    "weights has a missing": {"weights": changed(ONES, 5, np.nan)},
    "weights.*39": {"weights": ONES[1:]},
    "40.*39": {"y": Y[1:]},
    "no rows": {"X": X[:0], "y": Y[:0]},
    "no columns": {"X": X[:, :0]},
    "X holds complex": {"X": changed(X, (0, 0), 1j)},
    "X holds text": {"X": X.astype(str)},
    "X column 'b' holds text": {"X": pd.DataFrame(COLUMNS).astype({"b": str})},
    "X column 'c' is categorical": {"X": pd.DataFrame(COLUMNS).astype({"c": "category"})},
    "X is sparse": {"X": scipy.sparse.csr_array(X)},
    "X is not rectangular": {"X": [[1, 2], [3]]},
    "X must have at least one axis": {"X": 3.0},
    "X must hold numbers": {"X": None},
    "index of y differs": {"X": pd.DataFrame(X), "y": pd.Series(Y)[::-1]},
    "missing must be": {"missing": "skip"},
}


@pytest.mark.parametrize("message", BAD)
@pytest.mark.parametrize("function", FITS)
def test_bad_input(function, message, backend):
    with pytest.raises((ValueError, TypeError), match=message):
        FITS[function](**{"X": X, "y": Y, "backend": backend} | BAD[message])


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("alpha must be finite and non-negative", lambda: lf.ridge(X, Y, -1)),
        ("alpha must be finite", lambda: lf.ridge(X, Y, np.nan)),
        ("alpha must be finite", lambda: lf.ols_batch(X, Y, alpha=np.inf)),
        ("alpha must be finite", lambda: lf.ols_batch(X, Y, alpha=np.float32("inf"))),
        ("alpha has 2 values", lambda: lf.ridge(X, Y, [1, 2])),
        ("alphas", lambda: lf.ridge_cv(X, Y, [])),
        ("backend must be", lambda: lf.ols(X, Y, backend="gpu")),
        ("cov must be", lambda: lf.ols(X, Y, cov="HC4")),
        ("intercept must be True or False", lambda: lf.ols(X, Y, intercept="no")),
        ("weights are all zero", lambda: lf.ols(X, Y, weights=0 * ONES)),
        ("no rows are left", lambda: lf.ols(X, Y * np.nan, missing="drop")),
        ("X must be 1-D or 2-D", lambda: lf.ols(X[..., None], Y)),
        (r"\(40,\).*\(40, 1\)", lambda: lf.fit_line(X[:, 0], Y[:, None])),
        ("one point per line", lambda: lf.fit_line(X[:, :1], Y[:, None])),
        ("axis", lambda: lf.fit_line(Y, Y, axis=1)),
        (r"\(40, 3\).*\(1,\)", lambda: lf.mse(X, Y[:1], [1, 2, 3])),
        ("coef must have shape", lambda: lf.mse(X, Y, [1, 2])),
        ("coef has a missing", lambda: lf.mse(X, Y, [1, 2, np.nan])),
        ("3 column", lambda: lf.ols(X, Y).predict(X[0])),
        ("missing value at row 1", lambda: lf.ols(X, Y).predict(changed(X, (1, 1), np.nan))),
        ("infinite value at row 1", lambda: lf.fit_line(Y, X[:, 0]).predict([1, np.inf])),
        ("named 'b'", lambda: lf.ols(pd.Series(Y, name="a"), Y).predict(pd.Series(Y, name="b"))),
        ("cov must be", lambda: lf.ols(X, Y, cov=ONES)),
        ("alpha must be finite", lambda: lf.ridge(X, Y, 10**400)),
        ("lists", lambda: lf.ols(pl.DataFrame({"a": pl.Series(X)}), Y)),
        ("rescale", lambda: lf.ridge_cv(X * 1e200, Y)),
        ("level", lambda: lf.ols(X, Y).conf_int(95)),
        ("cannot be read", lambda: lf.ols(pl.LazyFrame(COLUMNS), Y)),
    ],
)
def test_bad_options(message, call, backend, monkeypatch):
    monkeypatch.setenv("LINREG_FAST_BACKEND", backend)
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("rows", [10**6, 10**7])
def test_work_space_that_cannot_fit(backend, rows):
    with pytest.raises(MemoryError, match="GiB"):
        lf.ols(np.broadcast_to(1.0, (rows, 2 * 10**6)), np.broadcast_to(1.0, rows), backend=backend)
