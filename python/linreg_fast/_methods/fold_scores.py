"""scikit-learn's scores of a search by folds: each fold's is averaged, whatever its size."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends import Backend
from .._core.types import Array, join_blocks
from .._data.splits import Split, count_of
from .._data.tables import Problem
from .folds import HeldOut
from .ridge_cv import checked_folds, taken_as_exact
from .statistics import ratio

SCORINGS = None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error"


def _r_squared(problem: Problem, fold: HeldOut) -> Array:
    if count_of(fold.split.test) < 2:
        raise ValueError("R² needs at least two test rows")
    rows = problem._replace(x=problem.y).with_rows(fold.split.test)
    y, weights = join_blocks(rows.y.blocks).values.astype(np.float64), rows.weight_values
    variances = np.average(np.square(y - np.average(y, 0, weights)), 0, weights)[:, None]
    return np.where(variances > 0, 1 - ratio(np.square(fold.rms), variances), fold.rms == 0)


def mean_scores(
    backend: Backend,
    problem: Problem,
    splits: list[Split],
    grid: Array,
    intercept: bool,
    scoring: Any,
) -> Array:
    """One for each alpha. A ValueError if a fold has none."""
    total, problem = np.zeros(len(grid)), problem._replace(x=taken_as_exact(problem.x))
    with np.errstate(all="ignore"):
        for fold in checked_folds(backend, problem, lambda _: splits, grid, intercept):
            if not fold.root_weight:
                raise ValueError("a test set has no weight")
            if scoring in (None, "r2"):
                total += _r_squared(problem, fold).mean(axis=0)
            else:
                total -= (fold.rms if "root" in scoring else np.square(fold.rms)).mean(axis=0)
    return total / len(splits)
