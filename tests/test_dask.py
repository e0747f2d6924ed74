import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import linreg_fast as lf
from linreg_fast import _threads
from linreg_fast.dask import accumulate

from .exact import check, conditioned

X, Y = conditioned(np.random.default_rng(0), 1000, 3, 100, offset=1e9)
W = np.random.default_rng(1).random(1000)
FRAME = pd.DataFrame(X, columns=list("abc")).assign(y=Y, w=W)


def frame(partitions):
    return dd.from_pandas(FRAME, npartitions=partitions)


CHUNKINGS = {
    "alike": lambda: (da.from_array(X, (50, 3)), da.from_array(Y, 50), da.from_array(W, 50)),
    "unlike": lambda: (da.from_array(X, ((0, 1, 600, 0, 399), (2, 1))), da.from_array(Y, 77), W),
    "X in memory": lambda: (X, da.from_array(Y, 300), list(W)),
    "one frame": lambda: (frame(7)[list("abc")], frame(7)["y"], frame(7)["w"]),
    "frames unlike": lambda: (frame(3)[list("abc")], frame(5)["y"], FRAME["w"]),
    "as many partitions": lambda: (
        frame(2)[list("abc")],
        da.from_array(Y, 900),
        da.from_array(W, 500),
    ),
    "unknown lengths": lambda: (frame(4)[list("abc")].values, frame(6)["y"].values, W),
}


@pytest.mark.parametrize("chunking", CHUNKINGS)
def test_any_chunking(chunking, backend):
    features, y, weights = CHUNKINGS[chunking]()
    check(lf.ols(features, y, weights=weights, backend=backend), X, Y, weights=W)
    check(lf.ridge(features, y, 2, weights=weights, backend=backend), X, Y, weights=W, alpha=2)


def test_errors():
    lazy_x, lazy_y = da.from_array(X, (400, 3)), da.from_array(Y, 400)
    for message, call in [
        ("1000 rows, y has 999", lambda: lf.ols(lazy_x, lazy_y[1:])),
        (
            "partition 1.*missing value at row 5",
            lambda: lf.ols(lazy_x, da.where(da.arange(1000) == 405, np.nan, lazy_y)),
        ),
        ("index", lambda: lf.ols(frame(2)[["a"]], FRAME["y"][::-1])),
        ("Dask", lambda: lf.ols(lazy_x, lazy_y, cov="HC3")),
        ("Dask", lambda: lf.fit_line(Y, lazy_y)),
        ("Dask", lambda: lf.gradient_descent(frame(2), Y)),
        ("Dask", lambda: lf.ols_grouped(X, Y, lazy_y)),
        ("Dask", lambda: lf.ols_rolling(X, Y, 5, times=lazy_y)),
        ("Dask", lambda: lf.ols(X, Y).predict(lazy_x)),
        ("Dask", lambda: lf.Accumulator().update(lazy_x, lazy_y)),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_tasks_use_one_thread(monkeypatch):
    seen, update = [], lf.Accumulator.update
    monkeypatch.setattr(_threads._Limits, "process", 4)
    monkeypatch.setattr(
        lf.Accumulator,
        "update",
        lambda *given: seen.append(_threads.get_threads()) or update(*given),
    )
    accumulate(da.from_array(X, (500, 3)), Y)
    assert (seen, _threads.get_threads()) == ([1, 1], 4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:Port 8787")
def test_cluster_survives_a_killed_worker(tmp_path, backend):
    marker = tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id[0] == 7 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    features = da.from_array(X, (50, 3)).map_blocks(die_once, meta=X[:0])
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster):
        fit = lf.ols(features, da.from_array(Y, 50), backend=backend)
        named = accumulate(frame(5)[list("abc")], frame(5)["y"], backend=backend).fit()
    assert marker.exists() and fit.n_obs == 1000
    check(fit, X, Y)
    assert named.feature_names == tuple("abc")
    assert_allclose(named.coef, fit.coef)


KEYED = FRAME.assign(k=np.arange(1000) * 7 % 13, unique=np.arange(1000) * 7 % 1000)
SHUFFLES = {
    "merge": lambda f: f.merge(dd.from_pandas(pd.DataFrame({"k": range(13)}), 5), broadcast=False),
    "set_index": lambda f: f.set_index("k"),
    "sort_values": lambda f: f.sort_values("k"),
    "shuffle": lambda f: f.shuffle("k"),
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
def test_separate_shuffles_are_refused(shuffle, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        shuffled = SHUFFLES[shuffle](dd.from_pandas(KEYED, 6))
        features, y = shuffled[list("abc")], shuffled["y"]
        for pair in (features.values, y.values), (features, y.values), (features, Y):
            with pytest.raises(ValueError, match="pass frames"):
                lf.ols(*pair)
        if method != "p2p":  # which runs only on a cluster
            check(lf.ols(features, y, weights=shuffled["w"]), X, Y, weights=W)
            values = shuffled[[*"abc", "y"]].values
            check(lf.ols(values[:, :3], values[:, 3]), X, Y)


def test_a_unique_index_pairs_separate_shuffles():
    def fit(key):
        features, y = (dd.from_pandas(KEYED[[*own, key]], 4) for own in ("abc", "y"))
        return lf.ols(features.set_index(key), y.set_index(key)["y"])

    check(fit("unique"), X, Y)
    with pytest.raises(ValueError, match="shuffle"):
        fit("k")


def test_reordered_arrays_are_not_shuffled_frames():
    order = np.random.default_rng(0).permutation(1000)
    check(lf.ols(da.from_array(X, 300)[order], da.from_array(Y, 400)[order]), X, Y)


def test_partitions_that_count_their_own_rows(tmp_path):
    rows = FRAME.mul(1000).round().astype(np.int64)  # so that the text is exact
    rows.to_csv(tmp_path / "rows.csv", index=False)
    X, Y, W = (rows[names].to_numpy() for names in (list("abc"), "y", "w"))

    def read(size):
        return dd.read_csv(tmp_path / "rows.csv", blocksize=size)

    lazy = read(20_000)
    for y in (
        rows["y"],
        pd.Series(Y, np.arange(1000) + 5),
        dd.from_pandas(rows["y"], 3),
        read(9000)["y"],
    ):
        fit = lf.ols(lazy[list("abc")], y)
        check(fit, X, Y)
        assert fit.feature_names == tuple("abc")
    check(lf.ols(rows[list("abc")], lazy["y"], weights=lazy["w"]), X, Y, weights=W)
    with pytest.raises(ValueError, match="index"):
        lf.ols(lazy[list("abc")], lazy["y"].map_partitions(lambda part: part[::-1]))
