"""Targets with their own gaps, fitted as a batch, give what each would give alone."""

import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf
from linreg_fast._methods import gaps
from linreg_fast._methods.gaps import Batch

from .exact import Exact, conditioned

pytestmark = pytest.mark.filterwarnings("ignore::linreg_fast.RankWarning")

ATTRIBUTES = [
    "coef",
    "intercept",
    "r2",
    "adjusted_r2",
    "mse",
    "sigma",
    "n_obs",
    "rank",
    "condition",
]
INFERENCE = ["stderr", "intercept_stderr", "pvalues", "cov", "fvalue", "f_pvalue"]


def gappy(rng, features, targets, with_gaps, condition=1):
    X = conditioned(rng, 80, features, condition, offset=3)[0]
    Y = X @ rng.standard_normal((features, targets)) + rng.standard_normal((80, targets))
    Y[:, rng.permutation(targets)[:with_gaps]] += np.where(
        rng.random((80, with_gaps)) < 0.2, np.nan, 0
    )
    return X, Y


def check_each(fit, X, Y, alphas, **options):
    assert any(isinstance(part, Batch) for part in fit._estimates)
    new, alphas = np.vstack([X[-2:], X[-2:] + 0.1]), np.broadcast_to(alphas, Y.shape[1])
    for t in np.flatnonzero(np.isfinite(Y).any(axis=0)):
        alone = lf.ridge(X, Y[:, t], float(alphas[t]), **options)
        for name in ATTRIBUTES + INFERENCE * (not alphas.any()):
            assert_allclose(getattr(fit, name)[t], getattr(alone, name), 1e-7, 1e-12, err_msg=name)
        assert_allclose(fit.predict(new)[:, t], alone.predict(new), 1e-7)
        if not alphas.any() and t < 3:
            intervals = (own.predict_interval(new, weights=1) for own in (fit, alone))
            assert_allclose(next(intervals)[:, t], next(intervals), 1e-7)


@pytest.mark.parametrize("shape", [(3, 20, 20), (3, 90, 12), (20, 9, 9), (3, 10, 10, 1e6)])
@pytest.mark.parametrize("kind", ["plain", "weights", "own constant", "alphas"])
@pytest.mark.parametrize("is_small", [True, False])
def test_as_if_alone(rng, backend, monkeypatch, shape, kind, is_small):
    monkeypatch.setattr(gaps, "_SMALL_WORK", np.inf if is_small else 0)
    X, Y = gappy(rng, *shape)
    X[5, 1] = np.nan
    options = {"missing": "drop", "intercept": kind != "own constant"}
    options["weights"] = rng.uniform(0.1, 3, 80) if kind == "weights" else None
    if kind == "own constant":
        X[:, 0] = 2
    alphas = np.resize([3, 0.01], shape[1]) if kind == "alphas" else 0.0
    check_each(lf.ridge(X, Y, alphas, backend=backend, **options), X, Y, alphas, **options)


