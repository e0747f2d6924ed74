"""Any route, one answer: neither what holds the numbers, nor their count, changes a result.

Each seed draws columns of one type, or of several, and compares every holder of them with a
reference: the array where there is one, and otherwise a frame of NumPy columns.
"""

import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf
from linreg_fast.sklearn import LinearRegression, Ridge, RidgeCV

START = 1_760_000_000_000_000_000


def arrow(column):
    return pa.array(np.ma.getdata(column), mask=np.ma.getmaskarray(column))


def nullable(column):
    values = pd.array(np.ma.getdata(column))
    values[np.ma.getmaskarray(column)] = pd.NA
    return pd.Series(values)


def numpy_backed(column):
    if not np.ma.is_masked(column):
        return pd.Series(column)
    if column.dtype.kind == "f":
        return pd.Series(column.filled(np.nan))
    return pd.Series(column.tolist(), dtype=object)


def listed(column):
    """Python numbers, except for float32, which Python lacks."""
    if column.dtype != np.float32:
        return column.tolist()
    return [None if value is np.ma.masked else value for value in column]


def named(columns):
    return {f"c{j}": column for j, column in enumerate(columns)}


def stacked(columns):
    if len({column.dtype for column in columns}) > 1:
        return pd.DataFrame(named(map(numpy_backed, columns)))
    return (np.ma if any(map(np.ma.is_masked, columns)) else np).column_stack(columns)


def in_chunks(column):
    return pa.chunked_array([arrow(column[:3]), arrow(column[3:])])


def frame_of(series, frame):
    return series, lambda columns: frame(named(map(series, columns)))


# How each holder takes one column, and several.
ARRAY = (lambda column: column, stacked)
HOLDERS = {
    "list": (listed, lambda columns: [*map(list, zip(*map(listed, columns), strict=True))]),
    "pandas": frame_of(numpy_backed, pd.DataFrame),
    "nullable": frame_of(nullable, pd.DataFrame),
    "arrow-backed": frame_of(
        lambda c: pd.Series(pd.arrays.ArrowExtensionArray(arrow(c))), pd.DataFrame
    ),
    "polars": frame_of(lambda column: pl.Series(arrow(column)), pl.DataFrame),
    "arrow": frame_of(in_chunks, pa.table),
}


def draw_column(rng, kind, rows):
    if kind == "timestamps":
        return START + 7 * rng.integers(10 * rows, size=rows)
    if kind in ("float64", "float32"):
        return (rng.standard_normal(rows) + rng.choice([0, 300])).astype(kind)
    return rng.integers(100, size=rows).astype(kind)


KINDS = ["float64", "float32", "timestamps", "int16", "mixed"]


def draw(seed, rows, features):
    rng = np.random.default_rng([seed, rows, features])
    kind = KINDS[seed % len(KINDS)]
    kinds = [KINDS[(j + 1) % 4] if kind == "mixed" else kind for j in range(features)]
    columns = [draw_column(rng, own, rows) for own in kinds]
    y = rng.standard_normal(rows) + sum((c - c[0]) / np.ptp(c) for c in columns[:3]).astype(float)
    if features > 2 and rng.random() < 0.3:  # dependent, but for the rounding of its type
        columns[-1] = columns[0] + columns[0].dtype.type(273.15)
    options = {}
    if rng.random() < 0.5:
        columns[0] = np.ma.array(columns[0], mask=np.arange(rows) == rows - 2)
        options["missing"] = "drop"
    weights = rng.integers(1, 4, rows) if rng.random() < 0.4 else None
    return columns, y, weights, options


def report(fit, X):
    return [fit.coef, fit.mse, fit.n_obs, fit.rank, 1 / fit.condition, fit.predict(X)]


def many(fits):
    return [fits.coef, fits.n_obs, fits.ok, fits.r2]


def line(given, **options):
    fit = lf.fit_line(given["x"], given["y"], **options)
    return [fit.slope, fit.slope_stderr, fit.n_obs, fit.predict(given["x"])]


def with_errors(given, **options):
    fit = lf.ols(given["X"], given["y"], cov=lf.Cluster(given["labels"]), **options)
    return [fit.coef, fit.stderr]


def descent(given, **options):
    fit = lf.gradient_descent(given["X"], given["y"], max_iter=50, **options)
    return [fit.coef, fit.mse, fit.predict(given["X"])]


def stream(given, weights, **options):
    accumulator = lf.Accumulator(**options).update(given["X"], given["y"], weights)
    return report(accumulator.fit(), given["X"])


def loss(function):
    return lambda g, **options: [function(g["X"], g["y"], np.full(g["features"], 0.5), **options)]


def single(function):
    return lambda g, **options: report(function(g["X"], g["y"], **options), g["X"])


def estimator(cls):
    def call(given, weights, **_):
        model = cls().fit(given["X"], given["y"], weights)
        # The types of coef_ are scikit-learn's, which depend on the holder.
        return [np.float32(model.coef_), np.float32(model.predict(given["X"]))]

    return call


FUNCTIONS = {
    "ols": single(lf.ols),
    "ridge": single(lf.ridge),
    "stream": stream,
    "LinearRegression": estimator(LinearRegression),
    "batch": lambda g, **o: many(lf.ols_batch(g["X"], g["y"], stats=True, **o)),
    "ridge_cv": single(lf.ridge_cv),
    "line": line,
    "clustered": with_errors,
    "descent": descent,
    "mse": loss(lf.mse),
    "mse_gradient": loss(lf.mse_gradient),
    "grouped": lambda g, **o: many(lf.ols_grouped(g["X"], g["y"], g["labels"], stats=True, **o)),
    "rolling": lambda g, **o: many(
        lf.ols_rolling(g["X"], g["y"], 150, times=g["times"], min_obs=12, stats=True, **o)
    ),
    "Ridge": estimator(Ridge),
    "RidgeCV": estimator(RidgeCV),
}


