import datetime
import decimal
import enum
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf

from . import stored
from .exact import check, conditioned, nist_digits


def in_random_order(rng, X, y, weights, pieces, **options):
    """Cut at random, with empty and single-row chunks, and merge as a random tree."""
    cuts = np.sort([0, 0, 1, *rng.integers(len(y), size=pieces), len(y)])
    parts = [
        lf.Accumulator(**options).update(X[a:b], y[a:b], None if weights is None else weights[a:b])
        for a, b in zip(cuts, cuts[1:], strict=False)  # noqa: RUF007
    ]
    while len(parts) > 1:
        other = parts.pop(rng.integers(len(parts)))
        parts[rng.integers(len(parts))].merge(other)
    return parts[0]


@pytest.mark.parametrize("seed", range(30))
def test_any_split_is_exact(seed, backend):
    rng = np.random.default_rng(seed)
    n, condition = [60, 6000][seed % 2], [1, 20, 1e3, 1e8][seed % 4]
    X, y = conditioned(
        rng, n, 4, condition, scales=[0, 5, 150][seed % 3], offset=1e10 / condition * (seed % 5 > 1)
    )
    if seed % 7 == 0:
        X[:, 0] = np.arange(n) > n // 2  # constant within most chunks
    weights = rng.random(n) * (np.arange(n) % 50 > 9) * 1e-100 if seed % 3 == 1 else None
    intercept = seed % 5 > 0
    accumulator = in_random_order(rng, X, y, weights, 8, intercept=intercept, backend=backend)
    for alpha in 0, 3:
        check(
            accumulator.fit(alpha),
            X,
            y,
            1e-12 + 1e-15 * condition,
            weights=weights,
            alpha=alpha,
            intercept=intercept,
        )
    fit, whole = accumulator.fit(), lf.ols(X, y, weights=weights, intercept=intercept)
    assert_allclose(
        [*fit.stderr, fit.r2, fit.n_obs], [*whole.stderr, whole.r2, whole.n_obs], rtol=1e-7
    )


@pytest.mark.parametrize("pieces", [0, 3, 200])
def test_nist(nist, rng, backend, pieces):
    fit = in_random_order(
        rng, nist["X"], nist["y"], None, pieces, intercept=nist["intercept"], backend=backend
    ).fit()
    assert nist_digits(nist, fit.coef, fit.intercept) >= 12


@pytest.mark.parametrize("start", [1_760_000_000_000, 1_760_000_000_000_000_000])
def test_timestamps_in_chunks(rng, backend, start):
    x, y = start + 3 * np.arange(20_000), 0.5 * np.arange(20_000) + rng.standard_normal(20_000)
    fit = in_random_order(rng, x, y, None, 5, backend=backend).fit()
    check(fit, x, y)
    assert_allclose(fit.predict(x), lf.fit_line(x - start, y).predict(x - start), atol=1e-9)


def test_chunks_of_very_different_sizes(rng, backend):
    X, y = conditioned(rng, 90, 2, 2)
    X[:30, 0], X[60:, 0] = 0, X[60:, 0] * 1e180
    check(in_random_order(rng, X, y, None, 9, backend=backend).fit(), X, y)


def test_dependent_columns(rng, backend):
    x, y = rng.standard_normal((2, 5000))
    X = np.float32(np.column_stack([x, x + 273.15]))
    with pytest.warns(lf.RankWarning):
        fit = in_random_order(rng, X, y, None, 4, backend=backend).fit()
    assert_allclose(fit.coef, lf.fit_line(x, y).slope / 2, rtol=1e-3)


def test_targets_lose_their_own_rows(rng, backend):
    X, y = rng.standard_normal((90, 2)), rng.standard_normal((90, 3))
    y[40:45, 1] = y[:30, 2] = np.nan
    fit, whole = (
        in_random_order(rng, X, y, None, 9, missing="drop", backend=backend).fit(),
        lf.ols(X, y, missing="drop"),
    )
    assert_array_equal(fit.n_obs, [90, 85, 60])
    assert_allclose([fit.coef, fit.stderr], [whole.coef, whole.stderr])


