"""A solution records its precision step, which is the cheapest that will do."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf
from linreg_fast._core.types import Step

from .exact import check, conditioned


def step_of(fit):
    (estimate,) = fit._estimates
    return estimate.solution.step


@pytest.mark.parametrize(
    ("n", "condition", "noise", "step"),
    [
        (100, 1, 1, Step.FLOAT64),
        (20_000, 1, 1, Step.FLOAT64),
        (20_000, 300, 1, Step.REFINED),
        (20_000, 1, 1e-9, Step.REFINED),
        (100, 300, 1, Step.DOUBLE_DOUBLE),
        (20_000, 1e7, 1, Step.DOUBLE_DOUBLE),
    ],
)
def test_single_fits(rng, backend, n, condition, noise, step):
    X, y = conditioned(rng, n, 4, condition, noise=noise)
    assert step_of(lf.ols(X, y, backend=backend)) == step
    assert step_of(lf.ridge(X, y, 1e-15, backend=backend)) == step


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rough", [1, 6, 7, 12])
def test_only_rough_targets_are_refined(rng, backend, rough, intercept):
    X, noise = rng.standard_normal((500, 3)), rng.standard_normal((500, 12))
    hard = rng.permutation(12) < rough
    targets = X @ rng.standard_normal((3, 12)) + np.where(hard, 1e-9, 1) * noise
    fit = lf.ols(X, targets, intercept=intercept, backend=backend)
    assert step_of(fit) == (Step.REFINED if rough <= 6 else Step.DOUBLE_DOUBLE)
    for t in range(12):
        alone = lf.ols(X, targets[:, t], intercept=intercept, backend=backend)
        assert_allclose(fit.coef[t], alone.coef, rtol=1e-11)
        assert_allclose([fit.mse[t], fit.intercept[t]], [alone.mse, alone.intercept], rtol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("gaps", [False, True])
def test_an_alpha_per_target_is_refined(rng, backend, intercept, gaps):
    X, y = conditioned(rng, 400, 4, 1000)
    targets, weights = y[:, None] + rng.standard_normal((400, 7)), rng.uniform(1, 2, 400)
    alphas = np.array([1e-3, 1e4, 0, 1e-3, 1e-5, 0, 1e4])
    targets[: 5 * gaps] = np.nan
    options = {"intercept": intercept, "missing": "drop", "backend": backend}
    fit = lf.ridge(X, targets, alphas, weights=weights, **options)
    assert step_of(fit) == Step.REFINED
    for t, alpha in enumerate(alphas):
        own = SimpleNamespace(coef=fit.coef[t], intercept=fit.intercept[t])
        check(
            own,
            X[5 * gaps :],
            targets[5 * gaps :, t],
            weights=weights[5 * gaps :],
            alpha=alpha,
            intercept=intercept,
        )


def test_lines(rng, backend):
    x, y = rng.standard_normal((2, 50))
    assert lf.fit_line(x, y, backend=backend)._solution.step == Step.FLOAT64
    assert lf.fit_line(1e200 * x, y, backend=backend)._solution.step == Step.DOUBLE_DOUBLE


def test_a_stream_is_as_precise_as_its_roughest_chunk(rng, backend, tmp_path):
    X, y = conditioned(rng, 2000, 3, 1)
    total = lf.Accumulator(backend=backend).update(X[:10], y[:10])
    for step in Step.DOUBLE_DOUBLE, Step.FLOAT64:
        total.save(tmp_path / "state")
        assert step_of(total.fit()) == step_of(total.load(tmp_path / "state").fit()) == step
        total.update(X, y)


def test_members_take_their_own_steps(rng, backend):
    easy, y = conditioned(rng, 60, 3, 1)
    X = np.stack([easy, conditioned(rng, 60, 3, 1e7)[0], np.ones((60, 3))])
    wanted = [Step.FLOAT64, Step.DOUBLE_DOUBLE, Step.NONE]
    rows = np.vstack(X), np.tile(y, 3)
    assert lf.ols_batch(X, y, backend=backend)._solution.step.tolist() == wanted
    grouped = lf.ols_grouped(*rows, np.arange(180) // 60, backend=backend)
    assert grouped._solution.step.tolist() == wanted
    assert lf.ols_rolling(*rows, 60, backend=backend)._solution.step[59::60].tolist() == wanted


@pytest.mark.parametrize(
    ("p", "repeated", "step"),
    [(50, False, Step.ROW_PRODUCTS), (50, True, Step.DOUBLE_DOUBLE), (700, True, Step.PIVOTED_QR)],
)
def test_wide_fits(rng, backend, p, repeated, step):
    X, y = rng.standard_normal((10, p)), rng.standard_normal(10)
    X[0] = X[int(repeated)]
    assert step_of(lf.ridge(X, y, 1e-9, backend=backend)) == step
