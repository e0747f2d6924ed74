"""Wald's test of linear restrictions on a fit's parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.types import Array, Names
from .._data import options
from . import statistics
from .estimate import Estimate

# What rounding may leave of a restriction that others imply, or of its part along a dependence.
_ROUNDING = 1e-9


def _named_rows(given: list[Any], names: Names, size: int) -> Array:
    places = {"intercept": len(names)} if size > len(names) else {}
    places |= {name: place for place, name in enumerate(names)}  # type: ignore[misc]
    if unknown := [name for name in given if name not in places]:
        raise ValueError(f"restrictions name {unknown}, but the parameters are {list(places)}")
    return np.eye(size)[[places[name] for name in given]]


def read_restrictions(given: Any, values: Any, names: Names, size: int) -> tuple[Array, Array]:
    """A matrix over `size` parameters, and the value of each of its rows."""
    listed = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    listed = [given] if isinstance(given, tuple) and given in names else listed
    has_text = any(isinstance(own, str) for own in listed)
    are_names = all(not isinstance(own, list | np.ndarray) and own in names for own in listed)
    if are_names and not has_text and len(listed) == size and np.ndim(listed) == 1:
        raise ValueError(
            f"restrictions {listed} may be names or one row; give a matrix, such as [{listed}]"
        )
    if has_text or are_names:
        matrix = _named_rows(listed, names, size)
    else:
        matrix = np.atleast_2d(options.finite_array("restrictions", given))
    if matrix.ndim != 2 or matrix.shape[1] != size or not len(matrix):
        last = ", the intercept last" * (size > len(names))
        raise ValueError(
            f"restrictions must be feature names, or rows of {size} numbers{last}, but their shape "
            f"is {matrix.shape}"
        )
    scaled = statistics.ratio(matrix, statistics.norms(matrix).clip(np.finfo(float).tiny))
    scaled = np.nan_to_num(statistics.ratio(scaled.T, statistics.norms(scaled.T)))
    if np.linalg.matrix_rank(scaled, _ROUNDING) < len(matrix):
        raise ValueError("restrictions must be independent, but some follow from the others")
    wanted = options.finite_array("values", values)
    if wanted.shape not in ((), (len(matrix),)):
        raise ValueError(
            f"values must be one number, or one for each of the {len(matrix)} restriction(s), not "
            f"of shape {wanted.shape}"
        )
    return matrix, wanted


def _is_testable(fit: Estimate, matrix: Array) -> bool:
    """Whether no restriction changes along a dependence of the columns."""
    if fit.solution.factor is None:
        return False
    slopes = fit.dependencies()
    constants = -slopes @ fit.solution.centre * fit.solution.loose_intercept
    null = np.column_stack([slopes, constants])[:, : matrix.shape[1]].T
    return bool((np.abs(matrix @ null) <= _ROUNDING * (np.abs(matrix) @ np.abs(null))).all())


def wald_statistic(fit: Estimate, matrix: Array, departures: Array) -> Array:
    """Per target, F. `departures` is (targets, restrictions)."""
    combinations = fit.whitened_parameters() @ matrix.T
    if not _is_testable(fit, matrix) or len(matrix) > fit.parameters:
        return np.full(len(departures), np.nan)
    sizes = statistics.norms(combinations)
    directions, departures = combinations / sizes, departures / sizes
    if fit.sandwich:
        return fit.sandwich.wald(
            directions, statistics.ratio(departures, fit.solution.residual_rms[:, None])
        )
    whitened = np.linalg.solve(np.linalg.qr(directions)[1].T, departures.T)
    roots = statistics.ratio(statistics.norms(whitened), statistics.error_scale(fit.solution))
    return np.asarray(statistics.square(roots) / len(matrix))
