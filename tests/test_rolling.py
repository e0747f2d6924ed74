import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import check_member, conditioned


@pytest.mark.parametrize("seed", range(48))
def test_every_window_is_exact(seed, backend):
    rng = np.random.default_rng(seed)
    n, p = 90, [1, 2, 3, 7][seed % 4]
    X, y = conditioned(
        rng, n, p, rng.choice([1, 1e5]), offset=rng.choice([0, 1e3]), scales=rng.choice([0, 150])
    )
    groups = rng.integers(2, size=n) if seed % 3 == 0 else None
    times = (
        np.cumsum(rng.choice([0, 1, 1, 2, 30], n, p=[0.2, 0.3, 0.3, 0.17, 0.03]))
        if seed % 5 < 2
        else None
    )
    times = times * 0.5 if seed % 5 == 1 else times
    window = [None, 12, 25][rng.integers(3)]
    weights = rng.random(n) * (rng.random(n) > 0.1) if rng.random() < 0.5 else None
    model = {"alpha": rng.choice([0.0, 0.0, 2.0]), "intercept": bool(rng.random() < 0.8)}
    if model["alpha"]:  # a penalty must be visible beside the columns to determine a short window
        X /= np.abs(X).max(axis=0)
    y[rng.random(n) < 0.1] = y[40 : 40 + 15 * (seed % 2)] = np.nan
    fits = lf.ols_rolling(
        X,
        y,
        window,
        min_obs=1,
        times=times,
        groups=groups,
        weights=weights,
        missing="drop",
        backend=backend,
        **model,
    )
    for row in range(n):
        rows = (
            np.arange(row + 1)
            if groups is None
            else np.flatnonzero(groups[: row + 1] == groups[row])
        )
        if window:
            rows = rows[-window:] if times is None else rows[times[rows] > times[row] - window]
        rows = rows[~np.isnan(y[rows]) & (True if weights is None else weights[rows] > 0)]
        assert fits.n_obs[row] == len(rows)
        check_member(
            fits, row, X[rows], y[rows], weights=None if weights is None else weights[rows], **model
        )


