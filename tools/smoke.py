"""Reach every kernel of an installed linreg_fast, on the backends named as arguments."""

import sys
import sysconfig

import numpy as np
from numpy.testing import assert_allclose

import linreg_fast as lf

lf.show_config()
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    assert not sys._is_gil_enabled(), "importing linreg_fast turned the GIL on"
rng = np.random.default_rng(0)
for backend in sys.argv[1:]:
    for collinearity in 0, 1e2, 1e6:
        X = rng.standard_normal((6000, 5)) + collinearity * rng.standard_normal((6000, 1))
        y = X @ np.arange(1, 6) + 7 + 1e-3 * rng.standard_normal(6000)
        wanted = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=None)[0]
        fit = lf.ols(X, y, backend=backend)
        for coef in (
            fit.coef,
            lf.ols_batch(X[:500], np.tile(fit.predict(X[:500]), (9, 1)), backend=backend).coef[8],
            lf.ols_grouped(X, y, np.zeros(6000), backend=backend).coef[0],
            lf.ols_rolling(X, y, None, backend=backend).coef[-1],
            lf.Accumulator(backend=backend).update(X[:9], y[:9]).update(X[9:], y[9:]).fit().coef,
        ):
            assert_allclose(coef, wanted, rtol=1e-7)
    assert_allclose(lf.gradient_descent([1, 2, 3], [3, 5, 7], backend=backend).coef, 2)
    assert_allclose(lf.polyfit([0, 1, 2, 3], [1, 3, 7, 13], 2, backend=backend).coef, 1)
    assert_allclose(
        lf.ols([1, 2, 3, 5], [2, 4, 0, 4], absorb=list("aabb"), backend=backend).coef, 2
    )
    print(backend, "passed")