def outcome(function, given, options):
    """The results, and the warnings or the error, with columns' names as their numbers."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            results, said = function(given, **options), []
        except ValueError as error:
            results, said = [], ["NaN" if "contains NaN" in str(error) else str(error)]
    said += [f"{own.category.__name__}: {own.message}" for own in caught]
    return results, [text.replace("'c", "").replace("'", "") for text in said]


def compare(seed, rows, features, functions, holders, backend):
    columns, y, weights, options = draw(seed, rows, features)

    def outcomes(series, frame):
        given = {
            "X": frame(columns),
            "x": series(columns[0]),
            "y": series(y),
            "labels": series(np.arange(rows) % 3),
            "times": series(START + 7 * np.arange(rows)),
            "features": features,
        }
        own = options | {"weights": weights if weights is None else series(weights)}
        # The estimators have no missing="drop", and scikit-learn words each refusal differently.
        return {
            name: outcome(FUNCTIONS[name], given, own | {"backend": backend})
            for name in functions
            if not (options and name[0].isupper())
        }

    wanted = outcomes(*ARRAY)
    for holder in holders:
        for name, (results, said) in outcomes(*HOLDERS[holder]).items():
            assert said == wanted[name][1], (holder, name)
            for found, expected in zip(results, wanted[name][0], strict=True):
                size = np.abs(np.nan_to_num(np.asarray(expected, float))).max()
                tolerance = 1e-5 if name[0].isupper() else 1e-9
                assert_allclose(
                    found, expected, tolerance, tolerance * size + 1e-20, err_msg=f"{holder} {name}"
                )


@pytest.fixture(autouse=True)
def for_the_estimators(backend, monkeypatch):
    monkeypatch.setenv("LINREG_FAST_BACKEND", backend)


# Each pair of shapes lies on the two sides of a size at which the code takes another route.
ROWS = [(n + more, 3) for n in (32, 128, 256, 512, 4096, 8192) for more in (0, 1)]
FRAME_SIZES = [(40_000, 1), (40_001, 1), (10_000, 4), (10_001, 4)]
COLUMNS = [(20, 32), (20, 33), (131, 33), (132, 33), (260, 256), (260, 257), (9, 600), (9, 601)]


@pytest.mark.parametrize("seed", range(15))
def test_small(seed, backend):
    compare(seed, 25, [1, 3, 5][seed % 3], FUNCTIONS, HOLDERS, backend)


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(ROWS + FRAME_SIZES)))
def test_rows(seed, shape, backend):
    compare(
        seed, *shape, FUNCTIONS, list(HOLDERS)[seed % 2 if shape[0] < 9000 else 1 :: 2], backend
    )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("shape", FRAME_SIZES)
def test_frame_sizes(seed, shape, backend):
    compare(seed, *shape, ["ols"], list(HOLDERS)[1:], backend)


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(COLUMNS)))
def test_columns(seed, shape, backend):
    holders = ["pandas"] if shape[0] > 200 else ["pandas", list(HOLDERS)[(seed % 5 + 2) % 6]]
    compare(seed, *shape, list(FUNCTIONS)[: 4 if shape[0] > 200 else 6], holders, backend)


@pytest.mark.parametrize("features", [1024, 1025])
def test_the_widest_plain_array(rng, features, backend):
    X, y = rng.standard_normal((4100, features)), rng.standard_normal(4100)
    plain, framed = (lf.ols(data, y, backend=backend) for data in (X, pd.DataFrame(X)))
    assert_allclose(plain.coef, framed.coef, atol=1e-13)


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]", "UInt64", object])
@pytest.mark.parametrize("rows", [40_000, 40_001])
def test_a_late_gap_in_one_column_of_timestamps(dtype, rows, backend):
    steps = np.arange(rows)
    X = pd.DataFrame({"t": START + 7 * steps}).astype(dtype)
    X.loc[rows - 2, "t"] = pd.NA
    assert_allclose(lf.ols(X, 14 * steps, missing="drop", backend=backend).coef, 2, rtol=1e-14)


EXACT = {
    "decimals": lambda t, a: [[Decimal(int(i)), value] for i, value in zip(t, a, strict=True)],
    "integers beside floats": lambda t, a: list(zip(t.tolist(), a.tolist(), strict=True)),
    "longdouble": lambda t, a: np.column_stack([np.longdouble(t), a]),
    "longdouble items": lambda t, a: np.column_stack([np.longdouble(t), a]).astype(object),
    "polars": lambda t, a: pl.DataFrame({"t": pl.Series(t).cast(pl.Decimal(30, 2)), "a": a}),
    "arrow": lambda t, a: pa.table({"t": pa.array(t).cast(pa.decimal128(30)), "a": a}),
}


@pytest.mark.parametrize("form", EXACT)
@pytest.mark.parametrize("step", [7, 256])
def test_whole_numbers_of_any_type(rng, form, step, backend):
    if form.startswith("longdouble") and np.finfo(np.longdouble).nmant < 63:
        pytest.skip("longdouble is float64 here")
    steps, other = step * (np.arange(20) % 5), rng.standard_normal(20)
    X, y = EXACT[form](START + steps, other), 2 * steps + 3 * other
    for fit in lf.ols(X, y), lf.ols_batch(X, y), lf.Accumulator().update(X, y).fit():
        assert_allclose(fit.coef, [2, 3], rtol=1e-11)
    assert_allclose(lf.ols(X, y).predict(X), y, atol=1e-9)
