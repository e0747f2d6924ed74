"""A summary, factored in double-double for one alpha and one view of the input's rounding.

Vectors over the features are in the factor's order and units.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._records import DEPENDENT, SOLVED, Array, SolutionRecord, SummaryRecord
from . import null_space
from .compiler import allocating, compiled
from .pivoted import RESOLUTION, PivotedFactor, factorize, regress, substitute_back
from .summary import mean_of, root_mean, square_of
from .twofold import Twofold, add, add_product, divide, multiply, times_power, twofold


class Factored(NamedTuple):
    factor: PivotedFactor
    rank: int
    first_target: int
    units: Array  # the power of two that converts each column to the caller's units
    means: Array
    multiples: Array  # per dependent column, its regression on the pivots
    noise: Array  # per dependent column, how much of what is left of it could be rounding
    reflectors: Array  # these two are the null space
    swaps: Array


@compiled
def _dot(a: Array, b: Array) -> Twofold:
    total = twofold(0.0)
    for i in range(len(a)):
        total = add_product(total, a[i], b[i])
    return total


@compiled
def _square(summary: SummaryRecord, factor: PivotedFactor, j: int) -> float:
    return times_power(square_of(summary, j), -2 * factor.exponent[j]).real


@allocating
def factor_summary(
    summary: SummaryRecord, first: int, count: int, alpha: float, most_rounding: float, stop: Array
) -> Factored:
    factor, rank = factorize(summary, first, count, alpha, most_rounding, stop)
    p = len(factor.unit)
    units, means = np.empty(p), np.empty(p, np.complex128)
    for i in range(p):
        j = factor.order[i]
        units[i] = summary.exponent[j] + factor.exponent[j]
        means[i] = times_power(mean_of(summary, j), -factor.exponent[j])
    multiples, noise = np.empty((p - rank, rank), np.complex128), np.empty(p - rank)
    vectors = np.zeros((p, p - rank))
    for d in range(0 if stop[0] else p - rank):
        j = factor.order[rank + d]
        noise[d] = regress(factor, j, multiples[d])
        vectors[rank + d, d] = times_power(twofold(-1.0), -units[rank + d]).real
        for i in range(rank):
            pivot = factor.order[i]
            norm = np.sqrt(_square(summary, factor, pivot) + factor.penalty[pivot])
            # A term too small to tell from the input's rounding is no part of the dependence.
            if abs(multiples[d, i].real) * norm <= max(noise[d], factor.threshold[j]):
                multiples[d, i] = twofold(0.0)
            vectors[i, d] = times_power(multiples[d, i], -units[i]).real
    swaps = null_space.factor(vectors, stop)
    return Factored(factor, rank, first, units, means, multiples, noise, vectors, swaps)


@allocating
def _residual_squares(
    summary: SummaryRecord, factor: PivotedFactor, target: int, slopes: Array
) -> Twofold:
    """y'y - 2 b'X'y + b'X'X b, about the means."""
    p = len(slopes)
    b = np.empty(p, np.complex128)
    for i in range(p):
        b[factor.order[i]] = times_power(slopes[i], -factor.exponent[factor.order[i]])
    squares = square_of(summary, p + target)
    for i in range(p):
        row = summary.products[i]
        half = add(_dot(b[i + 1 :], row[i + 1 :]), -row[p + target])
        squares = add_product(squares, b[i], add_product(add(half, half), b[i], row[i]))
    return squares


@allocating
def _shorten(factored: Factored, slopes: Array) -> None:
    """Spread slopes that give the dependent columns no weight over them, to the least norm in the
    caller's units. Slopes that have no part in a dependence keep all their digits."""
    coef = np.empty(len(slopes))
    for i in range(len(slopes)):
        coef[i] = times_power(slopes[i], -factored.units[i]).real
    null_space.remove_from(factored.reflectors, factored.swaps, coef)
    for i in range(len(slopes)):
        slope = times_power(twofold(coef[i]), factored.units[i])
        if slope.real != slopes[i].real:
            slopes[i] = slope


