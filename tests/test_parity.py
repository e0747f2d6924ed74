"""The two backends agree on every public method."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf
from linreg_fast import _backends, _linreg_fast_native
from linreg_fast.reference import backend as reference

rng = np.random.default_rng(1)
X = rng.standard_normal((240, 3)) + np.array([0, 5, -2])
Y = X @ [1, -2, 3] + rng.standard_normal(240)
W, LABELS = rng.uniform(0.5, 2, 240), rng.integers(6, size=240)


def accumulated(**options):
    weights = options.pop("weights")
    first, second = lf.Accumulator(**options), lf.Accumulator(**options)
    for part, rows in (first, slice(100)), (second, slice(100, None)):
        part.update(X[rows], Y[rows], None if weights is None else weights[rows])
    return first.merge(second).fit()


CASES = {
    "fit_line": lambda **o: [
        lf.fit_line(x, Y, cov=cov, **o) for x in (X[:, 0], X.T) for cov in ("classic", "known")
    ],
    "ols": lambda **o: [
        lf.ols(X, Y, cov=cov, residuals=True, **o)
        for cov in ("classic", "known", "HC3", lf.HAC(2), lf.Cluster(LABELS))
    ],
    "ridge": lambda **o: [
        lf.ridge(X, np.c_[Y, -Y], [1, 9], penalize_intercept=flag, **o) for flag in (True, False)
    ],
    "ridge_cv": lambda **o: [
        lf.ridge_cv(X, Y, **folds, **o) for folds in ({}, {"cv": 4}, {"groups": LABELS})
    ],
    "polyfit": lambda **o: [
        lf.polyfit(X[:, 0], y, 3, cov=cov, **o)
        for y in (Y, np.stack([Y, Y**2]))
        for cov in ("classic", "known", "HC3", lf.HAC(2))
    ],
    "gradient_descent": lambda **o: [
        lf.gradient_descent(X, Y, learning_rate=rate, tol=1e-3, update=update, history=True, **o)
        for rate in (None, 0.01)
        for update in ("simultaneous", "sequential")
    ],
    "ols_batch": lambda **o: [lf.ols_batch(X, np.stack([Y, Y**2]), stats=True, **o)],
    "ols_grouped": lambda **o: [lf.ols_grouped(X, Y, LABELS, stats=True, **o)],
    "ols_rolling": lambda **o: [lf.ols_rolling(X, Y, 20, groups=LABELS, stats=True, **o)],
    "mse": lambda intercept, **o: [lf.mse(X, Y, [1, 2, 3], float(intercept), **o)],
    "mse_gradient": lambda intercept, **o: [
        lf.mse_gradient(X, Y, [1, 2, 3], float(intercept), **o)
    ],
    "Accumulator": lambda **o: [accumulated(**o)],
}


def numbers_of(result):
    """Every public number that a result has or can compute."""
    if isinstance(result, float | np.ndarray):
        return {"value": result}
    found = {}
    curves = lf.LineFit | lf.PolynomialFit | lf.PolynomialFits
    rows = X[:5, 0] if isinstance(result, curves) else X[:5]
    for name in dir(result):
        value = None if name.startswith("_") else getattr(result, name, None)
        if name == "history" and value:
            found |= numbers_of(value)
        elif isinstance(result, lf.EffectsFit) and name in (
            "predict",
            "predict_interval",
            "leverage",
        ):
            found["effect"] = result.effects[0].values
        elif name == "leverage" and hasattr(result, "stderr"):
            found[name] = value(rows, 2)
        elif name == "wald_test" and hasattr(result, "stderr"):
            found[name] = value(result.feature_names or ["x0", "x2"], 1).statistic
        elif name == "predict" and type(result) is lf.Fits:
            if result.coef.shape[0] < len(X):  # windows have forecasts instead
                found[name] = value(X[:5], None if result.groups is None else LABELS[:5])
        elif name in ("predict", "predict_interval", "conf_int") and (
            name == "predict" or hasattr(result, "intercept_stderr")
        ):
            found[name] = (
                value()
                if name == "conf_int"
                else value(
                    rows,
                    **({} if name == "predict" else {"weights": 2}),
                )
            )
        elif isinstance(value, int | float | np.ndarray):
            found[name] = value
    return found


def test_every_public_method_has_a_case():
    public = {name: getattr(lf, name) for name in lf.__all__}
    with_backend = {
        name
        for name, item in public.items()
        if (inspect.isfunction(item) or (inspect.isclass(item) and not issubclass(item, Exception)))
        and "backend" in inspect.signature(item).parameters
    }
    functions = {name for name, item in public.items() if inspect.isfunction(item)}
    assert with_backend | functions - {"show_config"} == set(CASES)


def test_both_backends_have_the_whole_protocol():
    wanted = {name for name in vars(_backends.Backend) if not name.startswith("_")}
    assert wanted <= set(dir(_linreg_fast_native)) & set(dir(reference))


def with_many_targets(method, gaps=0.0, **given):
    own = np.random.default_rng(2)
    targets = Y[:, None] * own.standard_normal(10) + own.standard_normal((240, 10))
    targets[own.random(targets.shape) < gaps] = np.nan
    return lambda **o: [method(X, targets, missing="drop", **given, **o)]


SHAPES = {
    "targets": with_many_targets(lf.ols, cov="HC2"),
    "targets with gaps": with_many_targets(lf.ols, 0.1),
    "targets, searched": with_many_targets(lf.ridge_cv),
    "targets in groups": with_many_targets(
        lf.ols_grouped, 0.1, groups=LABELS, cov="HC3", residuals=True
    ),
    "targets in windows": with_many_targets(
        lf.ols_rolling, 0.02, window=30, min_obs=20, stats=True, residuals=True
    ),
    "effects": lambda **o: [
        lf.ols(X, Y, absorb=absorb, cov=cov, residuals=True, **o)
        for absorb in (LABELS, np.c_[np.arange(240) // 8, LABELS])
        for cov in ("classic", lf.Cluster(LABELS))
    ],
    "decay": lambda **o: [
        lf.ols_rolling(X, Y, window, halflife=15, min_obs=9, stats=True, residuals=True, **o)
        for window in (None, 50)
    ],
    "partly determined": lambda **o: [
        lf.ols_grouped(
            np.c_[X[:, :2], X[:, 2] * (LABELS > 2)], Y, LABELS, stats=True, residuals=True, **o
        )
    ],
    "robust members": lambda **o: [
        lf.ols_batch(X, np.stack([Y, Y**2]), cov=lf.HAC(3), residuals=True, **o),
        lf.fit_line(X.T, Y, cov="HC1", min_obs=5, **o),
    ],
}


@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize("intercept", [True, False])
def test_backends_agree_on_wide_fits(monkeypatch, intercept, weights):
    options = {"intercept": intercept, "weights": None if weights is None else weights[:18]}
    wide, names = X.reshape(18, 40), ("coef", "intercept", "mse", "r2", "rank", "n_obs")
    fits = []
    for backend, other in ("native", reference), ("numba", _linreg_fast_native):
        with monkeypatch.context() as patch:
            patch.setattr(other, "fit_wide", None)
            fits.append(lf.ridge(wide, np.c_[Y, W][:18], [0.1, 3], backend=backend, **options))
    for name in names:
        assert_allclose(*(getattr(fit, name) for fit in fits), rtol=1e-10, err_msg=name)
    assert_allclose(*(fit.predict(wide + 1) for fit in fits), rtol=1e-10)


@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("method", CASES | SHAPES)
def test_backends_agree(method, intercept, weights):
    native, numba = (
        (CASES | SHAPES)[method](backend=name, intercept=intercept, weights=weights)
        for name in ("native", "numba")
    )
    for first, second in zip(native, numba, strict=True):
        assert (getattr(first, "backend", "native"), getattr(second, "backend", "numba")) == (
            "native",
            "numba",
        )
        mine, theirs = numbers_of(first), numbers_of(second)
        assert mine and mine.keys() == theirs.keys()
        for name in mine:
            assert_allclose(
                np.asarray(mine[name], float),
                np.asarray(theirs[name], float),
                rtol=1e-8,
                atol=1e-11,
                err_msg=name,
            )
