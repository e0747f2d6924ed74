"""Correct digits on NIST's reference sets, whose file LINREG_FAST_NIST names."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import linreg_fast as lf

from . import pages, peers

# Each gives the slopes, then the intercept if one is asked for.
Solver = Callable[[Any, Any, bool], Any]


def _ours(backend: str, X: Any, y: Any, intercept: bool) -> Any:
    fit = lf.ols(X, y, intercept=intercept, backend=backend)
    return [*fit.coef, *[fit.intercept] * intercept]


def _estimator(package: str, X: Any, y: Any, intercept: bool) -> Any:
    module = __import__(f"{package}.linear_model", fromlist=["LinearRegression"])
    model = module.LinearRegression(fit_intercept=intercept).fit(X, y)
    return [*model.coef_, *[model.intercept_] * intercept]


def _polars_ds(X: Any, y: Any, intercept: bool) -> Any:
    import polars_ds as pds

    frame, names = peers.polars_frame(X, y)
    return frame.select(pds.lin_reg(*names, target="y", add_bias=intercept)).item().to_numpy()


def _solvers() -> dict[str, Solver]:
    import scipy.linalg
    from statsmodels.regression.linear_model import OLS

    def on_design(solve: Callable[[Any, Any], Any]) -> Solver:
        return lambda X, y, intercept: solve(peers.with_ones(X) if intercept else X, y)

    return {
        "native": partial(_ours, "native"),
        "Numba": partial(_ours, "numba"),
        "normal equations": on_design(lambda a, y: np.linalg.solve(a.T @ a, a.T @ y)),
        "lstsq": on_design(lambda a, y: np.linalg.lstsq(a, y, rcond=None)[0]),
        "SciPy": on_design(lambda a, y: scipy.linalg.lstsq(a, y)[0]),
        "scikit-learn": partial(_estimator, "sklearn"),
        "sklearnex": partial(_estimator, "sklearnex"),
        "statsmodels": on_design(lambda a, y: OLS(y, a).fit().params),
        "polars-ds": _polars_ds,
    }


def _digits(solver: Solver, given: dict[str, Any]) -> str:
    X = np.array(given["x"], float)
    if given["degree"]:
        X = np.vander(X[:, 0], given["degree"] + 1, increasing=True)[:, 1:]
    wanted = np.roll(np.array(given["coef_float64_design"], float), -given["intercept"])
    try:
        found = np.array(solver(X, np.array(given["y"], float), given["intercept"]), float)
    except Exception:
        return "fails"
    error = np.nan_to_num(np.abs(found / wanted - 1), nan=1).max()
    return f"{abs(np.log10(np.clip(error, 1e-15, 1))):.1f}"


def main(write: bool) -> None:
    if "LINREG_FAST_NIST" not in os.environ:
        raise SystemExit(
            "Set LINREG_FAST_NIST to the file of NIST's sets; see docs/architecture.md."
        )
    sets, solvers = json.loads(Path(os.environ["LINREG_FAST_NIST"]).read_text()), _solvers()
    with warnings.catch_warnings(action="ignore"):
        rows = [
            [name, *(_digits(solver, given) for solver in solvers.values())]
            for name, given in sets.items()
        ]
    print(text := pages.table(["Set", *solvers], rows))
    if write:
        pages.fill("accuracy.md", "digits", text)
