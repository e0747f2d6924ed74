"""The promise, against rational arithmetic and NIST's certified values."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import Exact, check, conditioned, nist_digits

TILE_EDGES = [n + d for n in (8, 16, 32, 64, 128, 256, 512, 2048) for d in (-1, 0, 1)]
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    lambda a: np.repeat(a, 3, axis=1)[:, ::3],
]


def test_nist(nist, backend):
    fit = lf.ols(nist["X"], nist["y"], intercept=nist["intercept"], backend=backend)
    assert nist_digits(nist, fit.coef, fit.intercept) >= 12
    if nist["X"].shape[1] == 1:
        line = lf.fit_line(nist["X"][:, 0], nist["y"], intercept=nist["intercept"], backend=backend)
        assert nist_digits(nist, line.slope, line.intercept) >= 12


@pytest.mark.parametrize("seed", range(160))
def test_random_problems(seed, backend):
    rng = np.random.default_rng(seed)
    n = TILE_EDGES[seed % len(TILE_EDGES)]
    p = int(rng.integers(1, min(n - 2, 14)))
    condition = 10 ** rng.choice([0, 1, 1.5, 2, 3, 4, 6, 8.5])
    offset = min(10 ** rng.uniform(-1, 12), 1e12 / condition) * (rng.random() < 0.6)
    intercept = bool(rng.random() < 0.8 or offset * condition > 1e7)
    X, y = conditioned(
        rng,
        n,
        p,
        condition,
        scales=rng.choice([0, 8, 100]),
        offset=offset,
        noise=rng.choice([0, 1e-6, 1, 100]),
    )
    X = LAYOUTS[seed % 4](X)
    weights = [None, rng.uniform(0.1, 1, n), 10 ** rng.uniform(-1, 1, n) * 1e150][rng.integers(3)]
    alpha = float(rng.choice([0, 0, 1e-9, 1, 1e6]))
    model = {
        "weights": weights,
        "alpha": alpha,
        "intercept": intercept,
        "penalize_intercept": bool(alpha and seed % 3 == 0),
    }
    fit = lf.ridge(X, y, backend=backend, **model)
    exact = check(fit, X, y, **model)
    assert fit.rank == p
    spread = float(exact.squares[-1] / exact.weight)
    assert_allclose(
        fit.mse,
        float(exact.residual_squares / exact.weight),
        rtol=1e-8,
        atol=1e-36 * spread * condition**2,
    )


@pytest.mark.parametrize("p", [2, 3, 4, 5, 7, 8, 9, 11, 12, 13, 16, 17, 25])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_widths_around_tile_edges(rng, backend, p, dtype):
    X, y = (a.astype(dtype) for a in conditioned(rng, 131, p, 3, offset=2))
    check(lf.ols(X, y, backend=backend), X, y)


@pytest.mark.parametrize("condition", [1, 10, 20, 30, 100, 3000, 1e6])
@pytest.mark.parametrize("discrete", [False, True])
def test_long_data_near_each_threshold(rng, backend, condition, discrete):
    X, y = conditioned(rng, 30_000, 3, condition, offset=3)
    if discrete:  # repeated values make rounding errors add up instead of cancel
        X, y = np.repeat(X[:10], 3000, axis=0), np.repeat(y[:10], 3000)
    check(lf.ols(X, y, backend=backend), X, y)


@pytest.mark.parametrize("condition", [1, 1e3, 1e7])
@pytest.mark.parametrize("alpha", [0.0, [0, 2, 2, 5]])
def test_many_targets(rng, backend, condition, alpha):
    X, y = conditioned(rng, 400, 12, condition, offset=10)
    targets = np.column_stack([y, 1e9 + y, X[:, 0] * 3, rng.standard_normal(400) * 1e-20])
    fit = lf.ridge(X, targets, alpha, backend=backend)
    for t, own in enumerate(np.broadcast_to(alpha, 4)):
        Exact(X, targets[:, t], alpha=float(own)).check(fit.coef[t], fit.intercept[t])


@pytest.mark.parametrize("condition", [1, 1e3, 1e7])
def test_invariances(rng, backend, condition):
    X, y = conditioned(rng, 300, 4, condition, offset=5)
    counts, order, units = (
        rng.integers(0, 4, 300),
        rng.permutation(300),
        2.0 ** np.array([-300, 0, 40, 500]),
    )
    exact = Exact(X, y, counts)
    for fit, scale in [
        (lf.ols(np.repeat(X, counts, axis=0), np.repeat(y, counts), backend=backend), 1),
        (lf.ols(X[order], y[order], weights=counts[order], backend=backend), 1),
        (lf.ols(X * units, y, weights=counts, backend=backend), units),
    ]:
        exact.check(fit.coef * scale, fit.intercept)


def test_unix_seconds(backend):
    steps = np.arange(300)
    line = lf.fit_line(1.76e9 + steps, 0.25 * steps, backend=backend)
    assert (line.slope, line.intercept) == (0.25, -0.44e9)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, object])
@pytest.mark.parametrize("step", [7, 10**16 + 1])
def test_integers_beyond_float64(backend, dtype, step):
    x, y = (1_760_000_000_000_000_000 + step * np.arange(200)).astype(dtype), 14.0 * np.arange(200)
    for fit in lf.fit_line(x, y, backend=backend), lf.ols(x, y, backend=backend):
        check(fit, x, y, tolerance=1e-15)
        assert_allclose(fit.predict(x), y, atol=1e-12)


@pytest.mark.parametrize("unit", ["D", "s", "ms", "us", "ns"])
def test_times_count_in_seconds(rng, backend, unit):
    ticks = np.cumsum(rng.integers(1, 9, 50))
    x, y = np.datetime64("2025-10-09", unit) + ticks, rng.standard_normal(50) + ticks
    second = Fraction(1, 10**9) * int(np.timedelta64(1, unit) / np.timedelta64(1, "ns"))
    for times in x, x - x[0]:
        line = lf.fit_line(times, y, backend=backend)
        check(line, [second * int(tick) for tick in times.view(np.int64)], y)
        assert_allclose(line.predict(times), np.polyval(np.polyfit(ticks, y, 1), ticks), rtol=1e-10)


def test_revenue_beside_a_rate(rng, backend):
    X = np.column_stack([rng.uniform(1e6, 9e7, 500), rng.random(500)])
    y = X @ [1e-6, 40] + rng.standard_normal(500)
    assert_allclose(lf.ols(X, y, backend=backend).coef, Exact(X, y).floats, rtol=1e-13)


def test_whole_numbers_in_float32(rng, backend):
    X = (rng.integers(0, 4, (50_000, 2)) + 5_000_000).astype(np.float32)
    fit = lf.ols(X, X @ np.float32([2, -1]) + 3, backend=backend)
    assert_allclose([*fit.coef, fit.intercept], [2, -1, 3], rtol=1e-14)


@pytest.mark.parametrize("x_unit", [1e200, 1e-200, 1e300, 1e-300, 1])
@pytest.mark.parametrize("same", [True, False])
def test_extreme_units(rng, backend, x_unit, same):
    X, y = conditioned(rng, 50, 3, 10, offset=1)
    y_unit = x_unit if same else 1
    plain, fit = lf.ols(X, y), lf.ols(X * x_unit, y * y_unit, backend=backend)
    check(fit, X * x_unit, y * y_unit)
    assert_allclose(fit.stderr, plain.stderr * (y_unit / x_unit), rtol=1e-10)
    assert_allclose(
        [fit.r2, fit.sigma / y_unit, fit.condition],
        [plain.r2, plain.sigma, plain.condition],
        rtol=1e-10,
    )
    assert_allclose(fit.predict(X * x_unit) / y_unit, plain.predict(X), rtol=1e-10)


@pytest.mark.parametrize("row", [0, 250, 499])
@pytest.mark.parametrize("weight", [1, 1e-20, 1e20])
def test_one_huge_outlier(rng, backend, row, weight):
    X, y = conditioned(rng, 500, 2, 2)
    weights = np.ones(500)
    X[row, 0], y[row], weights[row] = 1e15, -1e14, weight
    check(lf.ols(X, y, weights=weights, backend=backend), X, y, weights=weights)


@pytest.mark.parametrize("n", [5, 3000])
def test_constant_y(rng, backend, n):
    fit = lf.ols(
        rng.standard_normal((n, 2)), np.full(n, 0.1), weights=rng.random(n), backend=backend
    )
    assert (*fit.coef, fit.intercept, fit.mse) == (0, 0, 0.1, 0)


def test_two_points(backend):
    line = lf.fit_line([1, 3], [2, 8], backend=backend)
    assert (line.slope, line.intercept) == (3, -1)
    assert np.isnan([line.slope_stderr, line.intercept_stderr, line.pvalue]).all()


@pytest.mark.parametrize("noise", [1e-4, 1e-8, 1e-14])
@pytest.mark.parametrize("n", [30, 5000])
def test_nearly_perfect_line(rng, backend, noise, n):
    x = rng.uniform(0, 10, n)
    y = 3 * x + 1 + noise * rng.standard_normal(n)
    exact = Exact(x, y)
    wanted = float(exact.residual_squares / (n - 2) / exact.squares[0]) ** 0.5
    assert_allclose(lf.fit_line(x, y, backend=backend).slope_stderr, wanted, rtol=1e-9)


@pytest.mark.parametrize("junk", [1e15, 1e308])
def test_rows_of_weight_zero(rng, backend, junk):
    X, y = conditioned(rng, 60, 2, 3)
    weights = np.arange(60) >= 35
    X[:35] = y[:35] = junk
    fit, kept = lf.ols(X, y, weights=weights, backend=backend), lf.ols(X[35:], y[35:])
    assert fit.n_obs == 25
    assert_allclose([fit.coef, fit.stderr], [kept.coef, kept.stderr], rtol=1e-12)


def test_repeated_rows_whose_rounding_errors_add_up(rng, backend):
    for _ in range(400):
        X, y = conditioned(rng, 5, 2, 10 ** rng.uniform(0.7, 1.6), noise=0.1)
        counts = rng.integers(1, 10 ** rng.uniform(1, 4), 5)
        fit = lf.ols(np.repeat(X, counts, axis=0), np.repeat(y, counts), backend=backend)
        check(fit, X, y, weights=counts)
