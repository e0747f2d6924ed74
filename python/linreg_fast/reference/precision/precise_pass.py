"""The double-double pass over the data, which fills a summary."""

from __future__ import annotations

import numpy as np

from ..._core.types import DOUBLE_DOUBLE_ERROR, Array
from ..normal_equations import dot
from ..plumbing.compiler import driver, kernel, record
from ..plumbing.data import BLOCK_ROWS, Data, read_row
from .accuracy import MOST_CANCELLATION
from .double_double import (
    DOUBLE_DOUBLE,
    add_to,
    bounded_dot,
    divide,
    ldexp,
    load,
    multiply,
    store,
    subtract_product,
    two_sum,
    widen,
)
from .moments import moments_in, sample_shift
from .residuals import read_exactly
from .summary import Sums, exponent_for, mean_of, products_of, set_scale

# What the pass notes about a column.
_NOTES = record(largest=np.float64, fractional=np.bool_, constant=np.bool_)


@kernel
def _choose_scales(
    data: Data,
    begin: int,
    end: int,
    epsilon: Array,
    memory: Array,
    notes: Array,
    stop: Array,
    out: Sums,
) -> int:
    """Set the exponents and precisions, and take the Moments' shifts as anchors.

    Gives the number of rows that count, or -1 on a value to refuse.
    """
    moments, totals = moments_in(memory, data.x.shape[1]), out.totals[0]
    values, lows, heaviest, rows = moments.samples[0], moments.samples[1], 0.0, 0
    for position in range(begin, end):
        weight = read_row(data, position, values, lows)
        if weight != weight or stop[0]:
            return -1
        if weight > 0:
            rows += 1
            heaviest = weight if weight > heaviest else heaviest
            for j in range(len(notes)):
                note, size = notes[j], abs(values[j])
                note.largest = size if size > note.largest else note.largest
                note.fractional |= size != np.floor(size)
    totals.rows, totals.error = rows, DOUBLE_DOUBLE_ERROR
    totals.weight_exponent = exponent_for(heaviest)
    for j in range(len(notes)):
        column = out.columns[j]
        set_scale(column, notes[j].largest, not notes[j].fractional, epsilon[j])
        column.anchor = ldexp(moments.shift[j], -column.exponent)
    return rows


@kernel
def _sum_products(
    data: Data,
    begin: int,
    end: int,
    summary: Sums,
    zeros: Array,
    panels: Array,
    weights: Array,
    norms: Array,
    stop: Array,
    sums: Array,
) -> None:
    """As Moments.sums, of the scaled values about the summary's anchors."""
    hi, lo, weighted_hi, weighted_lo = panels[0], panels[1], panels[2], panels[3]
    weight_scale = ldexp(1.0, -summary.totals[0].weight_exponent)
    for start in range(begin, end, len(weights)):
        read_exactly(data, start, end, zeros, hi, lo, weights)
        for j in range(len(hi)):
            scale = ldexp(1.0, -summary.columns[j - 1].exponent) if j else 1.0
            anchor = summary.columns[j - 1].anchor if j else 0.0
            for r in range(len(weights)):
                weight = weights[r] * weight_scale
                difference = two_sum(hi[j, r] * scale, -anchor)
                value = two_sum(difference.hi, difference.lo + lo[j, r] * scale)
                value = value if weight > 0 else widen(0.0)
                weighted = multiply(value, widen(weight))
                hi[j, r], lo[j, r] = value.hi, value.lo
                weighted_hi[j, r], weighted_lo[j, r] = weighted.hi, weighted.lo
            norms[j] = np.sqrt(dot(weighted_hi[j], hi[j]))
        for i in range(len(hi)):
            if stop[0]:
                return
            row, last = products_of(sums, i)
            for j in range(i, last):
                bound = norms[i] * norms[j]  # by the Cauchy-Schwarz inequality
                add_to(
                    sums[row, j], bounded_dot(weighted_hi[i], weighted_lo[i], hi[j], lo[j], bound)
                )


@kernel
def _centre(sums: Array, notes: Array, may_retry: bool, out: Sums) -> bool:
    """Turn sums about the anchors into centred ones.

    If the anchors were too far from the means and it may, it moves them there and gives False.
    """
    columns, close = out.columns, True
    store(out.totals[0].weight, load(sums[0, 0]))
    for i in range(len(columns) - 1, -1, -1):
        total = load(sums[0, 1 + i])
        store(columns[i].offset, divide(total, load(sums[0, 0])))
        row, end = products_of(out.products, i)
        for j in range(i, end):
            entry, shifted = out.products[row, j], load(sums[1 + row, 1 + j])
            store(entry, shifted)
            subtract_product(entry, total, load(columns[j].offset))
            if j == i:
                close &= shifted.hi <= MOST_CANCELLATION * entry.hi
                notes[i].constant = entry.hi <= 1e-29 * shifted.hi  # only rounding is left
            if notes[i].constant or notes[j].constant:
                store(entry, widen(0.0))
    if close or not may_retry:
        return True
    for j in range(len(columns)):
        columns[j].anchor = mean_of(columns[j]).hi
    return False


@driver
def summarize_precisely(
    data: Data, begin: int, end: int, epsilon: Array, memory: Array, stop: Array, out: Sums
) -> bool:
    """Fill a summary. `memory` is room for Moments. False on a value to refuse."""
    features, width = data.x.shape[1], len(out.columns)
    notes = np.zeros(width, _NOTES)
    sample_shift(data, begin, end, memory, stop)
    rows = _choose_scales(data, begin, end, epsilon, memory, notes, stop, out)
    if rows <= 0:
        return rows == 0
    # Short blocks are more accurate, which matters until there are enough to average out.
    size = 16 if end - begin <= 4096 or width > 2048 else BLOCK_ROWS
    zeros, panels = np.zeros(width), np.empty((4, 1 + width, size))
    weights, norms = np.empty(size), np.empty(1 + width)
    for attempt in range(2):
        sums = np.zeros((features + 2, 1 + width), DOUBLE_DOUBLE)
        _sum_products(data, begin, end, out, zeros, panels, weights, norms, stop, sums)
        if _centre(sums, notes, attempt == 0, out):
            break
    return True
