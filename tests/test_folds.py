"""ridge_cv by folds, against real refits; and the estimator, against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn import model_selection as splitters

import linreg_fast as lf
from linreg_fast._methods import folds
from linreg_fast.sklearn import RidgeCV

from .exact import conditioned

pytestmark = pytest.mark.filterwarnings("ignore:the best alpha")
ALPHAS = np.array([1, 1e-6, 1e-2, 100, 1e7])


def by_refits(X, y, splits, alphas=ALPHAS, weights=None, intercept=True):
    weights = np.ones(len(X)) if weights is None else weights
    total = weight = 0
    for train, test in splits:
        model = {"weights": weights[train], "intercept": intercept}
        errors = [
            lf.ridge(X[train], y[train], a, **model).predict(X[test]) - y[test] for a in alphas
        ]
        total, weight = (
            total + np.square(errors).T.swapaxes(-1, -2) @ weights[test],
            weight + weights[test].sum(),
        )
    return total / weight


def resampled(n):
    rng = np.random.default_rng(n)
    return [(rng.integers(n, size=n), rng.integers(n, size=n // 2)) for _ in range(2)]


SCHEMES = {
    "runs": lambda n: splitters.KFold(3).split(np.arange(n)),
    "shuffled": lambda n: splitters.KFold(5, shuffle=True, random_state=0).split(np.arange(n)),
    "time": lambda n: splitters.TimeSeriesSplit(3, gap=1).split(np.arange(n)),
    "overlapping": lambda n: splitters.ShuffleSplit(2, random_state=0).split(np.arange(n)),
    "resampled": resampled,
}
KINDS = "plain", "units", "dependent", "origin", "outlier", "lone dummy", "exact", "repeats"


@pytest.mark.parametrize("shape", [(400, 1), (900, 5), (30, 6), (15, 14), (45, 40), (40, 70)])
@pytest.mark.parametrize("kind", KINDS)
def test_against_real_refits(rng, backend, monkeypatch, shape, kind):
    n, p = shape
    if p == 40:  # as if the features were too many for a matrix of columns by columns
        monkeypatch.setattr(folds, "MOST_EXACT_FEATURES", 0)
    X, weights = rng.standard_normal(shape), rng.uniform(0.2, 2, n)
    if kind == "repeats":
        X = X[np.arange(n) // 2] * np.geomspace(1, 1e-5, p)
    Y = X @ rng.standard_normal((p, 9)) + (1e-7 if kind == "exact" else 1) * rng.random((n, 9))
    weights[2] = 0
    if kind == "units":
        X = (X + 1e4) * np.geomspace(1e-4, 1e4, p)
    X[:, -1] = {"dependent": 2 * X[:, 0], "lone dummy": np.arange(n) == n - 2}.get(kind, X[:, -1])
    X[-1] *= 1e4 if kind == "outlier" else 1
    model = {"weights": weights, "intercept": kind != "origin"}
    for name, scheme in SCHEMES.items():
        splits = list(scheme(n))
        wanted = by_refits(X, Y, splits, **model)
        for own in 0, slice(None):
            fit = lf.ridge_cv(X, Y[:, own], ALPHAS, cv=splits, backend=backend, **model)
            assert_allclose(fit.cv_mse, wanted[own], rtol=1e-7, err_msg=name)
        assert_allclose(wanted[range(9), fit.cv_mse.argmin(axis=1)], wanted.min(axis=1))
        assert (fit.alpha == ALPHAS[fit.cv_mse.argmin(axis=1)]).all()
        assert_allclose(fit.predict(X), lf.ridge(X, Y, fit.alpha, **model).predict(X), atol=1e-7)


@pytest.mark.parametrize("condition", [1e3, 1e7])
@pytest.mark.parametrize("n", [60, 600])
def test_correlated_features_and_no_penalty(rng, backend, n, condition):
    X, y = conditioned(rng, n, 6, condition, offset=10)
    alphas = np.array([0, 1e-12, 1e-3])
    fit = lf.ridge_cv(X, y, alphas, cv=4, backend=backend)
    assert_allclose(fit.cv_mse, by_refits(X, y, splitters.KFold(4).split(X), alphas), rtol=1e-7)


def test_groups(rng, backend):
    X, y = conditioned(rng, 200, 3, 10)
    labels = pd.Series(rng.integers(0, 6, 200) * rng.integers(1, 3, 200)).astype(str)
    for cv, splitter in (
        (None, splitters.LeaveOneGroupOut()),
        (3, splitters.GroupKFold(3)),
        (splitters.LeavePGroupsOut(2),) * 2,
    ):
        fit = lf.ridge_cv(X, y, ALPHAS, cv=cv, groups=labels, backend=backend)
        assert_allclose(fit.cv_mse, by_refits(X, y, splitter.split(X, y, labels)), rtol=1e-9)
    assert not hasattr(fit, "loo_mse")
    alone, plain = (lf.ridge_cv(X, y, groups=own, backend=backend) for own in (range(200), None))
    assert_allclose(alone.cv_mse, plain.loo_mse, rtol=1e-9)
    assert plain.cv_mse is plain.loo_mse


@pytest.mark.parametrize("grouped", [False, True])
def test_gaps_give_the_result_of_clean_data(rng, backend, grouped):
    X, Y, labels = rng.random((150, 2)), rng.random((150, 3)), rng.integers(9, size=150) * 1.0
    X[:20, 0] = Y[::3, 1] = Y[:, 2] = np.nan
    labels[30:33] = np.nan if grouped else 0
    groups = labels if grouped else None
    with pytest.warns(lf.RankWarning, match="target"):
        fit = lf.ridge_cv(X, Y, ALPHAS, cv=4, groups=groups, missing="drop", backend=backend)
    for target in 0, 1:
        kept = ~np.isnan(X[:, 0] + Y[:, target] + labels)
        clean = lf.ridge_cv(
            X[kept], Y[kept, target], ALPHAS, cv=4, groups=labels[kept] if grouped else None
        )
        assert_allclose(fit.cv_mse[target], clean.cv_mse, rtol=1e-9)
        assert_allclose(fit.coef[target], clean.coef, rtol=1e-9)


def test_folds_see_through_autocorrelation(rng, backend):
    X, y = rng.standard_normal((300, 60)).cumsum(axis=0), rng.standard_normal(300).cumsum()
    by_rows, by_folds = (lf.ridge_cv(X, y, cv=cv, backend=backend) for cv in (None, 5))
    assert by_folds.cv_mse.min() > 5 * by_rows.cv_mse.min()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": 2.5}, "number of folds"),
        ({"cv": True}, "integer"),
        ({"cv": "kfold"}, "number of folds"),
        ({"cv": 7}, "7 folds need at least as many rows, but there are 6"),
        ({"cv": 3, "groups": [0, 0, 0, 1, 1, 1]}, "as many groups, but there are 2"),
        ({"groups": [0] * 6}, "but there are 1"),
        ({"groups": [0, 1]}, "groups"),
        ({"cv": []}, "no splits"),
        ({"cv": [0, 1, 0, 1, 0, 1]}, "pairs"),
        ({"cv": [([0, 1], [6])]}, "row 6, but X has 6"),
        ({"cv": [([0, 1], [])]}, "one or more row numbers"),
        ({"cv": [([0, 1], [2])], "groups": range(6)}, "no effect"),
        ({"cv": [([0], [2])], "weights": [0, 1, 1, 1, 1, 1]}, "train on in split 0"),
        ({"cv": [([1], [0])], "weights": [0, 1, 1, 1, 1, 1]}, "no test row"),
        ({"cv": 2, "weights": [1, 1, 1, 1, np.nan, 1]}, "missing value at row 4"),
    ],
)
def test_refusals(backend, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        lf.ridge_cv(np.arange(6.0), [1, 3, 2, 5, 4, 4], [1, 2], backend=backend, **options)


@pytest.mark.parametrize("n", [30, 300])
def test_a_bad_value_is_named_by_its_row(rng, backend, n):
    X, y = rng.random((n, 3)), rng.random(n)
    X[n - 2, 1] = np.nan
    with pytest.raises(ValueError, match=f"row {n - 2}, column 1"):
        lf.ridge_cv(X, y, ALPHAS, cv=3, backend=backend)


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error", "neg_root_mean_squared_error"])
@pytest.mark.parametrize(("n", "p", "targets"), [(203, 4, ()), (41, 12, (3,)), (22, 50, (1,))])
@pytest.mark.parametrize("scheme", [4, splitters.TimeSeriesSplit(3), "iterator"])
def test_the_estimator_chooses_as_scikit_learn(
    rng, backend, monkeypatch, scoring, n, p, targets, scheme
):
    monkeypatch.setenv("LINREG_FAST_BACKEND", backend)
    X, weights = rng.standard_normal((n, p)), rng.random(n) if targets else None
    y = X @ rng.standard_normal((p, *targets)) + 3 * rng.standard_normal((n, *targets))

    def fitted(cls):
        cv = SCHEMES["shuffled"](n) if scheme == "iterator" else scheme
        return cls(np.geomspace(0.1, 1e3, 5), cv=cv, scoring=scoring).fit(X, y, weights)

    theirs = fitted(linear_model.RidgeCV)
    monkeypatch.setattr(linear_model.RidgeCV, "fit", None)
    mine = fitted(RidgeCV)
    for name in "alpha_", "best_score_", "coef_", "intercept_":
        assert np.shape(getattr(mine, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(mine, name), getattr(theirs, name), rtol=1e-8)
