import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from linreg_fast import sklearn as ours

from .exact import Exact

NAMES = ["LinearRegression", "Ridge", "RidgeCV"]


@pytest.fixture(autouse=True)
def on_each_backend(backend, monkeypatch):
    monkeypatch.setenv("LINREG_FAST_BACKEND", backend)


@pytest.fixture
def data(rng):
    X = rng.standard_normal((60, 4))
    return X, X @ [1, 2, 3, 4] + 5 + rng.standard_normal(60)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_check_estimator(name):
    def failures(module):
        results = check_estimator(getattr(module, name)(), on_fail=None)
        assert len(results) > 40
        return {
            result["check_name"]: result["exception"]
            for result in results
            if result["status"] == "failed"
        }

    theirs = failures(linear_model)
    assert not {check: error for check, error in failures(ours).items() if check not in theirs}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in NAMES),
        ("RidgeCV", {"alpha_per_target": True}),
        ("Ridge", {"solver": "svd"}),
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.float32,
        np.int64,
        np.ndarray.tolist,
        lambda X: pd.DataFrame(X).add_prefix("c"),
    ],
)
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize(
    ("shape", "fit_intercept"), [((40, 3), True), ((40, 3), False), ((10, 40), True)]
)
def test_same_attributes(rng, backend, name, options, form, targets, shape, fit_intercept):
    X, y, weights = (
        form(rng.standard_normal(shape) * 9),
        rng.standard_normal((shape[0], *targets)),
        rng.uniform(0.5, 1, shape[0]),
    )
    mine, theirs = (
        getattr(module, name)(fit_intercept=fit_intercept, **options).fit(X, y, weights)
        for module in (ours, linear_model)
    )
    assert mine._fit.backend == backend
    tolerance = 2e-3 if form is np.float32 else 1e-8
    pairs = {
        key: (getattr(mine, key), value) for key, value in vars(theirs).items() if key.endswith("_")
    }
    for key, (found, wanted) in (pairs | {"predict": (mine.predict(X), theirs.predict(X))}).items():
        assert (np.shape(found), np.asarray(found).dtype.kind) == (
            np.shape(wanted),
            np.asarray(wanted).dtype.kind,
        ), key
        if np.asarray(wanted).dtype.kind == "f":
            assert np.asarray(found).dtype == np.asarray(wanted).dtype, key
            assert_allclose(found, wanted, rtol=tolerance, atol=tolerance, err_msg=key)
        else:
            assert_array_equal(found, wanted, err_msg=key)


@pytest.mark.parametrize("name", NAMES)
def test_same_errors(data, name):
    X, y = data
    for arguments in (
        (X * np.nan, y),
        (X[:, 0], y),
        (X, y[1:]),
        (X, None),
        (X + 1j, y),
        (X[:0], y[:0]),
        (X, y, y[1:]),
        (X, y, 0 * y),
    ):
        with pytest.raises((ValueError, TypeError)) as wanted:
            getattr(linear_model, name)().fit(*arguments)
        with pytest.raises(wanted.type) as found:
            getattr(ours, name)().fit(*arguments)
        assert str(found.value) == str(wanted.value)


@pytest.mark.parametrize(
    ("name", "options", "form"),
    [
        ("LinearRegression", {"positive": True}, np.asarray),
        ("LinearRegression", {}, scipy.sparse.csr_array),
        ("LinearRegression", {"tol": 0.9}, np.asarray),
        ("Ridge", {"solver": "lsqr"}, np.asarray),
        ("RidgeCV", {"cv": 3, "scoring": "neg_mean_absolute_error"}, np.asarray),
        ("RidgeCV", {"scoring": "r2"}, np.asarray),
    ],
)
def test_the_rest_goes_to_scikit_learn(data, name, options, form):
    X, y = data
    mine = getattr(ours, name)().fit(X, -y).set_params(**options).fit(form(X), y)
    assert_array_equal(
        mine.predict(X), getattr(linear_model, name)(**options).fit(form(X), y).predict(X)
    )


def test_pipeline_search_clone_and_pickle(data):
    searches = [
        GridSearchCV(
            make_pipeline(StandardScaler(), module.Ridge()), {"ridge__alpha": [0.01, 1, 100]}
        ).fit(*data)
        for module in (ours, linear_model)
    ]
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in searches))
    best = searches[0].best_estimator_
    assert_array_equal(
        pickle.loads(pickle.dumps(best)).predict(data[0]), clone(best).fit(*data).predict(data[0])
    )