@pytest.mark.parametrize("seed", range(60))
def test_long_runs_of_full_windows_are_exact(backend, seed):
    """The native backend takes such windows in tiles, of eight times their length."""
    rng = np.random.default_rng([3, seed])
    p, k = [(1, 1), (1, 1), (2, 1), (5, 1), (7, 2), (1, 3), (2, 35)][seed % 7]
    window = rng.choice([8, 13, 24, 25, 31, 64]) + 2 * p * (p > 2)
    n = int(window * rng.uniform(6.5, 27))
    X, y = conditioned(rng, n, p, rng.choice([1, 100, 1e6]), offset=rng.choice([0, 1e3]))
    twist = rng.choice(["none", "prices", "flat", "still", "spike", "repeats", "tiny"])
    middle = slice(n // 2, n // 2 + 2 * window)
    if twist == "prices":
        X = 1000 + 0.1 * rng.standard_normal((n, p)).cumsum(axis=0)
        y = 1.3 * X[:, 0] + 0.002 * rng.standard_normal(n)
    elif twist == "repeats":
        X, y = X[np.arange(n) % (p + 2)], y[np.arange(n) % (p + 2)]
    X[middle, -1] = X[n // 2, -1] if twist == "flat" else X[middle, -1]
    y[middle] *= {"still": 0, "tiny": 1e-170}.get(twist, 1)
    y[n // 2] *= 1e9 if twist == "spike" else 1
    Y = y[:, None] * (1 + np.arange(k) * rng.random((n, k)))
    model = {"alpha": rng.choice([0.0] * 4 + [2.0]), "intercept": bool(rng.random() < 0.85)}
    if model["alpha"] or not model["intercept"]:  # else they would pass the promise's condition
        X = (X - X.mean(axis=0)) / np.ptp(X, axis=0)
    stats = not model["alpha"] and seed % 3 == 0
    fits = lf.ols_rolling(X, Y, window, stats=stats, backend=backend, **model)
    assert (np.minimum(np.arange(n) + 1, window) == fits.n_obs.T).all()
    stack = np.lib.stride_tricks.sliding_window_view(np.c_[X, Y[:, -1]], window, axis=0).mT
    each = lf.ols_batch(stack[..., :p], stack[..., p], stats=stats, backend=backend, **model)
    assert (fits.ok[window - 1 :, -1] == each.ok).all()
    for name in ["coef", "intercept"] + ["stderr"] * stats:
        wanted = getattr(each, name)
        size = np.abs(np.nan_to_num(wanted)).max() * 1e-9
        assert_allclose(getattr(fits, name)[window - 1 :, -1], wanted, rtol=1e-6, atol=size)
    for row in [*rng.integers(window, n, 8), n // 2 + window - 1, n // 2 + window, n - 1]:
        rows, t = slice(row + 1 - window, row + 1), rng.integers(k)
        check_member(fits, (row, t), X[rows], Y[rows, t], **model)


@pytest.mark.parametrize("features", [1, 3])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("column", [0, -1])
def test_a_bad_value_among_full_windows_is_refused(rng, backend, features, value, column):
    data = rng.standard_normal((2000, features + 1))
    data[1234, column] = value
    with pytest.raises(ValueError, match="row 1234"):
        lf.ols_rolling(data[:, :-1], data[:, -1], 30, backend=backend)


@pytest.mark.parametrize("window", [2, 3, 9, 24, 25])
@pytest.mark.parametrize("kind", ["returns", "prices", "stats", "groups", "times"])
def test_short_windows_of_a_line_are_exact(rng, backend, window, kind):
    x, y = rng.standard_normal((2, 200))
    if kind != "returns":
        x = 1000 + 0.1 * x.cumsum()
        y = 1.3 * x + 0.002 * y
    x[120:130] = x[120]
    groups, times = (
        np.digitize(np.arange(200), [70, 99, 150]),
        np.arange(200) + np.arange(200) // 50,
    )
    options = {"stats": {"stats": True}, "groups": {"groups": groups}, "times": {"times": times}}
    fits = lf.ols_rolling(x, y, window, min_obs=1, backend=backend, **options.get(kind, {}))
    for row in range(200):
        rows = np.arange(max(row + 1 - window, 0), row + 1)
        rows = rows[groups[rows] == groups[row]] if kind == "groups" else rows
        rows = rows[times[rows] > times[row] - window] if kind == "times" else rows
        assert fits.n_obs[row] == len(rows)
        check_member(fits, row, x[rows], y[rows])


@pytest.mark.parametrize("spike", [1e9, 1e200])
@pytest.mark.parametrize("noise", [0, 1])
def test_a_spike_leaves_with_its_window(rng, backend, spike, noise):
    x = rng.standard_normal(120)
    y = 2 * x + noise * rng.standard_normal(120)
    x[20] = y[23] = spike
    fits = lf.ols_rolling(x, y, 10, stats=True, backend=backend)
    assert not fits.ok[:9].any()
    for row in range(9, 120):
        check_member(fits, row, x[row - 9 : row + 1], y[row - 9 : row + 1])


@pytest.mark.parametrize("window", [12, 700, None])
def test_no_drift_across_many_rows(rng, backend, window):
    x = 0.1 * np.arange(50_000)
    y = 3 * x + rng.standard_normal(50_000)
    fits = lf.ols_rolling(x, y, window, backend=backend)
    assert fits.ok[window - 1 if window else 1 :].all()
    for row in 4095, 4096, 5600, 49_999:
        rows = slice(row + 1 - window if window else 0, row + 1)
        check_member(fits, row, x[rows], y[rows])


def test_flat_stretch(rng, backend):
    x, y = rng.standard_normal((2, 60))
    x[20:40] = 0.7
    fits = lf.ols_rolling(x, y, 5, backend=backend)
    assert np.flatnonzero(~fits.ok).tolist() == [0, 1, 2, 3, *range(24, 40)]
    for row in range(4, 60):
        check_member(fits, row, x[row - 4 : row + 1], y[row - 4 : row + 1])


def test_statistics_defaults_and_index(rng, backend):
    X = pd.DataFrame(
        rng.standard_normal((30, 2)), pd.date_range("2025-01-01", periods=30), ["a", "b"]
    )
    y = X["a"] + rng.standard_normal(30)
    y.iloc[12] = np.nan
    fits = lf.ols_rolling(X, y, 8, stats=True, missing="drop", backend=backend)
    assert np.flatnonzero(fits.ok).tolist() == [*range(7, 12), *range(20, 30)]
    alone = lf.ols(X[-8:], y[-8:])
    last = fits.to_frame().loc["2025-01-30"]
    assert_allclose(
        last[["b", "b_stderr", "b_p", "r2"]].tolist(),
        [alone.coef[1], alone.stderr[1], alone.pvalues[1], alone.r2],
    )
    with pytest.warns(lf.RankWarning, match="min_obs is 31, but the most rows in any fit are 29"):
        assert not lf.ols_rolling(X, y, 31, missing="drop", backend=backend).ok.any()
    assert lf.ols_rolling(X, y, None, missing="drop", backend=backend).ok.argmax() == 2


@pytest.mark.parametrize(
    "window",
    [
        "5D",
        "120h",
        np.timedelta64(5, "D"),
        datetime.timedelta(days=4.5),
        pd.Timedelta("5D"),
    ],
)
@pytest.mark.parametrize(
    "form", [pd.DatetimeIndex, np.asarray, lambda t: t.astype("M8[ns]"), np.ndarray.tolist]
)
def test_forms_of_duration(rng, backend, window, form):
    times, (x, y) = np.datetime64("2025-01-01") + np.arange(20), rng.standard_normal((2, 20))
    assert (
        lf.ols_rolling(x, y, window, times=form(times), backend=backend).n_obs.tolist()
        == [1, 2, 3, 4] + [5] * 16
    )


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("window must be at least 1", {"window": 0}),
        ("window must be an integer", {"window": 2.5}),
        ("needs times", {"window": "5D"}),
        ("window must be finite and positive", {"window": -1, "times": range(6)}),
        (
            "positive duration",
            {"window": np.timedelta64("NaT", "s"), "times": np.arange(6).astype("M8[s]")},
        ),
        ("months", {"window": np.timedelta64(1, "M"), "times": np.arange(6).astype("M8[s]")}),
        ("plain numbers", {"window": "5D", "times": range(6)}),
        ("window must be a duration", {"window": 252, "times": np.arange(6).astype("M8[D]")}),
        ("window must be a duration", {"window": 2.5, "times": pd.to_timedelta(range(6), "D")}),
        ("window must be a duration", {"times": list(pd.date_range("2025", periods=6).date)}),
        ("mixes datetimes and numbers", {"times": [0, 1, 2, 3, 4, np.datetime64("2025")]}),
        ("row 1 is earlier", {"times": [Decimal(2**60 - i) for i in range(6)]}),
        ("sorted, but row 3 is earlier than row 2", {"times": [0, 1, 5, 4, 6, 7]}),
        ("within each group, but row 5", {"times": [0, 9, 1, 10, 2, 3], "groups": [0, 1] * 3}),
        ("times has a missing value at row 2", {"times": [0, 1, np.nan, 3, 4, 5]}),
        ("times must be 1-D with the length", {"times": range(5)}),
        ("min_obs is 4", {"min_obs": 4}),
    ],
)
def test_bad_windows(message, options):
    with pytest.raises((TypeError, ValueError), match=message):
        lf.ols_rolling(np.arange(6), np.arange(6), **{"window": 3} | options)


def test_duration_finer_than_the_times(rng, backend):
    x = rng.standard_normal(6)
    assert (
        lf.ols_rolling(x, x, 1e-9, times=1.7e9 + np.arange(6) // 3, backend=backend).n_obs.tolist()
        == [1, 2, 3] * 2
    )


def sizes(times, window, backend, **options):
    x = np.arange(len(times), dtype=float)
    return lf.ols_rolling(x, x, window, times=times, backend=backend, **options).n_obs


STEPS = np.arange(1000)


@pytest.mark.parametrize(
    "times",
    [
        STEPS / 100,
        STEPS * 0.01,
        np.linspace(-5, 4.99, 1000),
        1.76e9 + STEPS / 100,
        np.float32(STEPS / 100),
        np.float32(5000 + STEPS / 100),
        pl.Series(np.float32(STEPS / 100)),
        (STEPS / 100).tolist(),
        np.longdouble(STEPS) / 100 + 1.76e9,
        [Decimal(10**20 + int(step)) / 100 for step in STEPS],
    ],
)
@pytest.mark.parametrize(
    ("window", "rows"), [(0.1, 10), (np.float32(0.1), 10), (Decimal("0.07"), 7), (0.104, 11)]
)
def test_a_gap_within_rounding_equals_the_window(times, window, rows, backend):
    assert sizes(times, window, backend).tolist() == np.minimum(STEPS + 1, rows).tolist()


def test_rounding_is_that_of_each_time(backend):
    times = np.float32([0, 0.0995, 0.1, 1e6 + 0.5])
    assert sizes(times, 0.1, backend).tolist() == [1, 2, 2, 1]
    assert sizes([0, 0.1 - 1e-13], 0.1, backend).tolist() == [1, 2]
    assert sizes(np.float32(2**22 + STEPS / 2), 2, backend)[3:].tolist() == [4] * 997
    assert sizes(np.float32(1e7 + STEPS), 4.5, backend)[4:].tolist() == [5] * 996
    mixed = np.column_stack([STEPS / 100, 1e9 + STEPS / 100]).ravel()
    assert set(sizes(mixed, 0.1, backend, groups=np.arange(2000) % 2)[18:]) == {10}


@pytest.mark.parametrize("start", [1_760_000_000_000_000_001, -(2**62), 2**63 - 50])
@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda a: [Decimal(t) for t in a],
        lambda a: np.array([Fraction(t) for t in a]),
        lambda a: pl.Series([Decimal(t) for t in a]),
        lambda a: pa.array([Decimal(t) for t in a]),
        lambda a: pl.Series(a, dtype=pl.Int128),
        lambda a: np.array([str(t) for t in a]).astype(np.longdouble),
    ],
)
def test_large_whole_times(start, form, backend):
    times = form([start + 7 * i for i in range(30)])
    if (
        getattr(times, "shape", None)
        and isinstance(times[0], np.longdouble)
        and times[0] == times[1]
    ):
        pytest.skip("longdouble is float64 here")
    assert sizes(times, 35, backend).tolist() == [1, 2, 3, 4] + [5] * 26
