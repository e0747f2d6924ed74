"""Seeded problems of many features or targets, on both sides of the borders between steps.

test_borders.py runs the first seeds, and tools/fuzz.py as many as one likes.
"""

import functools
import warnings
from typing import NamedTuple

import numpy as np

import linreg_fast as lf

from . import decimals
from .exact import conditioned

# (rows, features, targets). Passes change their form at 6 targets and past 96 columns.
SHAPES = [
    (2100, 2, 1),
    (600, 6, 2),
    (700, 9, 5),
    (700, 7, 6),
    (129, 3, 92),
    (128, 3, 93),
    (40, 6, 100),
    (300, 1, 200),
    (1100, 4, 100),
    (140, 46, 1),
    (270, 47, 3),
    (130, 55, 45),
    (200, 24, 76),
    (140, 97, 2),
]
WIDE_SHAPES = [(5, 33, 1), (9, 70, 3), (24, 140, 1), (33, 40, 9), (17, 610, 2)]
CONDITIONS = [1, 1, 6, 12, 25, 100, 1e3, 3e3, 1e5, 1e7, 5e8]
NOISES = [100, 1, 1e-2, 2e-3, 5e-4, 1e-5, 1e-6, 1e-7, 1e-10, 0]


class Case(NamedTuple):
    X: np.ndarray
    Y: np.ndarray
    weights: np.ndarray | None
    alphas: np.ndarray | float
    intercept: bool
    exact: decimals.Solved
    condition: float


def _features(rng, n, p, condition, intercept):
    offset = rng.choice([0, 0, 1, 4, 1e4] if intercept and condition <= 1e5 else [0])
    # Repeated rows round alike, so their errors add up.
    distinct = min(n, p + 3) if rng.random() < 0.25 else n
    if p >= n:
        X = conditioned(rng, p, n, min(condition, 1e3))[0].T + offset
        return X * 10 ** (rng.choice([0, 1]) * rng.uniform(-1, 1, p))
    X = conditioned(rng, distinct, p, condition, scales=rng.choice([0, 3]), offset=offset)[0]
    return X[np.sort(np.arange(n) % distinct) if rng.random() < 0.5 else np.arange(n) % distinct]


def _add_dependence(rng, X):
    n, p = X.shape
    kind = rng.choice(["constant", "zero", "copy", "dummies"])
    first, *others = rng.permutation(p)[:3]
    if kind == "dummies":
        X[:, [first, *others]] = np.eye(3)[rng.permutation(np.arange(n) % 3)]
    else:
        X[:, first] = {"constant": 0.1, "zero": 0, "copy": 2 * X[:, others[0]]}[kind]


@functools.lru_cache(maxsize=256)
def draw(seed):
    rng = np.random.default_rng([seed, 13])
    shapes = WIDE_SHAPES if seed % 5 == 4 else SHAPES
    n, p, k = shapes[rng.integers(len(shapes))]
    condition, intercept = rng.choice(CONDITIONS), bool(rng.random() < 0.8)
    X = _features(rng, n, p, condition, intercept)
    if 3 < p < n and condition <= 1e3 and rng.random() < 0.4:
        _add_dependence(rng, X)
    signal = (X - intercept * X[0]) / np.maximum(X.std(axis=0), 1e-9) @ rng.standard_normal((p, k))
    # All targets alike, all different, or one apart.
    noises = rng.choice(NOISES, rng.choice([1, k])) * np.ones(k)
    noises[rng.integers(k)] = rng.choice([noises[0], *NOISES])
    noise = rng.standard_normal((n, k)) if rng.random() < 0.8 else np.sin(signal * 1e3)
    Y = (signal + noises * signal.std(axis=0) * noise) * 10 ** rng.uniform(-3, 3, k)
    Y += intercept * rng.choice([0, 1, 1e4]) * Y.std(axis=0)
    if k > 1 and rng.random() < 0.3:
        Y[:, rng.integers(k)] = rng.choice([0, 0.3])
    if condition <= 100 and p < n and np.abs(X).max() < 100 * X.std(axis=0).min():
        X = X.astype(rng.choice([np.float64, np.float32]))

    weights, kept = None, np.ones(n, bool)
    if rng.random() < 0.3:
        weights = 10 ** rng.uniform(-0.5, 0.5, n)
        kept[rng.integers(n)] = False
        weights *= kept
    if rng.random() < 0.3:
        gaps = rng.permutation(n)[:2]
        X[gaps[0], rng.integers(p)] = Y[gaps[1]] = np.nan
        kept[gaps] = False
    size = float(np.nanvar(X, axis=0).max()) * n
    alphas = [0.0, 0.0, 1e-6 * size, size * rng.choice([0, 1e-7, 1e-3, 1], k)][rng.integers(4)]
    own_weights = None if weights is None else weights[kept]
    exact = decimals.solve(X[kept], Y[kept], own_weights, alphas, intercept)
    X, Y = (np.asarray(values, order=rng.choice(["C", "F"])) for values in (X, Y))
    return Case(X, Y, weights, alphas, intercept, exact, condition)