def test_members_that_are_not_determined(rng, backend):
    X, Y = gappy(rng, 3, 12, 12)
    X[:, 0] = np.arange(80) < 4
    Y[:4, 2] = Y[:, 5] = Y[2:, 7] = np.nan
    with pytest.warns(lf.RankWarning) as caught:
        fit = lf.ols(X, Y, missing="drop", backend=backend)
    assert "target(s) 5;" in str(caught[0].message) and "target(s) 2," in str(caught[1].message)
    assert fit.n_obs[5] == 0 and np.isnan(fit.coef[5]).all()
    check_each(pickle.loads(pickle.dumps(fit)), X, Y, 0.0, missing="drop")
    assert fit.summary().count("Least squares") == 12


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", ["dummies", "multiple", "constant"])
@pytest.mark.parametrize("unchecked", [0, np.inf])
def test_a_dependence_that_all_share(rng, backend, monkeypatch, kind, intercept, unchecked):
    monkeypatch.setattr(gaps, "_MOST_UNCHECKED_WORK", unchecked)
    X, Y = gappy(rng, 5, 10, 10)
    X[:, :3] = np.eye(3)[np.arange(80) % 3]
    if kind != "dummies":
        X[:, 1] = 64 * X[:, 4] if kind == "multiple" else 0.3 * intercept
    X[7, 1] = X[9, 4] = np.nan
    options = {"missing": "drop", "intercept": intercept}
    check_each(lf.ols(X, Y, backend=backend, **options), X, Y, 0.0, **options)
    with (
        pytest.warns(lf.RankWarning, match="^X has rank 4")
        if kind != "dummies" or intercept
        else nullcontext()
    ):
        lf.ols(X, Y, backend=backend, **options)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_and_bad_values(rng, backend, frame):
    X, Y = gappy(rng, 2, 10, 10)
    options = {"missing": "drop", "backend": backend}

    def named(values, prefix):
        return frame({f"{prefix}{j}": own for j, own in enumerate(values.T)})

    check_each(lf.ols(named(X, "x"), named(Y, "y"), **options), X, Y, 0.0, missing="drop")
    Y[3, 6] = np.inf
    with pytest.raises(ValueError, match="y6"):
        lf.ols(X, named(Y, "y"), **options)


@pytest.mark.parametrize("seed", range(24))
def test_each_target_is_exact_wherever_its_rows_lie(backend, seed):
    """The first feature is a trend that grows fast, so a late target lies far from the middle."""
    rng = np.random.default_rng(seed)
    n, p, k = rng.choice([31, 70, 150]), rng.choice([1, 2, 4, 8]), rng.choice([2, 9, 17])
    X = conditioned(rng, n, p, rng.choice([1, 300]), offset=rng.choice([0, 1e6]))[0]
    X[:, 0] += rng.choice([0, 1, 1e7]) * (np.arange(n) // (n // 2 + 1)) + np.arange(n) / n
    Y = X @ rng.standard_normal((p, k)) + rng.choice([1, 1e-7, 0]) * rng.standard_normal((n, k))
    Y[rng.random((n, k)) < 0.05] = Y[: n // 2 + 1, 0] = Y[n // 2 :, -1] = X[n // 2, -1] = np.nan
    weights = rng.random(n) * (np.arange(n) != 1) if seed % 2 else np.ones(n)
    model, given = {"intercept": seed % 3 > 0}, np.array(Y, order="CF"[seed % 4 // 2])
    fit = lf.ols(
        X, given, weights=weights if seed % 2 else None, missing="drop", backend=backend, **model
    )
    for t in 0, k // 2, k - 1:
        rows = ~np.isnan(X[:, -1] + Y[:, t]) & (weights > 0)
        assert fit.n_obs[t] == rows.sum()
        exact = Exact(X[rows], Y[rows, t], weights=weights[rows], **model)
        exact.check(fit.coef[t], fit.intercept[t])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("cell", [None, (0, 1), (1234, 0), (1234, 199), (1499, 150), (7, 199)])
def test_one_cell_that_differs_from_the_gaps_of_all(rng, backend, order, cell):
    X, Y = rng.standard_normal((1500, 2)), np.array(rng.standard_normal((1500, 200)), order=order)
    Y[[7, 1234]] = np.nan
    if cell:
        Y[cell] = 5.0 if np.isnan(Y[cell]) else np.nan
    options, target = {"missing": "drop", "backend": backend}, cell[1] if cell else 0
    rows = ~np.isnan(Y[:, target])
    wanted = np.linalg.lstsq(np.c_[X, np.ones(1500)][rows], Y[rows, target], rcond=None)[0]
    for fit in lf.ols(X, Y, **options), lf.Accumulator(**options).update(X, Y).fit():
        assert_allclose(fit.coef[target], wanted[:2], rtol=1e-10)
        assert np.ndim(fit.n_obs) == bool(cell)
    zeros = np.zeros((200, 2))
    assert lf.mse(X, Y, zeros, **options) == pytest.approx(np.nanmean(Y**2, axis=0).mean(), 1e-12)
