"""The double-double summary: all that least squares needs to know about some rows."""

from __future__ import annotations

import math

import numpy as np

from .. import _records
from .._records import Array, SummaryRecord
from .accuracy import MOST_CANCELLATION
from .compiler import allocating, compiled, inlined
from .moments import Moments, centred_product, centred_square, dot, offset
from .table import BLOCK_ROWS, Table, pack, read_row, sample_shift
from .twofold import (
    Twofold,
    add,
    add_product,
    bounded_dot,
    divide,
    multiply,
    times_power,
    two_sum,
    twofold,
)

summary_size = compiled(_records.summary_size)
summary_record = allocating(_records.summary_record)


@inlined
def mean_of(summary: SummaryRecord, j: int) -> Twofold:
    return add(twofold(summary.anchor[j]), summary.offset[j])


@inlined
def square_of(summary: SummaryRecord, j: int) -> Twofold:
    return summary.products[min(j, len(summary.products) - 1), j]


@compiled
def root_mean(summary: SummaryRecord, squares: float, exponent: float) -> float:
    """The root of a mean square, times 2**exponent."""
    return times_power(twofold(np.sqrt(squares / summary.weight[0].real)), exponent).real


@compiled
def _products_of(summary: SummaryRecord, i: int) -> tuple[int, int]:
    """Column i has products[row, i:end]: a feature with all later columns, a target its square."""
    p = len(summary.products) - 1
    return (i, len(summary.anchor)) if i < p else (p, i + 1)


