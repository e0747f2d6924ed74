"""absorb=, against the dummy regression, rational arithmetic and pyfixest."""

import pickle
import sys
import tracemalloc
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf
from linreg_fast._methods import absorbing, level_solvers

from .exact import Exact, conditioned


def dummies(labels):
    return pd.get_dummies(pd.DataFrame(labels).astype(str), drop_first=True).to_numpy(float)


def panel(rng, n, sizes, p=2):
    labels = pd.DataFrame({name: rng.integers(size, size=n) for name, size in sizes.items()})
    shared = np.sin(labels * 7.0).sum(axis=1).to_numpy()
    X = rng.standard_normal((n, p)) + shared[:, None]
    return X, X.sum(axis=1) + 2 * shared + rng.standard_normal(n) * (1 + X[:, 0] ** 2), labels


@pytest.fixture(params=["dense", "sparse", "iterative"])
def sizes(request, monkeypatch):
    """Of effects that take each solver."""
    monkeypatch.setattr(absorbing, "_CHUNK_VALUES", 1000)
    if request.param == "iterative":
        monkeypatch.setattr(level_solvers, "MOST_DIRECT_LEVELS", 2)
    return {"a": 9, "b": 25, "c": 4} if request.param == "dense" else {"a": 65, "b": 90, "c": 3}


@pytest.mark.parametrize("effects", ["b", "ab", "abc"])
@pytest.mark.parametrize("cov", ["classic", "known", "HC0", "HC1", lf.HAC(2)], ids=str)
def test_against_the_dummy_regression(rng, backend, sizes, effects, cov):
    X, y, labels = panel(rng, 600, sizes)
    labels, Y = labels[list(effects)], np.c_[y, X[:, 0] ** 2]
    labels.loc[0, "b"] = 999  # a level of one row
    options = {"cov": cov, "weights": rng.uniform(0.2, 3, 600), "residuals": True}
    fit = lf.ols(X, Y, absorb=labels, backend=backend, **options)
    wanted = lf.ols(np.c_[X, dummies(labels)], Y, **options)
    for own in fit, pickle.loads(pickle.dumps(fit)):
        for name in "coef", "stderr", "pvalues":
            assert_allclose(getattr(own, name), getattr(wanted, name)[:, :2], rtol=1e-8)
        for name in "r2", "adjusted_r2", "sigma", "mse", "rss", "aic", "bic", "df_resid", "n_obs":
            assert_allclose(getattr(own, name), getattr(wanted, name), rtol=1e-9, err_msg=name)
        assert_allclose(own.residuals, wanted.residuals, atol=1e-8)
        assert_allclose(own.predict(X, absorb=labels), Y - wanted.residuals, atol=1e-8)
        assert_allclose(own.fvalue, wanted.wald_test(["x0", "x1"]).statistic, rtol=1e-8)
        assert list(own.effects) == list(effects)
    alone = lf.ols(dummies(labels), Y, weights=options["weights"])
    assert_allclose(fit.within_r2, 1 - wanted.rss / alone.rss, rtol=1e-9)

    total = X @ fit.coef.T + fit.intercept
    for name, (levels, values) in fit.effects.items():
        assert_array_equal(levels, np.unique(labels[name]))
        each = values[:, np.searchsorted(levels, labels[name])]
        assert_allclose(each @ options["weights"], 0, atol=1e-9)
        total += each.T
    assert_allclose(total, Y - wanted.residuals, atol=1e-8)
    assert np.isnan(fit.intercept_stderr).all()