def test_frames_match_by_name_and_refusals_change_nothing(rng, backend):
    X, y = (
        pd.DataFrame(rng.standard_normal((40, 3)), columns=list("abc")),
        pd.DataFrame(rng.standard_normal((40, 2)), columns=list("uv")),
    )
    accumulator = (
        lf.Accumulator(backend=backend)
        .update([], [])
        .update(X[:9], y[:9], np.zeros(9))
        .update(X[:20], y[:20])
    )
    other = lf.Accumulator(backend=backend).update(
        pl.from_pandas(X[20:][list("cab")]), y[20:][list("vu")]
    )
    saved = pickle.dumps((accumulator, other))
    for message, refused in [
        ("columns", lambda: accumulator.update(X.rename(columns={"a": "z"}), y)),
        ("2 column", lambda: accumulator.update(X.to_numpy()[:, :2], y)),
        ("y has 1", lambda: accumulator.update(X, y["u"])),
        ("infinite", lambda: accumulator.update(X * np.inf, y)),
        ("intercept", lambda: accumulator.merge(lf.Accumulator(intercept=False))),
        ("Accumulator", lambda: accumulator.merge(X)),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            refused()
    assert pickle.dumps((accumulator, other)) == saved
    fit = accumulator.merge(other).fit()
    assert (fit.feature_names, other.n_obs) == (tuple("abc"), 20)
    assert_allclose(fit.coef, lf.ols(X, y).coef)


def test_updates_from_threads(rng, backend):
    X, y = conditioned(rng, 200_000, 5, 2)
    accumulator = lf.Accumulator(backend=backend)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(accumulator.update, np.split(X, 100), np.split(y, 100)))
    assert accumulator.n_obs == 200_000
    assert_allclose(accumulator.fit().coef, lf.ols(X, y).coef, rtol=1e-12)


@pytest.fixture
def filled(age_weight, backend):
    age, weight = age_weight
    return lf.Accumulator(missing="drop", backend=backend).update(
        pd.DataFrame({"âge": age, 2: age**2}), weight
    )


def test_save_and_load(filled, tmp_path, backend):
    filled.save(tmp_path / "state")
    for copy in (
        lf.Accumulator.load(tmp_path / "state", backend=backend),
        pickle.loads(pickle.dumps(filled)),
    ):
        assert_array_equal(copy.fit().cov, filled.fit().cov)
        assert copy.update([[1, np.nan]], [2]).fit().feature_names == ("âge", 2)
    lf.Accumulator(intercept=False).save(tmp_path / "state")
    assert repr(lf.Accumulator.load(tmp_path / "state")) == repr(lf.Accumulator(intercept=False))


def test_version_1_still_loads(filled, backend):
    old = lf.Accumulator.load(Path(__file__).parent / "stored/accumulator_v1.npz", backend=backend)
    assert_allclose(old.fit().cov, filled.fit().cov, rtol=1e-12)
    assert_allclose(old.merge(filled).fit().coef, filled.fit().coef, rtol=1e-12)
    assert (old.n_obs, old.fit().feature_names) == (40, ("âge", 2))


