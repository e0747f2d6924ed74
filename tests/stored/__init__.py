"""Files that released versions wrote, and the objects that they hold.

accumulator_v1.npz comes from commit 2355074, accumulator_v1_names.npz, of `time_named()`, from
f69c249, and accumulator_v2.npz, of `dated()`, from 1793f6d. Each pickle is `pickle.dumps(make())`,
run with the commit in its name.
Never write one of them again: add a file for a new form.
"""

import numpy as np
import pandas as pd

import linreg_fast as lf
from linreg_fast.sklearn import LinearRegression, Ridge, RidgeCV


def sample(rows, columns, first=0):
    """Irregular numbers that do not depend on a random generator."""
    i, j = np.mgrid[first : first + rows, : columns + 2]
    values = np.round(np.sin((i + 1) ** 2 * (j + 1.5)), 6) + 3
    return values[:, :columns], values[:, columns:] + values[:, :1]


def named(X):
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])


def time_named():
    X, Y = sample(20, 4)
    names = [
        pd.Timedelta("-36h"),
        pd.Period("2025-03"),
        pd.Timestamp("2025-03-01 00:00:00.000000100", tz="Europe/Paris"),
        "text",
    ]
    return pd.DataFrame(X, columns=names), Y[:, 0]


def dated():
    """X with dates and durations, two targets of which one has a gap, and weights."""
    X, Y = sample(20, 2)
    Y[3, 1] = np.nan
    columns = {"day": pd.date_range("2025", periods=20), "wait": pd.to_timedelta(X[:, 0], "h")}
    return pd.DataFrame(columns), Y, X[:, 1]


def with_constant(X):
    return np.column_stack([X, np.ones(len(X))])


def with_copy(X):
    return np.column_stack([X, 2 * X[:, 0]])


def as_given(X):
    return X


# Per name: the empty object, its number of columns, their form, and which targets it fits.
CASES = {
    "accumulator": (lf.Accumulator, 3, named, slice(None)),
    "through the origin": (lambda: lf.Accumulator(intercept=False), 2, with_constant, 0),
    "linear": (LinearRegression, 3, named, 0),
    "float32": (LinearRegression, 3, np.float32, slice(None)),
    "dependent": (LinearRegression, 2, with_copy, 0),
    "no intercept": (lambda: LinearRegression(fit_intercept=False), 3, as_given, 0),
    "wide": (LinearRegression, 40, as_given, 0),
    "ridge": (lambda: Ridge([0.5, 2.0]), 3, as_given, slice(None)),
    "ridge cv": (lambda: RidgeCV([0.1, 3, 100], alpha_per_target=True), 3, named, slice(None)),
}


def chunk(name, first=0):
    _, columns, form, targets = CASES[name]
    X, Y = sample(20, columns, first)
    return form(X), Y[:, targets]


def make():
    empty = {name: case[0]() for name, case in CASES.items()}
    return {
        name: (model.update if isinstance(model, lf.Accumulator) else model.fit)(*chunk(name))
        for name, model in empty.items()
    }
