"""The promise holds for many features and targets, in every step and at its borders."""

from types import SimpleNamespace

import numpy as np
import pytest

import linreg_fast as lf
from linreg_fast._core.types import Step

from . import borders, decimals
from .exact import conditioned

pytestmark = pytest.mark.filterwarnings("ignore::linreg_fast.RankWarning")


@pytest.mark.parametrize("seed", range(70))
def test_drawn_problems(seed, backend):
    for method in borders.METHODS:
        borders.check(method, borders.draw(seed), backend)


@pytest.mark.parametrize("targets", [1, 8, 100])
@pytest.mark.parametrize("condition", [3, 9, 14, 20, 300, 2500, 4000, 1e7, 1e9])
def test_repeated_rows_whose_roundings_add_up(rng, backend, condition, targets):
    distinct = conditioned(rng, 6, 3, condition)[0]
    X = np.repeat(distinct + 2.5 * distinct.std(axis=0), 170, axis=0)
    noise = np.repeat(rng.standard_normal((6, 5)), 170, axis=0) * [0, 1e-7, 1e-5, 1e-3, 1]
    Y = X @ rng.standard_normal((3, 5)) + noise
    exact = decimals.solve(X, Y)
    for t in range(5):
        fit = lf.ols(X, np.tile(Y[:, t, None], targets), backend=backend)
        decimals.Solved(*(own[[t]] for own in exact[:-1]), exact.centre).check(fit)


@pytest.mark.parametrize("alpha", [0, 1e-9, 1e-3])
@pytest.mark.parametrize("left", [0, 1e-16, 1e-8])
@pytest.mark.parametrize("stream", [False, True])
def test_a_small_penalty_sees_what_is_left_of_a_dependence(rng, backend, stream, left, alpha):
    X = rng.integers(-999, 999, (3000, 10)) / 64
    X[:, 4] = (X[:, 1] - 3 * X[:, 7]) * (1 + left * 2 * rng.standard_normal(3000))
    Y = X[:, :2] + rng.standard_normal((3000, 2))
    total = lf.Accumulator(backend=backend).update(X, Y)
    fit = total.fit(alpha) if stream else lf.ridge(X, Y, alpha, backend=backend)
    is_merged = not alpha and left < 1e-12
    assert fit.rank == 10 - is_merged
    if is_merged:
        X[:, 4] = X[:, 1] - 3 * X[:, 7]
    decimals.solve(X, Y, alphas=alpha).check(fit, 1e-12 + (stream and not is_merged) * 1e-6)


@pytest.mark.parametrize("column", [0, 9, 10])
def test_a_column_whose_squares_underflow_is_not_constant(rng, backend, column):
    values = rng.standard_normal((3000, 12))
    scaled = values * np.where(np.arange(12) == column, 1e-170, 1)
    fit, wanted = (lf.ols(v[:, :10], v[:, 10:], backend=backend) for v in (scaled, values))
    units = np.where(np.arange(12) == column, 1e-170, 1)
    np.testing.assert_allclose(fit.coef * units[:10] / units[10:, None], wanted.coef, rtol=1e-10)


def test_many_targets_with_low_parts(rng, backend):
    X = rng.integers(0, 10**6, (300, 3)) + 2**61
    Y = (X - 2**61) @ rng.integers(-9, 9, (3, 100)) + 2**60
    Y[:, 1:] += rng.integers(0, 3, (300, 99))
    decimals.solve(X, Y).check(lf.ols(X, Y, backend=backend))


@pytest.mark.parametrize("condition", [1, 40, 1e3, 1e5, 1e10])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("noise", [1, 0])
def test_wide_fits_are_refined_among_the_rows(rng, backend, condition, intercept, noise):
    X = conditioned(rng, 90, 12, condition)[0].T + 1e3 * intercept
    Y = X @ rng.standard_normal((90, 7)) + noise * rng.standard_normal((12, 7))
    alphas, weights = np.resize([0, 1e-9, 2], 7), rng.uniform(0.5, 2, 12) * (np.arange(12) != 3)
    fit = lf.ridge(X, Y, alphas, weights=weights, intercept=intercept, backend=backend)
    decimals.solve(X, Y, weights, alphas, intercept).check(fit)
    step = Step.ROW_PRODUCTS if condition <= 1e5 else Step.DOUBLE_DOUBLE
    assert fit._estimates[0].solution.step == step


@pytest.mark.filterwarnings("ignore::linreg_fast.RankWarning")
@pytest.mark.parametrize("gapped", [0, 2, 30])
def test_many_targets_of_all_dummies_with_dropped_rows(rng, backend, gapped):
    data = rng.standard_normal((1500, 40))
    data[:, :3] = np.eye(3)[rng.integers(0, 3, 1500)]
    X, Y = np.hsplit(data, [20])
    Y[:, 3] = X @ np.arange(20) + 1e-7 * Y[:, 3]
    wanted = decimals.solve(X[100:], Y[100:])
    data[:100, gapped if gapped < 20 else slice(20, None)] = np.nan
    wanted.check(lf.ols(X, Y, missing="drop", backend=backend))