@compiled
def _exponent_for(size: float) -> int:
    """Exponents move in wide steps, so that ordinary data has 0 and merges without rescaling."""
    if 2.0**-64 < size < 2.0**64:
        return 0
    return max(-896, min(896, (math.frexp(size)[1] + 63) // 128 * 128)) if size else -896


@compiled
def _precision(epsilon: float, whole: bool, largest: float) -> float:
    """Whole numbers that the type holds exactly carry no rounding error."""
    return 0.0 if whole and largest * epsilon <= 2 else epsilon


@compiled
def assign_moments(summary: SummaryRecord, moments: Moments) -> None:
    """Fill a summary of zeros. The precisions stay 0, as the moments proved the rank to be full."""
    summary.header[0], summary.weight[0] = moments.rows, twofold(moments.sums[0, 0])
    for i in range(len(summary.anchor)):
        summary.anchor[i], summary.offset[i] = moments.shift[i], twofold(offset(moments, i))
        row, end = _products_of(summary, i)
        summary.products[row, i] = twofold(centred_square(moments, i))
        for j in range(i + 1, end):
            summary.products[row, j] = twofold(centred_product(moments, i, j))


@compiled
def assign_row(
    summary: SummaryRecord, values: Array, lows: Array, weight: float, epsilon: Array
) -> None:
    summary.header[0], summary.header[1] = 1, _exponent_for(weight)
    summary.weight[0] = times_power(twofold(weight), -summary.header[1])
    for j in range(len(values)):
        summary.exponent[j] = _exponent_for(abs(values[j]))
        summary.precision[j] = _precision(
            epsilon[j], values[j] == np.floor(values[j]), abs(values[j])
        )
        scaled = times_power(twofold(values[j], lows[j]), -summary.exponent[j])
        summary.anchor[j], summary.offset[j] = scaled.real, twofold(scaled.imag)
    for i in range(len(values)):
        row, end = _products_of(summary, i)
        for j in range(i, end):
            summary.products[row, j] = twofold(0.0)


@allocating
def about_origin(summary: SummaryRecord) -> SummaryRecord:
    """The same rows with products about 0 and means of 0, as a fit without an intercept needs."""
    products, width = summary.products.copy(), len(summary.anchor)
    for i in range(width):
        row, end = _products_of(summary, i)
        total = multiply(summary.weight[0], mean_of(summary, i))
        for j in range(i, end):
            products[row, j] = add_product(products[row, j], total, mean_of(summary, j))
    return SummaryRecord(
        summary.header,
        summary.weight,
        summary.exponent,
        summary.precision,
        np.zeros(width),
        np.zeros(width, np.complex128),
        products,
    )


@allocating
def _scan(table: Table, begin: int, end: int, summary: SummaryRecord) -> bool:
    """Count the rows and choose the exponents and precisions. False on a value to refuse."""
    width = len(summary.anchor)
    values, lows, largest, fractional = (
        np.empty(width),
        np.empty(width),
        np.zeros(width),
        np.zeros(width),
    )
    heaviest = 0.0
    for position in range(begin, end):
        weight = read_row(table, position, values, lows)
        if np.isnan(weight) or table.stop[0]:
            return False
        heaviest = max(heaviest, weight)
        summary.header[0] += weight > 0
        for j in range(width if weight > 0 else 0):
            largest[j] = max(largest[j], abs(values[j]))
            fractional[j] += values[j] - np.floor(values[j])
    summary.header[1] = _exponent_for(heaviest)
    for j in range(width):
        summary.exponent[j] = _exponent_for(largest[j])
        summary.precision[j] = _precision(table.epsilon[j], fractional[j] == 0, largest[j])
    return True


@compiled
def _centre_exactly(hi: Array, lo: Array, unit: float, anchor: float, weights: Array) -> None:
    for r in range(len(hi)):
        difference, error = two_sum(hi[r] * unit, -anchor)
        value, low = two_sum(difference, error + lo[r] * unit)
        hi[r], lo[r] = (value, low) if weights[r] > 0 else (0.0, 0.0)


@allocating
def _precise_gram(
    table: Table, begin: int, end: int, summary: SummaryRecord, scale: Array
) -> Array:
    """As Moments.sums, of scaled values about the summary's anchors, in double-double."""
    first_target, columns = table.features + 1, len(scale) + 1
    totals = np.zeros((first_target + 1, columns), np.complex128)
    # Short blocks are more accurate, which matters until there are enough to average out.
    size = 16 if end - begin <= 4096 else BLOCK_ROWS
    panels, norms, no_shift = np.empty((4, columns, size)), np.zeros(columns), np.zeros(columns - 1)
    hi, lo, weighted_hi, weighted_lo = panels[0], panels[1], panels[2], panels[3]
    weights, weight_scale = np.empty(size), times_power(twofold(1.0), -summary.header[1]).real
    for start in range(begin, end, size):
        lo.fill(0.0)
        pack(table, start, min(start + size, end), no_shift, hi, lo)
        for r in range(size):
            weights[r], hi[0, r] = hi[0, r] * weight_scale, 1.0
        for j in range(columns):
            unit, anchor = (scale[j - 1], summary.anchor[j - 1]) if j else (1.0, 0.0)
            _centre_exactly(hi[j], lo[j], unit, anchor, weights)
            for r in range(size):
                weighted = multiply(twofold(hi[j, r], lo[j, r]), twofold(weights[r]))
                weighted_hi[j, r], weighted_lo[j, r] = weighted.real, weighted.imag
            norms[j] = np.sqrt(dot(weighted_hi[j], hi[j]))
        for i in range(columns):
            if table.stop[0]:
                return totals
            row = min(i, first_target)
            for j in range(i, columns if i < first_target else i + 1):
                term = bounded_dot(
                    weighted_hi[i], weighted_lo[i], hi[j], lo[j], norms[i] * norms[j]
                )
                totals[row, j] = add(totals[row, j], term)
    return totals


@allocating
def _centre(summary: SummaryRecord, sums: Array) -> bool:
    """Turn sums about the anchors into centred ones. False if the anchors were too far off."""
    width, close = len(summary.anchor), True
    summary.weight[0] = sums[0, 0]
    for j in range(width):
        summary.offset[j] = divide(sums[0, j + 1], sums[0, 0])
    constant = np.zeros(width, np.bool_)
    for i in range(width - 1, -1, -1):
        row, end = _products_of(summary, i)
        raw = sums[row + 1, i + 1]
        centred = add_product(raw, -sums[0, i + 1], summary.offset[i]).real
        close &= raw.real <= MOST_CANCELLATION * centred
        constant[i] = centred <= 1e-29 * raw.real  # nothing but rounding is left
        for j in range(i, end):
            entry = add_product(sums[row + 1, j + 1], -sums[0, i + 1], summary.offset[j])
            summary.products[row, j] = twofold(0.0) if constant[i] or constant[j] else entry
    return close


@allocating
def assign_precisely(summary: SummaryRecord, table: Table, begin: int, end: int) -> bool:
    """Fill a summary of zeros from the table, in double-double. False on a value to refuse."""
    if not _scan(table, begin, end, summary):
        return False
    sample_shift(table, begin, end, summary.anchor)
    scale = np.empty(len(summary.anchor))
    for j in range(len(scale)):
        scale[j] = times_power(twofold(1.0), -summary.exponent[j]).real
        summary.anchor[j] *= scale[j]
    for attempt in range(2 if summary.header[0] else 0):
        if _centre(summary, _precise_gram(table, begin, end, summary, scale)) or attempt:
            break
        for j in range(len(scale)):
            summary.anchor[j] = mean_of(summary, j).real
    return True


@compiled
def _raise_exponents(summary: SummaryRecord, other: SummaryRecord) -> None:
    weight_drop = min(summary.header[1] - other.header[1], 0.0)
    for i in range(len(summary.anchor)):
        drop = min(summary.exponent[i] - other.exponent[i], 0.0)
        row, end = _products_of(summary, i)
        for j in range(i, end):
            exponent = weight_drop + drop + min(summary.exponent[j] - other.exponent[j], 0.0)
            summary.products[row, j] = times_power(summary.products[row, j], exponent)
        summary.anchor[i] = times_power(twofold(summary.anchor[i]), drop).real
        summary.offset[i] = times_power(summary.offset[i], drop)
        summary.exponent[i] -= drop
    summary.weight[0] = times_power(summary.weight[0], weight_drop)
    summary.header[1] -= weight_drop


@compiled
def copy_into(destination: Array, source: Array) -> None:
    for i in range(len(source)):
        destination[i] = source[i]


@allocating
def merge(data: Array, other_data: Array, features: int, targets: int) -> None:
    """Add the rows of one flat summary to another. The exponents of both may rise."""
    if data[0] == 0 or other_data[0] == 0:
        copy_into(data, other_data if data[0] == 0 else data)
        return
    summary, other = (
        summary_record(data, features, targets),
        summary_record(other_data, features, targets),
    )
    _raise_exponents(summary, other)
    _raise_exponents(other, summary)
    total = add(summary.weight[0], other.weight[0])
    # The heavier side keeps its anchors, so that the mean stays a small step from them.
    heavy, light = (
        (summary, other) if summary.weight[0].real >= other.weight[0].real else (other, summary)
    )
    share = divide(light.weight[0], total)
    tension = multiply(heavy.weight[0], share)
    gap = np.empty(features + targets, np.complex128)
    for j in range(len(gap)):
        gap[j] = add(
            twofold(*two_sum(light.anchor[j], -heavy.anchor[j])),
            add(light.offset[j], -heavy.offset[j]),
        )
        summary.offset[j] = add_product(heavy.offset[j], gap[j], share)
        summary.anchor[j] = heavy.anchor[j]
        summary.precision[j] = max(summary.precision[j], other.precision[j])
    for i in range(len(gap)):
        row, end = _products_of(summary, i)
        pull = multiply(tension, gap[i])
        for j in range(i, end):
            summary.products[row, j] = add_product(
                add(summary.products[row, j], other.products[row, j]), pull, gap[j]
            )
    summary.header[0] += other.header[0]
    summary.weight[0] = total
