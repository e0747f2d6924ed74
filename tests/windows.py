"""Random rolling problems, each window of which is checked against a fit of its own rows."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import check_member, conditioned


class Rolling(NamedTuple):
    X: np.ndarray
    Y: np.ndarray
    window: Any
    halflife: Any
    times: Any
    groups: Any
    weights: Any
    model: dict

    def fit(self, backend, **options):
        given = {name: getattr(self, name) for name in ("halflife", "times", "groups", "weights")}
        with warnings.catch_warnings(action="ignore", category=lf.RankWarning):
            return lf.ols_rolling(
                self.X, self.Y, self.window, min_obs=1, missing="drop", backend=backend,
                **given, **self.model, **options,
            )  # fmt: skip

    def group_before(self, row):
        rows = np.arange(row + 1)
        return rows if self.groups is None else rows[self.groups[rows] == self.groups[row]]

    def rows_of(self, row, target):
        """Those that count in a window, with their weights and their decay."""
        rows = self.group_before(row)
        ages = (
            np.arange(len(rows))[::-1] if self.times is None else self.times[row] - self.times[rows]
        )
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        kept = (weights > 0) & ~np.isnan(self.X[rows].sum(axis=1) + self.Y[rows, target])
        kept &= ages < (self.window or np.inf)
        # In two steps, so that the powers are exact to the last digit.
        whole, rest = np.divmod(ages[kept], self.halflife or np.inf)
        return rows[kept], weights[kept], 0.5**whole * 0.5 ** (rest / (self.halflife or np.inf))


def draw(seed):
    rng = np.random.default_rng([14, seed])
    n, p, k = rng.choice([40, 150, 700]), rng.choice([1, 1, 2, 3, 5, 8]), rng.choice([1, 1, 2, 9])
    X, y = conditioned(
        rng, n, p, rng.choice([1, 30, 1e3, 1e6]), offset=rng.choice([0, 0, 1e3, 1e7]),
        noise=rng.choice([1, 1e-3, 1e-7]), scales=rng.choice([0, 0, 3, 120]),
    )  # fmt: skip
    model = {"alpha": rng.choice([0.0] * 4 + [2.0]), "intercept": bool(rng.random() < 0.8)}
    if model["alpha"] or not model["intercept"]:  # else they would pass the promise's condition
        X = (X - X.mean(axis=0)) / np.ptp(X, axis=0)
    Y = np.column_stack([y, y[:, None] + rng.standard_normal((n, k - 1))])
    twist = rng.choice(["none", "none", "flat", "empty", "dummies", "spike"])
    if twist in ("flat", "empty"):
        X[n // 4 : n // 4 + 60, -1] = X[n // 4, -1] * (twist == "flat")
    elif twist == "dummies" and p > 2:
        X[:, :2] = np.eye(2)[rng.integers(2, size=n)]
    elif twist == "spike":
        Y[n // 3] *= 1e7
    gaps = rng.choice(["none", "none", "rows", "each"])
    if gaps == "each":
        Y[rng.random(Y.shape) < 0.1] = Y[20:36, 0] = np.nan
    elif gaps == "rows":
        X[rng.random(n) < 0.05, 0] = Y[rng.random(n) < 0.05] = np.nan
    times = rng.choice([0, 1, 1, 2, 9], n).cumsum() * rng.choice([1, 0.25])
    return Rolling(
        X,
        Y,
        [None, 3 * p + 1, 33, 100][rng.integers(4)],
        [None, None, 20, 70.5][rng.integers(4)],
        times if rng.random() < 0.3 else None,
        rng.integers(3, size=n) if rng.random() < 0.3 else None,
        rng.random(n) * (rng.random(n) > 0.1) if rng.random() < 0.3 else None,
        model,
    )


def decayed_errors(X, residuals, weights, decay, intercept):
    """The standard errors, the intercept last, sigma and the degrees of freedom, by definition."""
    centre = np.average(X - X[-1], 0, weights * decay) if intercept else 0
    A = np.column_stack([X - X[-1] - centre, np.ones(len(X))]) if intercept else X
    scales = np.abs(A).max(axis=0)
    Q, R = np.linalg.qr(A / scales * np.sqrt(weights * decay)[:, None])
    left = decay.sum() - decay @ (Q**2).sum(axis=1)
    sigma = np.sqrt(weights * decay @ residuals**2 / left)
    roots = np.linalg.solve(R, Q.T * np.sqrt(decay))
    if intercept:
        roots[-1] -= ((X[-1] + centre) / scales[:-1]) @ roots[:-1]
    errors = sigma * np.linalg.norm(roots, axis=1) / scales
    return errors, sigma, left * decay.sum() / (decay @ decay)


def check_window(case, fits, row, target, has_statistics):
    (rows, weights, decay), at = case.rows_of(row, target), (row, target)
    X, y, p = case.X[rows], case.Y[rows, target], case.X.shape[1]
    assert fits.n_obs[at] == len(rows)
    if len(rows) < 2 * p + 3 and not case.model["alpha"]:
        return  # so few rows may be too ill-conditioned for the promise
    check_member(fits, at, X, y, weights=weights * decay, **case.model)
    if not has_statistics or not len(rows):
        return
    with warnings.catch_warnings(action="ignore", category=lf.RankWarning):
        alone = lf.ridge(X, y, weights=weights * decay, **case.model)
    # Rounding the coefficients, or a forecast itself, to float64 costs this much.
    terms = (
        np.ptp(X, axis=0) @ np.abs(alone.coef) + np.ptp(y) + abs(y).max() * (not alone.intercept)
    )
    if rows[-1] == row:
        wanted = y[-1] - alone.predict(X[-1:])[0]
        assert abs(fits.residuals[at] - wanted) <= 1e-11 * terms + 1e-15 * abs(y[-1])
    elif np.isnan(case.X[row].sum() + case.Y[at]):
        assert np.isnan(fits.residuals[at])
    later = [
        i
        for i in range(row + 1, len(case.X))
        if case.groups is None or case.groups[i] == case.groups[row]
    ]
    if later and fits.ok[at] and not np.isnan(x := case.X[later[0]]).any():
        wanted, reach = alone.predict([x])[0], np.abs(x - X[-1]) @ np.abs(alone.coef)
        assert abs(fits.forecasts[later[0], target] - wanted) <= 1e-10 * (
            terms + reach
        ) + 1e-15 * abs(wanted)
    if np.sqrt(alone.mse) < 1e-9 * terms:
        return
    assert_allclose(fits.r2[at], alone.r2, rtol=1e-7, atol=1e-9)
    if case.model["alpha"]:
        return
    found = np.append(fits.stderr[at], fits.intercept_stderr[at])
    if not case.halflife:
        assert_allclose(found, np.append(alone.stderr, alone.intercept_stderr), rtol=1e-6)
        assert_allclose(fits.sigma[at], alone.sigma, rtol=1e-6)
    elif fits.ok[at]:
        intercept = case.model["intercept"]
        about = (X - X[-1], y - y[-1]) if intercept else (X, y)
        residuals = about[1] - lf.ols(*about, weights=weights * decay, intercept=intercept).predict(
            about[0]
        )
        errors, sigma, freedom = decayed_errors(X, residuals, weights, decay, intercept)
        assert_allclose(found[: len(errors)], errors, rtol=1e-5)
        assert_allclose([fits.sigma[at], fits._solution.freedom[at]], [sigma, freedom], rtol=1e-5)


def check(seed, backend, count=6):
    case, rng = draw(seed), np.random.default_rng(seed)
    has_statistics = bool(seed % 3)
    fits = case.fit(backend, stats=has_statistics, residuals=has_statistics)
    for row in rng.integers(len(case.X), size=count):
        check_window(case, fits, row, rng.integers(case.Y.shape[1]), has_statistics)