@pytest.mark.filterwarnings("ignore:clustering several ways", "ignore:invalid value")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("effects", ["b", "ab", "abc"])
def test_against_pyfixest(rng, backend, sizes, effects, weighted):
    with warnings.catch_warnings(action="ignore"):
        import pyfixest as pf
    X, y, frame = panel(rng, 600, sizes)
    frame = frame.assign(u=X[:, 0], v=X[:, 1], y=y, w=rng.uniform(0.2, 3, 600), state=frame.b // 3)
    # Given an effect's own name as a cluster, pyfixest 0.60 may take another effect as nested.
    frame = frame.join(frame.add_prefix("by_"))
    with warnings.catch_warnings(action="ignore"):
        wanted = pf.feols(
            f"y ~ u + v | {'+'.join(effects)}",
            frame,
            weights="w" if weighted else None,
            fixef_rm="none",
            ssc=pf.ssc(G_df="conventional"),
            fixef_tol=1e-12,
        )
    covs = [("classic", "iid"), ("HC1", "HC1")]
    for ways in ["b"], ["state"], ["a"], ["a", "b"], ["state", "a"]:
        covs.append((lf.Cluster(frame[ways]), {"CRV1": "+".join(f"by_{way}" for way in ways)}))
    options = {"absorb": frame[list(effects)], "weights": frame.w if weighted else None}
    for cov, theirs in covs:
        fit = lf.ols(frame[["u", "v"]], frame.y, cov=cov, backend=backend, **options)
        wanted.vcov(theirs)
        assert_allclose([fit.coef, fit.stderr], [wanted.coef(), wanted.se()], rtol=1e-7)
        assert_allclose(fit.pvalues, wanted.pvalue(), rtol=1e-5, atol=1e-14)


def absorbed_exactly(columns, labels, weights):
    """Each column less its fit to the dummies, in rational arithmetic."""
    design, left = dummies(labels).astype(int), []
    for column in columns.T:
        fit = Exact(design, column, weights=weights)
        fitted = design.astype(object) @ fit.coef + fit.intercept
        left.append(np.array(list(map(Fraction, column.tolist()))) - fitted)
    return np.transpose(left)


@pytest.mark.parametrize("seed", range(24))
def test_the_promise(backend, seed):
    rng = np.random.default_rng(seed)
    n, effects = int(rng.choice([40, 300])), [{"a": 6}, {"a": 6, "b": 3}, {"a": 3, "b": 5, "c": 2}]
    labels = panel(rng, n, effects[seed % 3])[2]
    X, y = conditioned(rng, n, 3, rng.choice([1, 15, 1e3, 1e6]), noise=rng.choice([1, 1e-2, 1e-9]))
    size = rng.choice([1, 1e3, 1e5, 1e9]) if np.linalg.cond(X) < 1e4 else 100
    for own in X[:, 0], X[:, 2], y:
        own += size * np.sin(labels * rng.uniform(1, 9)).sum(axis=1).to_numpy()
    X, y = X * 10.0 ** rng.choice([0, -170, 170], 3), y * 10.0 ** rng.choice([0, 100])
    weights = np.exp(rng.normal(0, 2, n)) if seed % 2 else None
    left = absorbed_exactly(np.c_[X, y], labels, weights)
    exact = Exact(left[:, :3], left[:, 3], weights=weights, intercept=False)
    fit = lf.ols(X, y, absorb=labels, weights=weights, backend=backend)
    assert exact.error(fit.coef) < 1e-12
    assert_allclose(fit.rss, float(exact.residual_squares), rtol=1e-8)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("condition", [1, 1e5])
def test_many_rows(rng, backend, shuffled, condition):
    (X, y), level = conditioned(rng, 150_000, 3, condition), np.arange(150_000) // 5
    level, weights = rng.permutation(level) if shuffled else level, rng.random(150_000)
    means = [np.bincount(level, own * weights) / np.bincount(level, weights) for own in (*X.T, y)]
    left = np.c_[X, y] - np.transpose(means)[level]
    options = {"weights": weights, "cov": lf.Cluster(level)}
    wanted = lf.ols(left[:, :3], left[:, 3], **options)
    fit = lf.ols(X, y, absorb=level, backend=backend, **options)
    assert_allclose([fit.coef, fit.stderr], [wanted.coef, wanted.stderr], rtol=1e-8)


def test_timestamps_within_levels(rng, backend):
    level, steps = np.arange(300) // 10, rng.integers(1000, size=300)
    times = 1_760_000_000_000_000_000 + level * 10**14 + steps
    y = 0.5 * steps + level + rng.standard_normal(300)
    fit, wanted = (lf.ols(x, y, absorb=level, cov="HC1", backend=backend) for x in (times, steps))
    assert_allclose([fit.coef, fit.stderr], [wanted.coef, wanted.stderr], rtol=1e-12)
    assert_allclose(fit.predict(times, level), wanted.predict(steps, level), rtol=1e-12)


@pytest.mark.parametrize("size", [1e2, 1e9])
@pytest.mark.parametrize("condition", [10, 1e6])
def test_the_iterative_solver_on_hard_data(rng, backend, monkeypatch, size, condition):
    labels, (X, y) = panel(rng, 3000, {"a": 300, "b": 200})[2], conditioned(rng, 3000, 3, condition)
    X[:, 0] += size / condition * np.sin(labels).sum(axis=1).to_numpy()
    wanted = lf.ols(X, y, absorb=labels)
    monkeypatch.setattr(level_solvers, "MOST_DIRECT_LEVELS", 2)
    assert_allclose(lf.ols(X, y, absorb=labels, backend=backend).coef, wanted.coef, rtol=1e-9)


@pytest.mark.parametrize("firms", [800, 1500])
def test_a_weakly_connected_panel(rng, backend, firms):
    """Each worker moves only to the next firm, so the firms form a chain."""
    worker = np.repeat(np.arange(firms), 6)
    labels = np.c_[worker, worker + np.tile([0, 0, 0, 0, 0, 1], firms)]
    X = rng.standard_normal((len(worker), 2)) + 0.1 * labels
    y = X @ [1, -2] + np.cos(labels / 50).sum(axis=1) * 30 + rng.standard_normal(len(worker))
    # Each mover's last row alone determines a firm, so the others give the slopes.
    stays = labels[:, 0] == labels[:, 1]
    wanted = lf.ols(X[stays], y[stays], absorb=worker[stays])
    fit = lf.ols(X, y, absorb=labels, backend=backend)
    assert_allclose([fit.coef, fit.stderr], [wanted.coef, wanted.stderr], rtol=1e-10)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_absorbed_features_are_dependent(rng, backend, sizes, dtype):
    X, y, labels = panel(rng, 600, sizes)
    age = 1000 * np.sin(labels.a) + np.cos(labels.b)
    wanted = lf.ols(X.astype(dtype), y, absorb=labels, cov="HC1")
    for feature in age, labels.b, 0 * age:
        with pytest.warns(lf.RankWarning, match=r"column\(s\) 2 are constant, absorbed"):
            fit = lf.ols(
                np.c_[X, feature].astype(dtype), y, absorb=labels, cov="HC1", backend=backend
            )
        assert_allclose(fit.coef, [*wanted.coef, 0], rtol=1e-9, atol=1e-12)
        assert_allclose(fit.stderr, [*wanted.stderr, np.nan], rtol=1e-8)
    with pytest.warns(lf.RankWarning, match=r"column\(s\) 0, 2 are"):
        fit = lf.ols(np.c_[X, X[:, 0] + 1e3 * age], y, absorb=labels, backend=backend)
    assert_allclose(fit.coef[1], lf.ols(X, y, absorb=labels).coef[1], rtol=1e-8)
    with pytest.warns(lf.RankWarning, match=r"column\(s\) 0, 1, 2 are"):
        lf.ols(np.c_[X, X.sum(axis=1)].astype(dtype), y, absorb=labels, backend=backend)


def test_effects_that_overlap(rng, backend):
    X, y, labels = panel(rng, 300, {"firm": 20})
    wanted = lf.ols(X, y, absorb=labels)
    for more in labels.firm // 5, labels.firm, 0:
        fit = lf.ols(X, y, absorb=labels.assign(more=more), backend=backend)
        assert_allclose([*fit.coef, fit.rss], [*wanted.coef, wanted.rss], rtol=1e-11)
    exact = lf.ols(X, labels.firm * 0.1, absorb=labels, backend=backend)
    assert not exact.coef.any() and exact.r2 == 1


def test_gaps_give_the_result_of_clean_data(rng, backend, sizes):
    X, y, labels = panel(rng, 600, sizes)
    Y, weights, labels = np.c_[y, y, y * np.nan], np.ones(600), labels.astype(float)
    X[:5, 0] = Y[labels.a == 2, 1] = labels.loc[7, "b"] = weights[9] = np.nan
    weights[labels.b == 3] = 0
    cov = lf.Cluster(labels.a)
    with pytest.warns(lf.RankWarning, match="target"):
        fit = lf.ols(
            X,
            Y,
            absorb=labels,
            cov=cov,
            weights=weights,
            missing="drop",
            residuals=True,
            backend=backend,
        )
    assert 3 not in fit.effects["b"].labels and np.isnan(fit.effects["a"].values[1, 2])
    for t in 0, 1:
        kept = ~np.isnan(X[:, 0] + Y[:, t] + labels.b) & (weights > 0)
        options = {"absorb": labels[kept], "cov": lf.Cluster(labels.a[kept]), "residuals": True}
        clean = lf.ols(X[kept], Y[kept, t], **options)
        for name in "coef", "stderr", "r2", "within_r2", "intercept", "df_resid", "loglik":
            assert_allclose(getattr(fit, name)[t], getattr(clean, name), rtol=1e-8, err_msg=name)
        assert_allclose(fit.residuals[kept, t], clean.residuals, atol=1e-8)
        assert np.isnan(fit.residuals[~kept, t]).all()
    assert np.isnan([*fit.coef[2], fit.within_r2[2], *fit.predict(X, labels)[:, 2]]).all()


def test_labels_predictions_and_the_summary(rng, backend):
    X, y, codes = panel(rng, 200, {"a": 5, "b": 3})
    names = np.array(["e", "<b>", "a", "d", "c"])[codes.a]
    labels = pl.DataFrame({"<i>": names, "day": codes.b.to_numpy().astype("M8[D]")})
    fit = lf.ols(X, y, absorb=labels, backend=backend)
    wanted = lf.ols(X, y, absorb=codes.to_numpy())
    assert list(wanted.effects) == [0, 1] and list(fit.effects["<i>"].labels) == sorted(set(names))
    new = labels[:3].to_pandas()[["day", "<i>"]].assign(**{"<i>": [*names[:2], "unseen"]})
    assert_allclose(fit.predict(X[:3], new), [*wanted.predict(X[:2], codes[:2]), np.nan])
    assert "absorbed: <i> (5 levels), day (3 levels)" in fit.summary()
    assert "<i>" not in fit.summary()._repr_html_()
    assert fit.to_frame().loc["intercept", "coef"] == fit.intercept
    bare = lf.ols(X, y, absorb=labels, intercept=False, backend=backend)
    assert bare.intercept == 0
    assert_allclose(bare.effects["<i>"].values, fit.effects["<i>"].values + fit.intercept)
    for call, message in (
        (lambda: fit.predict(X), "needs their labels"),
        (lambda: fit.predict(X, names), "must have the effects"),
        (lambda: fit.predict(X, codes), "must have the effects"),
        (lambda: fit.predict(X * np.nan, labels), "missing value"),
        (lambda: fit.predict_interval(X), "effects' own errors"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            call()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cov": "HC3"}, "HC3 needs each row's leverage"),
        ({"absorb": [1, 2]}, "absorb"),
        ({"absorb": [1, 1, None, 2]}, "absorb has a missing label at row 2"),
        ({"absorb": pd.DataFrame(index=range(4))}, "no columns"),
        ({"y": [1, 2, np.nan, 4]}, "y has a missing value at row 2"),
        ({"X": [1, np.inf, 3, 4], "weights": [1, 0, 1, 1]}, "X has an infinite value at row 1"),
        ({"X": [1, np.inf, 3, 4], "missing": "drop"}, "X has an infinite value at row 1"),
        ({"weights": [1, -1, 1, 1]}, "negative"),
        ({"weights": [0, 0, 0, 0]}, "all zero"),
        ({"y": [np.nan] * 4, "missing": "drop"}, "no rows are left"),
    ],
)
def test_refusals(backend, changes, message):
    given = {"X": [1, 2, 4, 3], "y": [1, 3, 2, 5], "absorb": [1, 1, 2, 2]} | changes
    with pytest.raises(ValueError, match=message):
        lf.ols(**given, backend=backend)


def test_several_large_effects_need_within_and_must_converge(rng, monkeypatch):
    X, y, labels = panel(rng, 20_000, {"a": 1100, "b": 1100})
    monkeypatch.setattr(level_solvers, "_MOST_ITERATIONS", 2)
    with pytest.raises(ValueError, match="did not converge"):
        lf.ols(X, y, absorb=labels)
    monkeypatch.setitem(sys.modules, "within", None)
    with pytest.raises(ImportError, match=r"pip install 'linreg_fast\[effects\]'"):
        lf.ols(X, y, absorb=labels)
    assert lf.ols(X, y, absorb=labels.assign(b=labels.b % 1000)).rank == 2


def test_one_effect_makes_no_copy(rng, backend):
    X, y, labels = panel(rng, 200_000, {"a": 2000}, p=40)
    cov = lf.Cluster(labels.a)
    lf.ols(
        X[:9000], y[:9000], absorb=labels[:9000], cov=lf.Cluster(labels.a[:9000]), backend=backend
    )
    tracemalloc.start()
    lf.ols(X, y, absorb=labels, cov=cov, backend=backend)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
