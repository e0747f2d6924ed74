"""From a double-double factor to the solution, by way of estimates that rare steps may adjust."""

from __future__ import annotations

import numpy as np

from ..._core.types import FLOAT64_ERROR, Array, Step
from ..plumbing.compiler import kernel, record
from .double_double import (
    DOUBLE_DOUBLE,
    ldexp,
    load,
    multiply,
    precise_dot,
    store,
    subtract,
    times_power,
    widen,
)
from .pivoted import Factor, regress
from .solution import Fitted
from .summary import Sums, mean_of, root_mean, square_of

# Of one target, in the factor's units. Its slopes are a row of another array.
ESTIMATE = record(
    intercept=DOUBLE_DOUBLE,
    objective=DOUBLE_DOUBLE,  # the residuals' squares plus the penalty on the slopes
    mean_residual=DOUBLE_DOUBLE,  # 0 unless the intercept is penalised
)


@kernel
def estimate(summary: Sums, factor: Factor, stop: Array, estimates: Array, slopes: Array) -> None:
    """Regress the factor's targets on its pivots. The slopes of dependent columns stay 0."""
    p = len(factor.means)
    for t in range(len(estimates)):
        if stop[0]:
            return
        regress(factor, p + t, slopes[t])
        mean = mean_of(summary.columns[p + factor.first_target + t])
        store(estimates[t].intercept, subtract(mean, precise_dot(slopes[t], factor.means)))
        store(estimates[t].objective, load(factor.columns[p + t].remainder))


@kernel
def write_estimates(
    summary: Sums,
    factor: Factor,
    estimates: Array,
    slopes: Array,
    unmerged: bool,
    params: Array,
    out: Fitted,
) -> None:
    """Convert to the caller's units, for the targets whose `unmerged` is as given. `params` takes
    each one's intercept and slopes before they are rounded."""
    p = len(factor.means)
    for place in range(len(estimates)):
        t, own = factor.first_target + place, estimates[place]
        target, given = out.targets[t], summary.columns[p + t]
        if target.unmerged != unmerged:
            continue
        residual_squares, terms = load(own.objective), square_of(summary.products, p + t).hi
        for i in range(p):
            j, slope = factor.order[i], load(slopes[place, i])
            column = factor.columns[j]
            store(params[t, 1 + j], times_power(slope, given.exponent - column.units))
            out.coef[t, j] = params[t, 1 + j].hi
            penalty = multiply(multiply(slope, slope), widen(column.penalty))
            residual_squares = subtract(residual_squares, penalty)
            terms += slope.hi**2
        store(params[t, 0], times_power(load(own.intercept), given.exponent))
        target.intercept = params[t, 0].hi
        centre_value = subtract(mean_of(given), load(own.mean_residual))
        store(target.centre_value, times_power(centre_value, given.exponent))
        # Anything smaller is the rounding of the sums, on an exact fit.
        squares = residual_squares.hi if residual_squares.hi > 1e-30 * terms else 0.0
        target.residual_rms = root_mean(summary.totals[0], squares, given.exponent)


@kernel
def describe_summary(summary: Sums, out: Fitted) -> int:
    """Write what does not depend on alpha, and give the number of rows."""
    p, totals, overall = len(out.features), summary.totals[0], out.overall[0]
    if totals.rows == 0:
        return 0
    overall.step = Step.FLOAT64.value if totals.error >= FLOAT64_ERROR else Step.DOUBLE_DOUBLE.value
    overall.n_obs = totals.rows
    overall.root_weight = ldexp(np.sqrt(totals.weight.hi), totals.weight_exponent // 2)
    for j in range(len(summary.columns)):
        given = summary.columns[j]
        spread = root_mean(totals, square_of(summary.products, j).hi, given.exponent)
        if j < p:
            out.features[j].spread = spread
            store(out.features[j].centre, times_power(mean_of(given), given.exponent))
        else:
            out.targets[j - p].spread = spread
    return totals.rows


@kernel
def describe_factor(summary: Sums, factor: Factor, rank: int, out: Fitted) -> None:
    """Write the rank, the order, and R = sqrt(D) U for the pivots."""
    out.overall[0].rank, out.overall[0].loose_intercept = rank, False
    for position in range(len(out.features)):
        j = factor.order[position]
        out.features[position].order, out.features[position].tolerance = j, 0.0
        for i in range(len(out.features)):
            entry = 0.0
            if i <= position < rank:
                pivot = factor.columns[factor.order[i]]
                entry = root_mean(summary.totals[0], pivot.remainder.hi, factor.columns[j].units)
                entry *= factor.upper[i, j].hi if i < position else 1.0
            out.factor[i, position] = entry
