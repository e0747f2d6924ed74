"""The float64 summary: one pass of sums about a shift that lies near the mean."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._records import Array
from .accuracy import MOST_CANCELLATION, in_range
from .compiler import allocating, inlined, vectorized
from .table import BLOCK_ROWS, Table, pack, sample_shift

# From this many columns on, BLAS multiplies a panel faster than a plain loop.
_BLAS_COLUMNS = 24


class Moments(NamedTuple):
    """Columns are numbered as in the table: the features, then the targets."""

    # Products of [1, X - shift, y - shift]: an upper trapezoid, then a row of the targets' squares.
    sums: Array
    shift: Array
    rows: int
    intercept: bool


@inlined
def offset(moments: Moments, j: int) -> float:
    return moments.sums[0, j + 1] / moments.sums[0, 0]


@inlined
def mean(moments: Moments, j: int) -> float:
    return moments.shift[j] + offset(moments, j)


@inlined
def _shifted_square(moments: Moments, j: int) -> float:
    return moments.sums[min(j + 1, len(moments.sums) - 1), j + 1]


@inlined
def centred_square(moments: Moments, j: int) -> float:
    return _shifted_square(moments, j) - moments.sums[0, j + 1] * offset(moments, j)


@inlined
def centred_product(moments: Moments, i: int, j: int) -> float:
    """That of feature i and column j >= i."""
    return moments.sums[i + 1, j + 1] - moments.sums[0, i + 1] * offset(moments, j)


@inlined
def _to_origin(moments: Moments, i: int, j: int) -> float:
    """What moves a centred product to the point that the fit passes through."""
    return 0.0 if moments.intercept else moments.sums[0, 0] * mean(moments, i) * mean(moments, j)


@inlined
def square(moments: Moments, j: int) -> float:
    return centred_square(moments, j) + _to_origin(moments, j, j)


@inlined
def product(moments: Moments, i: int, j: int) -> float:
    return centred_product(moments, i, j) + _to_origin(moments, i, j)


@inlined
def raw_square(moments: Moments, j: int) -> float:
    """The size of the terms that went into `square`. Rounding errors are proportional to it."""
    return _shifted_square(moments, j) + _to_origin(moments, j, j)


@inlined
def sound(moments: Moments) -> bool:
    """False if a sum overflowed, underflowed or met a value to refuse."""
    fine = in_range(moments.sums[0, 0])
    for j in range(len(moments.shift)):
        fine &= in_range(raw_square(moments, j)) and centred_square(moments, j) >= 0
    return fine


@vectorized
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for r in range(len(a)):
        total += a[r] * b[r]
    return total


@inlined
def add_compensated(sums: Array, carries: Array, i: int, j: int, term: float) -> None:
    """Kahan summation: `carries` holds what earlier additions rounded away."""
    corrected = term + carries[i, j]
    total = sums[i, j] + corrected
    carries[i, j] = corrected - (total - sums[i, j])
    sums[i, j] = total


@allocating
def gram(table: Table, begin: int, end: int, shift: Array, intercept: bool) -> Moments:
    first_target, columns = table.features + 1, len(shift) + 1
    sums, carries = np.zeros((first_target + 1, columns)), np.zeros((first_target + 1, columns))
    panel = np.empty((columns, min(BLOCK_ROWS, end - begin)))
    kept = 0
    for start in range(begin, end, BLOCK_ROWS):
        if table.stop[0]:
            break
        kept += pack(table, start, min(start + BLOCK_ROWS, end), shift, panel, panel)
        if table.weights.size or table.drop_missing:
            for r in range(panel.shape[1]):
                panel[0, r] = np.sqrt(panel[0, r])
            for j in range(1, columns):
                for r in range(panel.shape[1]):
                    panel[j, r] *= panel[0, r]
        products = panel[:first_target] @ panel.T if columns >= _BLAS_COLUMNS else sums
        for i in range(first_target):
            for j in range(i, columns):
                term = products[i, j] if columns >= _BLAS_COLUMNS else dot(panel[i], panel[j])
                add_compensated(sums, carries, i, j, term)
        for j in range(first_target, columns):
            add_compensated(sums, carries, first_target, j, dot(panel[j], panel[j]))
    return Moments(sums, shift, kept, intercept)


@allocating
def take_moments(table: Table, begin: int, end: int, intercept: bool) -> Moments:
    shift = np.zeros(table.features + table.targets)
    sample_shift(table, begin, end, shift)
    moments = gram(table, begin, end, shift, intercept)
    cancelled = False
    for j in range(len(shift)):
        cancelled |= _shifted_square(moments, j) > MOST_CANCELLATION * centred_square(moments, j)
    if not (cancelled and sound(moments)):
        return moments
    for j in range(len(shift)):  # the sample missed the middle, so go again about the mean
        shift[j] += offset(moments, j)
    return gram(table, begin, end, shift, intercept)
