import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import conditioned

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
