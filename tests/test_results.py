"""Results are immutable, picklable and independent of the caller's data."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linreg_fast as lf

MAKERS = {
    "LineFit": lambda X, y, **o: lf.fit_line(X.T, y, **o),
    "Fit": lf.ols,
    "RidgeCVFit": lf.ridge_cv,
    "DescentFit": lambda X, y, **o: lf.gradient_descent(X, y, history=True, **o),
    "Fits": lambda X, y, **o: lf.ols_grouped(X, y, y > 0, stats=True, **o),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_result(rng, backend, kind):
    X, y = rng.standard_normal((30, 2)), rng.standard_normal(30)
    result = MAKERS[kind](X, y, backend=backend)
    name = "slope" if kind == "LineFit" else "coef"
    references = weakref.ref(X), weakref.ref(y)
    del X, y
    gc.collect()
    assert all(reference() is None for reference in references)
    copy = pickle.loads(pickle.dumps(result))
    assert_array_equal(getattr(copy, name), getattr(result, name))
    assert repr(copy) == repr(result) and repr(result).startswith(kind + "(")
    for own in result, copy:
        assert getattr(own, name).dtype == np.float64
        with pytest.raises(AttributeError, match="immutable"):
            own.intercept = 1
        with pytest.raises(ValueError, match="read-only"):
            getattr(own, name)[0] = 1
