"""One target's trouble is its own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf

METHODS = {
    "ols": lf.ols,
    "HC3": lambda X, y, **o: lf.ols(X, y, cov="HC3", **o),
    "ridge": lambda X, y, **o: lf.ridge(X, y, 2, **o),
    "ridge_cv": lf.ridge_cv,
    "stream": lambda X, y, **o: lf.Accumulator(**o).update(X[:9], y[:9]).update(X[9:], y[9:]).fit(),
}


@pytest.mark.parametrize("method", METHODS)
def test_a_target_without_rows_is_nan(rng, backend, method):
    X, y = rng.standard_normal((30, 2)), rng.standard_normal(30)
    Y = pd.DataFrame({"gone": np.nan, "here": y})
    with pytest.warns(lf.RankWarning, match=r"target\(s\) 'gone'; their results are NaN"):
        fit = METHODS[method](X, Y, missing="drop", backend=backend)
    alone = METHODS[method](X, y)
    assert_array_equal(fit.n_obs, [0, 30])
    names = ["coef", "intercept", "mse", "r2", "adjusted_r2", "sigma", "condition"]
    for name in [*names, "alpha", "loo_mse", "stderr", "pvalues", "cov", "fvalue", "f_pvalue"]:
        if hasattr(alone, name):
            assert np.isnan(getattr(fit, name)[0]).all(), name
            assert_allclose(getattr(fit, name)[1], getattr(alone, name), err_msg=name)
    assert_allclose(fit.predict(X), np.c_[Y["gone"], alone.predict(X)])
    if hasattr(alone, "stderr"):
        assert np.isnan(fit.predict_interval(X)[:, 0]).all() and "nan" in fit.summary()
    with pytest.raises(ValueError, match="rows"):
        METHODS[method](X, Y * np.nan, missing="drop", backend=backend)


def test_a_wide_target_without_rows_is_nan(rng, backend):
    X, y = rng.standard_normal((9, 700)), rng.standard_normal(9)
    with pytest.warns(lf.RankWarning, match=r"target\(s\) 1;"):
        fit = lf.ridge(X, np.c_[y, y * np.nan], missing="drop", backend=backend)
    assert_allclose(fit.coef, [lf.ridge(X, y).coef, np.full(700, np.nan)])


def test_warnings_name_the_target(rng, backend):
    X = np.c_[np.arange(30) < 3, rng.standard_normal(30)]
    Y = pd.DataFrame({"a": X[:, 1], "b": rng.standard_normal(30)})
    with pytest.warns(UserWarning, match="edge") as caught:
        lf.ridge_cv(
            X, Y.assign(b=Y["b"] - lf.ols(X, Y["b"]).predict(X)), [1, 3, 1e9], backend=backend
        )
    assert [str(warning.message).split(",")[0][-3:] for warning in caught] == ["'a'", "'b'"]
    Y.loc[:3, "b"] = np.nan
    with pytest.warns(lf.RankWarning, match=r"for target\(s\) 'b', X has rank 1"):
        lf.ols(X, Y, missing="drop", backend=backend)