def test_interrupted_save_leaves_the_earlier_file(filled, tmp_path, monkeypatch):
    filled.save(tmp_path / "state.npz")

    def interrupted(file, **fields):
        file.write(b"PK half")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        filled.merge(filled).save(tmp_path / "state.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["state.npz"]
    assert lf.Accumulator.load(tmp_path / "state.npz").n_obs == 20


def test_damaged_and_later_files(filled, tmp_path):
    path = tmp_path / "state.npz"
    filled.save(path)
    whole = path.read_bytes()
    with np.load(path) as archive:
        fields = dict(archive)
    middle = whole.index(fields["summaries"].tobytes()) + 20
    for damaged in (
        b"",
        whole[:-30],
        whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
    ):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            lf.Accumulator.load(path)
    for message, change in [
        ("version 3.*upgrade", {"version": 3}),
        ("damaged", {"summaries": fields["summaries"][:, 1:]}),
        ("damaged", {"summaries": fields["summaries"] * np.nan}),
        ("damaged", {"settings": np.array([{}], object)}),
    ]:
        np.savez(path, **fields | change)
        with pytest.raises(ValueError, match=message):
            lf.Accumulator.load(path)


def test_version_2_still_loads(backend):
    X, Y, weights = stored.dated()
    old = lf.Accumulator.load(Path(stored.__file__).parent / "accumulator_v2.npz", backend=backend)
    fit, wanted = old.fit(), lf.ols(X, Y, weights=weights, missing="drop")
    assert (list(fit.n_obs), fit.feature_names) == ([20, 19], ("day", "wait"))
    assert_allclose([fit.coef, fit.stderr], [wanted.coef, wanted.stderr], rtol=1e-10)
    with pytest.raises(TypeError, match="day"):
        old.update(X.assign(day=1.0), Y, weights)
    with pytest.raises(ValueError, match="weights"):
        fit.predict_interval(X)


def test_version_1_with_times_as_names(backend):
    X, y = stored.time_named()
    path = Path(stored.__file__).parent / "accumulator_v1_names.npz"
    fit = lf.Accumulator.load(path, backend=backend).update(X.iloc[:, ::-1], y).fit()
    assert fit.n_obs == 40
    assert_allclose(fit.coef, lf.ols(X, y).coef, rtol=1e-12)


@pytest.mark.parametrize(
    "names",
    [
        pd.to_timedelta([-1, 86_400 * 10**9 + 5]),
        pd.period_range("2025-01", periods=2, freq="M"),
        pd.period_range("2025-01-01", periods=2, freq="W-WED"),
        pd.date_range("2025-10-26 00:30", periods=2, freq="h", tz="UTC").tz_convert("Europe/Paris"),
        pd.date_range("2025", periods=2, freq="100ns"),
        pd.interval_range(0.5, 2.5),
        pd.MultiIndex.from_product([["a"], pd.period_range("2025Q1", periods=2, freq="Q")]),
        pd.Index([datetime.date(2025, 1, 1), datetime.time(9, 30)]),
        pd.Index([datetime.timedelta(-1.5), datetime.datetime(2025, 1, 1)], dtype=object),
        pd.Index([np.datetime64(5, "ns"), np.timedelta64(3, "D")], dtype=object),
        pd.Index([b"\xff", decimal.Decimal("0.1")]),
        pd.Index([np.float32(0.1), True], dtype=object),
    ],
)
def test_names_survive_saving(rng, tmp_path, names):
    X, y = (pd.DataFrame(rng.standard_normal((9, 2)), columns=names) for _ in range(2))
    lf.Accumulator().update(X, y).save(tmp_path / "state")
    fit = lf.Accumulator.load(tmp_path / "state").update(X.iloc[:, ::-1], y.iloc[:, ::-1]).fit()
    assert fit.feature_names == tuple(names)
    assert_allclose(fit.predict(X), lf.ols(X, y).predict(X))


class Sensor(enum.Enum):
    NORTH, SOUTH = "north", "south"


def test_other_names_pickle_but_are_not_saved(rng, tmp_path):
    X = pd.DataFrame(rng.standard_normal((9, 2)), columns=list(Sensor))
    accumulator = lf.Accumulator().update(X, np.arange(9))
    with pytest.raises(TypeError, match=r"NORTH.*cannot be saved"):
        accumulator.save(tmp_path / "state")
    assert not list(tmp_path.iterdir())
    assert pickle.loads(pickle.dumps(accumulator)).fit().feature_names == tuple(Sensor)
