"""Step 3: solving a summary in double-double."""

from __future__ import annotations

import numpy as np

from .._records import DEPENDENT, NO_ROWS, SOLVED, Array, SolutionRecord, SummaryRecord
from .compiler import ZERO, allocating, compiled
from .pivoted import PivotedFactor, factorize, regress, substitute_back
from .summary import mean_of, square_of
from .twofold import Twofold, add, add_product, divide, multiply, times_power, twofold


@compiled
def sharing_alpha(alphas: Array, first: int, targets: int) -> tuple[float, int]:
    """The alpha of target `first`, and how many targets from there on share it."""
    if len(alphas) == 1:
        return alphas[0], targets - first
    end = first + 1
    while end < targets and alphas[end] == alphas[first]:
        end += 1
    return alphas[first], end - first


@compiled
def _root_mean(summary: SummaryRecord, squares: float, exponent: float) -> float:
    return times_power(twofold(np.sqrt(squares / summary.weight[0].real)), exponent).real


@compiled
def _dot(a: Array, b: Array) -> Twofold:
    total = twofold(0.0)
    for i in range(len(a)):
        total = add_product(total, a[i], b[i])
    return total


@allocating
def _describe_factor(
    summary: SummaryRecord, factor: PivotedFactor, rank: int, out: SolutionRecord
) -> None:
    p = len(factor.unit)
    out.header[0], out.header[3] = DEPENDENT if rank < p else SOLVED, rank
    multiples = np.empty(rank, np.complex128)
    for position in range(p):
        j = factor.order[position]
        out.order[position] = j
        unit = summary.exponent[j] + factor.exponent[j]
        noise = regress(factor, j, multiples) if position >= rank else 0.0
        for i in range(p):
            pivot, entry = factor.order[i], 0.0
            if i <= position < rank:
                entry = _root_mean(summary, factor.remainder[pivot].real, unit)
                entry *= factor.unit[i, j].real if i < position else 1.0
            elif i < rank <= position:
                # A term too small to tell from the input's rounding is no part of the dependency.
                square = times_power(square_of(summary, pivot), -2 * factor.exponent[pivot]).real
                if abs(multiples[i].real) * np.sqrt(square + factor.penalty[pivot]) > max(
                    noise, factor.threshold[j]
                ):
                    entry = times_power(
                        multiples[i], unit - summary.exponent[pivot] - factor.exponent[pivot]
                    ).real
            out.factor[i, position] = entry


@allocating
def _solve_target(
    summary: SummaryRecord,
    factor: PivotedFactor,
    rank: int,
    column: int,
    target: int,
    intercept_alpha: float,
    out: SolutionRecord,
    params: Array,
) -> None:
    p, weight = len(factor.unit), summary.weight[0]
    slopes, means = np.empty(rank, np.complex128), np.empty(rank, np.complex128)
    regress(factor, column, slopes)
    for i in range(rank):
        means[i] = times_power(mean_of(summary, factor.order[i]), -factor.exponent[factor.order[i]])
    centre, squares = mean_of(summary, p + target), factor.remainder[column]
    intercept = add(centre, -_dot(slopes, means))

    if intercept_alpha > 0:
        # A penalised intercept acts as one more row, at the centre, of weight `tension`. That is a
        # rank-one correction, where a column of ones would undo the centring.
        alpha = twofold(min(times_power(twofold(intercept_alpha), -summary.header[1]).real, 1e250))
        kept = divide(weight, add(weight, alpha))
        tension = multiply(alpha, kept)
        reach = means.copy()
        for i in range(rank):
            for k in range(i + 1, rank):
                reach[k] = add_product(reach[k], -reach[i], factor.unit[i, factor.order[k]])
            reach[i] = divide(reach[i], factor.remainder[factor.order[i]])
        substitute_back(factor, reach, rank)
        leverage = _dot(reach, means)
        gap = divide(intercept, add_product(twofold(1.0), tension, leverage))
        pull = multiply(tension, gap)
        for i in range(rank):
            slopes[i] = add_product(slopes[i], pull, reach[i])
        miss = divide(pull, weight)
        intercept, centre = multiply(gap, kept), add(centre, -miss)
        squares = add_product(squares, pull, add_product(miss, pull, leverage))

    unit, terms = summary.exponent[p + target], square_of(summary, p + target).real
    for i in range(p):
        j, coef = factor.order[i], twofold(0.0)
        if i < rank:
            coef = times_power(slopes[i], unit - summary.exponent[j] - factor.exponent[j])
            squares = add_product(
                squares, multiply(slopes[i], slopes[i]), twofold(-factor.penalty[j])
            )
            terms += slopes[i].real ** 2
        params[target, 1 + j], out.coef[target, j] = coef, coef.real
    params[target, 0] = times_power(intercept, unit)
    out.intercept[target] = params[target, 0].real
    centre = times_power(centre, unit)
    out.centre[p + target], out.centre_low[p + target] = centre.real, centre.imag
    # Anything smaller is the rounding of the sums, on an exact fit.
    out.residual_rms[target] = (
        _root_mean(summary, squares.real, unit) if squares.real > 1e-30 * terms else 0.0
    )


@allocating
def solve_precisely(
    summary: SummaryRecord,
    alphas: Array,
    penalize_intercept: bool,
    stop: Array,
    out: SolutionRecord,
) -> Array:
    """Fill `out`, and give each target's intercept and slopes before they are rounded."""
    targets, p = out.coef.shape
    params = np.zeros((targets, p + 1), np.complex128)
    out.header[0], out.header[1] = NO_ROWS, summary.header[0]
    if summary.header[0] == 0:
        return params
    out.header[2] = times_power(
        twofold(np.sqrt(summary.weight[0].real)), summary.header[1] / 2
    ).real
    for j in range(p + targets):
        centre = times_power(mean_of(summary, j), summary.exponent[j])
        out.centre[j], out.centre_low[j] = centre.real, centre.imag
        out.spread[j] = _root_mean(summary, square_of(summary, j).real, summary.exponent[j])
    first = ZERO
    while not stop[0]:
        alpha, count = sharing_alpha(alphas, first, targets)
        factor, rank = factorize(summary, first, count, alpha, stop)
        for t in range(count):
            if not stop[0]:
                _solve_target(
                    summary, factor, rank, p + t, first + t, alpha * penalize_intercept, out, params
                )
        first += count
        # Dependencies are reported for one factor, so the caller then takes each alpha on its own.
        if (rank < p or first == targets) and not stop[0]:
            _describe_factor(summary, factor, rank, out)
            break
    return params
