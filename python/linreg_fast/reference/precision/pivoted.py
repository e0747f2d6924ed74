"""The double-double factorisation X'X + alpha I = U'DU of a summary. It decides the rank.

U is upper triangular with a diagonal of 1s, and D is diagonal. Each step picks a column, the pivot,
and takes its part out of all the others. A column of which only rounding is left is dependent.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import driver, kernel, record
from .double_double import (
    DOUBLE_DOUBLE,
    add,
    divide,
    ldexp,
    load,
    multiply,
    store,
    subtract_product,
    times_power,
    widen,
)
from .solution import Penalty
from .summary import Sums, mean_of, square_of

RANK_TOLERANCE = 1e-12  # a remainder below this share of a column's centred norm is dependent
RESOLUTION = 2e-15  # the least remainder that double-double can see

# The factor's columns are the features and then some targets. Each is divided by 2**exponent, on
# top of the summary's scaling, which brings a feature's square near 1.
FACTOR_COLUMN = record(
    exponent=np.int64,
    units=np.int64,  # the power of two that leads back to the caller's units
    penalty=np.float64,
    noise=np.float64,  # how much of its norm could be the input's rounding
    threshold=np.float64,  # a remainder whose root is no larger than this is none
    remainder=DOUBLE_DOUBLE,  # what is left of its square; for a pivot, its entry of D
    depth=np.int64,  # how many pivots were taken out of it
)


class Factor(NamedTuple):
    """Vectors over the features are in the order of `order`, and in the factor's units."""

    columns: Array  # a FACTOR_COLUMN each
    order: Array  # the column at each position: the pivots, the dependent ones, the targets
    upper: Array  # upper[i, column] is the entry of U for pivot i
    means: Array
    first_target: int


@kernel
def _prepare(summary: Sums, alpha: float, most_rounding: float, factor: Factor) -> None:
    p, totals = len(factor.upper), summary.totals[0]
    for j in range(len(factor.columns)):
        column, factor.order[j] = factor.columns[j], j
        if j >= p:
            store(column.remainder, square_of(summary.products, factor.first_target + j))
            continue
        given, square = summary.columns[j], square_of(summary.products, j)
        alpha_exponent = -totals.weight_exponent - 2 * given.exponent
        size, alpha_size = math.frexp(square.hi)[1], math.frexp(alpha)[1] + alpha_exponent
        if alpha > 0 and (alpha_size > size or not square.hi > 0):
            size = alpha_size
        exponent = column.exponent = size // 2
        column.units = given.exponent + exponent
        column.penalty = ldexp(alpha, alpha_exponent - 2 * exponent)
        store(column.remainder, add(times_power(square, -2 * exponent), widen(column.penalty)))
        norm = np.sqrt(column.remainder.hi)
        column.noise = column.threshold = RESOLUTION * norm
        if alpha == 0:
            uncentred_norm = np.sqrt(square.hi + totals.weight.hi * mean_of(given).hi ** 2)
            rounding = min(given.precision, most_rounding) * ldexp(uncentred_norm, -exponent)
            column.noise = max(column.noise, rounding)
            column.threshold = max(column.noise, RANK_TOLERANCE * norm)


@kernel
def substitute_back(factor: Factor, vector: Array, count: int) -> None:
    """vector = inverse(U) vector, over the first `count` pivots."""
    for i in range(count - 2, -1, -1):
        for k in range(i + 1, count):
            subtract_product(vector[i], load(factor.upper[i, factor.order[k]]), load(vector[k]))


@kernel
def regress(factor: Factor, j: int, slopes: Array) -> float:
    """Regress column j on its pivots, and give the noise that its remainder then carries."""
    depth, noise = factor.columns[j].depth, factor.columns[j].noise
    for i in range(depth):
        store(slopes[i], load(factor.upper[i, j]))
    substitute_back(factor, slopes, depth)
    for i in range(depth):
        noise += abs(slopes[i].hi) * factor.columns[factor.order[i]].noise
    return noise


@kernel
def _eliminate(products: Array, factor: Factor, rank: int) -> None:
    """Take the pivot at position `rank` out of all later columns."""
    columns, upper, p = factor.columns, factor.upper, len(factor.upper)
    pivot, row, rest = factor.order[rank], upper[rank], factor.order[rank + 1 :]
    for j in rest:
        other = j if j < p else factor.first_target + j
        entry = products[pivot, other] if pivot < other else products[other, pivot]
        store(row[j], times_power(load(entry), -columns[pivot].exponent - columns[j].exponent))
    for i in range(rank):
        multiple = multiply(load(upper[i, pivot]), load(columns[factor.order[i]].remainder))
        for j in rest:
            subtract_product(row[j], multiple, load(upper[i, j]))
    inverse = divide(widen(1.0), load(columns[pivot].remainder))
    for j in rest:
        product = load(row[j])
        store(row[j], multiply(product, inverse))
        subtract_product(columns[j].remainder, product, load(row[j]))


@kernel
def _pivot(summary: Sums, slopes: Array, stop: Array, factor: Factor) -> int:
    """The pivot is the column that stands furthest above its noise, so that neither units nor
    column order decide. Dependent columns move behind the candidates. Gives the rank."""
    columns, order, p = factor.columns, factor.order, len(factor.upper)
    rank, candidates = 0, p
    while rank < candidates and not stop[0]:
        best, best_clearance = rank, 0.0
        for position in range(rank, candidates):
            column = columns[order[position]]
            column.depth = rank
            clearance = column.remainder.hi / column.threshold**2
            if not clearance > 1:
                best, best_clearance = position, 0.0
                break
            if clearance > best_clearance:
                best, best_clearance = position, clearance
        j = order[best]
        if best_clearance > 1 and columns[j].remainder.hi > regress(factor, j, slopes) ** 2:
            order[best], order[rank] = order[rank], j
            _eliminate(summary.products, factor, rank)
            rank += 1
        else:
            candidates -= 1
            order[best], order[candidates] = order[candidates], j
    for position in range(len(order)):
        j = order[position]
        if j < p:
            mean = times_power(mean_of(summary.columns[j]), -columns[j].exponent)
            store(factor.means[position], mean)
        else:
            columns[j].depth = rank
    return rank


@driver
def factorize(
    summary: Sums, penalty: Penalty, most_rounding: float, stop: Array
) -> tuple[Factor, int]:
    """The factor for the targets of a penalty, and the rank. No column counts as rounded by more
    than `most_rounding`, relative to its values."""
    p = len(summary.products) - 1
    size = p + penalty.end - penalty.first
    factor = Factor(
        np.zeros(size, FACTOR_COLUMN),
        np.zeros(size, np.int64),
        np.zeros((p, size), DOUBLE_DOUBLE),
        np.zeros(p, DOUBLE_DOUBLE),
        penalty.first,
    )
    _prepare(summary, penalty.alpha, most_rounding, factor)
    return factor, _pivot(summary, np.zeros(p, DOUBLE_DOUBLE), stop, factor)
