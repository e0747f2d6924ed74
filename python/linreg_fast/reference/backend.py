"""The reference as a _backends.Backend, which documents these functions.

Each `table` is one that this module's `view` made.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core.types import Array, Descent, Path, Residuals, Summary
from . import sandwich
from .descent import take_steps
from .interface.records import Solution, fitted_of, penalties_of, summary_of, sums_of
from .many import labels, levels
from .many.levels import typed
from .many.tasks import evaluate_many, fit_many, order_rows, robust_errors
from .plumbing import projection
from .plumbing.calls import NEVER_STOP, run, work_of_fit
from .plumbing.data import NO_MATRIX, Data
from .plumbing.table import view
from .precision import checked_wide, many_residuals, polynomial, steps
from .precision.checked_line import fit_checked_line
from .precision.double_double import DOUBLE_DOUBLE
from .precision.merging import merge_into
from .precision.moments import panel_shape, products_about_origin
from .precision.residuals import sum_residuals
from .precision.solution import new_fitted
from .precision.standard_errors import find_standard_errors
from .precision.summary import new_sums
from .precision.tiny import MOST_TINY_COLUMNS, MOST_TINY_VALUES, fit_tiny
from .sandwich import cholesky_roots

__all__ = [
    "add_by_level",
    "cholesky_roots",
    "cross_products",
    "descend",
    "evaluate_many",
    "fit",
    "fit_many",
    "fit_polynomial",
    "fit_polynomials",
    "fit_wide",
    "log_weights",
    "loss",
    "merge",
    "name",
    "number_labels",
    "number_text",
    "order_rows",
    "path_squares",
    "polynomial_basis",
    "project",
    "residuals",
    "robust_errors",
    "score_products",
    "series_values",
    "solve",
    "standard_errors",
    "subtract_effects",
    "sum_absorbed",
    "summarize",
    "summarize_absorbed",
    "view",
    "view_shared",
]

name = "numba"

# Descent returns to Python, which sees Ctrl-C, after about this many multiply-adds.
_WORK_PER_DESCENT = 2**18


def _dense(array: Any, dtype: Any = np.float64) -> Array:
    """The one type that a kernel has for such an argument."""
    return np.ascontiguousarray(array, dtype)


def view_shared(X: Any, y: Any, weights: Any, missing: Any, axis: int, /) -> None:
    """Left to _data.stacks."""


def fit(table: Any, alphas: Any, intercept: bool, penalize_intercept: bool, /) -> Any:
    data, rows, features, targets = table.data, table.rows, table.features, table.targets
    epsilon, out = table.epsilon, new_fitted(features, targets)
    penalize_intercept = penalize_intercept and intercept
    try_float64 = not penalize_intercept
    if intercept and try_float64 and isinstance(alphas, float):
        is_line = table.is_line and alphas == 0
        if is_line and run(work_of_fit(rows, 1, 1), fit_checked_line, data, epsilon, out):
            return Solution(out, intercept)
        if (
            features + targets <= MOST_TINY_COLUMNS
            and rows * (features + targets) <= MOST_TINY_VALUES
        ):
            if fit_tiny(data, epsilon, alphas, out, NEVER_STOP):
                return Solution(out, intercept)
            try_float64 = False  # so small a fit is never refined
    acceptable = run(
        work_of_fit(rows, features, targets),
        steps.fit,
        data,
        epsilon,
        penalties_of(alphas, targets),
        intercept,
        penalize_intercept,
        try_float64,
        out,
    )
    return Solution(out, intercept) if acceptable else None


def fit_wide(table: Any, alphas: Any, intercept: bool, /) -> Any:
    work = work_of_fit(table.features, table.rows, table.targets)
    return run(work, checked_wide.fit_wide, table.data, alphas, intercept)


def fit_polynomial(table: Any, degree: int, intercept: bool, /) -> Any:
    out, work = new_fitted(degree, 1), 10 * work_of_fit(table.rows, degree, 1)
    found = run(work, polynomial.fit_polynomial, table.data, intercept, out)
    return found and (Solution(out, intercept), *found)


def fit_polynomials(stack: Any, robust: Any, out: Any, series: Array, domains: Array, /) -> bool:
    """All are left to fit_polynomial."""
    return True


def polynomial_basis(x: Any, domain: Array, degree: int, /) -> Array:
    parts = np.empty((2, degree, x.rows))
    polynomial.write_basis(x.data, _dense(domain), *parts)
    return parts


def series_values(x: Any, domain: Array, series: Array, /) -> tuple[Array, bool]:
    values = np.empty(x.rows)
    return values, bool(polynomial.evaluate_series(x.data, _dense(domain), _dense(series), values))


def _summarize(data: Data, epsilon: Array, intercept: bool) -> Summary | None:
    (rows, features), targets = data.x.shape, data.y.shape[1]
    sums, work = new_sums(features, targets), work_of_fit(rows, features, targets)
    return summary_of(sums) if run(work, steps.summarize, data, epsilon, intercept, sums) else None


def summarize(table: Any, intercept: bool, /) -> Summary | None:
    return _summarize(table.data, table.epsilon, intercept)


def merge(first: Summary, second: Summary, /) -> Summary:
    merged = sums_of(first)
    merge_into(merged, sums_of(second), np.empty(len(merged.columns), DOUBLE_DOUBLE))
    return summary_of(merged)


def solve(summary: Summary, alphas: Any, intercept: bool, /) -> Any:
    sums = sums_of(summary)
    features = len(sums.products) - 1
    targets = len(sums.columns) - features
    out, work = new_fitted(features, targets), 20 * sums.products.size * features
    run(work, steps.solve, sums, penalties_of(alphas, targets), intercept, False, out)
    return Solution(out, intercept)


def score_products(table: Any, solution: Any, power: float, least_free: float, /) -> Any:
    work = work_of_fit(table.rows, table.features, 1) * (1 + table.targets)
    return run(work, sandwich.score_products, table.data, solution, power, least_free)


def standard_errors(solution: Any, roots: Array | None, /) -> Array:
    if roots is not None:
        return sandwich.standard_errors(solution, roots)
    fitted, rank = fitted_of(solution), solution.rank
    errors = np.empty((len(fitted.targets), len(fitted.features) + 1))
    run(rank**3, find_standard_errors, fitted, solution.has_intercept, np.empty(rank), errors)
    return errors


def _has_shape(array: Any, shape: tuple[int, ...]) -> bool:
    return (
        type(array) is np.ndarray
        and array.dtype == np.float64
        and array.shape == shape
        and array.flags.c_contiguous
    )


def loss(
    table: Any, coef: Any, intercept: Any, gradient: bool, /
) -> tuple[float, Array | None] | None:
    features, targets = table.features, table.targets
    if not (
        _has_shape(coef, (*table.target_shape, features))
        and (isinstance(intercept, float) or _has_shape(intercept, (targets,)))
    ):
        return None
    params = np.zeros((targets, 1 + features), DOUBLE_DOUBLE)
    params["hi"][:, 0], params["hi"][:, 1:] = intercept, coef
    work, skipped = 20 * table.rows * params.size, np.zeros(targets, np.bool_)
    weight, squares, products = run(
        work, sum_residuals, table.data, 0, table.rows, params, skipped, int(gradient)
    )
    if not 1e-30 < weight < 1e30:
        weight = math.nan
    # Python's floats, unlike NumPy's, overflow without a warning.
    error = sum(float(total) / float(weight) / targets for total in squares["hi"].tolist())
    error = error if error < math.inf else math.nan
    if not gradient:
        return error, None
    by_intercept, *by_slopes = (
        -2 * (total / float(weight)) for total in products["hi"][0].tolist()
    )
    return error, np.array([*by_slopes, by_intercept])


def project(
    table: Any, centre: Array, centre_low: Array, matrix: Array, offsets: Array, /
) -> tuple[Array, bool]:
    rows, offsets = table.rows, _dense(offsets)
    out = np.empty((len(offsets), rows))
    finite = run(
        rows * matrix.size,
        projection.project,
        table.data,
        _dense(centre),
        _dense(centre_low),
        _dense(matrix).reshape(len(offsets), table.features),
        offsets,
        np.empty(panel_shape(table.features + table.targets, rows)),
        out,
    )
    return (out[0] if matrix.ndim == 1 else out), bool(finite)


def residuals(table: Any, given: Residuals, /) -> Array:
    work = 20 * table.rows * given.coef.size
    return run(work, many_residuals.exact_residuals, table.data, given).T


def path_squares(table: Any, path: Path, /) -> Array:
    work = table.rows * path.slopes.size * len(path.basis)
    return run(work, many_residuals.path_squares, table.data, path)


def log_weights(table: Any, has_gaps: bool, /) -> float:
    data = table.data
    counts = data.weights > 0
    for values in (data.x, data.y) if has_gaps else ():
        counts &= ~np.isnan(values.max(axis=1))
    return float(np.log(data.weights[counts]).sum())


def cross_products(table: Any, /) -> Array:
    return run(work_of_fit(table.rows, table.features, 0), products_about_origin, table.data)


def subtract_effects(table: Any, effects: Any, with_lows: bool, /) -> Array:
    return levels.subtract_effects(table.data, effects)[: 1 + with_lows]


def summarize_absorbed(table: Any, effects: Any, with_lows: bool, /) -> Summary | None:
    p, total = table.features, None
    for _, part, (high, low) in levels.absorbed_chunks(table.data, effects):
        part = part._replace(x=high[:p].T, y=high[p:].T, x_low=NO_MATRIX, y_low=NO_MATRIX)
        part = part._replace(x_low=low[:p].T, y_low=low[p:].T) if with_lows else part
        if not (chunk := _summarize(part, np.zeros(len(high)), False)):
            return None
        total = merge(total, chunk) if total else chunk
    return total


def sum_absorbed(table: Any, effects: Any, coef: Any, codes: Array, sums: Array, /) -> None:
    totals = np.zeros(sums.shape[::-1])
    for rows, part, (left, _) in levels.absorbed_chunks(table.data, effects):
        factors = part.weights if part.weights.size else None
        if coef is not None:
            left, residuals = left[: len(coef)], left[len(coef)] - coef @ left[: len(coef)]
            factors = (
                residuals if factors is None else np.where(factors > 0, residuals, 0) * factors
            )
        add_by_level(left, factors, codes[rows], totals)
    sums += totals.T


def add_by_level(values: Array, factors: Array | None, codes: Array, sums: Array, /) -> None:
    each = np.ones(len(codes)) if factors is None else factors
    levels.add_by_level(typed(values), typed(each), typed(codes, np.int64), sums)


def descend(descent: Descent, /) -> tuple[Array, int, float, Array]:
    size, most_steps = len(descent.start), descent.most_steps
    typed = descent._replace(  # as the kernel was compiled, whatever numbers were given
        rate=float(descent.rate),
        momentum=float(descent.momentum),
        tolerance=float(descent.tolerance),
        blow_up=float(descent.blow_up),
        most_steps=min(most_steps, 2**62),
    )
    params, velocity, gradient = descent.start.copy(), np.zeros(size), np.empty(size)
    taken, test, histories = 0, math.nan, [np.empty((0, size))]
    while taken < most_steps:
        allowed = min(most_steps - taken, 1 + _WORK_PER_DESCENT // size**2)
        history = np.empty((allowed if descent.keep_history else 0, size))
        count, test = take_steps(typed, allowed, params, velocity, gradient, history)
        taken += count
        if descent.keep_history:
            histories.append(history[:count])
        if not descent.tolerance <= test <= descent.blow_up:
            break
    return params, taken, float(test), np.concatenate(histories)


def number_labels(keys: Array, /) -> tuple[Array, Array]:
    return run(50 * keys.size, lambda stop: labels.number_labels(_dense(keys, np.uint64)))


def number_text(series: Any, /) -> None:
    """Left to the series' own library."""
