"""The double-double summary: all that least squares needs to know about some rows.

Columns and weights are divided by powers of two, so that no square overflows or underflows.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..._core.types import DOUBLE_DOUBLE_ERROR, FLOAT64_ERROR, Array
from ..normal_equations import centred_product
from ..plumbing.compiler import driver, kernel, record
from .double_double import (
    DOUBLE_DOUBLE,
    DoubleDouble,
    add,
    ldexp,
    load,
    multiply,
    store,
    times_power,
    widen,
)
from .moments import centred_square, moments_in

TOTALS = record(rows=np.int64, error=np.float64, weight_exponent=np.int64, weight=DOUBLE_DOUBLE)
COLUMN = record(exponent=np.int64, precision=np.float64, anchor=np.float64, offset=DOUBLE_DOUBLE)


class Sums(NamedTuple):
    """A summary as kernels write it. _core.types.Summary explains the fields."""

    totals: Array  # one TOTALS
    columns: Array  # a COLUMN for each feature and each target
    products: Array  # of DOUBLE_DOUBLE


@driver
def new_sums(features: int, targets: int) -> Sums:
    """The summary of no rows."""
    width = features + targets
    products = np.zeros((features + 1, width), DOUBLE_DOUBLE)
    return Sums(np.zeros(1, TOTALS), np.zeros(width, COLUMN), products)


@kernel
def mean_of(column: Any) -> DoubleDouble:
    return add(widen(column.anchor), load(column.offset))


@kernel
def products_of(products: Array, i: int) -> tuple[int, int]:
    """Column i has products[row, i:end]: a feature with all later columns, a target its square."""
    features = len(products) - 1
    return (i, products.shape[1]) if i < features else (features, i + 1)


@kernel
def square_of(products: Array, j: int) -> DoubleDouble:
    row, _ = products_of(products, j)
    return load(products[row, j])


@kernel
def root_mean(totals: Any, squares: float, exponent: int) -> float:
    """The root of a mean square, times 2**exponent."""
    return ldexp(np.sqrt(squares / totals.weight.hi), exponent)


@kernel
def exponent_for(size: float) -> int:
    """Exponents move in wide steps, so that ordinary data has 0 and merges without rescaling."""
    if 2.0**-64 < size < 2.0**64:
        return 0
    exponent = (math.frexp(size)[1] + 63) // 128 * 128
    if size == 0 or exponent < -896:
        return -896
    return 896 if exponent > 896 else exponent


@kernel
def set_scale(column: Any, largest: float, whole: bool, epsilon: float) -> None:
    """Whole numbers that their type holds exactly carry no rounding error."""
    column.exponent = exponent_for(largest)
    column.precision = 0.0 if whole and largest * epsilon <= 2 else epsilon


@kernel
def summarize_moments(memory: Array, rows: int, out: Sums) -> None:
    """Fill a new summary. The precisions stay 0, as the moments proved the rank to be full."""
    moments, totals = moments_in(memory, len(out.products) - 1), out.totals[0]
    sums = moments.sums
    totals.rows, totals.error = rows, FLOAT64_ERROR
    store(totals.weight, widen(sums[0, 0]))
    for i in range(len(out.columns)):
        out.columns[i].anchor = moments.shift[i]
        store(out.columns[i].offset, widen(sums[0, 1 + i] / sums[0, 0]))
        row, end = products_of(out.products, i)
        store(out.products[row, i], widen(centred_square(sums, i)))
        for j in range(i + 1, end):
            store(out.products[row, j], widen(centred_product(sums, i, j)))


@kernel
def summarize_row(values: Array, lows: Array, weight: float, epsilon: Array, out: Sums) -> None:
    totals = out.totals[0]
    totals.rows, totals.error, totals.weight_exponent = 1, DOUBLE_DOUBLE_ERROR, exponent_for(weight)
    store(totals.weight, widen(ldexp(weight, -totals.weight_exponent)))
    for i in range(len(out.columns)):
        column = out.columns[i]
        set_scale(column, abs(values[i]), values[i] == np.floor(values[i]), epsilon[i])
        scaled = times_power(DoubleDouble(values[i], lows[i]), -column.exponent)
        column.anchor = scaled.hi
        store(column.offset, widen(scaled.lo))
        row, end = products_of(out.products, i)
        for j in range(i, end):
            store(out.products[row, j], widen(0.0))


@kernel
def copy_sums(source: Sums, out: Sums) -> None:
    out.totals[0] = source.totals[0]
    for i in range(len(out.columns)):
        out.columns[i] = source.columns[i]
        row, end = products_of(out.products, i)
        for j in range(i, end):
            store(out.products[row, j], load(source.products[row, j]))


@kernel
def move_to_origin(summary: Sums, out: Sums) -> None:
    """The same rows with products about 0 and means of 0, as a fit without an intercept needs."""
    copy_sums(summary, out)
    for i in range(len(out.columns)):
        out.columns[i].anchor = 0.0
        store(out.columns[i].offset, widen(0.0))
        total = multiply(load(summary.totals[0].weight), mean_of(summary.columns[i]))
        row, end = products_of(out.products, i)
        for j in range(i, end):
            entry = out.products[row, j]
            store(entry, add(load(entry), multiply(total, mean_of(summary.columns[j]))))
