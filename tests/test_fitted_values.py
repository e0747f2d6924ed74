"""Residuals, forecasts and predictions of many fits, and several targets."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf

from .exact import Exact, check_member, conditioned


def exact_residuals(X, y, **model):
    exact = Exact(X, y, **model)
    rows = np.vectorize(type(exact.weight), otypes=[object])(np.column_stack([X, y]).astype(object))
    return (rows[:, -1] - rows[:, :-1] @ exact.coef - exact.intercept).astype(float)


@pytest.mark.parametrize(("count", "p"), [(3, 2), (40, 1), (40, 4), (5, 18)])
@pytest.mark.parametrize("noise", [1, 1e-6])
def test_residuals_of_groups_lose_no_digits_to_offsets(rng, backend, count, p, noise):
    X, y = conditioned(rng, 1300, p, 3, offset=1e8, noise=noise)
    groups, weights = rng.integers(count, size=1300), rng.random(1300)
    y[5] = X[6, 0] = weights[7] = np.nan
    weights[8] = 0
    options = {"weights": weights, "missing": "drop", "backend": backend}
    fits = lf.ols_grouped(X, y, groups, residuals=True, **options)
    assert np.flatnonzero(np.isnan(fits.residuals)).tolist() == [5, 6, 7]
    assert not hasattr(fits, "stderr") and not hasattr(fits, "forecasts")
    for group in groups[[8, 9, 10]]:
        own = (groups == group) & ~np.isnan(fits.residuals)
        wanted = exact_residuals(X[own], y[own], weights=weights[own])
        assert_allclose(fits.residuals[own], wanted, rtol=0, atol=1e-11 * noise + 2e-14)
    assert_allclose(fits.predict(X, groups)[8:], (y - fits.residuals)[8:], rtol=1e-15)


def test_residuals_of_integers_beyond_float64(rng, backend):
    x = 2**61 + rng.integers(0, 1000, 60)
    y = 3 * (x - 2**61) + rng.integers(0, 5, 60) + 2**60
    wanted = exact_residuals(x, y)
    options = {"residuals": True, "backend": backend}
    assert_allclose(lf.ols_batch(x[None, :, None], y[None], **options).residuals[0], wanted)
    assert_allclose(lf.ols_grouped(x, y, 0 * x, **options).residuals, wanted)
    assert_allclose(lf.ols_rolling(x, y, **options).residuals[-1], wanted[-1])


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_a_batch_along_any_axis(rng, backend, axis, missing):
    X, Y, new = rng.standard_normal((20, 2)), rng.standard_normal((20, 7, 11)), rng.random((3, 2))
    weights = rng.random(20)
    Y[4, 2, 3] = np.nan if missing == "drop" else 0
    given = np.moveaxis(Y, 0, axis).copy()
    options = {"weights": weights, "missing": missing, "backend": backend}
    fits = lf.ols_batch(X, given, axis=axis, residuals=True, **options)
    assert fits.residuals.shape == given.shape
    residuals, predicted = (
        np.moveaxis(fits.residuals, axis, 0),
        np.moveaxis(fits.predict(new), axis, 0),
    )
    for i, j in (0, 0), (2, 3), (6, 10):
        alone = lf.ols(X, Y[:, i, j], **options)
        assert_allclose(fits.coef[i, j], alone.coef)
        assert_allclose(residuals[:, i, j], Y[:, i, j] - alone.predict(X))
        assert_allclose(predicted[:, i, j], alone.predict(new))
    with pytest.raises(ValueError, match="axis must be less than 3"):
        lf.ols_batch(X, given, axis=3)


def test_a_frame_of_assets_along_its_rows(rng, backend):
    X = pd.DataFrame(rng.standard_normal((30, 2)), columns=["market", "size"])
    Y = pd.DataFrame(rng.standard_normal((30, 3)), columns=["A", "B", "C"])
    fits = lf.ols_batch(X, Y, axis=0, backend=backend)
    assert_allclose(fits.to_frame().loc["B", "size"], lf.ols(X, Y["B"]).coef[1])
    assert_allclose(fits.predict(X[["size", "market"]]), lf.ols(X, Y).predict(X))
    with pytest.raises(ValueError, match="index of y differs"):
        lf.ols_batch(X, Y[::-1], axis=0)


def test_predictions_of_a_batch_broadcast(rng, backend):
    X, y = rng.standard_normal((4, 9, 2)), rng.standard_normal((4, 9))
    fits, new = lf.ols_batch(X, y, backend=backend), rng.standard_normal((3, 1, 5, 2))
    wanted = np.einsum("amp,bp->abm", new[:, 0], fits.coef) + fits.intercept[:, None]
    assert_allclose(fits.predict(new), wanted)
    assert_allclose(pickle.loads(pickle.dumps(fits)).predict(new), wanted)
    assert fits.predict(np.empty((0, 2))).shape == (4, 0)
    for bad, message in (new[:, 0], "do not broadcast"), (X[..., :1], "must have 2 column"):
        with pytest.raises(ValueError, match=message):
            fits.predict(bad)
    with pytest.raises(ValueError, match="X has a missing value"):
        fits.predict([[1, np.nan]])
    with pytest.raises(TypeError, match="takes no groups"):
        fits.predict(X[0], np.arange(9))
    with pytest.raises(AttributeError, match="residuals=True"):
        _ = fits.residuals


DAYS = np.array(["2025-01-02", "2025-01-01", "2025-03-01"], "M8[D]")


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        ([5, 3, 9], np.array([5.0, 3.0, 4.5])),
        ([2**60 + 1, 2**60, 7], np.array([2**60 + 1, 2**60, 2**60 + 2], np.uint64)),
        (["b", "a", "c"], pd.Series(["b", "a", "aa"], dtype="category")),
        (np.array(["b", "a", "c"]), np.array(["b", "a", "ab"])),
        (pd.Categorical(["b", "a", "c"], ["c", "b", "a"], True), pl.Series(["b", "a", "z"])),
        (DAYS, (DAYS + np.array([0, 0, 1])).astype("M8[ns]")),
        (DAYS.astype("M8[ns]"), [*DAYS[:2].tolist(), datetime.date(1999, 1, 1)]),
        (
            pd.DataFrame({"day": DAYS, "site": list("xyz")}),
            pl.DataFrame({"day": DAYS, "site": list("xyx")}),
        ),
    ],
)
def test_groups_are_found_by_label(rng, backend, fitted, new):
    (x, y), rows = rng.standard_normal((2, 30)), np.arange(30) % 3
    labels = [fitted[i] for i in rows] if isinstance(fitted, list) else fitted.take(rows, axis=0)
    labels = labels.reset_index(drop=True) if isinstance(labels, pd.DataFrame) else labels
    fits = lf.ols_grouped(x, y, labels, backend=backend)
    wanted = [lf.fit_line(x[i::3], y[i::3]).predict(2.0) for i in (0, 1)]
    assert_allclose(fits.predict([2.0] * 3, new), [*wanted, np.nan])
    with pytest.raises(TypeError, match="needs each row's label"):
        fits.predict([2.0])


def test_missing_labels_give_no_values(rng, backend):
    (x, y), labels = rng.standard_normal((2, 30)), np.resize([1.0, 2.0, np.nan], 30)
    fits = lf.ols_grouped(x, y, labels, residuals=True, missing="drop", backend=backend)
    assert_array_equal(np.isnan(fits.residuals), np.isnan(labels))
    assert_allclose(fits.predict(x, labels), y - fits.residuals)
    rolled = lf.ols_rolling(x, y, 3, groups=labels, residuals=True, missing="drop", backend=backend)
    assert np.flatnonzero(~np.isnan(rolled.forecasts))[:3].tolist() == [9, 10, 12]
    with pytest.raises(ValueError, match="missing label at row 2"):
        lf.ols_grouped(x, y, x > 0, backend=backend).predict(x, labels)


@pytest.mark.parametrize("p", [1, 3])
@pytest.mark.parametrize("spike", [1.5, 1e8, 1e200, np.nan])
@pytest.mark.parametrize("options", [{"window": 20}, {"halflife": 9}, {}])
def test_a_forecast_never_sees_its_row(rng, backend, p, spike, options):
    X, y = rng.standard_normal((150, p)), rng.standard_normal(150)
    options = options | {"residuals": True, "min_obs": 6, "missing": "drop", "backend": backend}
    before = lf.ols_rolling(X, y, **options)
    assert np.isnan(before.forecasts[:6]).all() and np.isfinite(before.forecasts[6:]).all()
    for row in 41, 100:
        after = lf.ols_rolling(X, np.where(np.arange(150) == row, spike, y), **options)
        assert_array_equal(after.forecasts[: row + 1], before.forecasts[: row + 1])
        assert after.forecasts[row + 1] != before.forecasts[row + 1]
    with pytest.raises(TypeError, match="forecasts"):
        before.predict(X)


@pytest.mark.parametrize(("k", "p", "size"), [(2, 2, 40), (11, 3, 20), (70, 2, 700), (3, 20, 90)])
@pytest.mark.parametrize("gaps", [False, True])
def test_several_targets_of_groups(rng, backend, k, p, size, gaps):
    X, Y = rng.standard_normal((5 * size, p)), rng.standard_normal((5 * size, k)) + 1e5
    groups = rng.integers(5, size=len(X))
    X[groups == 1, 0] = 0
    if gaps:
        Y[::7, ::5] = X[3, 0] = Y[groups == 2, 1] = np.nan
    options = {"missing": "drop", "residuals": True, "cov": "HC1", "backend": backend}
    fits = lf.ols_grouped(X, Y, groups, **options)
    assert fits.coef.shape == (5, k, p) and fits.residuals.shape == Y.shape
    for target in 0, 1, k - 1:
        alone = lf.ols_grouped(X, Y[:, target], groups, **options)
        for name in (
            "coef",
            "intercept",
            "n_obs",
            "ok",
            "stderr",
            "intercept_pvalue",
            "r2",
            "residuals",
        ):
            assert_allclose(
                getattr(fits, name)[:, target], getattr(alone, name), 1e-8, 1e-12, err_msg=name
            )
        assert_allclose(fits.predict(X, groups)[:, target], alone.predict(X, groups))
    kept = (groups == 4) & ~np.isnan(X[:, 0] + Y[:, 0])
    check_member(fits, (4, 0), X[kept], Y[kept, 0])


def test_many_assets_over_many_stretches(rng, backend):
    X, Y = rng.standard_normal((3000, 2)), rng.standard_normal((3000, 70))
    Y[:1500, 40] = np.nan
    fits = lf.ols_rolling(X, Y, 30, missing="drop", backend=backend)
    assert fits.ok.sum() == 70 * 2971 - 1500
    for row, target in zip(rng.integers(1529, 3000, 12), [0, 31, 40, 69] * 3, strict=True):
        check_member(fits, (row, target), X[row - 29 : row + 1], Y[row - 29 : row + 1, target])


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_have_a_row_for_each_target(rng, backend, library):
    x = library.DataFrame({"x": rng.standard_normal(12)})
    Y = library.DataFrame({"a": rng.standard_normal(12), "b": rng.integers(0, 9, 12)})
    grouped = lf.ols_grouped(x, Y, ["v", "u"] * 6, backend=backend)
    rolled = lf.ols_rolling(x, Y, 4, residuals=True, backend=backend)
    assert_allclose(grouped.coef[1, 1], lf.ols(x[::2], Y["b"][::2]).coef)
    frame, windows = grouped.to_frame(), rolled.to_frame()
    if library is pd:
        assert frame.loc[("v", "b"), "x"] == grouped.coef[1, 1, 0]
        assert windows.loc[(7, "b"), "forecast"] == rolled.forecasts[7, 1]
    else:
        assert frame.row(3)[:3] == ("v", "b", grouped.coef[1, 1, 0])
        assert windows[15, "target"] == "b" and windows[15, "residual"] == rolled.residuals[7, 1]
