"""The reference's fits, for arrays of any numeric type inside compiled code."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from .._records import SOLVED, Array
from . import least_squares
from .calls import TABLE
from .compiler import FALSE, ZERO, allocating, compiled_with
from .line import fit_line_plainly
from .table import Table


class Line(NamedTuple):
    """A fitted line. Both numbers are NaN unless `ok`."""

    slope: float
    intercept: float
    ok: bool


class Plane(NamedTuple):
    """A fitted regression. All numbers are NaN unless `ok`."""

    coef: Array
    intercept: float
    ok: bool


def _precision_of(dtype: Any) -> float:
    return float(np.finfo(dtype).eps) if np.dtype(dtype).kind == "f" else 0.0


def _epsilon(array: Array) -> float:
    return _precision_of(array.dtype)


@overload(_epsilon, strict=False)  # type: ignore[untyped-decorator]
def _compiled_epsilon(array: Any) -> Any:
    epsilon = _precision_of(array.dtype.name)
    return lambda array: epsilon


@allocating
def _widened(array: Array) -> tuple[Array, Array, float]:
    """A matrix of float64 values, what they round off large integers, and their epsilon."""
    matrix = np.atleast_2d(array.T).T
    values = np.asarray(matrix, np.float64)
    low: Array = np.empty((0, 0))
    if _epsilon(array) == 0 and array.itemsize == 8:
        low = np.empty(matrix.shape)
        for i in range(matrix.shape[0]):
            for j in range(matrix.shape[1]):
                small = float(np.int64(matrix[i, j]) & 2047)  # the rest has at most 53 bits
                large = float(matrix[i, j] // np.uint8(128) // np.uint8(16)) * 2048
                low[i, j] = small - (values[i, j] - large)
    return values, low, _epsilon(array)


@compiled_with(
    [
        (
            TABLE[0],
            TABLE[0],
            types.float64,
            TABLE[0],
            TABLE[0],
            types.float64,
            types.float64,
            types.boolean,
        )
    ],
    locals={"no_matrix32": TABLE[1], "no_weights": TABLE[6]},
)
def _fit(
    x: Array,
    x_low: Array,
    x_epsilon: float,
    y: Array,
    y_low: Array,
    y_epsilon: float,
    alpha: float,
    intercept: bool,
) -> Plane:
    """Its one signature spares each new input type a compilation of the whole reference."""
    n, p = x.shape
    if y.shape == (n, 1) and n > 0 and p > 0 and 0 <= alpha < np.inf:
        epsilon = np.full(p + 1, x_epsilon)
        epsilon[p] = y_epsilon
        no_matrix32, no_weights = np.empty((0, 0), np.float32), np.empty(0)
        table = Table(
            x,
            no_matrix32,
            x_low,
            y,
            no_matrix32,
            y_low,
            no_weights,
            epsilon,
            np.empty(0, np.int64),
            np.zeros(1, np.bool_),
            p,
            y.shape[1],
            FALSE,
        )
        record = least_squares.fit(table, ZERO, n, np.full(1, alpha), intercept)
        if record[0] == SOLVED:
            solution = least_squares.solution_record(record, p, y.shape[1])
            return Plane(solution.coef[0].copy(), solution.intercept[0], True)
    return Plane(np.full(p, np.nan), np.nan, False)


@allocating
def ridge(X: Array, y: Array, alpha: float = 1.0, intercept: bool = True) -> Plane:
    """Ridge regression of y, (n,), on X, (n, p) or (n,)."""
    x, x_low, x_epsilon = _widened(X)
    values, low, epsilon = _widened(y)
    return _fit(x, x_low, x_epsilon, values, low, epsilon, float(alpha), intercept)


@allocating
def ols(X: Array, y: Array, intercept: bool = True) -> Plane:
    """Least squares of y, (n,), on X, (n, p) or (n,)."""
    return ridge(X, y, 0.0, intercept)


@allocating
def fit_line(x: Array, y: Array, intercept: bool = True) -> Line:
    """The line through the points of two 1-D arrays."""
    if len(x) == len(y) > 0 and _fits_float64(x) and _fits_float64(y):
        slope, value, accurate = fit_line_plainly(x, y, _epsilon(x), intercept)
        if accurate:
            return Line(slope, value, True)
    plane = ridge(x, y, 0.0, intercept)
    return Line(plane.coef[0], plane.intercept, plane.ok)


@allocating
def _fits_float64(array: Array) -> bool:
    return _epsilon(array) > 0 or max(float(array.max()), -float(array.min())) < 2.0**53
