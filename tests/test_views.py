"""What a backend views in place gives the fit of the same numbers as an array."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf

TYPES = ["f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"]


def in_pieces(table):
    return pa.concat_tables([table[:0], table[:13], table[13:14], table[14:]])


def sliced(table):
    return pa.concat_tables([table[:3], table]).combine_chunks()[3:]


SHAPES = {
    "table": lambda table: table,
    "chunks": in_pieces,
    "slice": sliced,
    "batch": lambda table: sliced(table).to_batches()[0],
    "polars": lambda table: pl.from_arrow(sliced(table)),
    "polars chunks": lambda table: pl.from_arrow(in_pieces(table), rechunk=False),
}


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_arrow_columns_of_every_type(rng, backend, shape, gaps):
    numbers = rng.integers(2, size=(90, len(TYPES))) * rng.integers(1, 99, (90, len(TYPES)))
    hidden = (rng.random(numbers.shape) < 0.02) & gaps
    columns = [numbers[:, j].astype(dtype) for j, dtype in enumerate(TYPES)]
    table = pa.table([pa.array(own, mask=hidden[:, j]) for j, own in enumerate(columns)], TYPES)
    X, y = np.where(hidden, np.nan, np.column_stack(columns)), rng.standard_normal(90)
    frame, options = SHAPES[shape](table), {"missing": "drop", "backend": backend}
    fit, wanted = lf.ols(frame, y, **options), lf.ols(X, y, **options)
    assert (fit.feature_names, fit.n_obs) == (tuple(TYPES), wanted.n_obs)
    assert_allclose(fit.coef, wanted.coef, rtol=1e-11)
    assert_allclose(fit.predict(frame), wanted.predict(X), rtol=1e-11)
    assert_allclose(lf.ols(y, frame["u1"], **options).coef, lf.ols(y, X[:, 9], **options).coef)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
@pytest.mark.parametrize("form", [np.array, pl.Series, lambda x: pa.chunked_array([x[:9], x[9:]])])
def test_integers_too_large_to_view_are_read_again(backend, dtype, form):
    steps = np.arange(40)
    whole = np.where(steps < 30, steps, 2**60 + 7 * steps).astype(dtype)
    x, y = form(whole), 14.0 * steps
    late = {"weights": 1.0 * (steps >= 30), "backend": backend}
    fit = lf.ols(x, y, **late)
    assert_allclose(fit.predict(x)[30:], y[30:], rtol=1e-14)
    assert fit.coef[0] == lf.fit_line(x, y, **late).slope == 2
    assert lf.Accumulator(backend=backend).update(x, y, late["weights"]).fit().coef[0] == 2
    assert lf.mse(x, y, 2.0, -(2.0**61), **late) == 0
    assert_allclose(lf.gradient_descent(x, y, **late).coef, 2)
    assert lf.ols_batch(whole[None, 30:, None], y[None, 30:], backend=backend).coef == 2


def test_what_is_not_a_column_of_numbers_is_refused(backend):
    y = [1.0, 2.0, 4.0]
    for X, message in [
        (pa.chunked_array([[{"a": 1.0}, {"a": 2.0}, {"a": 5.0}]]), "structs"),
        (pl.Series([{"a": 1.0}, {"a": 2.0}, {"a": 5.0}]), "structs"),
        (pa.table([y, y[::-1]], ["a", "a"]), "unique"),
        (pd.DataFrame(np.c_[y, y[::-1]], columns=["a", "a"]), "unique"),
        (pa.table({"a": pa.array([1, 2, 5]).dictionary_encode()}), "categorical"),
        (pl.DataFrame({"a": y}).lazy(), "cannot be read"),
        ([[1.0], [2.0, 3.0], [4.0]], "rectangular"),
        ([1.0, "2", 3.0], "text"),
        (np.ones((1, 3, 1)), "1-D or 2-D"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            lf.ols(X, y, backend=backend)
    with pytest.raises(ValueError, match="1-D or 2-D"):
        lf.ols(np.ones((2, 3, 1)), np.ones((2, 3)), backend=backend)


def test_pandas_blocks_in_any_order(rng, backend):
    types = ["f8", "i8", "f8", "f8", "f4", "i8", "?"]
    frame = pd.DataFrame(
        {j: (9 * rng.random(50) - 2).clip(0).astype(t) for j, t in enumerate(types)}
    )
    for X in frame, frame.copy(), frame.iloc[::-1, ::-1], frame[[3, 0, 2]], frame.iloc[:, ::2]:
        fit, values = (
            lf.ridge(X, X, [*range(1, X.shape[1] + 1)], backend=backend),
            X.to_numpy(float),
        )
        assert_allclose(
            fit.coef, lf.ridge(values, values, 1 + np.arange(X.shape[1])).coef, atol=1e-12
        )
    gappy = frame.assign(more=np.where(frame.index < 5, np.nan, frame[0]))
    assert_array_equal(lf.ols(frame[4], gappy, missing="drop").n_obs, [50] * 7 + [45])


def test_a_call_keeps_no_reference_to_its_arguments(rng, backend):
    X, y = rng.standard_normal((30, 2)), rng.standard_normal(30)
    given = [X, y, X.tolist(), pl.DataFrame(X), pd.DataFrame(X), pa.table({"a": y + 1})]
    before = [sys.getrefcount(own) for own in given], pa.total_allocated_bytes()
    for features in given:
        lf.ols(features, y, backend=backend).predict(features)
    lf.ols(pa.table({"a": pa.array(y.tolist())}), y, backend=backend)
    del features
    assert ([sys.getrefcount(own) for own in given], pa.total_allocated_bytes()) == before


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("rows", [50, 2**19, 2**19 + 1])
@pytest.mark.parametrize("gap", [False, True])
def test_frames_of_one_type_read_whole_or_by_column(rng, make, rows, gap):
    X, y = rng.integers(1000, size=(rows, 2)), rng.standard_normal(rows)
    first = np.arange(rows) == 0
    frame = make(
        {name: pa.array(2**60 + x, mask=first & gap) for name, x in zip("ab", X.T, strict=True)}
    )
    fit = lf.ols(frame, y, missing="drop", cov="HC0")
    wanted = lf.ols(X[gap:], y[gap:], cov="HC0")
    assert fit.feature_names == ("a", "b")
    assert_allclose([fit.coef, fit.stderr], [wanted.coef, wanted.stderr], rtol=1e-8)


@pytest.mark.parametrize("large", [2**50, 2**52, 2**53, 2**53 + 1, -(2**53) - 1, 2**62 + 1])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("features", [2, 9, 100])
def test_matrices_of_integers_are_read_exactly(rng, backend, features, order, large):
    steps = rng.integers(-999, 0, (300, features)) * np.sign(large)
    steps[7] = 0
    X, y = np.array(steps + large, order=order), steps @ np.arange(features) + 0.0
    assert_allclose(lf.ols(X, y, backend=backend).coef, np.arange(features), atol=1e-11)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", "i2"])
@pytest.mark.parametrize("twist", ["plain", "weights", "gaps", "reversed"])
def test_small_stacks_of_arrays_are_those_of_lists(rng, backend, axis, dtype, twist):
    X, Y = rng.standard_normal((12, 2)), np.moveaxis(rng.integers(99, size=(12, 3, 7)), 0, axis)
    Y, options = Y.astype(dtype), {"axis": axis, "backend": backend}
    if twist == "weights":
        options["weights"] = rng.uniform(0.5, 2, 12)
    elif twist == "gaps":
        X[3], options["missing"] = np.nan, "drop"
    elif twist == "reversed":
        X, Y = X[::-1], Y[::-1, ::-1, ::-1]
    x = X[:, 0]
    for fit, features in [
        (lambda x, y: lf.fit_line(x, y, **options), x),
        (lambda x, y: lf.polyfit(x, y, 2, **options), x),
        (lambda x, y: lf.ols_batch(x, y, stats=True, **options), X),
    ]:
        viewed, read = fit(features, Y), fit(features, Y.tolist())
        assert_array_equal(viewed.n_obs, read.n_obs)
        assert_allclose(viewed.sigma, read.sigma, rtol=1e-11)
        assert_allclose(viewed.predict(features), read.predict(features), rtol=1e-11)


@pytest.mark.parametrize(
    "fit",
    [
        lf.fit_line,
        partial(lf.polyfit, degree=2),
        lambda x, y, **o: lf.ols_batch(x[:, None], y, **o),
    ],
)
def test_a_small_stack_names_what_is_wrong(rng, backend, fit):
    x, Y = np.arange(9.0), rng.standard_normal((4, 9))
    with pytest.raises(ValueError, match="lengths to fit along differ"):
        fit(x, Y, axis=0, backend=backend)
    with pytest.raises(ValueError, match="axis must be less than 2"):
        fit(x, Y, axis=2, backend=backend)
    Y[2, 5] = np.nan
    with pytest.raises(ValueError, match="y has a missing value"):
        fit(x, Y, backend=backend)