def test_the_two_deliberate_differences(rng):
    X = np.column_stack([rng.uniform(1e6, 9e7, 500), rng.random(500)])
    y, before = X @ [1e-6, 40], X.copy()
    assert_allclose(ours.LinearRegression(copy_X=False).fit(X, y).coef_, [1e-6, 40])
    assert_array_equal(X, before)


def test_overwritten_coefficients_are_used(data):
    model = ours.Ridge().fit(*data)
    model.coef_[:] = 0
    assert_array_equal(model.predict(data[0]), model.intercept_)


def test_a_mask_is_not_ignored(data):
    with pytest.raises(ValueError, match="missing"):
        ours.LinearRegression().fit(np.ma.masked_greater(data[0], 2), data[1])


@pytest.mark.parametrize(("name", "alpha"), [("LinearRegression", 0), ("Ridge", 1)])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_partial_fit(data, name, alpha, first):
    X, y = data
    model = getattr(getattr(ours, name)(), first)(X[:1], y[:1])
    model = pickle.loads(pickle.dumps(model.partial_fit(X[1:20], y[1:20])))
    with pytest.raises(ValueError, match="missing"):
        model.partial_fit(X * np.nan, y)
    model.partial_fit(X[20:], y[20:])
    Exact(X, y, alpha=alpha).check(model.coef_, model.intercept_)
    Exact(X[:9], y[:9], alpha=alpha).check(model.fit(X[:9], y[:9]).coef_, model.intercept_)


DATES = np.datetime64("1970-03-01", "ms") + 1000 * np.arange(60) ** 2
UNUSUAL = {
    "durations as y": lambda X, y: (X, (1000 * y).astype("m8[ms]")),
    "durations in a series": lambda X, y: (np.float32(X), pd.Series((1e9 * y).astype("m8[ns]"))),
    "datetimes as y": lambda X, y: (X, DATES),
    "a datetime column": lambda X, y: (pl.DataFrame({"t": DATES}).with_columns(a=1e6 * X[:, 0]), y),
    "a column named nnz": lambda X, y: (pd.DataFrame(X, columns=["nnz", *"abc"]), y),
    "nullable": lambda X, y: (pd.DataFrame(X, dtype="Float32"), y),
    "float32 frame": lambda X, y: (pd.DataFrame(np.float32(X)), y),
    "float32 beside int8": lambda X, y: (pd.DataFrame(np.float32(9 * X)).astype({0: "i1"}), y),
    "float32 rows": lambda X, y: (list(np.float32(X)), y),
}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", UNUSUAL)
def test_same_units_and_types(data, backend, name, form):
    X, y = UNUSUAL[form](*data)
    mine, theirs = (getattr(module, name)().fit(X, y) for module in (ours, linear_model))
    assert mine._fit.backend == backend
    for found, wanted in (mine.coef_, theirs.coef_), (mine.predict(X), theirs.predict(X)):
        assert found.dtype == wanted.dtype
        assert_allclose(found, wanted, rtol=1e-3)
    assert_allclose(mine.score(X, y), theirs.score(X, y), atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_datetimes_count_in_their_ticks(data, name, form):
    X, y = DATES[:, None], data[1]
    mine, theirs = (getattr(module, name)().fit(form(X), y) for module in (ours, linear_model))
    assert mine.coef_.dtype == theirs.coef_.dtype
    assert_allclose(mine.predict(form(X)), theirs.predict(form(X.astype(np.int64))), rtol=1e-4)
    with pytest.raises(TypeError, match="datetimes in ns, but the fit is of datetimes in ms"):
        mine.predict(form(X.astype("M8[ns]")))
    with pytest.raises(ValueError, match="missing"):
        mine.fit(form(np.where(X[3] == X, np.datetime64("NaT", "ms"), X)), y)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "RidgeCV"])
def test_a_pickle_is_of_the_order_of_its_coefficients(rng, name):
    X, y = rng.standard_normal((700, 300)) + 1e6, rng.standard_normal(700)
    model = getattr(ours, name)().fit(X, y)
    stored = pickle.dumps(model)
    assert len(stored) < 15 * model.coef_.nbytes
    opened = pickle.loads(stored)
    np.testing.assert_array_equal(opened.predict(X), model.predict(X))
    if name == "LinearRegression":
        assert_allclose(opened.singular_, np.linalg.svd(X - X.mean(axis=0), compute_uv=False), 1e-8)