@pytest.mark.parametrize("seed", range(30))
def test_many_targets_of_correlated_features(backend, seed):
    """Around the conditions at which an orthonormal basis spares most targets their refinement."""
    borders.check("ridge", borders.draw_correlated(seed), backend)


@pytest.mark.parametrize("seed", range(32))
def test_many_nearly_exact_targets(backend, seed):
    borders.check("ridge", borders.draw_nearly_exact(seed), backend)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_among_many_exact_targets_is_refused(rng, backend, value):
    X = rng.standard_normal((500, 3))
    Y = X @ rng.standard_normal((3, 100))
    Y[1, 70] = value
    with pytest.raises(ValueError, match="row 1"):
        lf.ols(X, Y, backend=backend)


@pytest.mark.parametrize("condition", [1, 30, 2000])
@pytest.mark.parametrize("noise", [1, 1e-4, 1e-9, 0])
@pytest.mark.parametrize("intercept", [True, False])
def test_members_are_refined_to_their_need(rng, backend, condition, noise, intercept):
    X = np.stack([conditioned(rng, 300, 4, condition, offset=3 * intercept)[0] for _ in range(9)])
    X[::2] = np.repeat(X[::2, :10], 30, axis=1)  # whose roundings add up
    y = X @ rng.standard_normal(4)
    y += noise * np.sin(1e3 * y)
    weights = rng.uniform(0.5, 2, y.shape)
    fits = lf.ols_batch(X, y, weights=weights, intercept=intercept, stats=True, backend=backend)
    for i in range(len(X)):
        own = SimpleNamespace(
            coef=fits.coef[[i]],
            intercept=fits.intercept[i],
            mse=fits.sigma[i] ** 2 * (296 - intercept) / weights[i].sum(),
        )
        decimals.solve(X[i], y[i, :, None], weights[i], intercept=intercept).check(own)


@pytest.mark.parametrize("seed", range(20))
def test_repeated_rows_in_a_basis(backend, seed):
    """Small coefficients along the strongest direction leave the promise the least room."""
    rng = np.random.default_rng(seed)
    p = rng.choice([2, 6])
    X = conditioned(rng, p + 3, p, 10 ** rng.uniform(2, 3), offset=2.5)[0]
    weak = np.linalg.svd((X - X.mean(axis=0)) / X.std(axis=0), full_matrices=False)[0][:, 1:]
    Y = rng.standard_normal((p + 3, 100))
    Y[:, 1:] -= weak @ (weak.T @ Y[:, 1:])
    rows = np.repeat(np.arange(p + 3), 1000)
    decimals.solve(X, Y).check(lf.ols(X[rows], Y[rows], backend=backend))


@pytest.mark.parametrize("shape", [(4700, 28), (1301, 101), (203, 96), (333, 107)])
@pytest.mark.parametrize(("condition", "noise"), [(1, 0), (30, 1), (2000, 1), (2000, 1e-9)])
def test_features_by_rows_are_refined_as_those_by_columns(rng, backend, shape, condition, noise):
    """The native backend reads the first in place."""
    X, y = conditioned(rng, *shape, condition, offset=rng.choice([0, 30]), noise=noise)
    X = X.astype(np.float32 if condition == 30 else np.float64)
    Y, weights = np.c_[y, X[:, -1] + 1e-5 * y], rng.uniform(0, 2, len(y)).round(1)
    for options in {"backend": backend}, {"weights": weights, "backend": backend}:
        by_rows, by_columns = (lf.ols(np.array(X, order=own), Y, **options) for own in "CF")
        sizes = np.linalg.norm(by_columns.coef * X.std(axis=0), axis=1) + Y.std(axis=0)
        lost = np.linalg.norm((by_rows.coef - by_columns.coef) * X.std(axis=0), axis=1)
        assert (lost <= 1e-12 * sizes).all()
        np.testing.assert_allclose(by_rows.mse, by_columns.mse, rtol=1e-8, atol=1e-32)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4"])
def test_the_loss_of_many_features_by_rows_is_exact(rng, backend, dtype):
    X, coef = rng.integers(-(2**20), 2**20, (77, 99)), rng.integers(-(2**25), 2**25, 99)
    left = rng.integers(-9, 9, 77)
    given = X.astype(dtype), (X @ coef + 5 + left).astype(float), coef.astype(float), 5.0
    assert lf.mse(*given, backend=backend) == pytest.approx(left @ left / 77, rel=1e-15)
    wanted = -2 * np.append(left @ X, left.sum()) / 77
    np.testing.assert_allclose(lf.mse_gradient(*given, backend=backend), wanted, rtol=1e-15)
    given[1][50] = np.nan
    with pytest.raises(ValueError, match="row 50"):
        lf.mse(*given, backend=backend)
