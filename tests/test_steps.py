"""A solution records its precision step, which is the cheapest that will do."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf
from linreg_fast._core.types import Step

from .exact import Exact, check, conditioned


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
    # Only native refinement is so fast that it is always the cheaper way.
    is_refined = rough <= 6 or backend == "native"
    assert step_of(fit) == (Step.REFINED if is_refined else Step.DOUBLE_DOUBLE)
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


@pytest.mark.filterwarnings("ignore::linreg_fast.RankWarning")
@pytest.mark.parametrize("kind", ["constant", "zero", "dummies"])
def test_an_exact_dependence_needs_no_double_double(rng, backend, kind):
    X, y = conditioned(rng, 4000, 10, 1)
    X[:, :3] = np.eye(3)[rng.integers(3, size=4000)]
    if kind != "dummies":
        X[:, 0] = kind == "constant"
    fit, total = lf.ols(X, y, backend=backend), lf.Accumulator(backend=backend).update(X, y)
    assert (fit.rank, step_of(fit), step_of(total.fit())) == (9, Step.REFINED, Step.FLOAT64)
    assert_allclose(total.fit().coef, fit.coef, atol=1e-13)
    # 500 rows at a time are summed in double-double.
    precise = lf.Accumulator(backend=backend)
    for rows in np.split(np.arange(4000), 8):
        precise.update(X[rows], y[rows])
    assert step_of(precise.fit()) == Step.DOUBLE_DOUBLE
    for name in "coef", "intercept", "stderr", "intercept_stderr", "mse", "fvalue":
        assert_allclose(getattr(fit, name), getattr(precise.fit(), name), 1e-10, 1e-14)


def test_constant_and_clean_targets_need_no_double_double(rng, backend):
    X = rng.standard_normal((500, 3))
    targets = X @ rng.standard_normal((3, 200)) + 1e-5 * rng.standard_normal((500, 200))
    targets[:, ::3], targets[:, 1] = 0, 0.1
    fit = lf.ols(X, targets, backend=backend)
    assert step_of(fit) == Step.REFINED
    assert not fit.coef[::3].any() and not fit.mse[::3].any() and fit.intercept[1] == 0.1


def test_many_features_with_few_more_rows_stay_in_float64(rng, backend):
    X, y = rng.standard_normal((1000, 400)), rng.standard_normal(1000)
    assert step_of(lf.ols(X, y, backend=backend)) == Step.FLOAT64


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
    wanted = [Step.FLOAT64, Step.DOUBLE_DOUBLE, Step.PARTIAL]
    rows = np.vstack(X), np.tile(y, 3)
    assert lf.ols_batch(X, y, backend=backend)._solution.step.tolist() == wanted
    grouped = lf.ols_grouped(*rows, np.arange(180) // 60, backend=backend)
    assert grouped._solution.step.tolist() == wanted
    assert lf.ols_rolling(*rows, 60, backend=backend)._solution.step[59::60].tolist() == wanted


@pytest.mark.parametrize("stats", [False, True])
@pytest.mark.parametrize("kind", ["plain", "weights", "ridge", "origin"])
def test_members_are_refined_side_by_side(rng, backend, kind, stats):
    """On both sides of the borders between numbers of rounds, and of double-double."""
    shapes = [(c, noise) for c in (30, 2e3, 4e3, 5e4, 3e5, 7e5, 2e6) for noise in (1, 1e-9, 0)]
    offset = 0 if kind == "origin" else 50
    members = [conditioned(rng, 45, 3, c, offset=offset, noise=noise) for c, noise in shapes]
    X, y = map(np.array, zip(*members, strict=True))
    model = {"alpha": 1e-11 * (kind == "ridge"), "intercept": kind != "origin"}
    model["weights"] = rng.uniform(0.1, 2, 45) if kind == "weights" else None
    fits = lf.ols_batch(X, y, stats=stats, backend=backend, **model)
    if backend == "native":
        assert fits._solution.step[[0, -1]].tolist() == [Step.REFINED, Step.DOUBLE_DOUBLE]
        assert fits._solution.step[9] == (Step.DOUBLE_DOUBLE if stats else Step.REFINED)
    for i, member in enumerate(members):
        exact = Exact(*member, **model)
        exact.check(fits.coef[i], fits.intercept[i])
        if stats:
            sigma = math.sqrt(exact.residual_squares / (42 - model["intercept"]))
            assert_allclose(fits.sigma[i], sigma, rtol=1e-7, atol=1e-16)


@pytest.mark.parametrize(
    ("p", "repeated", "step"),
    [(50, False, Step.ROW_PRODUCTS), (50, True, Step.DOUBLE_DOUBLE), (700, True, Step.PIVOTED_QR)],
)
def test_wide_fits(rng, backend, p, repeated, step):
    X, y = rng.standard_normal((10, p)), rng.standard_normal(10)
    X[0] = X[int(repeated)]
    assert step_of(lf.ridge(X, y, 1e-15, backend=backend)) == step
