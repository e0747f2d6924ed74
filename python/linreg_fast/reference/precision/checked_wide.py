"""The method of wide.py, refined until it keeps the promise.

Sizes are root mean squares, so a penalty is alpha over the total weight.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.types import Array, Solution, Step
from ..plumbing.data import Data
from ..ridge import factor_ridge
from ..wide import solve_duals
from .accuracy import PROMISE
from .centred_rows import CentredRows
from .float64 import measure_sensitivity

# Sizes of the inverse of the rows' scaled products. Up to the first, a solution keeps the promise.
# Up to the second, each round of refinement gains a digit or more.
_MOST_SENSITIVITY, _MOST_REFINABLE = 2000.0, 1e14
_MOST_ROUNDS = 10


def _norms(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=1))


def _in_range(squares: Any) -> Any:
    return (squares > 1e-100) & (squares < 1e100)


def _solve(
    products: Array, raw_squares: Array, penalties: Array, sides: Array, stop: Array
) -> float:
    """Overwrite the right-hand sides with their duals, and give the worst sensitivity."""
    worst = 0.0
    for penalty in np.unique(penalties).tolist():
        factor, own = products.copy(), sides[penalties == penalty]
        if not (penalty < 1e100 and factor_ridge(factor, penalty, stop)):
            return np.inf
        worst = max(worst, measure_sensitivity(factor, raw_squares, penalty, _MOST_SENSITIVITY))
        solve_duals(factor, own)
        sides[penalties == penalty] = own
    return worst


@np.errstate(all="ignore")
def fit_wide(data: Data, alphas: Any, intercept: bool, stop: Array) -> Solution | None:
    """None if the rows are too nearly dependent, and on values out of range or to refuse."""
    rows, p = CentredRows(data, intercept, stop), data.x.shape[1]
    if not _in_range(rows.weight):
        return None
    products, raw_squares = rows.products()
    targets = rows.shifted(slice(p, p + data.y.shape[1]))
    duals, penalties = rows.centred(targets), np.broadcast_to(alphas / rows.weight, len(targets))
    target_norms = _norms(duals)
    if not (
        _in_range(products.trace()) and (_in_range(target_norms**2) | ~duals.any(axis=1)).all()
    ):
        return None
    sensitivity = _solve(products, raw_squares, penalties, duals, stop)
    if not sensitivity <= _MOST_REFINABLE:
        return None
    coef, means, feature_squares = rows.combine(duals)

    def promise_norms(vectors: Array) -> Array:
        return _norms(vectors * np.sqrt((feature_squares - means**2).clip(0) + penalties[:, None]))

    levels, is_exact = np.zeros(len(coef)), False
    for done in range(_MOST_ROUNDS if sensitivity > _MOST_SENSITIVITY else 0):
        # Forming Z'u rounds each coefficient by a share of |z| |u|, and no residual shows the part
        # of that which is outside the span of the rows.
        rounding = 1e-16 * np.sqrt(128 / max(len(products), 128)) * _norms(duals)
        allowed = PROMISE * (promise_norms(coef) + target_norms)
        is_accurate = (rounding * promise_norms(np.sqrt(feature_squares)) <= allowed).all()
        if not is_exact and (done == 2 or not is_accurate):
            coef, is_exact = rows.combine_exactly(duals, means), True
        if is_exact:
            residuals = rows.exact_residuals(coef, levels)
            levels = levels + residuals @ rows.shares * intercept
        else:
            residuals = targets - rows.fitted(coef)
        steps = rows.centred(residuals) - penalties[:, None] * duals
        _solve(products, raw_squares, penalties, steps, stop)
        change = rows.combine_exactly(steps, means) if is_exact else rows.combine(steps)[0]
        duals, coef = duals + steps, coef + change
        if (3 * promise_norms(change) <= allowed).all():
            break
    else:
        if sensitivity > _MOST_SENSITIVITY:
            return None

    # Without an intercept the features span a constant, so the spread is about the mean anyway.
    target_means = targets @ rows.shares
    offsets = np.concatenate([means, target_means * intercept])
    centre = rows.shifts + offsets
    centre_low = (rows.shifts - centre) + offsets
    return Solution(
        Step.ROW_PRODUCTS,
        intercept,
        len(products),
        p if penalties.all() else len(products) - intercept,
        coef,
        centre[p:] - coef @ centre[:p],
        np.sqrt(rows.weight),
        residual_rms=penalties * _norms(duals),
        target_spread=_norms((targets - target_means[:, None]) * rows.roots),
        centre=centre[:p],
        centre_low=centre_low[:p],
        centre_value=centre[p:],
        centre_value_low=centre_low[p:],
        unmerged=np.zeros(len(coef), bool),
        own_constant=not intercept,
    )
