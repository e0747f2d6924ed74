"""Seeded hard problems, and what must hold of every method's fit to them.

test_properties.py runs the first seeds, and tools/fuzz.py as many as one likes.
"""

import warnings
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import Exact, conditioned

# On both sides of the sizes at which the code changes its route.
ROWS = [9, 20, 33, 127, 129, 257, 511, 513, 2100]
WIDE = [(4, 7), (9, 32), (9, 33), (12, 600), (12, 601)]
EXACT_DEPENDENCE = ["copy", "sum", "dummies", "constant"]
# Its limit is the solution of least norm.
VANISHING_ALPHA = Fraction(1, 2**400)


class Case(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    intercept: bool
    alpha: float
    dependence: str | None

    @property
    def options(self):
        return {"weights": self.weights, "intercept": self.intercept, "missing": "drop"}

    @property
    def kept(self):
        """X, y and the weights of the rows that count."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        rows = (weights > 0) & ~np.isnan(self.X).any(axis=1) & ~np.isnan(self.y)
        return self.X[rows], self.y[rows], weights[rows]

    @property
    def is_wide(self):
        return self.X.shape[1] + self.intercept >= len(self.kept[1])


def _dependent_columns(rng, kind, n, offset):
    whole = rng.integers(-999, 999, (n, 2)) + np.round(offset)
    units = 2.0 ** rng.integers(-20, 20, 3)
    if kind == "copy":
        return whole[:, :1] * units[:2]
    if kind == "sum":
        return np.column_stack([whole, whole.sum(axis=1) + 60]) * units
    if kind == "dummies":
        return np.eye(3)[rng.permutation(np.arange(n) % 3)]
    if kind == "constant":
        return np.full((n, 1), 0.1 + offset)
    if kind == "rounded copy":
        celsius = rng.uniform(-5, 30, n)
        return np.column_stack([celsius, celsius + 273.15])
    assert kind == "rounded times"
    return 1.76e9 + np.arange(n)[:, None] * 600.0 / n


def draw(seed):
    rng = np.random.default_rng([seed, 11])
    single = rng.random() < 0.3
    offset = rng.choice([0, 1, 1e3] if single else [0, 1, 1e3, 1e7])
    noise = rng.choice([0, 1e-9, 1e-4, 1, 100])
    if rng.random() < 0.15:
        n, p = WIDE[rng.integers(len(WIDE))]
        X, y, dependence = rng.standard_normal((n, p)) + offset, rng.standard_normal(n), None
        if rng.random() < 0.5:
            X[-1] = X[0]
    else:
        n, p = rng.choice(ROWS), rng.integers(1, 5)
        condition = rng.choice([1, 10, 1e3] if single or offset > 1e3 else [1, 10, 1e3, 1e6])
        X, y = conditioned(
            rng, n, p, condition, scales=rng.choice([0, 6]), offset=offset, noise=noise
        )
        dependence = rng.choice([None] * 5 + EXACT_DEPENDENCE + ["rounded copy", "rounded times"])
        if dependence:
            more = _dependent_columns(rng, dependence, n, offset)
            signal = more[:, 0] - more[0, 0]
            y = y + rng.choice([0, 1]) * signal / (signal.std() or 1)
            X = rng.permutation(np.hstack([X, more]), axis=1)
    weights = None
    if rng.random() < 0.5:
        weights = 10 ** rng.uniform(-2, 2, n) * (rng.random(n) > 0.1) * rng.choice([1, 1e-30])
        weights[:2] = weights.max()
    if rng.random() < 0.4 and n > 12:
        X[rng.integers(2, n, 2), 0] = y[rng.integers(2, n)] = np.nan
    alpha = rng.choice([0, 0, 1e-6, 3]) * (1 if weights is None else weights.max())
    intercept = bool(rng.random() < 0.75)
    X = X.astype(np.float32 if single else np.float64)
    return Case(X, y, weights, intercept, float(alpha), dependence)


class Outcome(NamedTuple):
    """A fit in the terms that all methods share. A member that is not `ok` has no coefficients."""

    coef: np.ndarray | None
    intercept: float
    mse: float
    r2: float
    predictions: np.ndarray | None = None  # of the rows that count
    warnings: tuple = ()


def _outcome(fit, case):
    coef = np.array([fit.slope]) if isinstance(fit, lf.LineFit) else fit.coef
    X = case.kept[0]
    predictions = fit.predict(X[:, 0] if isinstance(fit, lf.LineFit) else X)
    return Outcome(coef, fit.intercept, fit.mse, getattr(fit, "r2", np.nan), predictions)


def _member(fits, index, case):
    _, y, weights = case.kept
    freedom = len(y) - case.X.shape[1] - case.intercept
    mse = fits.sigma[index] ** 2 * freedom / weights.sum()
    coef = fits.coef[index] if fits.ok[index] else None
    return Outcome(coef, fits.intercept[index], mse, fits.r2[index])


def _stream(case, backend):
    total = lf.Accumulator(intercept=case.intercept, missing="drop", backend=backend)
    for rows in np.array_split(np.arange(len(case.y)), 3):
        total.update(
            case.X[rows], case.y[rows], None if case.weights is None else case.weights[rows]
        )
    return total.fit(case.alpha)


def fit_by(method, case, backend):
    """None if the method does not apply, or refuses with the documented cause."""
    X, y, n = case.X, case.y, len(case.y)
    options = case.options | {"backend": backend}
    many = options | {"alpha": case.alpha, "stats": True}
    if method in ("stream", "descent", "batch", "groups", "window") and X.shape[1] > 100:
        return None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if method == "ridge":
            outcome = _outcome(lf.ridge(X, y, case.alpha, **options), case)
        elif method == "stream":
            outcome = _outcome(_stream(case, backend), case)
        elif method == "ridge_cv":
            outcome = _outcome(lf.ridge_cv(X, y, [_alpha_of(method, case)], **options), case)
        elif method == "batch":
            outcome = _member(lf.ols_batch(X, np.stack([-y, y]), **many), 1, case)
        elif method == "groups":
            outcome = _member(lf.ols_grouped(X, y, np.zeros(n), **many), 0, case)
        elif method == "window":
            outcome = _member(lf.ols_rolling(X, y, n, min_obs=1, **many), -1, case)
        elif method == "line" and (X.shape[1] > 1 or case.alpha):
            return None
        else:
            try:
                if method == "line":
                    outcome = _outcome(lf.fit_line(X[:, 0], y, **options), case)
                else:
                    outcome = _outcome(lf.gradient_descent(X, y, alpha=case.alpha, **options), case)
            except ValueError as error:
                assert "constant" in str(error) or "use ols" in str(error)
                return None
    return outcome._replace(warnings=tuple(warning.category for warning in caught))


METHODS = ["ridge", "stream", "ridge_cv", "batch", "groups", "window", "line", "descent"]


def _rms(values, weights):
    return np.sqrt(np.average(np.square(values, dtype=float), axis=0, weights=weights))


def _spreads(case):
    X, y, weights = case.kept
    columns = np.column_stack([X, y]).astype(np.longdouble)
    return _rms(columns - case.intercept * np.average(columns, 0, weights), weights)


def check_statistics(case, outcome):
    """`mse` is that of the coefficients returned, to 1e-6 or the rounding of the predictions."""
    if outcome.coef is None or np.isnan(outcome.mse):
        return
    X, y, weights = case.kept
    predictions = outcome.predictions
    terms = np.abs(y).max() + _spreads(case)[:-1] @ np.abs(outcome.coef)
    if predictions is None:
        predictions = X.astype(np.longdouble) @ outcome.coef + outcome.intercept
        terms += np.abs(X).max(axis=0) @ np.abs(outcome.coef)
    assert_allclose(
        np.sqrt(outcome.mse), _rms(y - predictions, weights), rtol=5e-7, atol=4e-15 * terms
    )


def _alpha_of(method, case):
    return case.alpha or (1e-3 if method == "ridge_cv" else 0)


def _is_promised(method, case):
    """Whether the columns, with their penalty, are plainly independent or exactly dependent."""
    X, _, weights = case.kept
    if method == "descent":
        return False
    alpha, p = _alpha_of(method, case), X.shape[1]
    centred = X - case.intercept * np.average(X.astype(np.longdouble) - X[0], 0, weights)
    centred = (centred - case.intercept * X[0]).astype(float) * np.sqrt(weights)[:, None]
    norms = np.hypot(np.linalg.norm(centred, axis=0), np.sqrt(alpha))
    if not norms.all():
        return False
    rows = np.vstack([centred, np.sqrt(alpha) * np.eye(p)]) if alpha else centred
    sizes = np.linalg.svd(rows / norms, compute_uv=False)
    if alpha:
        return sizes[0] < 1e9 * sizes[-1]
    rounding = np.finfo(X.dtype).eps * np.max(np.sqrt(weights @ np.square(X, dtype=float)) / norms)
    exact = case.dependence in (EXACT_DEPENDENCE if case.intercept else ["copy"])
    unclear = np.count_nonzero(sizes < max(1e-8, 30 * rounding))
    return unclear <= (2 if case.is_wide else exact and sizes[-1] < 1e-15)


def check_against_rationals(method, case, outcome):
    """Gives whether the promise applied."""
    if outcome.coef is None or len(outcome.coef) > 8 or not _is_promised(method, case):
        return False
    exact = Exact(*case.kept, _alpha_of(method, case) or VANISHING_ALPHA, case.intercept)
    exact.check(outcome.coef, outcome.intercept)
    return True


def check_merging_is_free(method, case, outcome):
    """Columns that differ by float32's rounding may be merged, but not at a cost to the fit."""
    X, y, weights = case.kept
    merges = X.dtype == np.float32 and case.dependence in ("rounded copy", "rounded times")
    if not merges or case.alpha or case.is_wide or method in ("ridge_cv", "descent"):
        return
    try:
        least = float(Exact(X, y, weights, 0, case.intercept).residual_squares) / weights.sum()
    except ZeroDivisionError:
        return
    mse = outcome.mse if outcome.coef is not None else fit_by("ridge", case, "native").mse
    p = X.shape[1]
    assert mse <= least * (1 + 30 * p / (len(y) - p - case.intercept)) + 1e-26 * np.max(y**2)


def check_agreement(method, case, first, second):
    """Each backend keeps the promise, so they are within twice that of each other."""
    assert (first is None) == (second is None)
    if first is None:
        return
    assert first.warnings == second.warnings
    assert (first.coef is None) == (second.coef is None)
    if first.coef is None:
        return
    *spreads, y_spread = _spreads(case)
    spreads = np.hypot(spreads, np.sqrt(_alpha_of(method, case) / case.kept[2].sum()))
    size = np.linalg.norm(spreads * first.coef) + y_spread
    tolerance = 2e-12 if _is_promised(method, case) else 1e-6
    assert np.linalg.norm(spreads * (first.coef - second.coef)) <= tolerance * size
    assert_allclose(np.sqrt(first.mse), np.sqrt(second.mse), rtol=1e-7, atol=tolerance * size)
    assert_allclose(first.r2, second.r2, rtol=1e-7, atol=1e-7)
