"""Targets with their own gaps, fitted as a batch, give what each would give alone."""

import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf
from linreg_fast._methods.gaps import Batch

from .exact import conditioned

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
def test_as_if_alone(rng, backend, shape, kind):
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
def test_a_dependence_that_all_share(rng, backend, kind, intercept):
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
