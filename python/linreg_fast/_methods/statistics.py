"""Formulas that every kind of result uses. They work on arrays, and give NaN where undefined."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import NoStatisticError
from .._records import Array


def refuse_if_penalized(penalized: bool) -> None:
    if penalized:
        raise NoStatisticError(
            "a penalised (ridge) fit has no standard errors: with alpha > 0 the coefficients are "
            "biased, so the usual intervals and tests do not hold; use ols"
        )


def ratio(top: Any, bottom: Any) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.divide(top, bottom))


def square(value: Any) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.square(value))


def norms(matrix: Array) -> Array:
    """Euclidean norms of the columns, safe from overflow and underflow."""
    sizes = np.abs(matrix).max(axis=0, initial=np.finfo(float).tiny)
    return np.asarray(sizes * np.sqrt(np.square(matrix / sizes).sum(axis=0)))


def r_squared(residual_rms: Array, spread: Array) -> Array:
    return np.asarray(np.where(spread > 0, 1 - square(ratio(residual_rms, spread)), np.nan))


def error_scale(residual_rms: Array, freedom: Any) -> Array:
    """What turns a unit error into a standard error."""
    return np.asarray(residual_rms / np.sqrt(np.where(freedom > 0, freedom, np.nan)))


def two_sided_p(t: Array, freedom: Any) -> Array:
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(freedom, -np.abs(t)))


def interval(centre: Any, error: Any, freedom: Any, level: float) -> Array:
    """Student's t interval, with a last axis of its lower and upper ends."""
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}")
    reach = -stdtrit(freedom, (1 - level) / 2) * error
    return np.stack([centre - reach, centre + reach], axis=-1)