@allocating
def solve_target(
    summary: SummaryRecord,
    factored: Factored,
    target: int,
    intercept_alpha: float,
    out: SolutionRecord,
    params: Array,
) -> None:
    """Write a target's solution of least norm, and its residuals' size."""
    factor, rank, means = factored.factor, factored.rank, factored.means
    p, weight = len(means), summary.weight[0]
    column, slopes = p + target - factored.first_target, np.empty(p, np.complex128)
    regress(factor, column, slopes)
    squares, miss = factor.remainder[column], twofold(0.0)  # `miss` is the mean residual
    intercept = add(mean_of(summary, p + target), -_dot(slopes, means))

    if intercept_alpha > 0:
        # A penalised intercept acts as one more row, at the centre, of weight `row_weight`. That is
        # a rank-one correction, where a column of ones would undo the centring.
        alpha = twofold(min(times_power(twofold(intercept_alpha), -summary.header[1]).real, 1e250))
        shrinkage = divide(weight, add(weight, alpha))
        row_weight = multiply(alpha, shrinkage)
        direction = means[:rank].copy()
        for i in range(rank):
            for k in range(i + 1, rank):
                direction[k] = add_product(
                    direction[k], -direction[i], factor.unit[i, factor.order[k]]
                )
            direction[i] = divide(direction[i], factor.remainder[factor.order[i]])
        substitute_back(factor, direction, rank)
        leverage = _dot(direction, means)
        gap = divide(intercept, add_product(twofold(1.0), row_weight, leverage))
        step = multiply(row_weight, gap)
        for i in range(rank):
            slopes[i] = add_product(slopes[i], step, direction[i])
        intercept, miss = multiply(gap, shrinkage), divide(step, weight)
        squares = add_product(squares, step, add_product(miss, step, leverage))
    for i in range(rank):
        penalty = twofold(-factor.penalty[factor.order[i]])
        squares = add_product(squares, multiply(slopes[i], slopes[i]), penalty)
    if rank < p:
        before = _dot(slopes, means)
        _shorten(factored, slopes)
        intercept = add(intercept, add(before, -_dot(slopes, means)))
        squares = _residual_squares(summary, factor, target, slopes)
        squares = add_product(squares, weight, multiply(miss, miss))

    unit, terms = summary.exponent[p + target], square_of(summary, p + target).real
    for i in range(p):
        coef = times_power(slopes[i], unit - factored.units[i])
        params[target, 1 + factor.order[i]], out.coef[target, factor.order[i]] = coef, coef.real
        terms += slopes[i].real ** 2
    params[target, 0] = times_power(intercept, unit)
    out.intercept[target] = params[target, 0].real
    centre = times_power(add(mean_of(summary, p + target), -miss), unit)
    out.centre[p + target], out.centre_low[p + target] = centre.real, centre.imag
    # Anything smaller is the rounding of the sums, on an exact fit.
    out.residual_rms[target] = (
        root_mean(summary, squares.real, unit) if squares.real > 1e-30 * terms else 0.0
    )


@compiled
def _moves_intercept(summary: SummaryRecord, factored: Factored, d: int) -> bool:
    """A dependent column is multiples of the pivots plus a constant. Unless that is 0, to within
    the input's rounding and the multiples' own error, the data do not determine the intercept."""
    factor, means, multiples = factored.factor, factored.means, factored.multiples[d]
    constant = add(means[factored.rank + d], -_dot(multiples, means)).real
    distance = terms = 0.0
    for i in range(factored.rank):
        distance += abs(means[i].real) if multiples[i].real else 0.0
        terms += abs(multiples[i].real * means[i].real)
    j = factor.order[factored.rank + d]
    left, error = factor.remainder[j].real, 0.0
    if left > RESOLUTION**2 * _square(summary, factor, j):
        error = np.sqrt(left / summary.header[0]) * distance
    rounding = factored.noise[d] / np.sqrt(summary.weight[0].real)
    return abs(constant) > 4 * (rounding + error) + 1e-28 * terms


@compiled
def describe(summary: SummaryRecord, factored: Factored, out: SolutionRecord) -> None:
    """Write the rank, the factor and the dependencies."""
    factor, rank, units = factored.factor, factored.rank, factored.units
    p = len(units)
    out.header[0], out.header[3], out.loose_intercept[0] = (
        DEPENDENT if rank < p else SOLVED,
        rank,
        0,
    )
    for position in range(p):
        j, d = factor.order[position], position - rank
        out.order[position], out.tolerance[position] = j, 0.0
        for i in range(p):
            entry = 0.0
            if i <= position < rank:
                entry = root_mean(summary, factor.remainder[factor.order[i]].real, units[position])
                entry *= factor.unit[i, j].real if i < position else 1.0
            elif i < rank <= position:
                entry = times_power(factored.multiples[d, i], units[position] - units[i]).real
            out.factor[i, position] = entry
        if position >= rank:
            tolerance = max(factored.noise[d], factor.threshold[j])
            out.tolerance[position] = root_mean(summary, tolerance**2, units[position])
            if _moves_intercept(summary, factored, d):
                out.loose_intercept[0] = 1
