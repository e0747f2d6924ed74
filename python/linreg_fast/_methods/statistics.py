"""Formulas that every kind of result uses. They give NaN where undefined.

Those of a Solution serve one fit and many alike, and give a last axis over the targets.
"""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

import numpy as np

from .._core.errors import NoStatisticError
from .._core.types import Array, Solution, as_tuple


def refuse_if_penalized(alphas: Any) -> None:
    if alphas if type(alphas) is float else alphas.any():
        raise NoStatisticError(
            "a penalised (ridge) fit has no standard errors: with alpha > 0 the coefficients are "
            "biased, so the usual intervals and tests do not hold; use ols"
        )


@np.errstate(all="ignore")
def ratio(top: Any, bottom: Any) -> Array:
    return np.asarray(np.divide(top, bottom))


def square(value: Any) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.square(value))


def norms(matrix: Array) -> Array:
    """Euclidean norms of the columns, safe from overflow and underflow."""
    sizes = np.abs(matrix).max(axis=0, initial=sys.float_info.min)
    return np.asarray(sizes * np.sqrt(np.square(matrix / sizes).sum(axis=0)))


def freedom(solution: Solution) -> Any:
    """The residual degrees of freedom, or NaN if there are none."""
    left = -solution.has_intercept
    if type(solution) is Solution:
        if solution.freedom is not None:
            return solution.freedom[..., None]
        left -= solution.absorbed or 0
    left += solution.n_obs - solution.rank
    if type(left) is int:
        return left if left > 0 else math.nan
    return np.where(left > 0, left, np.nan)[..., None]


def absorbed(solution: Solution) -> int:
    return getattr(solution, "absorbed", 0) or 0


def with_known_errors(solution: Solution) -> Solution:
    return as_tuple(Solution, solution)._replace(known=True)  # type: ignore[no-any-return]


def are_errors_known(solution: Solution) -> bool:
    return type(solution) is Solution and bool(solution.known)


def test_freedom(solution: Solution) -> Any:
    """Known errors make a test normal, which is Student's with infinitely many."""
    return math.inf if are_errors_known(solution) else freedom(solution)


def error_scale(solution: Solution) -> Array:
    """The standard error of a whitened parameter."""
    if are_errors_known(solution):
        return ratio(np.ones_like(solution.residual_rms), np.expand_dims(solution.root_weight, -1))
    return solution.residual_rms / freedom(solution) ** 0.5  # type: ignore[no-any-return]


def root_squares(solution: Solution) -> Array:
    """The root of the weighted sum of squared residuals."""
    return np.asarray(solution.residual_rms * np.asarray(solution.root_weight)[..., None])


def stored_errors(solution: Solution) -> Any:
    """Those that many fits keep, or None."""
    if (unit := getattr(solution, "unit_errors", None)) is None:
        return solution.stderr
    return solution.residual_rms[..., None] * unit


def sigma(solution: Solution) -> Array:
    scale = solution.residual_rms / freedom(solution) ** 0.5
    return np.asarray(scale * np.asarray(solution.root_weight)[..., None])


def r_squared(solution: Solution) -> Array:
    spread = solution.target_spread
    return np.asarray(
        np.where(spread > 0, 1 - square(ratio(solution.residual_rms, spread)), np.nan)
    )


def adjusted_r_squared(solution: Solution) -> Array:
    total = (
        solution.n_obs - solution.has_intercept - solution.own_constant - bool(absorbed(solution))
    )
    return np.asarray(1 - (1 - r_squared(solution)) * np.expand_dims(total, -1) / freedom(solution))


@functools.cache
def _special() -> Any:
    """Imported on first use, because that takes longer than the rest of the package."""
    import scipy.special

    return scipy.special


def _is_normal(freedom: Any) -> bool:
    """Targets without rows have NaN beside the others' infinity."""
    return freedom == math.inf if type(freedom) is float else bool(np.isinf(freedom).any())


def two_sided_p(t: Array, freedom: Any) -> Array:
    low = np.copysign(t, -1.0)
    tail = _special().ndtr(low) if _is_normal(freedom) else _special().stdtr(freedom, low)
    return np.asarray(tail + tail)


def upper_f(f: Any, restrictions: Any, freedom: Any) -> Array:
    if _is_normal(freedom):
        return np.asarray(_special().chdtrc(restrictions, f * restrictions))
    return np.asarray(_special().fdtrc(restrictions, freedom, f))


def interval(centre: Any, error: Any, freedom: Any, level: float) -> Array:
    """Student's t interval, with a last axis of its lower and upper ends."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}")
    tail, special = (1 - level) / 2, _special()
    reach = (
        -(special.ndtri(tail) if _is_normal(freedom) else special.stdtrit(freedom, tail)) * error
    )
    return np.stack([centre - reach, centre + reach], axis=-1)
