"""A fit adds at most 32 MB and its output, however many targets or alphas there are."""

import tracemalloc

import numpy as np
import pytest

import linreg_fast as lf

pytestmark = pytest.mark.filterwarnings("ignore:the best alpha")

JOBS = {
    "ridge_cv, targets": (200, 5, 8000, lf.ridge_cv, {}),
    "ridge_cv, alphas": (20_000, 1, 1, lf.ridge_cv, {"alphas": np.geomspace(1e-3, 1e3, 1000)}),
    "HC3": (200, 5, 8000, lf.ols, {"cov": "HC3"}),
    "HAC": (200, 5, 3000, lf.ols, {"cov": lf.HAC(5)}),
    "clusters": (2000, 5, 1500, lf.ols, {"cov": lf.Cluster(np.arange(2000) // 2)}),
}


@pytest.mark.parametrize("job", JOBS)
def test_peak_of_arrays(rng, backend, job):
    rows, features, targets, method, options = JOBS[job]
    X, y = rng.standard_normal((rows, features)), rng.standard_normal((rows, targets))
    method(X, y[:, :20], backend=backend, **options)  # compiling takes memory too
    tracemalloc.start()
    try:
        fit = method(X, y, backend=backend, **options)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert fit.coef.shape == (targets, features)
    assert peak - kept < 32e6
