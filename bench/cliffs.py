"""Every function on hard data, against itself on easy data of the same shape."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import linreg_fast as lf
from linreg_fast.sklearn import Ridge

from . import pages
from .data import EASY, Hardness, regression
from .timing import duration, seconds_in_turns

KINDS = {
    "Noise 10⁻⁴": Hardness(noise=1e-4),
    "No noise": Hardness(noise=0),
    "Offset 10⁶": Hardness(offset=1e6),
    "A constant": Hardness(dependence="constant"),
    "All dummies": Hardness(dependence="dummies"),
    "Condition 10³": Hardness(condition=1e3),
    "10³, no noise": Hardness(condition=1e3, noise=0),
    "10⁵": Hardness(condition=1e5),
    "10⁸": Hardness(condition=1e8),
}


def _stream(X: Any, y: Any) -> Any:
    total = lf.Accumulator()
    for chunk in zip(np.array_split(X, 10), np.array_split(y, 10), strict=True):
        total.update(*chunk)
    return total.fit()


def _with_gaps(X: Any, Y: Any) -> Callable[[], Any]:
    Y[np.random.default_rng(0).random(Y.shape) < 0.1] = np.nan
    return partial(lf.ols, X, Y, missing="drop")


def _errors(cov: Any, X: Any, y: Any) -> Any:
    return lf.ols(
        X, y, cov=lf.Cluster(np.arange(len(X)) // 20) if cov is lf.Cluster else cov
    ).stderr


def _calling(function: Callable[..., Any]) -> Callable[[Any, Any], Callable[[], Any]]:
    return lambda X, y: partial(function, X, y)


# Each takes X and y, and gives the call to time. Shapes are (rows, features, targets).
JOBS = [
    ("ols", _calling(lf.ols), [(2000, 12, 1), (10**6, 16, 1), (50_000, 100, 1), (8000, 500, 1)]),
    ("ols", _calling(lf.ols), [(240, 6, 20_000), (3000, 100, 1000), (6000, 500, 300)]),
    ("ols with gaps", _with_gaps, [(240, 6, 2000)]),
    ("ridge", _calling(partial(lf.ridge, alpha=1e-3)), [(200_000, 50, 1), (200, 5000, 1)]),
    ("Accumulator", _calling(_stream), [(500_000, 40, 1), (20_000, 20, 200)]),
    ("Ridge", _calling(lambda X, y: Ridge().fit(X, y)), [(200_000, 50, 1), (3000, 100, 1000)]),
    (
        "ridge_cv",
        _calling(partial(lf.ridge_cv, alphas=np.geomspace(0.01, 1e4, 10))),
        [(20_000, 50, 1), (2000, 100, 200)],
    ),
    (
        "ridge_cv, 5 folds",
        _calling(partial(lf.ridge_cv, alphas=np.geomspace(0.01, 1e4, 10), cv=5)),
        [(20_000, 50, 1)],
    ),
    (
        "ols, two effects",
        lambda X, y: partial(lf.ols, X, y, absorb=np.transpose(np.divmod(np.arange(len(y)), 10))),
        [(500_000, 4, 1)],
    ),
    ("HC3 errors", _calling(partial(_errors, "HC3")), [(100_000, 20, 1), (2500, 5, 1000)]),
    ("Clustered errors", _calling(partial(_errors, lf.Cluster)), [(100_000, 10, 1)]),
    (
        "ols_batch, 50 rows each",
        _calling(lambda X, y: lf.ols_batch(X.reshape(len(y) // 50, 50, -1), y.reshape(-1, 50))),
        [(500_000, 4, 1), (200_000, 20, 1)],
    ),
    (
        "ols_grouped, 50 rows each",
        lambda X, y: partial(lf.ols_grouped, X, y, np.arange(len(y)) // 50),
        [(500_000, 4, 1)],
    ),
    (
        "ols_rolling, 250 rows each",
        _calling(partial(lf.ols_rolling, window=250)),
        [(500_000, 1, 1), (100_000, 5, 1), (20_000, 20, 1), (2500, 4, 200)],
    ),
    ("ols_rolling, expanding", _calling(lf.ols_rolling), [(100_000, 5, 1)]),
    ("ols_rolling, decaying", _calling(partial(lf.ols_rolling, halflife=60)), [(100_000, 5, 1)]),
    (
        "ols_rolling, timed",
        lambda X, y: partial(lf.ols_rolling, X, y, 1000, times=np.arange(len(y)) ** 1.1),
        [(100_000, 5, 1)],
    ),
    (
        "ols_rolling, 100 groups",
        lambda X, y: partial(lf.ols_rolling, X, y, 60, groups=np.arange(len(y)) % 100),
        [(100_000, 5, 1)],
    ),
]


def table(quick: bool) -> str:
    rows = []
    for name, prepare, shapes in JOBS:
        for n, p, k in shapes:
            n //= 10 if quick and n >= 100_000 else 1
            with warnings.catch_warnings(action="ignore"):
                easy = prepare(*regression(n, p, targets=k, hard=EASY))
                pairs = np.array(
                    [
                        seconds_in_turns(easy, prepare(*regression(n, p, targets=k, hard=kind)))
                        for kind in KINDS.values()
                    ]
                )
            ratios, easy_seconds = pairs[:, 1] / pairs[:, 0], float(np.median(pairs[:, 0]))
            limits = [3 if kind.condition <= 1e3 else 10 for kind in KINDS.values()]
            cells = [
                f"{r:.1f}" if r < most + 0.05 else f"**{r:.1f}**"
                for r, most in zip(ratios, limits, strict=True)
            ]
            rows.append(
                [
                    f"{name}, {n:,} x {p:,}" + f", {k:,} targets" * (k > 1),
                    duration(easy_seconds),
                    *cells,
                ]
            )
            print(*rows[-1], sep=" | ", flush=True)
    return pages.table(["Case", "Easy", *KINDS], rows)
