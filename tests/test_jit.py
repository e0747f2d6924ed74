import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from linreg_fast import jit

from .exact import check, conditioned, nist_digits


@numba.njit(parallel=True)
def fit_each(X, y):
    out = np.empty((len(X), 3, 3))
    for i in numba.prange(len(X)):
        line, plane, ridge = (
            jit.fit_line(X[i, :, 0], y[i]),
            jit.ols(X[i], y[i]),
            jit.ridge(X[i], y[i], 2.0),
        )
        out[i, 0, 0], out[i, 0, 1], out[i, 0, 2] = line.slope, line.intercept, line.ok
        out[i, 1, 0], out[i, 1, 1], out[i, 1, 2] = plane.coef[1], plane.intercept, plane.ok
        out[i, 2, 0], out[i, 2, 1], out[i, 2, 2] = ridge.coef[1], ridge.intercept, ridge.ok
    return out


@pytest.mark.slow
def test_inside_prange_with_bad_members(rng):
    import linreg_fast as lf

    X, y = rng.standard_normal((8, 30, 2)), rng.standard_normal((8, 30))
    X[1, 4, 0], y[2, 0], X[3, :, 0] = np.nan, np.inf, 5.0
    out = fit_each(X, y)
    assert out[1:4, :, 2].tolist() == [[0, 0, 0], [0, 0, 0], [0, 0, 1]]
    assert np.isnan(out[1:3, :, :2]).all()
    for i in 0, 4, 7:
        line, plane, ridge = (
            lf.fit_line(X[i, :, 0], y[i]),
            lf.ols(X[i], y[i]),
            lf.ridge(X[i], y[i], 2),
        )
        wanted = [
            [line.slope, line.intercept, 1],
            [plane.coef[1], plane.intercept, 1],
            [ridge.coef[1], ridge.intercept, 1],
        ]
        assert_allclose(out[i], wanted, rtol=1e-11)


@pytest.mark.parametrize("n", [3, 257, 5000])
@pytest.mark.parametrize(("offset", "scales"), [(0, 0), (1e9, 0), (5, 200)])
def test_lines_are_exact(rng, n, offset, scales):
    X, y = conditioned(rng, n, 1, 1, offset=offset, scales=scales)
    check(jit.fit_line(X.ravel(), y), X, y)


def test_nist(nist):
    fit = jit.ols(np.ascontiguousarray(nist["X"]), nist["y"], nist["intercept"])
    assert nist_digits(nist, fit.coef, fit.intercept) >= 12


@pytest.mark.slow
def test_other_types(rng):
    steps = np.arange(50)
    assert jit.fit_line(1_760_000_000_000_000_000 + 7 * steps, 14 * steps).slope == 2
    assert jit.fit_line(-1_760_000_000_000_000_001 + 7 * steps, 14 * steps).slope == 2
    x, y = rng.standard_normal((2, 50), np.float32)
    check(jit.fit_line(x, y), x, y)


@pytest.mark.slow
def test_shapes_never_raise():
    x = np.arange(5.0)
    assert not (
        jit.fit_line(x, x[:4]).ok or jit.fit_line(x[:0], x[:0]).ok or jit.ridge(x, x, -1.0).ok
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n", [31, 33, 256, 600])
@pytest.mark.parametrize("p", [1, 3, 10, 11, 25])  # up to 10 are fitted on the stack
def test_planes_are_exact_at_every_size(rng, n, p, intercept):
    X, y = conditioned(rng, n, p, 3, offset=2)
    X = np.ascontiguousarray(X)
    check(jit.ols(X, y, intercept), X, y, intercept=intercept)
    check(jit.ridge(X, y, 2.5, intercept), X, y, alpha=2.5, intercept=intercept)


def test_an_outlier_in_the_middle_row_costs_no_digits(rng):
    X, y = rng.standard_normal((2001, 2)), rng.standard_normal(2001)
    X[1000], y[1000] = (1e7, -1e7), 3e7
    check(jit.ols(X, y), X, y)
    check(jit.fit_line(X[:, 0].copy(), y), X[:, 0], y)