def draw_correlated(seed):
    rng = np.random.default_rng([seed, 17])
    n, p, k = [(1500, 2, 100), (700, 6, 100), (129, 3, 100), (100, 12, 100), (300, 30, 80)][
        seed % 5
    ]
    condition = 10 ** rng.uniform(1, 2.7)
    X = _features(rng, n, p, condition, True)
    # Half of the targets lie along the strong directions, where the promise is tightest.
    centred = (X - X.mean(axis=0)) / X.std(axis=0)
    signal = centred @ rng.standard_normal((p, k))
    signal[:, 1::2] = np.linalg.qr(centred)[0] * n**0.5 @ rng.standard_normal((p, k // 2))
    noise = rng.standard_normal((n, k)) if seed % 2 else np.sin(signal * 1e3)
    Y = signal + np.append(1, rng.choice([3, 1, 0.1, 1e-2, 1e-6, 0], k - 1)) * noise
    Y += rng.choice([0, 1e4])
    weights, kept = rng.uniform(0.3, 3, n) if seed % 3 == 0 else None, np.ones(n, bool)
    if seed % 4 == 0:
        X[3, 0] = Y[7] = np.nan
        kept[[3, 7]] = False
    alpha = float(rng.choice([0, 0, 1e-5, 1e-3]) * n * np.nanvar(X, axis=0).min())
    exact = decimals.solve(X[kept], Y[kept], None if weights is None else weights[kept], alpha)
    return Case(X, Y, weights, alpha, True, exact, condition)


def draw_nearly_exact(seed):
    """Targets that a sample of the rows fits as well as all do, or only seems to."""
    rng = np.random.default_rng([seed, 19])
    n, p, k = [(300, 1, 100), (400, 3, 100), (500, 8, 90), (600, 20, 80)][seed % 4]
    condition = rng.choice([1, 10, 100, 2000])
    X = _features(rng, n, p, condition, True)
    twist, unsampled = rng.choice(["none", "outliers", "far row", "rare column"]), [1, 2]
    if twist == "far row":
        X[unsampled[0]] += 1e4 * X.std(axis=0)
    elif twist == "rare column" and p > 1:
        X[:, 0] = rng.choice([0, 1e-6]) * rng.standard_normal(n)
        X[unsampled, 0] = 1
    Y = (X - X[0]) / X.std(axis=0) @ rng.standard_normal((p, k)) + rng.choice([0, 1, 1e4])
    Y += rng.choice([0, 1e-13, 1e-10, 1e-7], k) * rng.standard_normal((n, k))
    if twist == "outliers":
        Y[unsampled] += rng.choice([0, 1e-5, 1, 1e5], k) * rng.standard_normal((2, k))
    weights, kept = 10 ** rng.uniform(-3, 3, n) if seed % 3 == 0 else None, np.ones(n, bool)
    if seed % 5 == 0:
        X[4, 0] = Y[0] = np.nan
        kept[[0, 4]] = False
    exact = decimals.solve(X[kept], Y[kept], None if weights is None else weights[kept])
    return Case(X, Y, weights, 0.0, True, exact, condition)


def check(method, case, backend):
    options = {"intercept": case.intercept, "missing": "drop", "backend": backend}
    with warnings.catch_warnings(action="ignore", category=lf.RankWarning):
        if method == "ridge":
            fit = lf.ridge(case.X, case.Y, case.alphas, weights=case.weights, **options)
            case.exact.check(fit)
            if case.intercept and (varies := case.exact.target_spread > 0).any():
                wanted = fit.mse[varies] / case.exact.target_spread[varies] ** 2
                np.testing.assert_allclose(1 - fit.r2[varies], wanted, rtol=1e-8, atol=3e-16)
        elif case.X.shape[1] < len(case.X):
            total = lf.Accumulator(**options)
            for rows in np.array_split(np.arange(len(case.X)), 2):
                weights = None if case.weights is None else case.weights[rows]
                total.update(case.X[rows], case.Y[rows], weights)
            case.exact.check(total.fit(case.alphas), 1e-12 + 1e-15 * case.condition)


METHODS = ["ridge", "stream"]
