"""Ridge with a penalty on the intercept too.

That penalty acts as one more row, at x = 0 and y = 0, of weight alpha * weight / (alpha + weight)
in the centred problem. One more row is a small correction to a finished fit (Sherman-Morrison),
where a column of ones would undo the centring.
"""

from __future__ import annotations

from ..._core.types import Array
from ..plumbing.compiler import kernel
from .double_double import (
    add,
    add_to,
    divide,
    ldexp,
    load,
    multiply,
    precise_dot,
    store,
    subtract_product,
    widen,
)
from .pivoted import Factor, substitute_back
from .summary import Sums


@kernel
def penalize_intercepts(
    summary: Sums,
    factor: Factor,
    rank: int,
    alpha: float,
    direction: Array,
    estimates: Array,
    slopes: Array,
) -> None:
    """Correct the estimates. `direction` is work space, with a DOUBLE_DOUBLE for each pivot."""
    totals = summary.totals[0]
    weight, scaled_alpha = (
        load(totals.weight),
        widen(min(ldexp(alpha, -totals.weight_exponent), 1e250)),
    )
    shrinkage = divide(weight, add(weight, scaled_alpha))
    row_weight = multiply(scaled_alpha, shrinkage)

    # The slopes of all targets move along inverse(U'DU) means.
    for i in range(rank):
        store(direction[i], load(factor.means[i]))
    for i in range(rank):
        entry = load(direction[i])
        for k in range(i + 1, rank):
            subtract_product(direction[k], entry, load(factor.upper[i, factor.order[k]]))
        store(direction[i], divide(entry, load(factor.columns[factor.order[i]].remainder)))
    substitute_back(factor, direction, rank)
    leverage = precise_dot(direction, factor.means)

    for t in range(len(estimates)):
        own = estimates[t]
        row_residual = divide(load(own.intercept), add(widen(1.0), multiply(row_weight, leverage)))
        step = multiply(row_weight, row_residual)
        for i in range(rank):
            add_to(slopes[t, i], multiply(step, load(direction[i])))
        store(own.intercept, multiply(row_residual, shrinkage))
        store(own.mean_residual, divide(step, weight))
        growth = add(load(own.mean_residual), multiply(step, leverage))
        add_to(own.objective, multiply(step, growth))
