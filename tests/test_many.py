"""Lines along an axis, batches and groups."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf

from .exact import check_member, conditioned, nist_digits

STATISTICS = ["stderr", "intercept_stderr", "tvalues", "pvalues", "r2", "sigma"]


def mixed_members(rng, count, n, p):
    """Easy members beside every kind of hard one."""
    pairs = [
        conditioned(
            rng,
            n,
            p,
            [1, 10, 1e4, 1e8][i % 4],
            scales=[0, 0, 150][i % 3],
            offset=[0, 1e3][i % 2],
            noise=i % 5,
        )
        for i in range(count)
    ]
    X, y = (np.array(side) for side in zip(*pairs, strict=True))
    X[1, :, 0], y[2], y[3] = 4.0, 0.3, y[3] * 1e-200
    return X, y


@pytest.mark.parametrize(
    ("n", "p"), [(9, 1), (31, 2), (33, 3), (64, 6), (40, 7), (45, 17), (513, 2)]
)
@pytest.mark.parametrize("variant", ["plain", "weighted", "dropped", "ridge"])
def test_each_member_of_a_batch_is_exact(rng, backend, n, p, variant):
    X, y = mixed_members(rng, 13 if p < 10 else 5, n, p)
    weights = (
        rng.random(y.shape) * (rng.random(y.shape) > 0.1)
        if variant == "weighted"
        else np.ones(y.shape)
    )
    if variant == "dropped":
        y[rng.random(y.shape) < 0.1] = X[:, 0, 0] = y[4] = np.nan
    alpha = 0.5 * (variant == "ridge")
    fits = lf.ols_batch(
        X,
        y,
        alpha=alpha,
        weights=weights if variant == "weighted" else None,
        missing="drop" if variant == "dropped" else "raise",
        backend=backend,
    )
    for i in range(len(y)):
        kept = ~np.isnan(y[i] + X[i, :, 0]) & (weights[i] > 0)
        assert fits.n_obs[i] == kept.sum()
        check_member(fits, i, X[i, kept], y[i, kept], weights=weights[i, kept], alpha=alpha)


@pytest.mark.parametrize("intercept", [True, False])
def test_statistics_match_single_fits(rng, backend, intercept):
    X, y = mixed_members(rng, 12, 30, 3)
    X, y, weights = X[4:], y[4:] + 1e-7 * rng.standard_normal((8, 30)), rng.random(30)
    X[3] = rng.standard_normal((30, 3))
    fits = lf.ols_batch(X, y, stats=True, weights=weights, intercept=intercept, backend=backend)
    for i in range(8):
        alone = lf.ols(X[i], y[i], weights=weights, intercept=intercept)
        for name in STATISTICS:
            assert_allclose(getattr(fits, name)[i], getattr(alone, name), rtol=1e-7, err_msg=name)


def test_statistics_say_why_they_are_absent(rng, backend):
    X, y = rng.standard_normal((2, 9, 2)), rng.standard_normal((2, 9))
    with pytest.raises(AttributeError, match="stats=True"):
        _ = lf.ols_batch(X, y, backend=backend).r2
    penalized = lf.ols_batch(X, y, alpha=1, stats=True, backend=backend)
    assert_allclose(penalized.r2[1], lf.ridge(X[1], y[1]).r2)
    with pytest.raises(ValueError, match="penalised"):
        _ = penalized.stderr


def test_leading_axes_broadcast(rng, backend):
    X, y, weights = (
        rng.standard_normal((3, 1, 20, 2)),
        rng.standard_normal((5, 20)),
        rng.random((3, 1, 20)),
    )
    fits = lf.ols_batch(X, y, weights=weights, backend=backend)
    assert fits.coef.shape == (3, 5, 2)
    for i, j in np.ndindex(3, 5):
        check_member(fits, (i, j), X[i, 0], y[j], weights=weights[i, 0])
    assert_array_equal(fits.to_frame().loc[(2, 4), "x1"], fits.coef[2, 4, 1])
    assert lf.ols_batch(X[:0], y, backend=backend).coef.shape == (0, 5, 2)
    with pytest.raises(ValueError, match="do not broadcast"):
        lf.ols_batch(X[:, 0], y, backend=backend)


def test_nist_as_a_member(nist, backend):
    X, y, options = nist["X"], nist["y"], {"intercept": nist["intercept"], "backend": backend}
    for fits in (
        lf.ols_batch(X, y[None], **options),
        lf.ols_grouped(X, y, 0 * y, **options),
        lf.ols_rolling(X, y, len(y), **options),
    ):
        assert nist_digits(nist, fits.coef[-1], fits.intercept[-1]) >= 12


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_cube_with_gaps(rng, backend, axis, dtype):
    times = np.datetime64("2025-01-01", "ns") + np.cumsum(rng.integers(1, 10**6, 70))
    cube = rng.standard_normal((70, 5, 9)).astype(dtype)
    cube[rng.random(cube.shape) < 0.2] = cube[:, 0, 0] = cube[1:, 0, 1] = np.nan
    lines = lf.fit_line(
        times, np.moveaxis(cube, 0, axis).copy(), axis=axis, missing="drop", backend=backend
    )
    assert np.isnan(lines.slope[0, :2]).all() and lines.n_obs[0, 0] == 0
    predicted, bands = (
        np.moveaxis(lines.predict(times), axis, 0),
        np.moveaxis(lines.predict_interval(times), axis % 3, 0),
    )
    for i, j in list(np.ndindex(5, 9))[2:]:
        alone = lf.fit_line(times, cube[:, i, j], missing="drop")
        for name in (
            "slope",
            "intercept",
            "slope_stderr",
            "intercept_stderr",
            "pvalue",
            "r2",
            "mse",
            "n_obs",
        ):
            assert_allclose(
                getattr(lines, name)[i, j], getattr(alone, name), rtol=1e-9, err_msg=name
            )
        assert_allclose(predicted[:, i, j], alone.predict(times), atol=1e-12)
        assert_allclose(bands[:, i, j], alone.predict_interval(times), atol=1e-11)
    assert_allclose(lines.predict(times[3]), predicted[3])


def test_cube_is_not_copied(rng, backend):
    cube, t = rng.standard_normal((400, 100, 100)), np.arange(400)
    lf.fit_line(t, cube[:, :2], axis=0, backend=backend)
    tracemalloc.start()
    lines = lf.fit_line(t, cube, axis=0, backend=backend)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cube.nbytes / 2
    assert_allclose(lines.slope.ravel(), np.polyfit(t, cube.reshape(400, -1), 1)[0], atol=1e-15)
    cube[7, 8, 9] = np.nan
    with pytest.raises(ValueError, match=r"y has a missing value at index \(7, 8, 9\)"):
        lf.fit_line(t, cube, axis=0, backend=backend)


def test_groups_of_every_size(rng, backend):
    sizes = [1, 2, 3, 31, 32, 33, 600, 5, 70, 9, 1500, 4]
    labels = rng.permutation(np.repeat(np.arange(12) * 10**12 - 5, sizes))
    X, y = conditioned(rng, len(labels), 2, 5, offset=1e6)
    X[labels == labels.max(), 1] = 2.5
    weights = rng.random(len(y))
    fits = lf.ols_grouped(X, y, labels, weights=weights, backend=backend)
    assert fits.n_obs.tolist() == sizes and fits.ok.sum() == 9
    for i, label in enumerate(fits.groups):
        check_member(
            fits, i, X[labels == label], y[labels == label], weights=weights[labels == label]
        )


def test_many_groups(rng, backend):
    labels, (x, y) = rng.integers(5000, size=100_000) << 40, rng.standard_normal((2, 100_000))
    fits = lf.ols_grouped(x, y, labels, intercept=False, backend=backend)
    unique, codes = np.unique(labels, return_inverse=True)
    assert_array_equal(fits.groups, unique)
    assert_allclose(
        fits.coef[:, 0], np.bincount(codes, x * y) / np.bincount(codes, x * x), atol=1e-13
    )


TEXT = ["pear", "fig", "a much longer name"]


@pytest.mark.parametrize(
    ("labels", "form"),
    [
        *(
            (TEXT, form)
            for form in (list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array)
        ),
        (TEXT, lambda a: pl.Series(a, dtype=pl.Categorical)),
        (TEXT, lambda a: pa.array(a).dictionary_encode()),
        ([10, 9, 8], lambda a: pa.array(a).dictionary_encode()),
        ([2**63 + 1, 2**63, -1], list),
        (list(pd.date_range("2025", periods=3, tz="US/Eastern")[::-1]), pd.Series),
        ([(2, "a"), (1, "b"), (1, "a")], pd.MultiIndex.from_tuples),
        ([b"z", b"yy", b"x"], np.array),
        ([2.5, 0.0, -1.0], np.float32),
        ([3, 2, -1], np.int8),
        ([2**60 + 2, 2**60 + 1, 2**60], lambda a: pd.Series(a, dtype="Int64")),
        ([(2, "a"), (1, "b"), (1, "a")], list),
        ([(2, "a"), (1, "b"), (1, "a")], pd.DataFrame),
        (list(np.datetime64("2025-01-03") - np.arange(3)), np.array),
    ],
)
def test_forms_of_labels(rng, backend, labels, form):
    x = rng.standard_normal(30)
    fits = lf.ols_grouped(x, x * np.tile([3, 2, 1], 10), form(labels * 10), backend=backend)
    assert list(fits.groups) == labels[::-1]
    assert_allclose(fits.to_frame()["x0"], [1, 2, 3])


@pytest.mark.parametrize(
    "form", [list, pd.Series, pl.Series, pa.array, lambda a: np.array(a, object)]
)
@pytest.mark.parametrize("labels", [["b", None, "a"], [1, None, 0], [1.0, np.nan, 0.0]])
def test_missing_labels(rng, backend, form, labels):
    x = rng.standard_normal(30)
    arguments = x, x * np.tile([3, 2, 1], 10)
    with pytest.raises(ValueError, match="groups has a missing label at row 1"):
        lf.ols_grouped(*arguments, form(labels * 10), backend=backend)
    assert_allclose(
        lf.ols_grouped(*arguments, form(labels * 10), missing="drop", backend=backend).coef[:, 0],
        [1, 3],
    )
    rolled = lf.ols_rolling(
        *arguments, 3, groups=form(labels * 10), missing="drop", backend=backend
    )
    assert_allclose(rolled.coef[-3:, 0], [3, np.nan, 1])


def test_bad_labels():
    x = pd.Series(np.arange(6.0))
    for message, labels in (
        ("length of X, 6.*5", [1] * 5),
        ("cannot be sorted", [1, "1"] * 3),
        ("index", x[::-1]),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            lf.ols_grouped(x, x, labels)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_to_frame(rng, backend, frame):
    data = frame(
        {"ok": rng.standard_normal(20), "y": rng.standard_normal(20), "shop": ["b", "a"] * 10}
    )
    fits = lf.ols_grouped(
        frame({"ok": np.asarray(data["ok"])}), data["y"], data["shop"], stats=True, backend=backend
    )
    table = fits.to_frame()
    assert type(table) is type(data)
    labels = (
        table.index
        if frame is pd.DataFrame
        else table["shop" if frame is pl.DataFrame else "group"]
    )
    assert np.asarray(labels).tolist() == ["a", "b"]
    assert_array_equal(
        [table["ok"], table["ok_stderr"], table["ok_"]],
        [fits.coef[:, 0], fits.stderr[:, 0], fits.ok],
    )


def test_errors_in_opposite_extreme_units(rng, backend):
    X, y = conditioned(rng, 30, 2, 1e3)
    units = np.array([1e200, 1e-200])
    assert_allclose(
        lf.ols_batch(X * units, y, stats=True, backend=backend).stderr * units,
        lf.ols(X, y).stderr,
        rtol=1e-9,
    )


def test_frames_of_many_targets_must_align(rng):
    x, targets = pd.Series(rng.standard_normal(9)), pd.DataFrame(rng.standard_normal((2, 9)))
    assert_allclose(lf.fit_line(x, targets).slope, lf.ols_batch(x, targets).coef[:, 0])
    for call in (
        lambda: lf.fit_line(x, targets.T[::-1], axis=0),
        lambda: lf.ols_batch(x, targets.T[::-1].T),
        lambda: lf.ols_batch(x, targets, weights=abs(targets)[::-1]),
    ):
        with pytest.raises(ValueError, match="index"):
            call()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_several_keys(rng, frame):
    x = rng.standard_normal(12)
    table = lf.ols_grouped(
        frame({"x": x}), x, frame({"name": ["b", "a"] * 6, "k": [1] * 6 + [0] * 6})
    ).to_frame()
    table = table.reset_index() if frame is pd.DataFrame else table
    assert [np.asarray(table[key]).tolist() for key in ("name", "k")] == [
        list("aabb"),
        [0, 1, 0, 1],
    ]
    months = lf.ols_grouped(frame({"x": x}), x, (np.arange(12) % 2).astype("M8[M]")).to_frame()
    assert len(months) == 2
