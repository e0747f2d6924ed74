"""The caller's data, and the only code that reads it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._records import Array
from .compiler import allocating, compiled, inlined

BLOCK_ROWS = 256


class Table(NamedTuple):
    """X and y each fill one of two arrays, by type, so that one compilation serves all input.

    An array that is not needed is empty.
    """

    x: Array
    x32: Array
    x_low: Array
    y: Array
    y32: Array
    y_low: Array
    weights: Array
    epsilon: Array  # per column of [X, y]
    order: Array  # which source row each position is
    stop: Array  # stop[0] is set on Ctrl-C; long loops then end early and their result is unused
    features: int
    targets: int
    drop_missing: bool


@inlined
def source_row(table: Table, position: int) -> int:
    return table.order[position] if table.order.size else position


@inlined
def value_at(table: Table, row: int, j: int) -> float:
    if j < table.features:
        return table.x[row, j] if table.x.size else np.float64(table.x32[row, j])
    j -= table.features
    return table.y[row, j] if table.y.size else np.float64(table.y32[row, j])


@inlined
def low_at(table: Table, row: int, j: int) -> float:
    if j < table.features:
        return table.x_low[row, j] if table.x_low.size else 0.0
    return table.y_low[row, j - table.features] if table.y_low.size else 0.0


@inlined
def read_row(table: Table, position: int, values: Array, lows: Array) -> float:
    """Copy a row, and give its weight: 0 if it is dropped, NaN if it holds a value to refuse."""
    row = source_row(table, position)
    weight = table.weights[row] if table.weights.size else 1.0
    missing, infinite = np.isnan(weight), weight < 0 or weight == np.inf
    for j in range(table.features + table.targets):
        values[j], lows[j] = value_at(table, row, j), low_at(table, row, j)
        missing |= np.isnan(values[j])
        infinite |= np.isinf(values[j])
    if infinite or (missing and not table.drop_missing):
        return np.nan
    return 0.0 if missing else weight


@compiled
def _pack_matrix(
    matrix: Array, order: Array, begin: int, end: int, panel: Array, first: int
) -> None:
    """Add the matrix's columns to the panel's rows from `first` on."""
    for j in range(matrix.shape[1] if matrix.size else 0):
        if order.size:
            for r in range(end - begin):
                panel[first + j, r] += matrix[order[begin + r], j]
        else:
            column = matrix[begin:end, j]
            for r in range(end - begin):
                panel[first + j, r] += column[r]


@compiled
def pack(table: Table, begin: int, end: int, shift: Array, panel: Array, lows: Array) -> int:
    """Fill panel[0] with the weights and panel[1 + j] with column j - shift[j], zeros past the end.

    Low parts are added to `lows`, which may be the panel itself.
    Dropping a row zeroes its weight and its NaNs, but leaves infinities to poison the sums, as
    negative weights do. Gives the number of rows that count.
    """
    count, width, first_target = end - begin, len(panel) - 1, 1 + table.features
    for j in range(width + 1):
        start = -shift[j - 1] if j else 1.0
        for r in range(panel.shape[1]):
            panel[j, r] = start if r < count else 0.0
    _pack_matrix(table.x, table.order, begin, end, panel, 1)
    _pack_matrix(table.x32, table.order, begin, end, panel, 1)
    _pack_matrix(table.x_low, table.order, begin, end, lows, 1)
    _pack_matrix(table.y, table.order, begin, end, panel, first_target)
    _pack_matrix(table.y32, table.order, begin, end, panel, first_target)
    _pack_matrix(table.y_low, table.order, begin, end, lows, first_target)
    if not (table.weights.size or table.drop_missing):
        return count
    kept = 0
    for r in range(count):
        weight = table.weights[source_row(table, begin + r)] if table.weights.size else 1.0
        if table.drop_missing and np.isnan(weight):
            weight = 0.0
        if weight < 0:
            weight = np.nan
        for j in range(1, width + 1 if table.drop_missing else 1):
            if np.isnan(panel[j, r]):
                panel[j, r] = 0.0
                weight *= 0.0
        panel[0, r] = weight
        kept += weight > 0
    return kept


@compiled
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@allocating
def sample_shift(table: Table, begin: int, end: int, shift: Array) -> None:
    """One of each column's own values, near its middle: the median of medians of nine rows."""
    samples = np.zeros((10, len(shift)))  # the last row takes the low parts, which are not needed
    found = 0
    for place in (0.05, 0.41, 0.73, 0.17, 0.5, 0.83, 0.29, 0.61, 0.97):
        if end > begin:
            found += (
                read_row(table, begin + int(place * (end - begin)), samples[found], samples[9]) > 0
            )
    position = begin
    while found == 0 and position < end and not table.stop[0]:
        found += read_row(table, position, samples[0], samples[9]) > 0
        position += 1
    for j in range(len(shift) if found else 0):
        s = samples[:, j]
        for i in range(found, 9):
            s[i] = s[i - found]
        shift[j] = _median(
            _median(s[0], s[1], s[2]), _median(s[3], s[4], s[5]), _median(s[6], s[7], s[8])
        )
