import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import Exact, conditioned

UPDATES = ["simultaneous", "sequential"]


@pytest.mark.parametrize(("update", "steps"), [("sequential", 13_177), ("simultaneous", 12_593)])
def test_age_and_weight(age_weight, backend, update, steps):
    fit = lf.gradient_descent(
        *age_weight,
        learning_rate=0.001,
        init=(-20, 0),
        tol=0.01,
        update=update,
        history=True,
        backend=backend,
    )
    assert (fit.n_iter, fit.converged) == (steps, True)
    assert (round(fit.coef[0], 5), round(fit.intercept, 5), round(fit.mse, 3)) == (
        3.01098,
        3.93668,
        45.194,
    )
    assert round(fit.grad_norm, 6) == (0.009997 if update == "sequential" else 0.009999)
    assert fit.history.params.shape == (steps + 1, 2) and fit.history.params[0].tolist() == [-20, 0]


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("p", [1, 3, 9])
@pytest.mark.parametrize("intercept", [True, False])
def test_steps_are_those_of_a_plain_loop(rng, backend, update, p, intercept):
    X, y, weights = rng.standard_normal((50, p)) + 0.5, rng.standard_normal(50), rng.random(50)
    design = np.column_stack([X, np.ones(50)])[:, : p + intercept]
    shares, penalty = weights / weights.sum(), 3 / weights.sum() * (np.arange(p + intercept) < p)
    path = [rng.standard_normal(p + intercept)]
    for _ in range(20):
        params = path[-1].copy()
        for moved in range(len(params)) if update == "sequential" else [slice(None)]:
            params[moved] -= (
                0.05 * 2 * (shares * (design @ params - y) @ design + penalty * params)[moved]
            )
        path.append(params)
    with pytest.warns(lf.ConvergenceWarning, match="20 steps"):
        fit = lf.gradient_descent(
            X,
            y,
            learning_rate=0.05,
            init=path[0],
            max_iter=20,
            update=update,
            alpha=3,
            history=True,
            weights=weights,
            intercept=intercept,
            backend=backend,
        )
    assert (fit.converged, fit.n_iter) == (False, 20)
    assert_allclose(fit.history.params, path, atol=1e-13)
    assert_allclose(
        fit.history.loss,
        [shares @ (design @ q - y) ** 2 + penalty @ q**2 for q in path],
        rtol=1e-11,
    )
    assert_allclose(fit.predict(X), design @ path[-1], atol=1e-12)


@pytest.mark.parametrize(
    ("update", "limit"), [("simultaneous", "0.004764"), ("sequential", "0.004782")]
)
def test_divergence_names_the_true_limit(age_weight, backend, update, limit):
    options = {"update": update, "backend": backend, "tol": 0.01}
    with pytest.raises(lf.DivergenceError, match=limit) as caught:
        lf.gradient_descent(*age_weight, learning_rate=0.01, history=True, **options)
    error = pickle.loads(pickle.dumps(caught.value))
    assert np.isfinite(error.history.loss).all() and error.history.loss[-1] > error.history.loss[0]
    assert lf.gradient_descent(
        *age_weight, learning_rate=0.995 * error.stable_rate, **options
    ).converged
    with pytest.raises(lf.DivergenceError):
        lf.gradient_descent(
            *age_weight, learning_rate=1.0001 * error.stable_rate, max_iter=50, **options
        )


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize(
    ("condition", "scales", "offset"), [(1, 0, 0), (30, 6, 1e3), (300, 150, 1e8)]
)
@pytest.mark.parametrize("alpha", [0, 5])
def test_automatic_step_reaches_the_direct_solution(
    rng, backend, update, condition, scales, offset, alpha
):
    X, y = conditioned(rng, 200, 6, condition, scales=scales, offset=offset)
    fit, direct = (
        lf.gradient_descent(X, y, alpha=alpha, update=update, backend=backend),
        lf.ridge(X, y, alpha),
    )
    assert fit.converged
    spreads = (X / np.abs(X).max(axis=0)).std(axis=0) * np.abs(X).max(axis=0)
    assert_allclose(fit.coef * spreads, direct.coef * spreads, rtol=1e-8, atol=1e-9)
    assert_allclose(fit.intercept, direct.intercept, rtol=1e-8)
    assert_allclose(fit.predict(X), direct.predict(X), atol=1e-6)


def test_house_sizes_at_default_settings(rng, backend):
    x = rng.uniform(500, 3500, 300)
    y = 150 * x + 2e4 * rng.standard_normal(300)
    fit = lf.gradient_descent(x, y, backend=backend)
    assert_allclose([*fit.coef, fit.intercept], np.polyfit(x, y, 1), rtol=1e-8)


def test_scale_free_test_at_a_given_rate(age_weight, backend):
    x, y = age_weight
    small, large = (
        lf.gradient_descent(x, y * unit, learning_rate=0.004, backend=backend)
        for unit in (2.0**-700, 2.0**400)
    )
    assert small.n_iter == large.n_iter
    assert_allclose(small.intercept * 2.0**700, 3.964616, rtol=1e-6)


def test_dependent_columns_point_to_ols(rng, backend):
    x, y = rng.standard_normal((2, 30))
    for X in np.c_[x, 2 * x], np.c_[x, np.ones(30)]:
        with pytest.raises(ValueError, match="use ols"):
            lf.gradient_descent(X, y, backend=backend)


