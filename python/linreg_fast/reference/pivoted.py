"""The double-double factorisation A = U'DU of a summary plus a penalty. It decides the rank."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._records import Array, SummaryRecord
from .compiler import allocating, compiled
from .summary import mean_of, square_of
from .twofold import Twofold, add, add_product, divide, multiply, times_power, twofold

RANK_TOLERANCE = 1e-12  # a remainder below this share of a column's centred norm is dependent
RESOLUTION = 2e-15  # the least remainder that double-double can see


class PivotedFactor(NamedTuple):
    """Feature j is divided by 2**exponent[j], which brings its diagonal entry near 1.

    The columns are the features and then a range of targets.
    """

    order: Array  # the column at each position
    unit: Array  # unit[i, column] for pivot i
    remainder: Array  # what is left of a column's square; for a pivot, its entry of D
    exponent: Array
    penalty: Array
    noise: Array  # how much of a column could be the input's rounding
    threshold: Array  # a remainder no larger than this is none
    depth: Array  # how many pivots a column was regressed on


@compiled
def _entry(summary: SummaryRecord, factor: PivotedFactor, first: int, i: int, j: int) -> Twofold:
    p = len(factor.unit)
    entry = summary.products[i, first + j] if j >= p else summary.products[min(i, j), max(i, j)]
    return times_power(entry, -factor.exponent[i] - factor.exponent[j])


@allocating
def _prepare(
    summary: SummaryRecord, first: int, count: int, alpha: float, most_rounding: float
) -> PivotedFactor:
    p = len(summary.products) - 1
    n = p + count
    factor = PivotedFactor(
        np.arange(n),
        np.zeros((p, n), np.complex128),
        np.zeros(n, np.complex128),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n, np.int64),
    )
    for j in range(p):
        square = square_of(summary, j).real
        alpha_exponent = -summary.header[1] - 2 * summary.exponent[j]
        size = float(math.frexp(square)[1])
        if alpha > 0:
            alpha_size = math.frexp(alpha)[1] + alpha_exponent
            size = max(size, alpha_size) if square > 0 else alpha_size
        factor.exponent[j] = exponent = size // 2
        factor.penalty[j] = times_power(twofold(alpha), alpha_exponent - 2 * exponent).real
        factor.remainder[j] = add(_entry(summary, factor, first, j, j), twofold(factor.penalty[j]))
        norm = np.sqrt(factor.remainder[j].real)
        factor.noise[j] = factor.threshold[j] = RESOLUTION * norm
        if alpha == 0:
            uncentred = np.sqrt(square + summary.weight[0].real * mean_of(summary, j).real ** 2)
            precision = min(summary.precision[j], most_rounding)
            rounding = precision * times_power(twofold(uncentred), -exponent).real
            factor.noise[j] = max(factor.noise[j], rounding)
            factor.threshold[j] = max(factor.noise[j], RANK_TOLERANCE * norm)
    for j in range(p, n):
        factor.remainder[j] = square_of(summary, first + j)
    return factor


@compiled
def substitute_back(factor: PivotedFactor, vector: Array, count: int) -> None:
    for i in range(count - 2, -1, -1):
        for k in range(i + 1, count):
            vector[i] = add_product(vector[i], -factor.unit[i, factor.order[k]], vector[k])


@compiled
def regress(factor: PivotedFactor, column: int, out: Array) -> float:
    """Regress a column on its pivots, and give the noise that its remainder then carries."""
    depth = factor.depth[column]
    for i in range(len(out)):
        out[i] = factor.unit[i, column] if i < depth else twofold(0.0)
    substitute_back(factor, out, depth)
    noise = factor.noise[column]
    for i in range(depth):
        noise += abs(out[i].real) * factor.noise[factor.order[i]]
    return noise


@compiled
def _eliminate(summary: SummaryRecord, factor: PivotedFactor, first: int, rank: int) -> None:
    pivot, row, rest = factor.order[rank], factor.unit[rank], factor.order[rank + 1 :]
    for j in rest:
        row[j] = _entry(summary, factor, first, pivot, j)
    for i in range(rank):
        multiple = -multiply(factor.unit[i, pivot], factor.remainder[factor.order[i]])
        for j in rest:
            row[j] = add_product(row[j], multiple, factor.unit[i, j])
    inverse = divide(twofold(1.0), factor.remainder[pivot])
    for j in rest:
        product = row[j]
        row[j] = multiply(product, inverse)
        factor.remainder[j] = add_product(factor.remainder[j], -product, row[j])


@allocating
def factorize(
    summary: SummaryRecord, first: int, count: int, alpha: float, most_rounding: float, stop: Array
) -> tuple[PivotedFactor, int]:
    """The factor for `count` targets from `first` on, and the rank.

    The pivot is the column that stands furthest above its noise, so that neither units nor column
    order decide. Dependent columns move behind the candidates. No column counts as rounded by
    more than `most_rounding`, relative to its values.
    """
    factor = _prepare(summary, first, count, alpha, most_rounding)
    order, p = factor.order, len(factor.unit)
    multiples = np.empty(p, np.complex128)
    rank, candidates = 0, p
    while rank < candidates and not stop[0]:
        best, best_clearance = rank, 0.0
        for position in range(rank, candidates):
            j = order[position]
            factor.depth[j] = rank
            clearance = factor.remainder[j].real / factor.threshold[j] ** 2
            if not clearance > 1:
                best, best_clearance = position, 0.0
                break
            if clearance > best_clearance:
                best, best_clearance = position, clearance
        j = order[best]
        noise = regress(factor, j, multiples)
        if best_clearance > 1 and factor.remainder[j].real > noise**2:
            order[best], order[rank] = order[rank], j
            _eliminate(summary, factor, first, rank)
            rank += 1
        else:
            candidates -= 1
            order[best], order[candidates] = order[candidates], j
    for j in range(p, p + count):
        factor.depth[j] = rank
    return factor, rank
