"""The fits of linreg_fast.jit: for arrays of any numeric type, inside the user's compiled code."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload, register_jitable

from ..._core.types import Array
from ..plumbing.calls import NEVER_STOP
from ..plumbing.compiler import any_layout, cached_jit, driver, kernel
from ..plumbing.data import NO_MATRIX, NO_ORDER, NO_VECTOR, Data, read_row
from ..plumbing.instructions import small_matrix
from ..precision.accuracy import ACCURATE
from ..precision.checked_line import checked_line
from ..precision.float64 import solve_moments
from ..precision.member import fit_member
from ..precision.moments import (
    measure_columns,
    memory_shape,
    moments_in,
    panel_shape,
    sum_by_loops,
)
from ..precision.solution import new_fitted
from ..precision.tiny import MOST_TINY_COLUMNS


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


def _epsilon(array: Any) -> float:
    """The precision of an array's type."""
    dtype = np.dtype(array.dtype.name)
    return float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0


@overload(_epsilon, strict=False)  # type: ignore[untyped-decorator]
def _compiled_epsilon(array: Any) -> Callable[[Any], float]:
    epsilon = _epsilon(array)
    return lambda array: epsilon


def _as_matrix(array: Array) -> Array:
    return array[:, None] if array.ndim == 1 else array


@overload(_as_matrix, {"_nrt": True}, strict=False, inline="always")  # type: ignore[untyped-decorator]
def _compiled_as_matrix(array: Any) -> Callable[[Array], Array]:
    return (lambda array: array[:, None]) if array.ndim == 1 else (lambda array: array)


@kernel
def _float64_holds(array: Array) -> bool:
    """It holds all floats, and integers below 2**53."""
    if _epsilon(array) == 0:
        for value in array.flat:
            if abs(float(value)) >= 2.0**53:
                return False
    return True


@driver
def _split(matrix: Array) -> tuple[Array, Array]:
    """The values as float64, and what that rounds off large integers."""
    values = np.asarray(matrix, np.float64)
    if _float64_holds(matrix):
        return values, np.empty((0, 0))
    low = np.empty(matrix.shape)
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            small = float(np.int64(matrix[i, j]) & 2047)  # the rest has at most 53 bits
            large = float(matrix[i, j] // np.uint8(128) // np.uint8(16)) * 2048
            low[i, j] = small - (values[i, j] - large)
    return values, low


@kernel
def _is_valid(x: Array, y: Array, alpha: float) -> bool:
    return y.shape == (len(x), 1) and x.size > 0 and 0 <= alpha < np.inf


def _fit_any(
    x: Array,
    x_low: Array,
    x_epsilon: float,
    y: Array,
    y_low: Array,
    y_epsilon: float,
    alpha: float,
    intercept: bool,
    out: Array,
) -> tuple[float, bool]:
    n, p = x.shape
    if _is_valid(x, y, alpha) and len(out) == p:
        epsilon, fitted = np.full(p + 1, x_epsilon), new_fitted(p, 1)
        epsilon[p] = y_epsilon
        data = Data(x, y, x_low, y_low, NO_VECTOR, NO_ORDER, False)
        acceptable = fit_member(data, 0, n, epsilon, alpha, intercept, fitted, NEVER_STOP)
        if acceptable and fitted.overall[0].rank == p:
            for j in range(p):
                out[j] = fitted.coef[0, j]
            return fitted.targets[0].intercept, True
    out.fill(np.nan)
    return np.nan, False


# Its one signature spares each new type of input a compilation of all the precision steps.
_MATRIX = (any_layout(np.float64, 2), any_layout(np.float64, 2), types.float64)
_fit_by_any_step = cached_jit(
    _fit_any, [(*_MATRIX, *_MATRIX, types.float64, types.boolean, types.float64[::1])]
)


@driver
def _fit_hard(X: Array, y: Array, alpha: float, intercept: bool, out: Array) -> tuple[float, bool]:
    """By whatever step it takes. It writes the slopes, and gives the intercept and `ok`."""
    (x_values, x_low), (y_values, y_low) = _split(_as_matrix(X)), _split(_as_matrix(y))
    return _fit_by_any_step(
        x_values, x_low, _epsilon(X), y_values, y_low, _epsilon(y), alpha, intercept, out
    )


@kernel
def _fit_easy(X: Array, y: Array, alpha: float, intercept: bool, out: Array) -> float:
    """Step 1 alone, for few features and without statistics. It writes the slopes and gives the
    intercept, or NaN unless they are accurate."""
    x, target = _as_matrix(X), _as_matrix(y)
    n, p = x.shape
    if p >= MOST_TINY_COLUMNS or not (
        _is_valid(x, target, alpha) and _float64_holds(X) and _float64_holds(y)
    ):
        return np.nan
    memory, panel = small_matrix(memory_shape(p, 1)), small_matrix(panel_shape(p + 1, n))
    data = Data(x, target, NO_MATRIX, NO_MATRIX, NO_VECTOR, NO_ORDER, False)
    moments = moments_in(memory, p)
    # The middle row is a quick shift. If it is a poor one, the verdict says so.
    read_row(data, n // 2, moments.shift, moments.probe)
    sum_by_loops(data, 0, n, memory, panel, NEVER_STOP)
    sound, _, has_blanks = measure_columns(memory, p, intercept)
    sound &= not has_blanks
    if not sound:
        return np.nan
    vectors = small_matrix((2, p))
    epsilon, coef = vectors[0], vectors[1:]
    for j in range(p):
        epsilon[j] = _epsilon(x)
    verdict = solve_moments(memory, n, epsilon, alpha, 0, 1, intercept, False, NEVER_STOP, coef)
    for j in range(p):
        out[j] = coef[0, j]
    return moments.intercepts[0] if verdict == ACCURATE else np.nan


@kernel
def _count_features(X: Array) -> int:
    return _as_matrix(X).shape[1]


@register_jitable(inline="always")  # type: ignore[untyped-decorator]
def _fit_plane(X: Array, y: Array, alpha: float, intercept: bool) -> Plane:
    """Counting the references to arrays is slow, so this only hands them on."""
    coef = np.empty(_count_features(X))
    value = _fit_easy(X, y, alpha, intercept, coef)
    ok = not np.isnan(value)
    if not ok:
        value, ok = _fit_hard(X, y, alpha, intercept, coef)
    return Plane(coef, value, ok)


@cached_jit
def ridge(X: Array, y: Array, alpha: float = 1.0, intercept: bool = True) -> Plane:
    """Ridge regression of y, (n,), on X, (n, p) or (n,)."""
    return _fit_plane(X, y, float(alpha), bool(intercept))


@cached_jit
def ols(X: Array, y: Array, intercept: bool = True) -> Plane:
    """Least squares of y, (n,), on X, (n, p) or (n,)."""
    return _fit_plane(X, y, 0.0, bool(intercept))


@functools.partial(cached_jit, allocates=False)
def fit_line(x: Array, y: Array, intercept: bool = True) -> Line:
    """The line through the points of two 1-D arrays."""
    if len(x) == len(y) > 0 and _float64_holds(x) and _float64_holds(y):
        accurate, line, _, _ = checked_line(x, y, _epsilon(x), bool(intercept), False, NEVER_STOP)
        if accurate:
            return Line(line.slope, line.intercept, True)
    slope = small_matrix((1, 1))[0]
    value, ok = _fit_hard(x, y, 0.0, bool(intercept), slope)
    return Line(slope[0], value, ok)