@pytest.mark.parametrize(
    "option",
    [
        {"learning_rate": 0},
        {"tol": -1},
        {"max_iter": 0},
        {"update": "x"},
        {"init": [1]},
        {"init": [1, np.nan]},
    ],
)
def test_bad_options(age_weight, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        lf.gradient_descent(*age_weight, **option)


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize(("p", "condition"), [(3, 1663), (8, 1663), (5, 6900), (40, 6900)])
def test_automatic_descent_up_to_the_documented_condition(rng, backend, update, p, condition):
    X, y = conditioned(rng, 200, p, condition)
    for _ in range(5):  # scaling the columns changes the condition number, so home in on it
        left, sizes, right = np.linalg.svd(X / X.std(axis=0), full_matrices=False)
        X = left * np.geomspace(sizes[0], sizes[0] / condition, p) @ right
    assert_allclose(np.linalg.cond(X / X.std(axis=0)), condition, rtol=0.01)
    fit = lf.gradient_descent(X, y, update=update, backend=backend)
    wanted = np.linalg.lstsq(X, y, rcond=None)[0]
    assert fit.converged and np.linalg.norm(fit.coef - wanted) < 3e-8 * np.linalg.norm(wanted)


@pytest.mark.parametrize("update", UPDATES)
def test_past_the_limit_the_error_names_the_condition(rng, update):
    X, y = conditioned(rng, 200, 4, 20_000)
    condition = np.linalg.cond(X / X.std(axis=0))
    with pytest.raises(ValueError, match=f"condition number of X, {condition:,.0f}, .* use ols"):
        lf.gradient_descent(X, y, update=update)


def test_an_automatic_sequential_step_follows_a_sweep_there_and_back(rng, backend):
    X, y = conditioned(rng, 50, 3, 5)
    X, y = X / X.std(axis=0), y - y.mean()
    swept, rate = np.zeros(3), 1 / np.linalg.norm(X, 2) ** 2
    for j in 0, 1, 2, 2, 1, 0:
        swept[j] -= rate * X[:, j] @ (X @ swept - y)
    fit = lf.gradient_descent(X, y, update="sequential", history=True, backend=backend)
    assert_allclose(np.ptp(fit.history.params[1, :3] / swept), 0, atol=1e-12)


@pytest.mark.parametrize("update", UPDATES)
def test_tol_bounds_the_gradient_without_a_rate(rng, backend, update):
    X, y = conditioned(rng, 100, 5, 100, scales=2, offset=3)
    loose, full = (
        lf.gradient_descent(X, y, tol=tol, init=np.ones(6), update=update, backend=backend)
        for tol in (1e-3, None)
    )
    assert loose.converged and loose.n_iter < full.n_iter
    assert np.linalg.norm(lf.mse_gradient(X, y, loose.coef, loose.intercept)) < 1e-3


def test_float32_is_descended_as_the_same_numbers_in_float64(backend):
    y = np.arange(600.0)
    x = np.float32(1.76e9 + y)
    fit = lf.gradient_descent(x, y, backend=backend)
    assert_allclose(fit.coef, Exact(x, y).floats, rtol=1e-10)


@pytest.mark.filterwarnings("ignore::linreg_fast.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(40))
def test_mse_is_that_of_predict(backend, seed):
    rng = np.random.default_rng(seed)
    ticks = rng.integers(1000, size=(60, 2))
    y = ticks @ [2.1, -0.7] + rng.choice([0, 1e9]) + rng.choice([1e-6, 1]) * rng.normal(size=60)
    X = [
        ticks + 1e15,
        ticks + 1_760_000_000_000_000_000,
        np.datetime64("2026-01-01", "ns") + ticks,
        np.float32(ticks + 1.76e9),
        ticks / 7 + 1e9,
    ][seed % 5]
    weights = rng.integers(3, size=60) * 1e200 if seed % 2 else None
    y[: seed // 20] = np.nan
    options = [{}, {"alpha": 3}, {"max_iter": 2}, {"learning_rate": 1e-40, "max_iter": 2}]
    fit = lf.gradient_descent(
        X,
        y,
        weights=weights,
        missing="drop",
        history=True,
        backend=backend,
        **options[seed % 8 // 2],
    )
    rest = np.s_[seed // 20 :]
    squares = np.average(
        (y - fit.predict(X))[rest] ** 2, weights=weights if weights is None else weights[rest]
    )
    assert_allclose(fit.mse**0.5, squares**0.5, rtol=5e-7, atol=np.spacing(np.nanmax(y)))


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(("n", "p"), [(129, 2), (700, 5), (300, 19)])
def test_the_gradient_near_the_minimum_of_many_rows(rng, backend, n, p, offset):
    X, weights = rng.standard_normal((n, p)) + offset, rng.integers(3, size=n).astype(float)
    y = X.sum(axis=1) + rng.standard_normal(n)
    fit, exact = lf.ols(X, y, weights=weights), np.frompyfunc(Fraction, 1, 1)
    design, params = exact(np.c_[X, np.ones(n)]), exact(np.append(fit.coef, fit.intercept))
    wanted = 2 * (exact(weights) * (design @ params - exact(y))) @ design / int(weights.sum())
    found = lf.mse_gradient(X, y, fit.coef, fit.intercept, weights=weights, backend=backend)
    assert_allclose(found, wanted.astype(float), rtol=1e-12, atol=1e-15)
